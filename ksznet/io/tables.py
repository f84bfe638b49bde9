"""Any table file, as named columns of numbers in the project's units."""

import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ksznet.errors import InputError
from ksznet.io.files import check_version, reading
from ksznet.io.names import ALIASES, KNOWN, PLAIN_REDSHIFTS, key, split_unit
from ksznet.physics.constants import Array

_KINDS = {
    "fits": (".fits", ".fit", ".fts"), "hdf5": (".h5", ".hdf5", ".hdf"), "ascii.ecsv": (".ecsv",),
    "votable": (".vot", ".xml", ".votable"),
}  # fmt: skip
_PINOCCHIO = ["id", "mass", "x0", "y0", "z0", "x", "y", "z", "vx", "vy", "vz"]


@dataclass(frozen=True)
class Layout:
    """What a user says about a table: which `columns` hold what, and in which `units`.

    `option` is the config section that remedies name. A column in `optional` may be absent even though it is named.
    """

    option: str = "catalog"
    columns: Mapping[str, str | None] = field(default_factory=dict)
    units: Mapping[str, str | None] = field(default_factory=dict)
    optional: frozenset[str] = frozenset()
    frame: str | None = None
    redshift_frame: str | None = None


@dataclass(frozen=True)
class Table:
    """Columns as stored, with the units and the header that the file gives."""

    names: list[str]
    columns: list[Any]
    units: list[str | None]
    header: dict[str, Any]

    def __len__(self) -> int:
        return len(self.columns[0])

    def find(self, name: str, layout: Layout) -> int | None:
        """The column that holds `name`: the one that the layout names, or else one that is called so."""
        chosen = layout.columns.get(name)
        if chosen in self.names and self.names.count(str(chosen)) == 1:
            return self.names.index(str(chosen))
        keys = [key(column) for column in self.names]
        # In a box, z is a coordinate and has no other name.
        usual = ALIASES.get(name, (key(name),))[: 1 if (name, layout.option) == ("z", "data") else None]
        for spelling in [key(option) for option in chosen.split("|")] if chosen else usual:
            if spelling not in keys:
                continue
            rivals = PLAIN_REDSHIFTS if spelling in PLAIN_REDSHIFTS and len(usual) > 1 and not chosen else [spelling]
            found = [column for column in self.names if key(column) in rivals]
            found = [column for column in found if column.startswith("_")] or found  # VizieR's decimal coordinates
            if len(found) > 1:
                raise InputError(f"columns {found} could each be {name}; pick one with {layout.option}.columns.{name}=")
            return self.names.index(found[0])
        if chosen and name not in layout.optional:
            raise self.missing(name, layout)
        return None

    def name(self, name: str, layout: Layout) -> str:
        """What the file calls the column that must hold `name`."""
        if (index := self.find(name, layout)) is None:
            raise self.missing(name, layout)
        return self.names[index]

    def unit(self, name: str, layout: Layout) -> str | None:
        """The unit that the user or the file states for `name`."""
        index = self.find(name, layout)
        return layout.units.get(name) or (None if index is None else self.units[index])

    def missing(self, name: str, layout: Layout) -> InputError:
        listed = ", ".join(self.names[:25]) + (", …" if len(self.names) > 25 else "")
        return InputError(
            f"no column '{layout.columns.get(name) or name}' among {listed}; "
            f"name the one that holds {name} with {layout.option}.columns.{name}=COLUMN"
        )

    def numbers(self, name: str, layout: Layout, target: str | None = None, h: float = 1.0) -> Array | None:
        """The column for `name` as float64 in the unit `target`, with NaN where a value is missing."""
        if (index := self.find(name, layout)) is None:
            return None
        values, unit = _to_float(self.columns[index], self.names[index]), self.unit(name, layout)
        if not (unit and target) or unit == target:
            return values
        from ksznet.io.units import convert  # astropy's units are slow to load

        try:
            return convert(values, unit, target, h)
        except InputError as error:
            remedy = f"state it with {layout.option}.units.{name}="
            raise InputError(f"column {self.names[index]}: {error}; {remedy}") from None

    def required(self, name: str, layout: Layout, target: str | None = None, h: float = 1.0) -> Array:
        if (values := self.numbers(name, layout, target, h)) is None:
            raise self.missing(name, layout)
        return values


