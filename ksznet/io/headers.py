"""Finding the header of a text table among its titles, comments, units and rules."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from ksznet.errors import InputError
from ksznet.io.names import key

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!")
_ERROR = "|".join(re.escape(error) for error in SPREADSHEET_ERRORS)
NOT_DATA = re.compile(rf"\s*(?!{_ERROR})#|[\s,;|\"]*$")  # a comment, or an empty row

_SEPARATORS = (",", ";", "\t", "|", " ")
_SEARCHED_LINES = 2000  # a header lies within these,
_SEARCHED_ROWS = 200  # and within this many that are not comments
_DECIMAL = r"(\d+[.,]?\d*|[.,]\d+)([eEdD][-+]?\d+)?"
_SEXAGESIMAL = r"\d+[:hd° ] ?\d+[\d.,:ms'\"′″ ]*"
_NUMBER = re.compile(rf"[-+−]?({_DECIMAL}|{_SEXAGESIMAL})")
_RULE = re.compile(r"[-=\s,;|]*-[-=\s,;|]*")
_UNIT = re.compile(r"deg(rees?)?|rad(ians?)?|k?m/s|[hd]:m:s|.*([kM]pc|M_?sun|Msol|solMass).*", re.IGNORECASE)
_BRACKETED = re.compile(r"[\[(](.*)[\])]")
_SPACED_FIELD = re.compile(r'"[^"]*"|\S+(?:\s+[\[(][^\])]*[\])])?')  # a unit in brackets belongs to the name before it


@dataclass(frozen=True)
class Header:
    """The `names` and any `units` of a table's columns, and the line of its `first_row`."""

    separator: str
    names: list[str]
    units: list[str] = field(default_factory=list)
    first_row: int = 0


def split(line: str, separator: str) -> list[str]:
    """The fields of one line."""
    if separator == " ":
        return [text.strip('"') for text in _SPACED_FIELD.findall(line)]
    fields = next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True), [])
    return [text.strip() for text in fields]


def find_header(lines: Sequence[str], known: Collection[str]) -> Header:
    """The line that best names the columns: one with most of the `known` keys, and as wide as the rows below it."""
    head = lines[:_SEARCHED_LINES]
    filled = [i for i, line in enumerate(head) if not NOT_DATA.match(line)]
    if len(filled) > _SEARCHED_ROWS:
        head = head[: filled[_SEARCHED_ROWS]]
    best = max(_candidates(head, known), key=lambda candidate: candidate[0], default=None)
    if best is None:
        raise InputError("found no header with column names above rows of numbers; add one, such as 'ra,dec,z'")
    header = best[1]
    for line in head[: header.first_row - 1]:
        if _is_row(line, header.separator, numbers=3) and len(split(line, header.separator)) == len(header.names):
            raise InputError(f"the row '{line.strip()}' stands above the header; give every row a header above it")
    return _past_units_and_rules(head, header)


def part_starts(lines: Sequence[str], suspects: Sequence[int], known: Collection[str]) -> list[int]:
    """The first line of each of the files that were joined into `lines`. Only the `suspects` can be headers."""
    starts = [0]
    previous = None
    for number in suspects:
        separator = _heading_separator(lines, number, known)
        if separator is None:
            continue
        if previous is not None:
            above, its_separator = previous
            # The title and the comments between the last row and a header belong to that header.
            rows = (i for i in range(number - 1, above, -1) if _is_row(lines[i], its_separator))
            if (last_row := next(rows, None)) is not None:
                starts.append(last_row + 1)
        previous = (number, separator)
    return starts


def _heading_separator(lines: Sequence[str], number: int, known: Collection[str]) -> str | None:
    """The separator with which a line is a header, if it is one. A comment must look more like one than other lines."""
    commented = bool(NOT_DATA.match(lines[number]))
    for separator in _SEPARATORS:
        names = _uncommented(lines[number], separator)
        if _count_known(names, known) < (3 if commented else 2):
            continue
        if not commented:
            return separator
        below = (line for line in lines[number + 1 : number + _SEARCHED_LINES] if _is_row(line, separator))
        if len(split(next(below, ""), separator)) == len(names):
            return separator
    return None


def _candidates(head: Sequence[str], known: Collection[str]) -> Iterator[tuple[tuple[int, ...], Header]]:
    """Each way to read a line as a header, with its rank."""
    for separator in _SEPARATORS:
        width = None  # that of the nearest row below
        for i in reversed(range(len(head))):
            names = _uncommented(head[i], separator)
            commented = bool(NOT_DATA.match(head[i]))
            if not commented and _count_numbers(names) >= 2:
                width = len(names)
            elif width and len(names) >= 2 and not _RULE.fullmatch(head[i]):
                matches = _count_known(names, known)
                place = i if matches else -i  # the lowest of lines with known names, or else the highest line
                rank = (matches >= 2, len(names) == width, matches, not commented, place)
                yield rank, Header(separator, names, first_row=i + 1)


def _past_units_and_rules(head: Sequence[str], header: Header) -> Header:
    """The header with the units of a row under it, which may be a comment, and with its first row below any rule."""
    filled = (i for i in range(header.first_row, len(head)) if not NOT_DATA.match(head[i]))
    below = list(islice(filled, 2))
    for number in (header.first_row, below[0]):
        fields = _uncommented(head[number], header.separator)
        if _is_unit_row(fields, len(header.names)):
            units = [match[1] if (match := _BRACKETED.fullmatch(text)) else text for text in fields]
            header = replace(header, units=["" if _RULE.fullmatch(unit) else unit for unit in units])
            header = replace(header, first_row=number + 1)
            break
    after_rules = [i + 1 for i in below if _RULE.fullmatch(head[i])]
    return replace(header, first_row=max([header.first_row, *after_rules]))


def _uncommented(line: str, separator: str) -> list[str]:
    return split(line.lstrip().lstrip("#"), separator)


def _count_known(names: Sequence[str], known: Collection[str]) -> int:
    return sum(spelling in known for spelling in {key(name) for name in names})


def _count_numbers(fields: Sequence[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(text)) for text in fields)


def _is_row(line: str, separator: str, numbers: int = 2) -> bool:
    return not NOT_DATA.match(line) and _count_numbers(split(line, separator)) >= numbers


def _is_unit_row(fields: Sequence[str], width: int) -> bool:
    has_unit = any(_BRACKETED.fullmatch(text) or _UNIT.fullmatch(text) for text in fields)
    return len(fields) == width and has_unit and _count_numbers(fields) == 0
