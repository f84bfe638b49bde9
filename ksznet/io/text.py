"""Text tables as people save them, also several joined end to end. Parsing the rows is pandas' job."""

import re
from collections.abc import Collection, Sequence
from io import BytesIO, TextIOWrapper
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from ksznet.errors import InputError
from ksznet.io import headers
from ksznet.io.cells import to_float
from ksznet.io.files import open_bytes
from ksznet.io.headers import NOT_DATA, Header
from ksznet.io.names import key, unit_of
from ksznet.physics.constants import Array

Column = tuple[str, Array, str | None]  # its name, its values and its unit

_FIELD = r'[^ \t,;|"#]*+'
_GAP_BEFORE_TEXT = r'[ \t,;|"]++(?![-+]?\.?\d)'
_NO_NUMBERS = re.compile(rf"(?:{_FIELD}{_GAP_BEFORE_TEXT})*+{_FIELD}(?:#|$)")  # from the second field up to any comment
_REMARK = re.compile(r'\s+#\s[^",;\t\n]*$', re.MULTILINE)
_MISSING = ["--", "-", "?", *headers.SPREADSHEET_ERRORS]


def read_text(path: Path, known: Collection[str], names: list[str] | None = None) -> list[Column]:
    """The columns of a file, whose header is the line with most of the `known` keys.

    A file without a header takes its `names` by position.
    """
    with TextIOWrapper(open_bytes(path), encoding="utf-8-sig") as file:  # type: ignore[type-var]
        lines = file.readlines()
    # Nearly every line is plainly a row, as its first or last character shows. Only the others need a closer look.
    lacks_numbers = _NO_NUMBERS.match
    others = [
        i
        for i, line in enumerate(lines)
        if not line[0].isdigit()
        if not (line[-2:-1].isdigit() and "." in line and "#" not in line)
        if lacks_numbers(line)
    ]
    for i in others:
        lines[i] = lines[i].lstrip("\ufeff") or "\n"  # each joined file may bring its own byte-order mark
    skipped = [i for i in others if NOT_DATA.match(lines[i])]
    if names:
        return _parse(lines, skipped, Header(separator=" ", names=names), by_position=True)

    parts: list[list[Column]] = []
    for start, stop in pairwise([*headers.part_starts(lines, others, known), len(lines)]):
        part = lines[start:stop]
        if parts and all(lacks_numbers(line) for line in part):  # the last file held only its header
            continue
        header = headers.find_header(part, known)
        parts.append(_parse(part, [i - start for i in skipped if start <= i < stop], header))
    return parts[0] if len(parts) == 1 else _join(parts, known)


def _parse(lines: list[str], skipped: Sequence[int], header: Header, by_position: bool = False) -> list[Column]:
    """The rows under one header."""
    for i in skipped:
        lines[i] = ""
    body = "".join(lines[header.first_row :])
    if "#" in body:
        body = _REMARK.sub("", body)
    if not body:
        raise InputError("the table has no rows under its header")
    try:
        frame = pd.read_csv(
            BytesIO(body.encode()),
            sep=r"\s+" if header.separator == " " else header.separator,
            header=None,
            skipinitialspace=True,
            na_values=_MISSING,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split(": ")[-1].strip()
        raise InputError(f"its rows differ in length ({cause}); mend that row") from None
    n_names = len(header.names)
    if header.separator == " ":
        _check_no_gaps(body, frame, 0 if by_position else n_names)
    if not by_position and frame.iloc[:, n_names:].notna().any(axis=None):
        raise InputError(f"rows have {frame.shape[1]} fields, but the header names {n_names}; mend the header")
    units = header.units or [""] * n_names
    return [
        (name, frame[i].to_numpy(), unit or unit_of(name))
        for i, name, unit in zip(frame.columns, header.names, units, strict=False)
        if name
    ]


def _check_no_gaps(body: str, frame: pd.DataFrame, n_names: int) -> None:
    """Between spaces an empty cell cannot be seen, and the cells after it would slip into the wrong columns."""
    width = max(frame.shape[1], n_names)
    suspects = range(1) if frame.shape[1] < n_names else frame.index[frame.iloc[:, -1].isna()]
    lines = body.splitlines() if len(suspects) else []
    for row in suspects:
        found = len(headers.split(lines[row], " "))
        if found < width:
            raise InputError(
                f"data row {row + 1} has {found} fields, not {width}, and with spaces between them it is unclear "
                "which is missing; write nan in empty cells, or separate the columns with commas"
            )


def _join(parts: list[list[Column]], known: Collection[str]) -> list[Column]:
    """The rows of joined files, matched by their columns' names. A column that a part lacks is missing there."""
    _check_alike(parts, known)
    first_seen: dict[str, tuple[str, str | None]] = {}
    for name, _, unit in chain(*parts):
        first_seen.setdefault(key(name), (name, unit))
    pieces: dict[str, list[Array]] = {spelling: [] for spelling in first_seen}
    for part in parts:
        columns = {}
        for name, values, unit in part:
            target = first_seen[key(name)][1]
            if unit == target:
                columns[key(name)] = _numbers_if_possible(name, values)
            else:
                columns[key(name)] = _in_unit(name, values, unit, target)
        absent = np.full(len(part[0][1]), np.nan)
        for spelling, collected in pieces.items():
            collected.append(columns.get(spelling, absent))
    return [(name, np.concatenate(pieces[spelling]), unit) for spelling, (name, unit) in first_seen.items()]


def _check_alike(parts: list[list[Column]], known: Collection[str]) -> None:
    """A part that lacks a `known` column and has another may hold the same thing under another name."""
    fullest = max(parts, key=len)
    wanted = {key(name) for name, _, _ in fullest}
    for part in parts:
        keys = {key(name) for name, _, _ in part}
        renamed = not keys <= wanted and any(spelling in known for spelling in keys ^ wanted)
        if renamed or len(keys) < len(part):
            headings = [", ".join(name for name, _, _ in each) for each in (fullest, part)]
            raise InputError(f"it joins tables with other columns ({'; '.join(headings)}); give them one header")


def _numbers_if_possible(name: str, values: Array) -> Array:
    """Each part may have its own decimal mark, so it is parsed on its own."""
    try:
        return to_float(values, name) if values.dtype == object else values
    except InputError:
        return values


def _in_unit(name: str, values: Array, unit: str | None, target: str | None) -> Array:
    """One part's column in the unit of another part's. Both must be stated, and no h is known here to relate them."""
    from ksznet.io.units import convert

    if unit and target and convert(np.ones(1), unit, target, h=0.5) == convert(np.ones(1), unit, target, h=1):
        return convert(to_float(values, name), unit, target, h=1)
    stated = " and in ".join(each or "no stated unit" for each in (target, unit))
    raise InputError(f"it joins tables that have {name} in {stated}; give them one unit")
