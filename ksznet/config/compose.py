"""From a request to checked settings: Hydra composes the presets and the overrides, and pydantic validates them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ksznet.config.common import Job
from ksznet.config.jobs import JOBS
from ksznet.config.messages import explain_hydra, explain_pydantic, hint
from ksznet.config.overrides import for_hydra, quoted
from ksznet.config.request import Request, option_name
from ksznet.config.schema import find_option, options_of
from ksznet.config.section import Section
from ksznet.config.trainer import LIGHTNING_NAMES
from ksznet.errors import InputError
from ksznet.io.resources import bundled

OWN_CONFIGS = ("demo", "study")  # these commands start from other presets than conf/config.yaml names


def load(command: str, words: Sequence[str] = ()) -> Job:
    """The settings that `ksznet COMMAND WORDS…` would run with."""
    return settings_of(Request.parse(command, words))


def settings_of(request: Request) -> Job:
    """The checked settings of one run, with only the sections that its command reads."""
    job = JOBS[request.command]
    choices = presets(request)
    overrides = [for_hydra(override, job, choices) for override in request.overrides]
    for override in request.overrides:
        _check_target(override, request.command, choices)
    return validate(request.command, _compose(request, overrides))


def validate(command: str, config: Mapping[str, Any]) -> Job:
    """A command's settings from nested dictionaries."""
    try:
        return JOBS[command].model_validate(config)
    except ValidationError as error:
        raise InputError(explain_pydantic(error, JOBS[command], config)) from None


def derive(parent: Job, request: Request, changes: Mapping[str, Any]) -> Job:
    """The settings of a step inside another run: those of `request`, the sections that both share, and `changes`."""
    config = settings_of(request).model_dump(exclude_unset=True)
    inherited = parent.model_dump(exclude_unset=True)
    for section in type(parent).model_fields.keys() & JOBS[request.command].model_fields.keys():
        if section in inherited and not request.given(section):
            config[section] = inherited[section]
    for name, value in changes.items():
        *sections, option = name.split(".")
        place = config
        for section in sections:
            place = place.setdefault(section, {})
        place[option] = value
    return validate(request.command, config)


def config_folders(request: Request) -> list[Path]:
    """Where presets are looked for: the package's folder, and then the user's own."""
    own = [Path(folder).expanduser().resolve() for folder in request.config_dirs]
    for folder in own:
        if not folder.is_dir():
            raise InputError(f"--config-dir {folder}: no such folder; check the path")
    return [bundled("conf"), *own]


def presets(request: Request) -> dict[str, list[str]]:
    """Each config group's choices."""
    groups = [group.name for group in sorted(bundled("conf").iterdir()) if group.is_dir() and group.name != "hydra"]
    folders = config_folders(request)
    choices = {}
    for group in groups:
        files = [file.relative_to(folder / group) for folder in folders for file in (folder / group).rglob("*.yaml")]
        choices[group] = sorted({file.with_suffix("").as_posix() for file in files})
    return choices


def _check_target(override: str, command: str, choices: Mapping[str, list[str]]) -> None:
    """Refuse a section that the command does not read, and a preset that does not exist."""
    name = option_name(override)
    sections = list(JOBS[command].model_fields)
    section = name.replace("/", ".").partition(".")[0]
    if section == "hydra":
        raise InputError(f"{name} is for sweeps (-m); use out= for the folder, and --config-dir for your own presets")
    if section not in (*sections, "experiment"):
        raise InputError(f"ksznet {command} has no option '{name}'{hint(section, sections)}")
    if override.startswith("~"):
        return
    if name not in choices:
        _check_name(name, JOBS[command])
        return
    for value in override.partition("=")[2].strip("[]").split(","):
        if value.strip().removesuffix(".yaml") not in (*choices[name], "", "null"):
            raise InputError(f"there is no {name} '{value}'; choose from {', '.join(choices[name])}")


def _check_name(name: str, job: type[Job]) -> None:
    """Refuse a misspelt option before Hydra loads, in the sections whose options no preset can add to."""
    kind = job.model_fields[name.replace("/", ".").partition(".")[0]].annotation
    if not (isinstance(kind, type) and issubclass(kind, Section) and kind.model_config["extra"] == "forbid"):
        return
    if name.removeprefix("trainer.") in LIGHTNING_NAMES:
        return
    known = [option.name for option in options_of(job)]
    if find_option(job, name) is None and not any(option.startswith(f"{name}.") for option in known):
        raise InputError(f"there is no option '{name}'{hint(name, known)}")


def _primary_config(request: Request) -> Path:
    """The YAML file that composing starts from."""
    package, *own = config_folders(request)
    if request.config_name is None:
        return package / f"{request.command if request.command in OWN_CONFIGS else 'config'}.yaml"
    name = request.config_name.removesuffix(".yaml") + ".yaml"
    for folder in (*own, package):
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"--config-name: there is no {name}; name the folder that holds it with --config-dir")


def _compose(request: Request, overrides: Sequence[str]) -> dict[str, Any]:
    """The command's sections as plain dictionaries, with their interpolations resolved."""
    from hydra import compose, initialize_config_dir
    from hydra.core.global_hydra import GlobalHydra
    from hydra.errors import HydraException
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException
    from yaml import YAMLError

    job = JOBS[request.command]
    primary = _primary_config(request)
    others = [quoted(f"file://{folder}") for folder in config_folders(request) if folder != primary.parent]
    search_path = [f"hydra.searchpath=[{','.join(others)}]"] if others else []

    running = GlobalHydra.instance().hydra  # a sweep, or a user's own Hydra application, may be in progress
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(primary.parent), version_base="1.3"):
            composed = compose(primary.stem, [*overrides, *search_path])
        written: Any = OmegaConf.to_container(composed)
        _check_sections(written)
        return _resolve({name: value for name, value in written.items() if name in job.model_fields}, job)
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(explain_hydra(error, request)) from None
    finally:
        GlobalHydra.instance().hydra = running


def _check_sections(config: Mapping[str, Any]) -> None:
    """A config file may serve several commands, but each of its sections must belong to one of them."""
    known = sorted({name for job in JOBS.values() for name in job.model_fields})
    for name in config.keys() - known:
        raise InputError(f"a config file sets '{name}', which is no option{hint(name, known)}")


def _resolve(config: dict[str, Any], job: type[Job]) -> dict[str, Any]:
    """Fill in interpolations such as ${trainer.max_epochs}, which may refer to a default that no file states."""
    from omegaconf import OmegaConf

    if "${" not in repr(config):
        return config
    defaults = job().model_dump()
    for name, field in job.model_fields.items():
        has_kinds = isinstance(defaults[name], dict) and not isinstance(field.annotation, type)
        if has_kinds and name in config:  # another kind of model has other defaults
            del defaults[name]
    resolved = OmegaConf.to_container(OmegaConf.merge(defaults, config), resolve=True)
    return _only(resolved, config)


def _only(values: Any, like: Any) -> Any:
    """The part of nested `values` that `like` has too."""
    if not isinstance(like, dict):
        return values
    return {name: _only(values[name], part) for name, part in like.items()}