def file_kind(path: Path) -> str:
    """The format that a file's name announces."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return next((kind for kind, suffixes in _KINDS.items() if suffix in suffixes), "text")


def read_table(path: str | Path, layout: Layout = Layout()) -> Table:
    """Read FITS, HDF5, ECSV, VOTable, CDS or delimited text, gzipped or not."""
    with reading(path, "table") as path, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        kind = file_kind(path)
        if kind == "text":
            named = {key(name) for column in layout.columns.values() if column for name in column.split("|")}
            table = _read_text(path, KNOWN | named)
        elif kind == "fits":
            table = _read_fits(path)
        else:
            table = _read_hdf5(path) if kind == "hdf5" else _read_astropy(path, kind)
        if not table.columns or len(table) == 0:
            raise InputError("the table has no rows")
        check_version(table.header.get("KSZFMT", 0))
        return table


def _table(columns: list[tuple[str, Any, Any]], header: Mapping[str, Any]) -> Table:
    names = [str(name) for name, _, _ in columns]
    units = [str(unit).strip() if unit else split_unit(str(name))[1] for name, _, unit in columns]
    return Table(names, [values for _, values, _ in columns], units, {str(k).upper(): v for k, v in header.items()})


def _read_text(path: Path, known: Collection[str]) -> Table:
    from ksznet.io.text import preamble, read_text

    start, readme = preamble(path), path.with_name("ReadMe")
    if "Byte-by-byte Description" in start:  # a journal's machine-readable table
        return _read_astropy(path, "ascii.cds")
    if readme.is_file() and path.name.removesuffix(".gz") in readme.read_text(encoding="latin-1"):  # VizieR's own files
        return _read_astropy(path, "ascii.cds", readme=str(readme))
    if re.match(r"#\s*1\s+[A-Z_]+\b.*\n#\s*2\s", start):
        return _read_astropy(path, "ascii.sextractor")
    pinocchio = re.match(r"# Group catalog for redshift\s+(\S+)", start)
    frame, units = read_text(path, known, _PINOCCHIO if pinocchio else None)
    stated = {name: re.sub(r"^[\[(](.*)[\])]$", r"\1", unit) for name, unit in units.items()}
    if pinocchio and "Mpc/h" not in start:
        stated = {"mass": "Msun", **dict.fromkeys("xyz", "Mpc")}
    columns = [(name, frame.iloc[:, i].to_numpy(), stated.get(name)) for i, name in enumerate(frame.columns) if name]
    return _table(columns, {"redshift": float(pinocchio[1])} if pinocchio else {})


def _read_fits(path: Path) -> Table:
    from astropy.io import fits

    with fits.open(path) as file:
        hdu = next((hdu for hdu in file if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)), None)
        if hdu is None:
            raise InputError("the FITS file holds no table, or is truncated")
        columns = []
        for column in hdu.columns:
            values = hdu.data[column.name]
            if column.null is not None and values.dtype.kind in "iu":
                values = np.ma.masked_equal(values, column.null)
            columns.append((column.name, values, column.unit))
        return _table(columns, hdu.header)


def _read_hdf5(path: Path) -> Table:
    """One compound dataset, or one dataset a column."""
    import h5py

    with h5py.File(path) as file:
        datasets: list[h5py.Dataset] = []
        file.visititems(lambda _, item: datasets.append(item) if isinstance(item, h5py.Dataset) else None)
        if any(dataset.dtype.names for dataset in datasets):
            return _read_astropy(path, "hdf5")
        rows = max((len(dataset) for dataset in datasets if dataset.ndim == 1), default=0)
        chosen = (dataset for dataset in datasets if dataset.shape == (rows,))
        return _table(
            [(Path(d.name).name, d[:], d.attrs.get("unit", d.attrs.get("units"))) for d in chosen], file.attrs
        )


def _read_astropy(path: Path, kind: str, **options: str) -> Table:
    from astropy.table import Table as AstropyTable

    table = AstropyTable.read(str(path), format=kind, **options)
    return _table([(column.name, column.data, column.unit) for column in table.itercols()], table.meta)


def _to_float(column: Any, name: str) -> Array:
    if np.ndim(column) != 1:
        raise InputError(f"column {name} holds an array in each row, where one number is needed")
    if column.dtype.kind in "fiub":
        return np.ma.filled(column.astype(np.float64), np.nan)
    import pandas as pd

    text = pd.Series(np.ma.filled(column, "").astype(str)).str.strip().str.replace("−", "-").str.lower()
    text = text.mask(text.isin(["", "nan", "none", "null", "na", "n/a", "--"]))
    commas = text[text.str.contains(",", na=False)]
    if len(commas) and not text.str.contains(".", regex=False, na=False).any():
        if commas.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all():
            raise InputError(
                f"in column {name}, the comma of '{commas.iloc[0]}' could mark decimals or thousands; use points"
            )
        text = text.str.replace(",", ".")
    values = pd.to_numeric(text.str.replace(r"(?<=\d)d(?=[-+]?\d)", "e", regex=True), errors="coerce")
    if len(bad := text[values.isna() & text.notna()]):
        raise InputError(
            f"column {name} holds '{bad.iloc[0]}' in data row {bad.index[0] + 1}; it must be a plain number"
        )
    return values.to_numpy(float)
