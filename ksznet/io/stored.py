"""What ksznet stores with a table, and takes back from it: the cosmology, the provenance and the user's own columns."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ksznet.cards import COSMOLOGY_CARDS, FORMAT_CARD, PROVENANCE_CARDS, stored_table
from ksznet.catalog import COLUMNS, TRUTH, Provenance
from ksznet.io.columns import Layout, Table
from ksznet.io.files import atomic
from ksznet.io.names import PLAIN_REDSHIFTS, key
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology

_CARD_TEXT = 68  # characters; a column's name must fit in one FITS card
_LONGEST_NAME = 60  # which leaves room for input_


def cosmology_of(header: Mapping[str, Any], given: Cosmology | Mapping[str, float] | None) -> Cosmology:
    """Each parameter as it is `given`, else as ksznet stored it in the `header`, else WMAP7's."""
    if isinstance(given, Cosmology):
        return given
    cards = COSMOLOGY_CARDS if FORMAT_CARD in header else {}
    kept = {name: float(header[card]) for name, card in cards.items() if card in header}
    return Cosmology(**{**kept, **(given or {})})


def has_lost_header(table: Table) -> bool:
    """Whether ksznet wrote the table's velocities, and an export, as to CSV or VOTable, has dropped its cards."""
    return FORMAT_CARD not in table.header and table.find("v_source", Layout()) is not None


def has_other_velocities(layout: Layout) -> bool:
    """Whether the layout takes v_los from another column than the one that ksznet writes it to."""
    return key(layout.columns.get("v_los") or "v_los") != "vlos"


def provenance_of(table: Table, layout: Layout) -> Provenance:
    """That of the column which is read as v_los. The column v_source outlives an export that drops the header."""
    if has_other_velocities(layout) and FORMAT_CARD in table.header:
        return TRUTH if key(str(layout.columns["v_los"])) == "vtrue" else Provenance()
    stated = {name: table.header[card] for name, card in PROVENANCE_CARDS.items() if card in table.header}
    index = table.find("v_source", Layout())
    if stated or index is None or has_other_velocities(layout):
        return Provenance(**stated)
    sources = set(np.char.strip(np.asarray(table.columns[index]).astype(str)))
    if "map" in sources:
        return Provenance("map")
    if "galaxies" in sources:
        return Provenance("galaxies", calibration="unknown")
    return Provenance()


def other_columns(table: Table, layout: Layout, read: Collection[str]) -> tuple[dict[str, Array], dict[str, str]]:
    """Each row's index and the columns that were not `read`, and their units. No name can be mistaken for our own."""
    used = {table.find(name, layout) for name in read} | {table.find("v_source", Layout())}
    taken = {key(name) for name in (*COLUMNS, *PLAIN_REDSHIFTS, "m500c")}
    extra: dict[str, Array] = {}
    units: dict[str, str] = {}
    for index, (name, values, unit) in enumerate(zip(table.names, table.columns, table.units, strict=True)):
        ragged = values.dtype == object and np.ndim(values[0]) > 0
        nested = values.dtype.kind == "V"
        if index in used or ragged or nested:  # a FITS column could hold neither
            continue
        name = name[:_LONGEST_NAME]
        while key(name) in taken or not re.match(r"\w", name, re.ASCII):  # astropy warns of any other start
            name = f"input_{name}"
        taken.add(key(name))
        extra[name] = _own_copy(values)
        if unit:
            units[name] = unit
    if "row" not in taken:
        extra = {"row": np.arange(len(table))} | extra
    return extra, units


def write_table(
    path: Path, columns: Mapping[str, Array], units: Mapping[str, str | None], cards: Mapping[str, Any]
) -> None:
    """Write `columns` in `units` as a FITS table that carries the format's version and `cards`."""
    write_fits(path, stored_table(columns, units, cards))


def write_fits(path: Path, table: Any) -> None:
    """Write an astropy table, which this changes. FITS holds only ASCII, so other text is escaped."""
    from astropy.io import fits

    for name in table.colnames:
        if table[name].dtype.kind == "U":
            table[name] = _ascii(np.asarray(table[name]))
        elif table[name].dtype == np.int8:  # astropy would write it as true or false
            table[name] = table[name].astype(np.int16)
        table.rename_column(name, name.encode("ascii", "backslashreplace").decode()[:_CARD_TEXT])
    with atomic(path) as scratch:
        fits.table_to_hdu(table).writeto(scratch)


def _ascii(text: Array) -> Array:
    try:
        return text.astype("S")  # many times faster than escaping
    except UnicodeEncodeError:
        return np.char.encode(text, "ascii", "backslashreplace")


def _own_copy(values: Any) -> Array:
    """A plain array in this machine's byte order, which no longer depends on the file. Masked numbers become NaN."""
    if np.ma.is_masked(values) and values.dtype.kind in "fiu":
        return np.ma.filled(values.astype(float), np.nan)
    return np.array(values, dtype=values.dtype.newbyteorder("="))
