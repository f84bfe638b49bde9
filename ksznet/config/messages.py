"""One line for each way in which an option can be wrong."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ksznet.config.overrides import as_override
from ksznet.config.request import Request
from ksznet.config.schema import options_of
from ksznet.config.section import Section


def hint(name: str, known: Iterable[str]) -> str:
    """The end of a message about a name that does not exist."""
    close = get_close_matches(name, list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else "; --help lists the options"


def explain_hydra(error: Exception, request: Request) -> str:
    """Why Hydra could not compose the request."""
    lines = [line.strip() for line in str(error.__cause__ or error).strip().splitlines()] or [type(error).__name__]
    if lines[0].startswith("Ambiguous value"):
        return f"{lines[0].replace('++', '')}: write a list as [a,b], or add -m to sweep over the values"
    return f"cannot read the options {' '.join(request.words[2:])}: {' '.join(lines[:3])}"


def explain_pydantic(error: ValidationError, job: type[Section], config: Mapping[str, Any]) -> str:
    """What is wrong with the first option that pydantic refused."""
    problems = error.errors()
    name, value = _locate(problems[0], config)
    if problems[0]["type"] == "extra_forbidden" or problems[0]["loc"][-1:] == ("[key]",):
        return _unknown(name, job, config)
    if problems[0]["type"] == "missing":
        return f"{name}.{problems[0]['loc'][-1]} is missing; give it"

    # An option that may be one of several things has a complaint from each.
    wishes = dict.fromkeys(_wish(problem) for problem in problems if _locate(problem, config)[0] == name)
    if isinstance(value, dict):
        return f"{name}: {', or '.join(wishes)}".removeprefix(": ")
    return f"{name} {', or '.join(wishes)}, not {as_override(value)!r}"


def _unknown(name: str, job: type[Section], config: Mapping[str, Any]) -> str:
    known = [option.name for option in options_of(job)]
    if name not in known:
        return f"there is no option '{name}'{hint(name, known)}"
    section = name.partition(".")[0]
    return f"this kind of {section} has no option '{name}'; choose another {section}=, or drop the option"


def _locate(problem: ErrorDetails, config: Mapping[str, Any]) -> tuple[str, Any]:
    """The dotted name and the value of the option at fault. Pydantic's own path also names each union's member."""
    names = []
    value: Any = config
    for step in problem["loc"]:
        if isinstance(value, dict) and step in value:
            names.append(str(step))
            value = value[step]
    return ".".join(names), value


def _wish(problem: ErrorDetails) -> str:
    """Pydantic's complaint in plain words."""
    text = problem["msg"].removeprefix("Value error, ").replace("a valid ", "a ").replace(" after validation", "")
    text = text.replace("a integer", "a whole number").replace("a string", "text").replace("a boolean", "true or false")
    text = text.removeprefix("Input ").removeprefix("List ").removeprefix("Value ").replace("should ", "must ", 1)
    return text.partition(", not ")[0]
