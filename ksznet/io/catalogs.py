"""Sky catalogues: reading them with their cuts counted, and writing velocity catalogues."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from ksznet.catalog import TRUTH, Catalog, Cuts, Provenance
from ksznet.errors import blaming
from ksznet.io import checks
from ksznet.io.files import FORMAT_VERSION, atomic
from ksznet.io.names import PLAIN_REDSHIFTS, key
from ksznet.io.positions import redshifts, sky_positions
from ksznet.io.tables import Layout, Table, file_kind, read_table
from ksznet.io.units import TARGETS
from ksznet.io.websky import read_websky
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import MAX_REDSHIFT, Cosmology
from ksznet.physics.theory import to_m500

OPTIONAL = ("m500", "v_los", "v_los_err", "v_true", "weight", "temperature")
_COSMOLOGY_CARDS = {"omega_m": "OMEGA_M", "h": "HUBBLE", "omega_b": "OMEGA_B", "sigma8": "SIGMA8", "n_s": "N_S"}
_PROVENANCE_CARDS = {"source": "VSOURCE", "model": "VMODEL", "calibration": "VCALIB", "r": "VCORR"}


@dataclass(frozen=True)
class Recipe:
    """How to make a catalogue of a table, beyond its layout.

    `richness` = (column, a, b) gives log₁₀ M500 = a log₁₀ richness + b, in the layout's unit for m500. Each entry of
    `weight_factors` lists columns that are summed, less 1 for each after the first; the entries multiply. `flags` drops
    the rows in which a column has the given value, and `fallback_z` stands in where z is missing. `h` is the Hubble
    parameter that the file's masses assume, if they are not per h. `mass_definition` is "500c", "200c" or "200m".
    """

    richness: tuple[str, float, float] | None = None
    weight_factors: tuple[tuple[str, ...], ...] = ()
    flags: Mapping[str, float] = field(default_factory=dict)
    fallback_z: str | None = None
    h: float | None = None
    mass_definition: str = "500c"
    z_range: tuple[float, float] | None = None
    min_mass: float | None = None


def read_catalog(
    path: str | Path,
    cosmology: Cosmology = Cosmology(),
    layout: Layout = Layout(),
    recipe: Recipe = Recipe(),
    cuts: Cuts | None = None,
    needs: Collection[str] = (),
    uses: Collection[str] = (),
    tracers: bool = False,
) -> Catalog:
    """Read a sky catalogue. Rows without a position, a redshift or a value in `needs` go, and `cuts` counts them.

    So do rows without a value in `uses`, whose columns may be absent. `tracers` (galaxies and randoms) keep only
    their positions and weights, and may repeat.
    """
    cuts = cuts or Cuts()
    if Path(path).suffix == ".pksc":
        table = read_websky(path, cosmology, recipe.min_mass, recipe.z_range, cuts)
    else:
        table = read_table(path, layout)
    with blaming(path):
        columns = _columns(table, layout, recipe, cosmology, ("weight",) if tracers else _optional(table, layout, uses))
        for name in needs:
            if name not in columns:
                raise table.missing(name, layout)
        keep = np.ones(len(table), bool)
        for reason, passes in _tests(table, columns, layout, recipe, [*needs, *uses]).items():
            keep[keep] = cuts.record(Path(path).name, reason, passes[keep])
        if not tracers:
            first = checks.first_on_the_sky(*(columns[name][keep] for name in ("ra", "dec", "z")))
            keep[keep] = cuts.record(Path(path).name, "duplicate", first)
        extra = {} if tracers else _other_columns(table, layout, columns)
        catalog = Catalog(cosmology=cosmology, provenance=_provenance(table, layout), extra=extra, **columns)
        return catalog if keep.all() else catalog.select(keep)


def stored_cosmology(path: str | Path) -> dict[str, float]:
    """The cosmological parameters that a catalogue written by ksznet carries."""
    header = read_table(path).header if file_kind(Path(path)) == "fits" else {}
    return {name: header[card] for name, card in _COSMOLOGY_CARDS.items() if "KSZFMT" in header and card in header}


def write_catalog(path: Path, catalog: Catalog) -> None:
    """Write a catalogue with its units, cosmology and provenance."""
    names = [name for name in ("ra", "dec", "z", *OPTIONAL) if getattr(catalog, name) is not None]
    columns = {name: getattr(catalog, name) for name in names} | catalog.extra
    if catalog.provenance.source in ("galaxies", "map"):
        columns["v_source"] = np.full(len(catalog), catalog.provenance.source, "S8")
    write_table(
        path, columns, {name: TARGETS.get(name) for name in names}, header_cards(catalog.cosmology, catalog.provenance)
    )


def header_cards(cosmology: Cosmology, provenance: Provenance) -> dict[str, Any]:
    cards = {_COSMOLOGY_CARDS[name]: value for name, value in asdict(cosmology).items()}
    return cards | {_PROVENANCE_CARDS[name]: value for name, value in asdict(provenance).items() if value is not None}


def write_table(
    path: Path, columns: Mapping[str, Array], units: Mapping[str, str | None], cards: Mapping[str, Any]
) -> None:
    """Write a FITS table that carries the format version. FITS holds ASCII only, so other text is escaped."""
    from astropy.table import Table as AstropyTable

    def storable(values: Array) -> Array:
        return np.char.encode(values.astype(str), "ascii", "backslashreplace") if values.dtype.kind in "OU" else values

    named = {
        name.encode("ascii", "backslashreplace").decode()[:60]: storable(values) for name, values in columns.items()
    }
    hdu = fits.table_to_hdu(AstropyTable(named, copy=False))
    for name, unit in units.items():
        hdu.columns[name].unit = unit
    hdu.header.update({"KSZFMT": FORMAT_VERSION, **cards})
    with atomic(path) as scratch:
        hdu.writeto(scratch)


def _optional(table: Table, layout: Layout, uses: Collection[str]) -> list[str]:
    """The optional columns to read. A "temperature" is more often an X-ray one, so it needs a reason to be read."""
    ours, alone = "KSZFMT" in table.header, "temperature" in uses and table.find("v_los", layout) is None
    skipped = set() if ours or alone or layout.columns.get("temperature") else {"temperature"}
    if ours and _remapped(layout):
        skipped.add("v_los_err")
    return [name for name in OPTIONAL if name not in skipped]


def _remapped(layout: Layout) -> bool:
    return key(layout.columns.get("v_los") or "v_los") != "vlos"


def _provenance(table: Table, layout: Layout) -> Provenance:
    """That of the column which is read as v_los. The column v_source outlives an export that drops the header."""
    if "KSZFMT" in table.header and _remapped(layout):
        return TRUTH if key(str(layout.columns["v_los"])) == "vtrue" else Provenance()
    stated = {name: table.header[card] for name, card in _PROVENANCE_CARDS.items() if card in table.header}
    if not stated and not _remapped(layout) and (index := table.find("v_source", Layout())) is not None:
        sources = set(np.char.strip(np.asarray(table.columns[index]).astype(str)))
        return (
            Provenance("map")
            if "map" in sources
            else Provenance("galaxies", calibration="unknown")
            if "galaxies" in sources
            else Provenance()
        )
    return Provenance(**stated)


def _columns(
    table: Table, layout: Layout, recipe: Recipe, cosmology: Cosmology, optional: Collection[str]
) -> dict[str, Any]:
    ra, dec = sky_positions(table, layout)
    columns: dict[str, Any] = {"ra": ra, "dec": dec, "z": redshifts(table, layout, ra, dec)}
    h = recipe.h or cosmology.h
    for name in optional:
        if (values := table.numbers(name, layout, TARGETS.get(name), h)) is not None:
            columns[name] = values
    if recipe.fallback_z and (fallback := table.numbers(recipe.fallback_z, layout)) is not None:
        columns["z"] = np.where(columns["z"] > 0, columns["z"], fallback)
    if recipe.richness and "m500" not in columns:
        name, slope, intercept = recipe.richness
        columns["m500"] = 10**intercept * np.maximum(table.required(name, layout), 0) ** slope * h
    for factor in recipe.weight_factors:
        columns["weight"] = columns.get("weight", 1) * (1 + sum(table.required(name, layout) - 1 for name in factor))

    checks.check_ranges(columns, layout)
    for name in columns.keys() & {"v_los", "v_true", "v_los_err"}:
        columns[name] = checks.blank_markers(columns[name])
    if (mass := columns.get("m500")) is not None:
        checks.check_masses(mass, layout, "m500")
        if recipe.mass_definition != "500c":
            known = (mass > 0) & (columns["z"] > 0) & (columns["z"] < MAX_REDSHIFT)
            mass[known] = to_m500(mass[known], columns["z"][known], cosmology, recipe.mass_definition)
    return columns


def _tests(
    table: Table, columns: dict[str, Array], layout: Layout, recipe: Recipe, needs: Collection[str]
) -> dict[str, Array]:
    """Each cut's reason, and the rows that pass it."""
    z = columns["z"]
    tests = {
        "no position": np.isfinite(columns["ra"]) & (np.abs(columns["dec"]) <= 90),
        "no redshift": (z > 0) & (z < MAX_REDSHIFT),
    }
    for name, value in recipe.flags.items():
        tests[f"{name} = {value:g}"] = table.required(name, layout) != value
    if recipe.z_range:
        tests["z outside {:g}–{:g}".format(*recipe.z_range)] = (z > recipe.z_range[0]) & (z < recipe.z_range[1])
    if recipe.min_mass:
        if "m500" not in columns:
            raise table.missing("m500", layout)
        tests[f"M500 below {recipe.min_mass:.3g} Msun/h"] = ~(columns["m500"] < recipe.min_mass)
    for name in (name for name in (*needs, "weight") if name in columns):
        values = columns[name]
        tests[f"no {name}"] = np.isfinite(values) & ((values > 0) | (name not in ("m500", "weight")))
    return tests


def _other_columns(table: Table, layout: Layout, read: Collection[str]) -> dict[str, Array]:
    """The columns that ksznet does not use, under names that it will not mistake for its own, and each row's index."""
    used = {table.find(name, layout) for name in read} | {table.find("v_source", Layout())}
    taken = {key(name) for name in ("ra", "dec", *PLAIN_REDSHIFTS, "m500c", *OPTIONAL)}
    extra: dict[str, Array] = {}
    for index, name in enumerate(table.names):
        if index not in used and np.ndim(table.columns[index]) == 1 and np.ndim(table.columns[index][0]) == 0:
            while key(name) in taken or not key(name):
                name = f"input_{name}"
            taken.add(key(name))
            values = table.columns[index]
            extra[name] = (
                np.ma.filled(values.astype(float), np.nan)
                if np.ma.is_masked(values) and values.dtype.kind in "fiu"
                else np.array(values)
            )
    return extra if "row" in taken else {"row": np.arange(len(table))} | extra
