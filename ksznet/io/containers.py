"""Tables that describe themselves: FITS, VOTable, ECSV and Parquet files, astropy's tables and pandas' frames."""

import re
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ksznet.errors import InputError
from ksznet.io.columns import Layout, Table, make_table
from ksznet.io.files import open_bytes
from ksznet.physics.constants import Array

_FRAME_CARDS = ("RADESYS", "RADECSYS", "EQUINOX", "COORDSYS", "SPECSYS")  # a table inherits these from the first header
_ECSV_START = re.compile(r"(?=# %ECSV)")
_VOTABLE_FRAMES = {"eq_fk4": "fk4", "eq_fk5": "fk5", "ecl_fk5": "ecliptic"}


def read_fits(path: Path, layout: Layout) -> Table:
    """One binary or ASCII table of a FITS file, with its nulls masked."""
    from astropy.io import fits

    with fits.open(path) as file:
        hdus = [hdu for hdu in file if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
        if not hdus:
            raise InputError("the FITS file holds no table, or is truncated")
        tables = dict(zip(_labels([hdu.name for hdu in hdus]), hdus, strict=True))
        hdu = tables[layout.choose_table({label: hdu.columns.names for label, hdu in tables.items()})]
        if hdu.header.get("ZTABLE"):
            raise InputError("its table is tile-compressed, which astropy does not read; unpack it with funpack")
        if "ASTROPY-SERIALIZED-COLUMNS" in str(hdu.header.get("COMMENT", "")):  # SkyCoords, or masks in columns
            from astropy.table import Table as AstropyTable

            return from_astropy(AstropyTable.read(hdu, unit_parse_strict="silent"))
        columns = [(column.name, _masked(hdu, column), column.unit) for column in hdu.columns]
        if len(hdu.data) == 1 and all(values.ndim > 1 for _, values, _ in columns):  # IDL packs a table into one row
            columns = [(name, values[0], unit) for name, values, unit in columns]
        inherited = {card: file[0].header[card] for card in _FRAME_CARDS if card in file[0].header}
        return make_table(columns, inherited | dict(hdu.header))


def read_votable(path: Path, layout: Layout) -> Table:
    """One table of a VOTable, under its fields' names and with the frames of its COOSYS elements."""
    from astropy.io import votable

    file = votable.parse(str(path))
    elements = list(file.iter_tables())
    if not elements:
        raise InputError("the VOTable holds no table")
    tables = dict(zip(_labels([element.name or element.ID for element in elements]), elements, strict=True))
    names = {label: [field.name for field in element.fields] for label, element in tables.items()}
    chosen = tables[layout.choose_table(names)]

    systems = {system.ID: _votable_frame(system) for system in file.iter_coosys()}
    frames = {field.name: systems[field.ref] for field in chosen.fields if field.ref in systems}
    header = {parameter.name: parameter.value for parameter in chosen.params}
    if len(systems) == 1 and not frames:  # no field refers to it, so it serves them all
        header["COORDSYS"] = next(iter(systems.values()))
    columns = [(field.name, chosen.array[field.ID], field.unit) for field in chosen.fields]
    return make_table(columns, header, frames)


def read_parquet(path: Path) -> Table:
    """A Parquet file, with the units and the header that astropy or pandas stored in it."""
    if find_spec("pyarrow") is None:
        raise InputError("reading Parquet needs pyarrow; install it with `pip install pyarrow`")
    import pyarrow.parquet
    from astropy.table import Table as AstropyTable

    if b"table_meta_yaml" in (pyarrow.parquet.read_schema(path).metadata or {}):
        return from_astropy(AstropyTable.read(path, format="parquet"))
    import pandas as pd

    return _from_pandas(pd.read_parquet(path))


def read_ecsv(path: Path) -> Table:
    """An ECSV file, or several that were joined end to end."""
    from astropy.table import QTable, vstack
    from astropy.utils.metadata import MergeConflictError

    with open_bytes(path) as file:
        text = file.read().decode().replace("\ufeff", "")
    parts = [QTable.read(part.splitlines(), format="ascii.ecsv") for part in _ECSV_START.split(text)[1:]]
    try:
        return from_astropy(vstack(parts, metadata_conflicts="error"))
    except MergeConflictError as error:
        raise InputError(f"it joins tables whose headers differ ({error}); read them apart") from None


def read_ascii(path: Path, dialect: str, **options: str) -> Table:
    """Text in a format that astropy knows by the name `dialect`."""
    from astropy.table import Table as AstropyTable

    table = AstropyTable.read(str(path), format=f"ascii.{dialect}", guess=False, **options)
    keywords = table.meta.get("keywords") if dialect == "ipac" else None
    table.meta.update({card: entry["value"] for card, entry in (keywords or {}).items()})
    return from_astropy(table)


def from_memory(held: Any) -> Table:
    """A data frame, or anything of which astropy makes a table."""
    from astropy.table import Table as AstropyTable

    if isinstance(held, AstropyTable):
        return from_astropy(held)
    if hasattr(held, "attrs") and hasattr(held, "columns"):  # a data frame, told without loading pandas
        return _from_pandas(held)
    if isinstance(held, Mapping) or (isinstance(held, np.ndarray) and held.dtype.names):
        try:
            return from_astropy(AstropyTable(held, copy=False))
        except (ValueError, TypeError) as error:
            raise InputError(f"these arrays make no table ({error}); give each one value for each object") from None
    raise InputError(
        f"a {type(held).__name__} is no catalogue; give a path, an astropy table, a data frame or a dict of arrays"
    )


def from_astropy(table: Any) -> Table:
    """An astropy table. A SkyCoord column called NAME becomes NAME.ra and NAME.dec."""
    columns: list[tuple[str, Array, Any]] = []
    frames = {}
    for name, column in table.columns.items():
        if hasattr(column, "transform_to"):
            icrs = column.icrs.spherical
            for axis, angle in (("ra", icrs.lon), ("dec", icrs.lat)):
                columns.append((f"{name}.{axis}", _unwrapped(angle.to("deg")), "deg"))
                frames[f"{name}.{axis}"] = "icrs"
        else:
            columns.append((name, _unwrapped(column), getattr(column, "unit", None)))
    return make_table(columns, table.meta, frames)


def _unwrapped(column: Any) -> Array:
    """The values of a Column, a Quantity or a Time, masked or not, as numpy holds them."""
    values = getattr(column, "value", column)
    if hasattr(values, "unmasked"):
        return np.ma.masked_array(values.unmasked, values.mask)
    return np.asanyarray(values)


def _from_pandas(frame: Any) -> Table:
    def columns() -> Iterator[tuple[Any, Array, None]]:
        named_index = any(frame.index.names)
        for name, series in (frame.reset_index(allow_duplicates=True) if named_index else frame).items():
            values = series.to_numpy()
            if values.dtype == object and len(values) and np.ndim(values[0]) > 0:
                rectangular = len({np.shape(cell) for cell in values}) == 1
                values = np.stack(values) if rectangular else values
            yield name, values, None

    return make_table(columns(), frame.attrs)


def _masked(hdu: Any, column: Any) -> Array:
    """A FITS column. TNULL refers to the value as it is stored, before TSCAL and TZERO or parsing."""
    values = hdu.data[column.name]
    stored = hdu.data.view(np.ndarray)[column.name]
    if hdu.header["XTENSION"] == "TABLE":
        nulls = [b"", str(column.null or "").strip().encode()]
        return np.ma.masked_array(values, np.isin(np.char.strip(stored), nulls))
    null = hdu.header.get(f"TNULL{hdu.columns.names.index(column.name) + 1}")  # some writers give floats one too
    if not isinstance(null, int | float) or values.dtype.kind not in "fiu":
        return values
    missing = stored == null
    if values.dtype.kind == "u":  # astropy writes the null of unsigned integers with TZERO already added
        missing |= values == null
    return np.ma.masked_array(values, missing)


def _labels(names: list[str | None]) -> list[str]:
    """What a user calls each table: its name if that is its own, and otherwise its number."""
    return [name if name and names.count(name) == 1 else str(number) for number, name in enumerate(names, 1)]


def _votable_frame(system: Any) -> str:
    name = str(system.system or "eq_fk5").lower()
    frame = _VOTABLE_FRAMES.get(name, name)
    return f"{frame} {system.equinox}" if system.equinox else frame
