"""A user's files, as the config describes them."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from omegaconf import DictConfig

from ksznet.catalog import Box, Catalog, Points
from ksznet.errors import InputError, blaming
from ksznet.io.beams import read_beam
from ksznet.io.boxes import box_points
from ksznet.io.catalogs import Recipe, read_catalog, stored_cosmology
from ksznet.io.maps import MapFile, read_completeness, read_map, read_mask
from ksznet.io.tables import Layout, read_table
from ksznet.physics.constants import Array
from ksznet.physics.gas import PROFILES, GasProfile
from ksznet.sky.geometry import Frame
from ksznet.sky.maps import Beam, SkyMap, resample
from ksznet.velocity.selection import Selection
from ksznet.workflows.config import plain
from ksznet.workflows.session import Run

log = logging.getLogger(__name__)


def as_list(value: Any) -> list[Any]:
    value = plain(value)
    return value if isinstance(value, list) else [] if value is None else [value]


def layout(cfg: DictConfig, section: str) -> Layout:
    return Layout(section, plain(cfg[section].columns), plain(cfg[section].units))


def gas_profile(cfg: DictConfig) -> GasProfile:
    shape = {name: value for name, value in plain(cfg.gas).items() if name not in ("profile", "injected")}
    return PROFILES[cfg.gas.profile](**shape)


def catalog(run: Run, needs: Collection[str] = (), uses: Collection[str] = ()) -> Catalog:
    """The clusters of `catalog.path`, after the cuts."""
    options = plain(run.cfg.catalog)
    if options["path"] is None:
        raise InputError("give the cluster catalogue with catalog.path=FILE")
    run.stored_cosmology = stored_cosmology(options["path"])
    flags = {name: value for name, value in options["flags"].items() if value is not None}
    names = ("richness", "fallback_z", "h", "mass_definition", "z_range", "min_mass")
    recipe = Recipe(flags=flags, **{name: options[name] for name in names})
    return read_catalog(options["path"], run.cosmology, layout(run.cfg, "catalog"), recipe, run.cuts, needs, uses)


def survey(run: Run) -> tuple[list[Catalog], list[Selection]]:
    """Each file of `galaxies.path`, and its selection function from its randoms or its mask."""
    options = run.cfg.galaxies
    paths, randoms, masks = as_list(options.path), as_list(options.randoms), as_list(options.mask)
    if not paths:
        raise InputError("velocities on the sky need the galaxies around the clusters; give galaxies.path=FILE")
    if sorted([len(randoms), len(masks)]) != [0, len(paths)]:
        raise InputError(
            f"give galaxies.randoms or galaxies.mask: one file for each of the {len(paths)} in galaxies.path"
        )
    columns = layout(run.cfg, "galaxies")
    recipe = Recipe(weight_factors=plain(options.weight_factors), z_range=plain(options.z_range))
    samples, selections = [], []
    for path, companion in zip(paths, randoms or masks, strict=True):
        log.info("Reading %s and %s", path, companion)
        samples.append(read_catalog(path, run.cosmology, columns, recipe, run.cuts, tracers=True))
        if randoms:
            # Randoms carry a weight only in some surveys, and never its factors.
            own = replace(columns, optional=frozenset({"weight"}))
            points = read_catalog(
                companion, run.cosmology, own, replace(recipe, weight_factors=()), run.cuts, tracers=True
            )
            with blaming(companion):
                selections.append(Selection.from_randoms(samples[-1], points))
        else:
            completeness = read_completeness(MapFile(companion, frame=options.mask_frame, option="galaxies.mask_"))
            with blaming(companion):
                selections.append(Selection.from_mask(samples[-1], completeness))
    return samples, selections


def box(run: Run) -> Box:
    """The periodic box of `data.path`."""
    data, columns = run.cfg.data, layout(run.cfg, "data")
    tables = {path: read_table(path, columns) for path in (data.path, data.clusters) if path}
    header = tables[data.path].header
    run.stored_cosmology = stored_cosmology(data.path) if "KSZFMT" in header else {}
    size: Any = header.get("BOXSIZE") if data.box is None and "KSZFMT" in header else data.box
    redshift: Any = header.get("REDSHIFT") if data.redshift is None else data.redshift
    for name, value, example in (("box", size, "its side in Mpc/h"), ("redshift", redshift, "its redshift")):
        if value is None:
            raise InputError(f"{data.path} does not state {example}; give data.{name}=")

    def points(path: str, min_mass: float | None, layout: Layout) -> Points:
        rows = box_points(tables[path], path, size, run.cosmology.h, layout, run.cuts)
        return heavier(replace(rows, velocities=rows.velocities * data.velocity_factor), path, min_mass)

    def heavier(rows: Points, path: str, min_mass: float | None) -> Points:
        if min_mass is None:
            return rows
        if rows.mass is None:
            raise InputError(f"{path}: a cut in mass needs a mass column; name it with data.columns.mass=COLUMN")
        return rows.select(run.cuts.record(Path(path).name, f"mass below {min_mass:.3g} Msun/h", rows.mass >= min_mass))

    tracers = points(
        data.path, data.min_tracer_mass, replace(columns, optional=frozenset({"mass"} if data.clusters else ()))
    )
    clusters = (
        points(data.clusters, data.min_mass, columns) if data.clusters else heavier(tracers, data.path, data.min_mass)
    )
    return Box(float(size), float(redshift), run.cosmology, tracers, clusters)


def sky(run: Run) -> SkyMap:
    """The map of `map.path`, with its beam and all its masks."""
    options = run.cfg.map
    if options.path is None:
        raise InputError("give the CMB map with map.path=FILE")
    log.info("Reading %s", options.path)
    result = read_map(map_file(run, options.path), _beam(options.beam_file or options.beam_arcmin))
    masks, fields = as_list(options.mask), as_list(options.mask_field)
    if len(fields) > 1 and len(fields) != len(masks):
        raise InputError(f"map.mask_field lists {len(fields)} fields for {len(masks)} masks; give one for each")
    for path, field in zip(masks, fields * len(masks) or [None] * len(masks), strict=False):
        file = _beside(run, result, path, field, options.mask_frame, options.mask_ordering)
        result = result.masked(read_mask(file, result.geometry))
    if result.good is not None and not result.good.any():
        raise InputError("the masks leave no pixel; a mask holds 1 where the sky is kept, so check map.mask")
    return result


def bands(run: Run) -> tuple[SkyMap, Array | None, list[SkyMap]]:
    """The map, masked wherever its depth is zero or another band is missing; its depth; and the other bands."""
    first, options = sky(run), run.cfg.map
    paths, beams = as_list(options.other_paths), as_list(options.other_beams)
    if beams and len(beams) != len(paths):
        raise InputError(f"map.other_beams lists {len(beams)} beams for {len(paths)} maps; give one for each")
    others = [companion(run, path, first, beam) for path, beam in zip(paths, beams or [None] * len(paths), strict=True)]
    for path, band in zip(paths, others, strict=True):
        if band.beam is None:
            raise InputError(f"{path}: its beam is not known; give map.other_beams=[FWHM in arcmin, or a file]")
        first = first if band.good is None else first.masked(band.good)
    depth = _depth(run, first)
    return first if depth is None else first.masked(depth > 0), depth, others


def companion(run: Run, path: str, like: SkyMap, beam: float | str | None = None) -> SkyMap:
    """Another map on the pixels of `like`: a half map, or another frequency."""
    other = read_map(map_file(run, path), _beam(beam))
    if not other.geometry.same_as(like.geometry):
        raise InputError(f"{path}: its pixels or frame differ from those of map.path; resample it to match")
    return other


def _depth(run: Run, like: SkyMap) -> Array | None:
    """The inverse variance of `map.ivar`, on the pixels of `like`."""
    if run.cfg.map.ivar is None:
        return None
    geometry, values, _ = _beside(run, like, run.cfg.map.ivar, 0, run.cfg.map.mask_frame).read(like.geometry)
    return resample(np.nan_to_num(values), geometry, like.geometry)


def _beside(run: Run, like: SkyMap, path: str, field: Any, frame: Frame | None, ordering: str | None = None) -> MapFile:
    """A mask or a depth map. If the map's frame and ordering had to be supplied, they serve here too."""
    options = run.cfg.map
    yielding = frozenset(name for name, given in (("frame", frame), ("ordering", ordering)) if not given)
    frame = frame or (like.geometry.frame if options.frame else None)
    return MapFile(path, field, frame, ordering or options.ordering, option="map.mask_", yielding=yielding)


def map_file(run: Run, path: str) -> MapFile:
    options = run.cfg.map
    presets = frozenset(name for name in ("frame", "ordering", "unit") if not run.given(f"map.{name}"))
    return MapFile(path, options.field, options.frame, options.ordering, options.unit, yielding=presets)


def _beam(given: float | str | None) -> Beam | None:
    return None if given is None else read_beam(given) if isinstance(given, str) else Beam(float(given))
