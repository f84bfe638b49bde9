"""Text tables as people save them. Finding the header is done here; decoding and parsing are pandas'."""

import csv
import gzip
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import TextIO

import pandas as pd

from ksznet.errors import InputError
from ksznet.io.names import key

_SEPARATORS = (",", ";", "\t", "|", " ")
_SEARCHED_LINES = 2000
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eEdD][-+]?\d+)?")
_RULE = re.compile(r"[-=\s,;|]*-[-=\s,;|]*")
_NOT_DATA = re.compile(r"\s*#|[\s,;|\"]*$")
_UNIT = r"deg(rees?)?|rad(ians?)?|k?m/s|.*([kM]pc|M_?sun|Msol|solMass).*"
_REMARK = re.compile(r'\s+#\s[^",;\t\n]*$', re.MULTILINE)
_BRACKETED = re.compile(r"[\[(].*[\])]")


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    names: list[str]


def read_text(
    path: Path, known: Collection[str], names: list[str] | None = None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table, and the units that a row under its header states.

    The header is the line with most of the `known` column keys. A file without one takes its `names` by position.
    """
    with _open(path) as file:
        head = [line.rstrip("\n") for line in islice(file, _SEARCHED_LINES)]
    header = _Header(-1, " ", names) if names else _find_header(head, known)
    below = [(i, line) for i, line in enumerate(head) if i > header.line and not _NOT_DATA.match(line)]
    if not below:
        raise InputError("the table has no rows under its header")

    units: dict[str, str] = {}
    first = below[0][0]
    under = (header.line + 1, head[header.line + 1].lstrip().lstrip("#"))  # it may be a comment
    for number, text in () if names else (under, below[0]):
        if not units and _is_unit_row(fields := _split(text, header.separator), len(header.names)):
            units, first = dict(zip(header.names, fields, strict=False)), max(first, number + 1)
    first = max([first, *(i + 1 for i, line in below[:2] if _RULE.fullmatch(line))])
    with _open(path) as file:
        body = "".join([line for line in islice(file, first, None) if line[0].isdigit() or not _NOT_DATA.match(line)])
    body = _REMARK.sub("", body) if "#" in body else body
    if not body:
        raise InputError("the table has no rows under its header")
    try:
        frame = pd.read_csv(
            BytesIO(body.encode()), sep=r"\s+" if header.separator == " " else header.separator, header=None,
            skipinitialspace=True, na_values=["--", "-", "?"], low_memory=False,
        )  # fmt: skip
    except pd.errors.ParserError as error:
        raise InputError(f"its rows differ in length ({str(error).split(': ')[-1].strip()}); mend that row") from None
    if header.separator == " ":
        _check_no_gaps(body, frame, 0 if names else len(header.names))
    return _named(frame, header, by_position=bool(names)), units


def preamble(path: Path) -> str:
    """The start of a file, where some formats announce themselves."""
    with _open(path) as file:
        return file.read(4000)


def _check_no_gaps(body: str, frame: pd.DataFrame, n_names: int) -> None:
    """Between spaces an empty cell cannot be seen, and the cells after it would slip into the wrong columns."""
    width, lines = max(frame.shape[1], n_names), body.splitlines()
    suspects = range(1) if frame.shape[1] < n_names else frame.index[frame.iloc[:, -1].isna()]
    for row in suspects:
        if (found := len(_split(lines[row], " "))) < width:
            raise InputError(
                f"data row {row + 1} has {found} fields, not {width}, and with spaces between them it is unclear "
                "which is missing; write nan in empty cells, or separate the columns with commas"
            )


def _named(frame: pd.DataFrame, header: _Header, by_position: bool) -> pd.DataFrame:
    surplus = frame.iloc[:, len(header.names) :]
    if not by_position and surplus.notna().any(axis=None):
        raise InputError(
            f"rows have {frame.shape[1]} fields, but the header names {len(header.names)}; mend the header"
        )
    frame = frame.iloc[:, : len(header.names)]
    frame.columns = header.names[: frame.shape[1]]
    return frame


def _open(path: Path) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig")


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [field.strip('"') for field in re.findall(r'"[^"]*"|\S+(?:\s+[\[(][^\])]*[\])])?', line)]
    return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _is_unit_row(fields: list[str], width: int) -> bool:
    stated = (_BRACKETED.fullmatch(field) or re.fullmatch(_UNIT, field, re.IGNORECASE) for field in fields)
    return len(fields) == width and any(stated) and not any(_NUMBER.fullmatch(field) for field in fields)


def _find_header(head: list[str], known: Collection[str]) -> _Header:
    best = max(_candidates(head, known), key=lambda candidate: candidate[0], default=None)
    if best is None:
        raise InputError("found no header with column names above rows of numbers; add one, such as 'ra,dec,z'")
    return best[1]


def _candidates(head: list[str], known: Collection[str]) -> Iterator[tuple[tuple[int, ...], _Header]]:
    """Each way to read a line as a header, with its rank: as wide as the data, then most known names, then lowest."""
    for separator in _SEPARATORS:
        rows = [_split(line.lstrip().lstrip("#"), separator) for line in head]
        numbers = [sum(bool(_NUMBER.fullmatch(field)) for field in fields) for fields in rows]
        width = None
        for i in reversed(range(len(head))):
            if numbers[i] >= 2 and not _NOT_DATA.match(head[i]):
                width = len(rows[i])
            elif width and len(rows[i]) >= 2 and not _RULE.fullmatch(head[i]):
                matches = len({key(name) for name in rows[i]} & set(known))
                rank = (
                    matches >= 2,
                    len(rows[i]) == width,
                    matches,
                    not _NOT_DATA.match(head[i]),
                    i if matches else -i,
                )
                yield rank, _Header(i, separator, rows[i])
