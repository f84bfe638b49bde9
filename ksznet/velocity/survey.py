"""A survey as a whole: its samples of galaxies, their selection functions, and the objects whose velocities are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ksznet.catalog import Catalog
from ksznet.velocity.groups import groups
from ksznet.velocity.selection import Selection
from ksznet.velocity.volume import SURVEY_CELL, Volume, survey_volume

_SAME_PLACE = 0.5  # Mpc/h, which allows for redshifts rounded to four decimals
_RICHER = 0.15  # in the mean of ln(richness). Clusters' central galaxies exceed the rest by about 0.5.


@dataclass(frozen=True)
class Survey:
    """Galaxies on the sky, and the targets among or between them.

    Args:
        galaxies: The samples that trace the density.
        selections: Each sample's selection function.
        targets: The objects whose velocities are wanted.
        galaxy_targets: Whether those are some of the galaxies themselves, and not the centres of halos.
    """

    galaxies: Sequence[Catalog]
    selections: Sequence[Selection]
    targets: Catalog
    galaxy_targets: bool = False

    @cached_property
    def volume(self) -> Volume:
        """What a velocity model sees."""
        return self.volume_on(SURVEY_CELL)

    def volume_on(self, cell: float) -> Volume:
        """The survey on a mesh whose cells are `cell` Mpc/h wide."""
        targets = replace(self.targets, m500=None) if self.galaxy_targets else self.targets
        return survey_volume(self.galaxies, self.selections, targets, galaxy_targets=self.galaxy_targets, cell=cell)


def are_galaxies(volume: Volume) -> bool:
    """Whether a volume's targets are a fair sample of its tracers.

    The centres of clusters are galaxies too, but they have more companions than the others.
    """
    if volume.mass is not None:
        return False
    tree = KDTree(volume.tracers, balanced_tree=False)
    distance, nearest = tree.query(volume.targets, distance_upper_bound=_SAME_PLACE)
    matched = nearest[np.isfinite(distance)]
    if len(matched) < len(volume) / 2:
        return False
    log_richness = np.log(groups(volume)[0])
    return bool(log_richness[matched].mean() < log_richness.mean() + _RICHER)
