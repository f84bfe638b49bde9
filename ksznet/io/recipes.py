"""From a table to a sky catalogue: the columns in the project's units, and the cuts, each counted."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ksznet.cards import FORMAT_CARD
from ksznet.catalog import COLUMNS, TRUTH, Catalog, Cuts
from ksznet.io import checks, masses, positions, stored
from ksznet.io.columns import Layout, Table
from ksznet.io.redshifts import is_cz, photometric_rows, redshift_errors, redshifts, stated_redshift_frame
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology

_PLACE = ("ra", "dec", "z")
_REDSHIFT_MARKER = 9.89  # 9.9, 9.99 and 9.999 stand for no redshift, and ksznet's distances end at 10
_VELOCITIES = [name for name, unit in COLUMNS.items() if unit == "km/s"]


@dataclass(frozen=True)
class Recipe:
    """How to make a catalogue of a table, beyond its layout.

    Attributes:
        richness: (column, a, b), for a table without M500: log₁₀(M500 / Msun) = a log₁₀(column) + b.
        weight_factors: Each entry lists columns that are summed, less 1 for each after the first. The entries multiply.
        flags: For a column, the value that drops a row.
        fallback_z: A column that stands in where z is missing.
        h: The Hubble parameter that the file's masses assume, if they are not per h. By default the cosmology's.
        mass_definition: "500c", "200c", "200m" or "vir". By default that in the column's name, or else "500c".
        z_range: The lowest and the highest redshift to keep.
        min_mass: The lowest M500 [Msun/h] to keep.
        comoving_velocities: Whether the file's velocities must be divided by 1 + z.
        true_velocities: Whether its v_los are a simulation's true velocities.
        sigma_z: σ_z / (1 + z) of the photometric redshifts, in place of a z_err column.
        photometric: For a column, the value that marks a photometric row.
        photometric_sigma_z: σ_z / (1 + z) of the rows that are known to be photometric, if nothing else gives it.
    """

    richness: tuple[str, float, float] | None = None
    weight_factors: tuple[tuple[str, ...], ...] = ()
    flags: Mapping[str, float] = field(default_factory=dict)
    fallback_z: str | None = None
    h: float | None = None
    mass_definition: str | None = None
    z_range: tuple[float, float] | None = None
    min_mass: float | None = None
    comoving_velocities: bool = False
    true_velocities: bool = False
    sigma_z: float | None = None
    photometric: Mapping[str, float] = field(default_factory=dict)
    photometric_sigma_z: float | None = None


def settle(table: Table, layout: Layout, recipe: Recipe, needs_mass: bool = False) -> tuple[Table, Layout]:
    """The table with positions that were split over columns joined, and the layout with its mass column named."""
    table = positions.with_whole_angles(table)
    if recipe.richness:  # only an M500 is preferred to it
        return table, layout
    needed = needs_mass or bool(recipe.min_mass or layout.units.get("m500"))
    return table, masses.with_mass_column(table, layout, recipe.mass_definition, needed)


def make_catalog(
    table: Table,
    *,
    label: str,
    cosmology: Cosmology,
    layout: Layout,
    recipe: Recipe,
    cuts: Cuts,
    needs: Collection[str] = (),
    uses: Collection[str] = (),
    tracers: bool = False,
) -> Catalog:
    """The rows of a table that pass the cuts, which enter the ledger under `label`. See `read_catalog` for the rest."""
    table, layout = settle(table, layout, recipe, needs_mass="m500" in needs)
    optional = ["weight", "z_err"] if tracers else _optional_columns(table, layout, uses)
    columns = _columns(table, layout, recipe, cosmology, optional)
    for name in needs:
        if name not in columns:
            raise table.missing(name, layout)
    _note_assumptions(table, layout, columns, cuts, label)

    keep = np.ones(len(table), bool)
    for reason, passes in _tests(table, columns, layout, recipe, [*needs, *uses]).items():
        keep[keep] = cuts.record(label, reason, passes[keep])
    provenance = TRUTH if recipe.true_velocities else stored.provenance_of(table, layout)
    catalog = Catalog(cosmology=cosmology, provenance=provenance, **columns)
    if not tracers:
        first = checks.first_on_the_sky(catalog.ra[keep], catalog.dec[keep], catalog.z[keep])
        keep[keep] = cuts.record(label, "duplicate", first)
        extra, extra_units = stored.other_columns(table, layout, columns)
        catalog = replace(catalog, extra=extra, extra_units=extra_units)
    return catalog if keep.all() else catalog.select(keep)


def _optional_columns(table: Table, layout: Layout, uses: Collection[str]) -> list[str]:
    """The optional columns to read. A "temperature" is more often an X-ray one, so it needs a reason to be read."""
    ours = FORMAT_CARD in table.header
    only_signal = "temperature" in uses and table.find("v_los", layout) is None
    skipped = set(_PLACE)
    if not (ours or only_signal or layout.columns.get("temperature")):
        skipped.add("temperature")
    if ours and stored.has_other_velocities(layout):  # the stored errors are not theirs
        skipped.add("v_los_err")
    return [name for name in COLUMNS if name not in skipped]


def _columns(
    table: Table, layout: Layout, recipe: Recipe, cosmology: Cosmology, optional: Collection[str]
) -> dict[str, Any]:
    """The known columns in the project's units, with NaN where a value is missing."""
    ra, dec = positions.sky_positions(table, layout)
    z = redshifts(table, layout, ra, dec, recipe.fallback_z)
    h = recipe.h or cosmology.h
    columns: dict[str, Any] = {}
    for name in optional:
        if (values := table.numbers(name, layout, COLUMNS[name], h)) is not None:
            columns[name] = values
    for factor in recipe.weight_factors:
        summed = 1 + sum(table.named_by("weight_factors", name, layout) - 1 for name in factor)
        columns["weight"] = columns.get("weight", 1) * summed

    stated = columns.pop("z_err", None)
    photometric = photometric_rows(table, layout, recipe.fallback_z, recipe.photometric)
    if (z_err := redshift_errors(z, stated, recipe.sigma_z, photometric, layout)) is not None:
        usual = np.nan if recipe.photometric_sigma_z is None else recipe.photometric_sigma_z
        columns["z_err"] = np.where(np.isnan(z_err), usual * (1 + z), z_err)

    checks.check_ranges(columns, layout)
    for name in columns.keys() & _VELOCITIES:
        columns[name] = checks.blank_markers(columns[name])
        if recipe.comoving_velocities:
            columns[name] = columns[name] / (1 + np.maximum(z, 0))
    if "v_los" in columns and FORMAT_CARD not in table.header:
        checks.check_peculiar(columns["v_los"], layout)

    definition = recipe.mass_definition or "500c"
    if "m500" in columns:
        definition = masses.mass_definition(table.name("m500", layout), recipe.mass_definition, layout.option)
    elif recipe.richness:
        name, slope, intercept = recipe.richness
        richness = np.maximum(table.named_by("richness", name, layout), 0)
        columns["m500"] = 10**intercept * richness**slope * h
    if "m500" in columns:
        checks.check_masses(columns["m500"], layout, "m500")
        columns["m500"] = masses.as_m500(columns["m500"], z, definition, cosmology)
    return {"ra": ra, "dec": dec, "z": z} | columns


