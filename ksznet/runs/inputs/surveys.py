"""A user's galaxy survey, as the settings describe it."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from ksznet.catalog import Catalog, Cuts
from ksznet.config.section import as_list
from ksznet.config.tables import GalaxySettings
from ksznet.errors import InputError, blaming
from ksznet.io.maps import MapFile, read_completeness
from ksznet.physics.cosmology import Cosmology
from ksznet.runs.inputs import tables
from ksznet.velocity.coverage import beyond_the_galaxy
from ksznet.velocity.repeats import redundant_samples
from ksznet.velocity.selection import Selection
from ksznet.velocity.volume import Volume, survey_volume

log = logging.getLogger(__name__)

Note = Callable[[str], None]


def volume_around(
    clusters: Catalog, options: GalaxySettings, cuts: Cuts, note: Note = log.warning
) -> tuple[Volume, Catalog]:
    """The survey as a volume whose targets are the `clusters` inside it, and those clusters, row for row."""
    catalogs, selections = _read(options, clusters.cosmology, cuts, note)
    volume = survey_volume(catalogs, selections, clusters, cuts, _names(options))
    inside = cuts.record("the catalogue", "outside the galaxy survey", volume.observed)
    return volume.select(inside), clusters.select(inside)


def samples(
    options: GalaxySettings, cosmology: Cosmology, cuts: Cuts, note: Note = log.warning
) -> tuple[list[Catalog], list[Selection]]:
    """The survey's distinct samples, and their selection functions."""
    catalogs, selections = _read(options, cosmology, cuts, note)
    redundant = redundant_samples(catalogs, _names(options), cuts)
    distinct = [number for number in range(len(catalogs)) if number not in redundant]
    return [catalogs[number] for number in distinct], [selections[number] for number in distinct]


def _read(
    options: GalaxySettings, cosmology: Cosmology, cuts: Cuts, note: Note
) -> tuple[list[Catalog], list[Selection]]:
    """Each file of `galaxies.path`, and its selection function."""
    paths = as_list(options.path)
    catalogs = []
    selections = []
    for path, companion in zip(paths, _companions(options), strict=True):
        log.info("Reading %s", path if companion is None else f"{path} and {companion}")
        galaxies = tables.galaxies(path, options, cosmology, cuts)
        selection = _selection(galaxies, path, companion, options, cuts)
        for text in selection.notes:
            note(f"{Path(path).name}: {text}")
        catalogs.append(galaxies)
        selections.append(selection)
    return catalogs, selections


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


def _names(options: GalaxySettings) -> list[str]:
    return [Path(path).name for path in as_list(options.path)]
