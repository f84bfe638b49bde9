"""Settings as text: `--help`, `--cfg job` and a run's config.yaml."""

from collections.abc import Iterator

import yaml

from ksznet.config.commands import COMMANDS
from ksznet.config.common import Job
from ksznet.config.compose import OWN_CONFIGS, presets, settings_of
from ksznet.config.jobs import JOBS
from ksznet.config.messages import hint
from ksznet.config.overrides import all_literal, as_override
from ksznet.config.request import FLAGS_HELP, Request
from ksznet.config.schema import Option, flatten, options_of
from ksznet.config.section import Section
from ksznet.errors import InputError

_HELP_COLUMN = 40


def help_text(request: Request) -> str:
    """A command's flags, presets and options, with the values that they have under the request's overrides."""
    is_plain = not (request.overrides or request.config_name or request.command in OWN_CONFIGS)
    settings = JOBS[request.command]() if is_plain else settings_of(request)  # Hydra is slow to load
    sections = (*type(settings).model_fields, "experiment")
    groups = [f"  {name}={'|'.join(names)}" for name, names in presets(request).items() if name in sections]
    options = [f"  {setting:{_HELP_COLUMN}} {text}" for setting, text in option_rows(settings)]
    title = f"ksznet {request.command}: {COMMANDS[request.command].purpose}"
    return "\n".join([title, "", "Flags:", FLAGS_HELP, "", "Presets:", *groups, "", "Options:", *options])


def option_rows(section: Section, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each option as `name=value`, with its help."""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        dotted = prefix + (field.alias or name)
        if isinstance(value, Section):
            yield from option_rows(value, f"{dotted}.")
            continue
        options = [option for option in options_of(type(section), prefix) if f"{option.name}.".startswith(f"{dotted}.")]
        if not isinstance(value, dict):
            yield f"{dotted}={as_override(value)}", _help(options[0])
            continue
        keys = [option.name.rpartition(".")[2] for option in options]
        listed = "" if keys == ["*"] else f" NAME is one of {', '.join(keys)}."
        yield f"{dotted}.NAME=", f"{field.description}{listed}"
        yield from ((f"{key}={as_override(entry)}", "") for key, entry in flatten(value, f"{dotted}."))


def as_yaml(settings: Job, package: str | None = None) -> str:
    """The settings, or their section `package`, as a config file that gives the same settings again."""
    config = all_literal(settings.model_dump(mode="json"))
    for name in package.split(".") if package else ():
        if not isinstance(config, dict) or name not in config:
            raise InputError(f"--package: there is no section '{package}'{hint(name, type(settings).model_fields)}")
        config = config[name]
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True)


def _help(option: Option) -> str:
    choices = "|".join(map(as_override, option.choices))
    return f"{option.help} ({choices})" if len(option.choices) > 1 else option.help
