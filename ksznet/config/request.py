"""The words of a command line: the command, Hydra's flags, and the overrides."""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn, Self

from ksznet.config.commands import check_command
from ksznet.errors import InputError

FLAGS_HELP = """  -m, --multirun         sweep over values, as in seed=range(1,4) or model=cnn3d,flownet
  -c, --cfg job          print the settings as YAML, and run nothing; -p, --package SECTION prints one section
  -cd, --config-dir DIR  look for presets in your own folder too, such as DIR/model/NAME.yaml
  -cn, --config-name N   start from DIR/N.yaml, such as the config.yaml of an earlier run"""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; --help lists the flags and the options")


def option_name(override: str) -> str:
    """'+trainer.max_steps=5' → 'trainer.max_steps'."""
    return override.partition("=")[0].lstrip("+~")


@dataclass(frozen=True)
class Request:
    """What a user asked for, before it is composed and checked."""

    command: str
    overrides: tuple[str, ...] = ()
    config_dirs: tuple[str, ...] = ()
    config_name: str | None = None
    multirun: bool = False
    wants_help: bool = False
    wants_config: bool = False
    package: str | None = None

    @classmethod
    def parse(cls, command: str, words: Sequence[str]) -> Self:
        """Tell Hydra's flags from the overrides."""
        check_command(command)
        parser = _Parser(add_help=False, allow_abbrev=False)
        parser.add_argument("overrides", nargs="*")
        parser.add_argument("-h", "--help", action="store_true")
        parser.add_argument("-m", "--multirun", action="store_true")
        parser.add_argument("-c", "--cfg", choices=["job", "all"])
        parser.add_argument("-p", "--package")
        parser.add_argument("--resolve", action="store_true")  # the printed settings are always resolved
        parser.add_argument("-cd", "--config-dir", "-cp", "--config-path", action="append", default=[])
        parser.add_argument("-cn", "--config-name")
        flags = parser.parse_intermixed_args(words)
        return cls(
            command=command,
            overrides=tuple(flags.overrides),
            config_dirs=tuple(flags.config_dir),
            config_name=flags.config_name,
            multirun=flags.multirun,
            wants_help=flags.help,
            wants_config=flags.cfg is not None,
            package=flags.package,
        )

    @property
    def words(self) -> list[str]:
        """The command line that repeats the run."""
        flags = [word for folder in self.config_dirs for word in ("--config-dir", folder)]
        if self.config_name:
            flags += ["--config-name", self.config_name]
        overrides = [override for override in self.overrides if option_name(override) != "overwrite"]
        return ["ksznet", self.command, *flags, *overrides]

    def given(self, name: str) -> bool:
        """Whether the command line set the option `name`, or one under it."""
        return any(f"{option_name(override)}.".startswith(f"{name}.") for override in self.overrides)

    def value(self, name: str) -> str | None:
        """The text that the command line last gave for the option or the preset `name`."""
        values = [override.partition("=")[2] for override in self.overrides if option_name(override) == name]
        return values[-1] if values else None

    def refuse(self, sections: Sequence[str], reason: str) -> None:
        """Stop if the command line set options that this run would ignore."""
        for section in filter(self.given, sections):
            raise InputError(f"the {section} options would be ignored, because {reason}")
