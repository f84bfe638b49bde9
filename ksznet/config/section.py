"""What every section of the settings is made of: a frozen model that checks itself, and the usual kinds of value."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeFloat


class Section(BaseModel):
    """A group of options. A field holds its type, range and default, and the docstring under it is its help."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        strict=True,  # so that `true` is no number
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
        defer_build=True,  # a command builds only the sections that it reads
    )


@dataclass(frozen=True)
class ReadsFile:
    """Marks text that names an input file. Its size and time are recorded, so no result outlives a changed input."""


def _check_rising(values: list[float]) -> list[float]:
    if any(later <= earlier for earlier, later in pairwise(values)):
        raise ValueError("must be a list of rising numbers")
    return values


InputFile = Annotated[str, ReadsFile()]
InputFiles = InputFile | list[InputFile]
Rising = Annotated[list[NonNegativeFloat], AfterValidator(_check_rising)]
Range = Annotated[Rising, Field(min_length=2, max_length=2)]
Frame = Literal["galactic", "equatorial", "ecliptic", "fk4"]
Ordering = Literal["ring", "nested"]


def as_list[T](value: T | list[T] | None) -> list[T]:
    """An option that takes one item, a list of them or null, as a list."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
