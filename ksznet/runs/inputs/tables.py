"""A user's catalogues and boxes, as the settings describe them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ksznet.cards import FORMAT_CARD
from ksznet.catalog import Box, Catalog, Cuts, Points
from ksznet.config.common import CosmologySettings
from ksznet.config.data import VolumeData
from ksznet.config.tables import CatalogSettings, GalaxySettings
from ksznet.errors import InputError
from ksznet.io.boxes import box_points
from ksznet.io.catalogs import read_catalog
from ksznet.io.columns import Layout, Table
from ksznet.io.recipes import Recipe
from ksznet.io.stored import cosmology_of
from ksznet.io.tables import read_table
from ksznet.physics.cosmology import Cosmology


def layout(options: CatalogSettings | GalaxySettings | VolumeData) -> Layout:
    """Which table and columns hold what, by the options of one section."""
    columns = {str(name): column for name, column in options.columns.items()}
    units = {str(name): unit for name, unit in options.units.items()}
    box_layout = Layout("data", columns, units, table=options.table)
    if isinstance(options, VolumeData):
        return box_layout
    section = "catalog" if isinstance(options, CatalogSettings) else "galaxies"
    return replace(box_layout, option=section, frame=options.frame, redshift_frame=options.redshift_frame)


def recipe(options: CatalogSettings | GalaxySettings) -> Recipe:
    """The cuts and the derived columns that the options of one section ask for."""
    z_range = None if options.z_range is None else (options.z_range[0], options.z_range[1])
    photometric = {name: value for name, value in options.photometric.items() if value is not None}
    shared = Recipe(
        z_range=z_range,
        sigma_z=options.sigma_z,
        photometric=photometric,
        photometric_sigma_z=options.photometric_sigma_z,
    )
    if isinstance(options, GalaxySettings):
        return replace(shared, weight_factors=tuple(map(tuple, options.weight_factors)))
    return replace(
        shared,
        richness=options.richness,
        flags={name: value for name, value in options.flags.items() if value is not None},
        fallback_z=options.fallback_z,
        h=options.h,
        mass_definition=options.mass_definition,
        min_mass=options.min_mass,
        comoving_velocities=options.comoving_velocities,
        true_velocities=options.true_velocities,
    )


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
    return read_catalog(
        options.path, cosmology.given, layout=layout(options), recipe=recipe(options), cuts=cuts, needs=needs, uses=uses
    )


def galaxies(
    path: str, options: GalaxySettings, cosmology: Cosmology | Mapping[str, float], cuts: Cuts, whole: bool = False
) -> Catalog:
    """One file of `galaxies.path`. Galaxies that are the targets too are read `whole`, with all their columns."""
    return read_catalog(path, cosmology, layout=layout(options), recipe=recipe(options), cuts=cuts, tracers=not whole)


def randoms(path: str, options: GalaxySettings, cosmology: Cosmology, cuts: Cuts) -> Catalog:
    """One file of `galaxies.randoms`."""
    own_layout, own_recipe = randoms_reading(options)
    return read_catalog(path, cosmology, layout=own_layout, recipe=own_recipe, cuts=cuts, tracers=True)


def randoms_reading(options: GalaxySettings) -> tuple[Layout, Recipe]:
    """Randoms are read like the galaxies, but carry a weight only in some surveys, and never its factors."""
    own_layout = replace(
        layout(options),
        optional=frozenset({"weight", "z_err"}),
        table=options.randoms_table,
        table_option="randoms_table",
    )
    return own_layout, replace(recipe(options), weight_factors=(), sigma_z=None, photometric={})


def box(data: VolumeData, cosmology: CosmologySettings, cuts: Cuts) -> Box:
    """The periodic box of `data.path`."""
    assert data.path is not None
    tracer_layout = layout(data)
    table = read_table(data.path, tracer_layout)
    settled = cosmology_of(table.header, cosmology.given)
    size, redshift = _size_and_redshift(data, table)

    def points(table: Table, path: str, layout: Layout) -> Points:
        rows = box_points(table, path, size, settled.h, layout, cuts)
        return replace(rows, velocities=rows.velocities * data.velocity_factor)

    if data.clusters:  # then the tracers need no masses
        tracer_layout = replace(tracer_layout, optional=frozenset({"mass"}))
    tracers = _heavier(points(table, data.path, tracer_layout), data.path, data.min_tracer_mass, cuts)
    targets = tracers
    if data.clusters:
        target_layout = replace(layout(data), table=data.clusters_table, table_option="clusters_table")
        targets = points(read_table(data.clusters, target_layout), data.clusters, target_layout)
    targets = _heavier(targets, data.clusters or data.path, data.min_mass, cuts)
    return Box(size=size, redshift=redshift, cosmology=settled, tracers=tracers, clusters=targets)


def _size_and_redshift(data: VolumeData, table: Table) -> tuple[float, float]:
    """As the options give them, or else the header. Another code's BOXSIZE could be in any unit."""
    size = table.header.get("BOXSIZE") if data.box is None and FORMAT_CARD in table.header else data.box
    if size is None:
        raise InputError(f"{data.path} does not state its side in Mpc/h; give data.box=")
    redshift = table.header.get("REDSHIFT") if data.redshift is None else data.redshift
    if redshift is None:
        raise InputError(f"{data.path} does not state its redshift; give data.redshift=")
    return float(size), float(redshift)


def _heavier(points: Points, path: str, min_mass: float | None, cuts: Cuts) -> Points:
    if min_mass is None:
        return points
    if points.mass is None:
        raise InputError(f"{path}: a cut in mass needs a mass column; name it with data.columns.mass=COLUMN")
    return points.select(cuts.record(Path(path).name, f"mass below {min_mass:.3g} Msun/h", points.mass >= min_mass))