def _note_assumptions(table: Table, layout: Layout, read: Collection[str], cuts: Cuts, label: str) -> None:
    """Enter in the ledger each unit and frame that neither the file nor the user states."""
    pair = f"{table.name('ra', layout)} and {table.name('dec', layout)}"
    if not positions.angles_are_stated(table, layout):
        cuts.assume(label, pair, "deg")
    if positions.assumes_galactic(table, layout):
        cuts.assume(label, pair, "Galactic coordinates")
    if is_cz(table, layout) and not table.unit("z", layout):
        cuts.assume(label, table.name("z", layout), "km/s")
    if is_cz(table, layout) and not stated_redshift_frame(table, layout):
        cuts.assume(label, table.name("z", layout), "the CMB's frame")
    for name in read:
        unit = None if name in _PLACE else COLUMNS[name]
        if unit and table.find(name, layout) is not None and not table.unit(name, layout):
            cuts.assume(label, table.name(name, layout), unit)


def _tests(
    table: Table, columns: Mapping[str, Array], layout: Layout, recipe: Recipe, needs: Collection[str]
) -> dict[str, Array]:
    """Each cut's reason, and the rows that pass it."""
    z = columns["z"]
    tests = {
        "no position": np.isfinite(columns["ra"]) & ~checks.at_the_origin(columns["ra"], columns["dec"]),
        "no redshift": (z > 0) & (z < _REDSHIFT_MARKER),
    }
    for name, value in recipe.flags.items():
        tests[f"{name} = {value:g}"] = table.named_by("flags", name, layout) != value
    if recipe.z_range:
        low, high = recipe.z_range
        tests[f"z outside {low:g}–{high:g}"] = (z > low) & (z < high)
    if recipe.min_mass:
        if "m500" not in columns:
            raise table.missing("m500", layout)
        tests[f"M500 below {recipe.min_mass:.3g} Msun/h"] = ~(columns["m500"] < recipe.min_mass)
    for name in (*needs, "weight"):
        if name in columns:
            known = np.isfinite(columns[name])
            tests[f"no {name}"] = known & (columns[name] > 0) if name in ("m500", "weight") else known
    return tests
