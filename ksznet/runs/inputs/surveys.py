"""A user's galaxy survey, as the settings describe it."""

import logging

from ksznet.catalog import Catalog, Cuts
from ksznet.config.section import as_list
from ksznet.config.tables import GalaxySettings
from ksznet.errors import InputError, blaming
from ksznet.io.maps import MapFile, read_completeness
from ksznet.physics.cosmology import Cosmology
from ksznet.runs.inputs import tables
from ksznet.velocity.selection import Selection
from ksznet.velocity.volume import Volume, survey_volume

log = logging.getLogger(__name__)


def samples(options: GalaxySettings, cosmology: Cosmology, cuts: Cuts) -> tuple[list[Catalog], list[Selection]]:
    """Each file of `galaxies.path`, and its selection function from its randoms or its mask."""
    paths = as_list(options.path)
    randoms = as_list(options.randoms)
    masks = as_list(options.mask)
    if not paths:
        raise InputError("velocities on the sky need the galaxies around the clusters; give galaxies.path=FILE")
    if sorted([len(randoms), len(masks)]) != [0, len(paths)]:
        raise InputError(
            f"give galaxies.randoms or galaxies.mask: one file for each of the {len(paths)} in galaxies.path"
        )
    catalogs, selections = [], []
    for path, companion in zip(paths, randoms or masks, strict=True):
        log.info("Reading %s and %s", path, companion)
        catalogs.append(tables.galaxies(path, options, cosmology, cuts))
        if randoms:
            points = tables.randoms(companion, options, cosmology, cuts)
            with blaming(companion):
                selections.append(Selection.from_randoms(catalogs[-1], points))
        else:
            file = MapFile(
                companion, options.mask_field, options.mask_frame, options.mask_ordering, option="galaxies.mask_"
            )
            completeness = read_completeness(file)
            with blaming(companion):
                selections.append(Selection.from_mask(catalogs[-1], completeness))
    return catalogs, selections


def volume_around(clusters: Catalog, options: GalaxySettings, cuts: Cuts) -> tuple[Volume, Catalog]:
    """The survey as a volume whose targets are the `clusters` inside it, and those clusters, row for row."""
    volume = survey_volume(*samples(options, clusters.cosmology, cuts), clusters)
    inside = cuts.record("the catalogue", "outside the galaxy survey", volume.observed)
    return volume.select(inside), clusters.select(inside)
