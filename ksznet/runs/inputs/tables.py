"""A user's catalogues and boxes, as the settings describe them."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from ksznet.catalog import Box, Catalog, Cuts, Points
from ksznet.config.common import CosmologySettings
from ksznet.config.data import VolumeData
from ksznet.config.tables import CatalogSettings, GalaxySettings
from ksznet.errors import InputError
from ksznet.io.boxes import box_points
from ksznet.io.catalogs import Recipe, read_catalog, stored_cosmology
from ksznet.io.tables import Layout, read_table
from ksznet.physics.cosmology import Cosmology


def layout(section: str, options: Any) -> Layout:
    """Which columns hold what, by the options of the section "catalog", "galaxies" or "data"."""
    return Layout(section, options.columns, options.units)


def clusters(
    options: CatalogSettings,
    cosmology: CosmologySettings,
    cuts: Cuts,
    needs: Collection[str] = (),
    uses: Collection[str] = (),
) -> Catalog:
    """The objects of `catalog.path` after the cuts. Their cosmology is the one given, else the file's, else WMAP7."""
    if options.path is None:
        raise InputError("give the cluster catalogue with catalog.path=FILE")
    recipe = Recipe(
        richness=options.richness,
        flags={name: value for name, value in options.flags.items() if value is not None},
        fallback_z=options.fallback_z,
        h=options.h,
        mass_definition=options.mass_definition,
        z_range=_pair(options.z_range),
        min_mass=options.min_mass,
    )
    settled = Cosmology(**stored_cosmology(options.path) | cosmology.given)
    return read_catalog(options.path, settled, layout("catalog", options), recipe, cuts, needs, uses)


def galaxies(path: str, options: GalaxySettings, cosmology: Cosmology, cuts: Cuts) -> Catalog:
    """One file of `galaxies.path`."""
    recipe = Recipe(weight_factors=tuple(map(tuple, options.weight_factors)), z_range=_pair(options.z_range))
    return read_catalog(path, cosmology, layout("galaxies", options), recipe, cuts, tracers=True)


def randoms(path: str, options: GalaxySettings, cosmology: Cosmology, cuts: Cuts) -> Catalog:
    """One file of `galaxies.randoms`. Randoms carry a weight only in some surveys, and never its factors."""
    columns = replace(layout("galaxies", options), optional=frozenset({"weight"}))
    return read_catalog(path, cosmology, columns, Recipe(z_range=_pair(options.z_range)), cuts, tracers=True)


def box(data: VolumeData, cosmology: CosmologySettings, cuts: Cuts) -> Box:
    """The periodic box of `data.path`."""
    assert data.path is not None
    columns = layout("data", data)
    tables = {path: read_table(path, columns) for path in (data.path, data.clusters) if path}
    header = tables[data.path].header
    settled = Cosmology(**(stored_cosmology(data.path) if "KSZFMT" in header else {}) | cosmology.given)
    size: Any = header.get("BOXSIZE") if data.box is None and "KSZFMT" in header else data.box
    redshift: Any = header.get("REDSHIFT") if data.redshift is None else data.redshift
    for name, value, example in (("box", size, "its side in Mpc/h"), ("redshift", redshift, "its redshift")):
        if value is None:
            raise InputError(f"{data.path} does not state {example}; give data.{name}=")

    def points(path: str, min_mass: float | None, layout: Layout) -> Points:
        rows = box_points(tables[path], path, size, settled.h, layout, cuts)
        return heavier(replace(rows, velocities=rows.velocities * data.velocity_factor), path, min_mass)

    def heavier(rows: Points, path: str, min_mass: float | None) -> Points:
        if min_mass is None:
            return rows
        if rows.mass is None:
            raise InputError(f"{path}: a cut in mass needs a mass column; name it with data.columns.mass=COLUMN")
        return rows.select(cuts.record(Path(path).name, f"mass below {min_mass:.3g} Msun/h", rows.mass >= min_mass))

    optional = frozenset({"mass"} if data.clusters else ())
    tracers = points(data.path, data.min_tracer_mass, replace(columns, optional=optional))
    if data.clusters:
        targets = points(data.clusters, data.min_mass, columns)
    else:
        targets = heavier(tracers, data.path, data.min_mass)
    return Box(float(size), float(redshift), settled, tracers, targets)


def _pair(limits: list[float] | None) -> tuple[float, float] | None:
    return None if limits is None else (limits[0], limits[1])
