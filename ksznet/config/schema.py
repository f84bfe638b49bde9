"""Reading the settings' own declarations: which options exist, what they hold, and what they are for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

from ksznet.config.section import ReadsFile, Section


@dataclass(frozen=True)
class Option:
    """One option: its dotted `name`, its `help`, and the `parts` of its type, such as list, str and None."""

    name: str
    help: str
    parts: tuple[Any, ...]

    @property
    def is_text(self) -> bool:
        """Whether it may hold free text, such as a path or a column's name."""
        return str in self.parts

    @property
    def is_number(self) -> bool:
        """Whether it may hold a number."""
        return int in self.parts or float in self.parts

    @property
    def is_list(self) -> bool:
        """Whether it may hold a list."""
        return list in self.parts or tuple in self.parts

    @property
    def reads_file(self) -> bool:
        """Whether its text names an input file."""
        return ReadsFile() in self.parts

    @property
    def choices(self) -> list[Any]:
        """The values that its type lists, sorted: Python does not always keep the order of a `Literal`."""
        values = [value for part in self.parts if get_origin(part) is Literal for value in get_args(part)]
        return sorted(values, key=lambda value: (isinstance(value, str), value))


@cache
def options_of(section: type[Section], prefix: str = "") -> tuple[Option, ...]:
    """Every option of a section, with those of every kind of model or profile. Any name may stand for a final `*`."""
    options: list[Option] = []
    for name, field in section.model_fields.items():
        dotted = prefix + (field.alias or name)
        parts = (*_parts(field.annotation), *field.metadata)
        subsections = [part for part in parts if isinstance(part, type) and issubclass(part, Section)]
        if dict in parts:
            options += _entries(dotted, field.description or "", field.annotation)
        elif subsections:
            options += [option for subsection in subsections for option in options_of(subsection, f"{dotted}.")]
        else:
            options.append(Option(dotted, field.description or "", parts))
    return tuple(options)


def find_option(section: type[Section], name: str) -> Option | None:
    """The option of that dotted name, if the section declares it."""
    wildcard = name.rpartition(".")[0] + ".*"
    return next((option for option in options_of(section) if option.name in (name, wildcard)), None)


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of nested dictionaries, with its dotted name."""
    for name, value in nested.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _entries(name: str, help: str, annotation: Any) -> list[Option]:
    """The options of a dictionary: one for each key that its type lists, or else one for any key."""
    while get_origin(annotation) is not dict:
        annotation = next(argument for argument in get_args(annotation) if dict in _parts(argument))
    key_type, value_type = get_args(annotation)
    keys = get_args(key_type) or ("*",)
    return [Option(f"{name}.{key}", help, tuple(_parts(value_type))) for key in keys]


def _parts(annotation: Any) -> Iterator[Any]:
    """All that a type is built from: `list[str] | None` gives the union, list, str and NoneType."""
    origin = get_origin(annotation)
    if origin is None or origin is Literal:
        yield annotation
        return
    if origin is not Annotated:
        yield origin
    for argument in get_args(annotation):
        yield from _parts(argument)
