"""From the words of a command line to a checked config."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ksznet.errors import InputError
from ksznet.io.resources import bundled
from ksznet.workflows.commands import COMMANDS, COMMON
from ksznet.workflows.options import TEXTS, check_options, flatten

_TOP_LEVEL_COMMA = re.compile(r",(?![^\[]*\])")


def presets() -> dict[str, list[str]]:
    """Each config group's choices."""
    groups = (folder for folder in sorted(bundled("conf").iterdir()) if folder.is_dir() and folder.name != "hydra")
    return {group.name: sorted(file.stem for file in group.glob("[!_]*.yaml")) for group in groups}


def option_name(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def sweep_values(override: str) -> list[str]:
    """The single overrides that `name=a,b` stands for in a sweep."""
    name, _, values = override.partition("=")
    return [f"{name}={value}" for value in _TOP_LEVEL_COMMA.split(values)]


def quote(override: str) -> str:
    """The override as Hydra's grammar needs it, which rejects ordinary paths and column names."""
    name, equals, value = override.partition("=")
    if not equals:
        raise InputError(f"'{override}' is not of the form option=value; --help lists the options")
    if value == "null" or not re.fullmatch(TEXTS + r"|map\.other_beams", option_name(override)):
        return override
    if value.startswith("[") and value.endswith("]") and ".units." not in name:
        items = [item.strip() for item in value[1:-1].split(",") if item.strip()]
        numeric = name == "map.other_beams"
        return f"{name}=[{','.join(i if numeric and re.fullmatch(r'[0-9.]+', i) else _quoted(i) for i in items)}]"
    return f"{name}={_quoted(value)}"


def load(command: str, overrides: Sequence[str]) -> DictConfig:
    """The checked config of one run, with only the sections that `command` reads."""
    sections, choices = (*COMMON, *COMMANDS[command].sections), presets()
    quoted = [quote(override) for override in overrides]
    for override in overrides:
        name, value = option_name(override), override.partition("=")[2]
        section = re.split(r"[./]", name)[0]
        if section not in (*sections, "experiment", "hydra"):
            raise InputError(f"ksznet {command} has no option '{name}'{_hint(section, sections)}")
        if name in choices and value not in choices[name]:
            raise InputError(f"there is no {name} '{value}'; choose from {', '.join(choices[name])}")
    try:
        whole = _compose(command, quoted)
        config = {section: whole[section] for section in sections}
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(_explain(command, quoted, error)) from None
    check_options(config)
    return OmegaConf.create(_escaped(config))


def plain(config: Any) -> Any:
    """A config, or a part of one, as dictionaries and lists."""
    return OmegaConf.to_container(config, resolve=True) if OmegaConf.is_config(config) else config


def derive(config: DictConfig, command: str, changes: dict[str, Any], overrides: Sequence[str] = ()) -> DictConfig:
    """The config of a step inside another run: `command`'s defaults, the sections that both share, and `changes`."""
    step = load(command, overrides)
    for section in step.keys() & config.keys() - {option_name(override) for override in overrides}:
        step[section] = config[section]
    for name, value in changes.items():
        OmegaConf.update(step, name, _escaped(value))
    return step


def as_override(value: Any) -> str:
    """A value as it is typed on the command line."""
    if isinstance(value, list):
        return f"[{','.join(map(as_override, value))}]"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def help_text(command: str, overrides: Sequence[str]) -> str:
    config = load(command, overrides)
    groups = [f"  {name}={'|'.join(names)}" for name, names in presets().items() if name in (*config, "experiment")]
    options = [f"  {name}={as_override(value)}" for name, value in flatten(plain(config))]
    return "\n".join(
        [f"ksznet {command}: {COMMANDS[command].purpose}", "", "Presets:", *groups, "", "Options:", *options]
    )


def _compose(command: str, quoted: Sequence[str]) -> dict[str, Any]:
    from hydra.core.global_hydra import GlobalHydra

    running = GlobalHydra.instance().hydra  # a sweep, or a user's own Hydra application, may be in progress
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(bundled("conf")), version_base="1.3"):
            return plain(compose(command if command in ("demo", "study") else "config", list(quoted)))
    finally:
        GlobalHydra.instance().hydra = running


def _quoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    return "'" + re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + (m[2] and "\\'"), text.replace("${", "\\${")) + "'"


def _escaped(value: Any) -> Any:
    """A user's text stays text: `${…}` in it is not an interpolation."""
    if isinstance(value, dict):
        return {name: _escaped(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    return value.replace("${", "\\${") if isinstance(value, str) else value


def _explain(command: str, quoted: Sequence[str], error: Exception) -> str:
    message = str(error).strip()
    if unknown := re.match(r"Could not override '([^']+)'", message):
        chosen = [override for override in quoted if option_name(override) in presets()]
        names = [name for name, _ in flatten(_compose(command, chosen))]
        return f"there is no option '{unknown[1]}'{_hint(unknown[1], names)}"
    if message.startswith("Ambiguous value"):
        return f"{message.splitlines()[0]}: write a list as [a,b], or add -m to sweep over the values"
    return f"cannot read the options {' '.join(quoted)}: {message.splitlines()[0]}"


def _hint(name: str, known: Sequence[str]) -> str:
    close = get_close_matches(name, known, n=1)
    return f"; did you mean '{close[0]}'?" if close else "; --help lists the options"
