"""A user's galaxy survey, as the settings describe it."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ksznet.analysis.evaluation import with_truth
from ksznet.catalog import Catalog, Cuts, joined
from ksznet.config.common import CosmologySettings
from ksznet.config.section import as_list
from ksznet.config.tables import CatalogSettings, GalaxySettings
from ksznet.errors import InputError, blaming
from ksznet.io.maps import MapFile, read_completeness
from ksznet.physics.cosmology import Cosmology
from ksznet.runs.inputs import tables
from ksznet.velocity.coverage import beyond_the_galaxy
from ksznet.velocity.repeats import redundant_samples
from ksznet.velocity.selection import Selection
from ksznet.velocity.survey import Survey

log = logging.getLogger(__name__)

Note = Callable[[str], None]


def survey_of(
    catalog: CatalogSettings,
    galaxies: GalaxySettings,
    cosmology: CosmologySettings,
    cuts: Cuts,
    note: Note = log.warning,
) -> Survey:
    """The survey around the objects of `catalog.path`. Without that, its targets are the galaxies themselves."""
    if catalog.path is None:
        catalogs, selections, names = _read(galaxies, cosmology.given, cuts, note, whole=True)
        targets = _as_targets(catalogs)
    else:
        targets = tables.clusters(catalog, cosmology, cuts)
        catalogs, selections, names = _read(galaxies, targets.cosmology, cuts, note)
    kind = "galaxies" if catalog.path is None else catalog.kind
    with blaming(", ".join(filter(None, [catalog.path, *as_list(galaxies.path)]))):
        return Survey.around(with_truth(targets), catalogs, selections, kind=kind, cuts=cuts, names=names)


def selections_of(
    options: GalaxySettings, cosmology: Cosmology, cuts: Cuts, note: Note = log.warning
) -> list[Selection]:
    """The selection functions of the survey's distinct samples."""
    return _read(options, cosmology, cuts, note)[1]


def _as_targets(samples: list[Catalog]) -> Catalog:
    """All the galaxies. With several files, the column `sample` tells which one `row` counts in."""
    if len(samples) == 1:
        return samples[0]
    return joined([sample.with_columns({"sample": np.full(len(sample), n)}) for n, sample in enumerate(samples)])


def _read(
    options: GalaxySettings, cosmology: Cosmology | Mapping[str, float], cuts: Cuts, note: Note, whole: bool = False
) -> tuple[list[Catalog], list[Selection], list[str]]:
    """Each distinct file of `galaxies.path`, its selection function and its name."""
    paths = as_list(options.path)
    catalogs = []
    selections = []
    for path, companion in zip(paths, _companions(options), strict=True):
        log.info("Reading %s", path if companion is None else f"{path} and {companion}")
        galaxies = tables.galaxies(path, options, cosmology, cuts, whole)
        cosmology = galaxies.cosmology  # all samples take that of the first
        selection = _selection(galaxies, path, companion, options, cuts)
        for text in selection.notes:
            note(f"{Path(path).name}: {text}")
        catalogs.append(galaxies)
        selections.append(selection)
    names = [Path(path).name for path in paths]
    redundant = redundant_samples(catalogs, names, cuts)
    distinct = [number for number in range(len(catalogs)) if number not in redundant]
    return [catalogs[n] for n in distinct], [selections[n] for n in distinct], [names[n] for n in distinct]


def _companions(options: GalaxySettings) -> Sequence[str | None]:
    """Each sample's randoms or mask, or None where a Galactic cut gives the footprint."""
    count = len(as_list(options.path))
    if not count:
        raise InputError("velocities on the sky need the galaxies around the clusters; give galaxies.path=FILE")
    files = as_list(options.randoms) + as_list(options.mask)
    if not files and options.galactic_cut_deg is not None:
        return [None] * count
    if len(files) != count or (options.randoms and options.mask):
        raise InputError(f"give galaxies.randoms or galaxies.mask: one file for each of the {count} in galaxies.path")
    return files


def _selection(galaxies: Catalog, path: str, companion: str | None, options: GalaxySettings, cuts: Cuts) -> Selection:
    if companion is None:
        completeness = beyond_the_galaxy(options.galactic_cut_deg or 0.0, options.bulge_cut_deg)
        with blaming(f"{path} with galaxies.galactic_cut_deg={options.galactic_cut_deg:g}"):
            return Selection.from_mask(galaxies, completeness)
    if options.randoms:
        randoms = tables.randoms(companion, options, galaxies.cosmology, cuts)
        with blaming(f"{path} with {companion}"):
            return Selection.from_randoms(galaxies, randoms, cuts, Path(companion).name)
    file = MapFile(companion, options.mask_field, options.mask_frame, options.mask_ordering, option="galaxies.mask_")
    completeness = read_completeness(file)
    with blaming(f"{path} with {companion}"):
        return Selection.from_mask(galaxies, completeness)
