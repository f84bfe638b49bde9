"""From an override as a user types it to one that Hydra's grammar accepts.

That grammar rejects ordinary paths and column names, such as `halos (1).csv` and `x[kpc/h]`. So the value of an option
that holds text is quoted here.
"""

import re
from collections.abc import Collection
from typing import Any

from ksznet.config.request import option_name
from ksznet.config.schema import Option, find_option
from ksznet.config.section import Section
from ksznet.errors import InputError

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")


def for_hydra(override: str, job: type[Section], groups: Collection[str]) -> str:
    """The override with its text quoted, and with the prefix that Hydra needs whether or not the user typed one."""
    name = option_name(override)
    if override.startswith("~") or name.startswith("hydra"):
        return override
    if "=" not in override:
        raise InputError(f"'{override}' is not of the form option=value; --help lists the options")
    value = override.partition("=")[2]
    if name in groups:
        return f"~{name}" if value == "null" and name != "experiment" else f"{name}={value}"
    option = find_option(job, name)
    if option and option.is_text:
        value = _text(value, option)
    # The defaults live in the settings' classes, so to Hydra most options are new. ++ adds or replaces.
    return f"++{name}={value}"


def as_override(value: Any) -> str:
    """A value as it is typed on the command line."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(as_override, value))}]"
    if value is None:
        return "null"
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def all_literal(value: Any) -> Any:
    """A user's text stays text: OmegaConf must not take `${…}` in it for an interpolation."""
    if isinstance(value, dict):
        return {name: all_literal(item) for name, item in value.items()}
    if isinstance(value, list):
        return [all_literal(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def quoted(text: str) -> str:
    """Text in quotes, in which no character has a meaning for Hydra."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    text = re.sub(r"(\\*)'", r"\1\1\\'", all_literal(text))
    text = re.sub(r"(\\+)$", r"\1\1", text)
    return f"'{text}'"


def _text(value: str, option: Option) -> str:
    if not (option.is_list and value.startswith("[") and value.endswith("]")):
        return _item(value, option)
    if value.startswith("[["):  # Hydra reads nested lists itself
        return value
    items = [item.strip() for item in value[1:-1].split(",")]
    return f"[{','.join(_item(item, option) for item in items if item)}]"


def _item(text: str, option: Option) -> str:
    is_plain = text == "null" or (option.is_number and _NUMBER.fullmatch(text))
    return text if is_plain else quoted(text)
