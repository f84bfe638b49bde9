"""Reading a table of any format: telling the format, and handing the file to its reader."""

import re
import warnings
from pathlib import Path
from typing import Any

from ksznet.cards import FORMAT_CARD
from ksznet.errors import InputError
from ksznet.io import arrays, containers
from ksznet.io.columns import Layout, Table, make_table
from ksznet.io.files import check_version, is_gzipped, open_bytes, reading
from ksznet.io.names import KNOWN

_PREAMBLE_BYTES = 20_000  # formats announce themselves within this

# How a file of each format begins.
_SIGNATURES = {
    "fits": rb"SIMPLE  =",
    "hdf5": rb"(?s)(.{512})*\x89HDF",  # a block of the user's own may come first
    "npy": rb"\x93NUMPY",
    "npz": rb"(?s)PK\x03\x04.{26}[^\x00]{1,200}\.npy",  # a zip archive whose first member is an array
    "parquet": rb"PAR1",
    "ecsv": rb"(\xef\xbb\xbf)?\s*# %ECSV",
    "votable": rb"(?s)(\xef\xbb\xbf)?\s*<.*<(\w+:)?VOTABLE",
}
_UNSUPPORTED = {
    "a spreadsheet": rb"(?s)\xd0\xcf\x11\xe0|PK\x03\x04.*(xl/|\[Content_Types\]|opendocument)",
    "an archive, to be unpacked first": rb"(?s)PK\x03\x04|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar",
    "an ASDF file": rb"#ASDF",
    "a pickle, which could run code": rb"\x80[\x02-\x05]",
    "a web page or XML": rb"(?i)\s*<(!doctype|html|\?xml)",
    "JSON": rb'\s*(\[\s*)?\{\s*"',
    "a pointer of Git LFS, and not the file itself": rb"version https://git-lfs",
    "in an unknown binary format": rb"(?s)(?!\xff\xfe|\xfe\xff).*\x00",  # UTF-16 text has zeros too
}
_PINOCCHIO_COLUMNS = ["id", "mass", "x0", "y0", "z0", "x", "y", "z", "vx", "vy", "vz"]
_IPAC = re.compile(r"(\\.*\n|\s*\n)*(\|.*\|\s*\n){1,4}[^|\n]+(\n|$)")  # names between bars, above rows without any


def read_table(path: str | Path, layout: Layout = Layout()) -> Table:
    """Read FITS, HDF5, ECSV, VOTable, Parquet, .npy, .npz, CDS, IPAC or delimited text."""
    with reading(path, "table") as path, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # astropy's remarks on other people's headers
        kind = file_kind(path)
        if kind in _UNSUPPORTED:
            raise InputError(f"it is {kind}; ksznet reads tables as FITS, HDF5, Parquet, ECSV, VOTable, .npz or CSV")
        if kind in ("hdf5", "npy", "npz", "parquet") and is_gzipped(path):
            raise InputError(f"{kind} files are not read through gzip; unpack it first")
        return _checked(_READERS[kind](path, layout))


def table_of(held: Any) -> Table:
    """An astropy table, a data frame, a structured array or a dict of arrays, as a `Table`."""
    return _checked(containers.from_memory(held))


def file_kind(path: Path) -> str:
    """The format that a file's first bytes announce, such as "fits", or else "text"."""
    start = _preamble(path)
    signatures = _SIGNATURES | _UNSUPPORTED
    return next((kind for kind, signature in signatures.items() if re.match(signature, start)), "text")


def _checked(table: Table) -> Table:
    if not table.columns or len(table) == 0:
        raise InputError("the table has no rows")
    check_version(table.header.get(FORMAT_CARD, 0))
    return table


def _preamble(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(_PREAMBLE_BYTES)


def _read_text(path: Path, layout: Layout) -> Table:
    """Text in one of the field's own formats, or else delimited."""
    from ksznet.io.text import read_text  # pandas is slow to load

    start = _preamble(path).decode("utf-8-sig", errors="replace")
    readme = path.with_name("ReadMe")
    if "Byte-by-byte Description" in start:  # a journal's machine-readable table
        return containers.read_ascii(path, "cds")
    if readme.is_file() and path.name.removesuffix(".gz") in readme.read_text(encoding="latin-1"):  # VizieR's own files
        return containers.read_ascii(path, "cds", readme=str(readme))
    if re.match(r"#\s*1\s+[A-Z_]+\b.*\n#\s*2\s", start):
        return containers.read_ascii(path, "sextractor")
    if _IPAC.match(start):
        return containers.read_ascii(path, "ipac")
    if pinocchio := re.match(r"# Group catalog for redshift\s+(\S+)", start):
        per_h = "/h" if "Mpc/h" in start else ""
        units = {"mass": f"Msun{per_h}"}
        units |= dict.fromkeys(("x", "y", "z"), f"Mpc{per_h}")
        units |= dict.fromkeys(("vx", "vy", "vz"), "km/s")
        columns = read_text(path, KNOWN, names=_PINOCCHIO_COLUMNS)
        stated = [(name, values, units.get(name)) for name, values, _ in columns]
        return make_table(stated, {"redshift": float(pinocchio[1])})
    named = [spelling for name in layout.columns for spelling in layout.spellings(name)]
    return make_table(read_text(path, KNOWN.union(named)), {})


_READERS = {
    "text": _read_text,
    "fits": containers.read_fits,
    "votable": containers.read_votable,
    "parquet": lambda path, _: containers.read_parquet(path),
    "ecsv": lambda path, _: containers.read_ecsv(path),
    "hdf5": arrays.read_hdf5,
    "npy": arrays.read_npy,
    "npz": arrays.read_npz,
}
