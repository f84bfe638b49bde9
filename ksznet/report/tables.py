"""A result's single numbers as tables, with names, errors and units."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from ksznet.report.names import group_name, number_name
from ksznet.stats.rounding import with_error

_SHOWN_APART = ("nulls",)
_OF_A_SPLIT = ("n_objects", "snr", "f_gas", "f_gas_err", "reduced_chi2")
_PLAIN_EXPONENTS = range(-3, 5)  # of numbers that are written without a power of ten
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Row(NamedTuple):
    """One number. `key` is its place in result.json."""

    name: str
    value: str
    unit: str
    key: str


class Table(NamedTuple):
    """The numbers of one group of keys."""

    heading: str
    rows: list[Row]


def tables(numbers: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[Table]:
    """A table of the numbers in a serialised result, and then one for each group inside it. Arrays are left out."""
    if rows := list(_rows(numbers, path)):
        heading = ": ".join(group_name(key, parent) for parent, key in pairwise(("", *path)))
        yield Table(heading, rows)
    for key, value in numbers.items():
        if key == "splits" and isinstance(value, list):
            value = {part["label"]: {name: part[name] for name in _OF_A_SPLIT} for part in value}
        if isinstance(value, Mapping) and key not in _SHOWN_APART and not _is_estimate(value):
            # What a group repeats of its parent is shown once.
            repeats = {name for name in value if key == "posterior" and value[name] == numbers.get(name)}
            yield from tables({name: item for name, item in value.items() if name not in repeats}, (*path, key))


def written(value: float, error: float | None = None) -> str:
    """A count in full, a number to four digits, or a number with its error to two digits of that error."""
    if isinstance(value, int):
        return f"{value:,}"
    size = max(abs(value), error or 0)
    exponent = math.floor(math.log10(size)) if size else 0
    scale = 1.0 if exponent in _PLAIN_EXPONENTS else 10.0**exponent
    power = "" if scale == 1 else f" × 10{str(exponent).translate(_SUPERSCRIPTS)}"
    if not error:
        return f"{float(f'{value / scale:.4g}'):g}{power}"
    both = with_error(value / scale, error / scale)
    return f"({both}){power}" if power else both


def _rows(numbers: Mapping[str, Any], path: tuple[str, ...]) -> Iterator[Row]:
    for key, value in numbers.items():
        if _is_estimate(value):
            text = written(value["value"], value["error"]) + " (mostly prior)" * value["mostly_prior"]
        elif type(value) in (int, float) and not _is_an_error(key, numbers):
            text = written(value, numbers.get(f"{key}_err"))
        else:
            continue
        name, unit = number_name(key, group=path[-1] if path else "")
        yield Row(name, text, unit, key=".".join((*path, key)))


def _is_an_error(key: str, numbers: Mapping[str, Any]) -> bool:
    """Whether `key` is the error of another number, and is shown beside that."""
    return key.endswith("_err") and numbers.get(key.removesuffix("_err")) is not None


def _is_estimate(value: Any) -> bool:
    return isinstance(value, Mapping) and {"value", "error", "mostly_prior"} <= value.keys()
