"""A survey as a whole: its galaxies, their selection functions, and the objects whose velocities are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from ksznet.catalog import Catalog, Cuts
from ksznet.io.catalogs import CatalogLike, as_catalog
from ksznet.velocity.blur import require_stated_errors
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
        prepared: The volume, if it has been made already.
    """

    galaxies: Sequence[Catalog]
    selections: Sequence[Selection]
    targets: Catalog
    galaxy_targets: bool = False
    prepared: Volume | None = None

    @classmethod
    def around(
        cls,
        targets: CatalogLike,
        galaxies: Sequence[CatalogLike],
        selections: Sequence[Selection],
        kind: str = "auto",
        cuts: Cuts | None = None,
        names: Sequence[str] | None = None,
    ) -> Self:
        """The survey of some galaxies, with those of the `targets` that lie inside it.

        Args:
            targets: The objects whose velocities are wanted: a `Catalog`, an astropy table or a data frame.
            galaxies: The samples that trace the density, in any of those forms.
            selections: Each sample's selection function.
            kind: Whether the targets are "halos" or some of the "galaxies"; "auto" tells by masses and positions.
            cuts: The ledger that counts the rows which are left out.
            names: The samples' names in that ledger.

        Returns:
            The survey.
        """
        cuts = cuts or Cuts()
        targets = as_catalog(targets)
        samples = [as_catalog(sample, targets.cosmology, tracers=True) for sample in galaxies]

        volume = survey_volume(samples, selections, targets, cuts, names)
        require_stated_errors(volume)
        inside = cuts.record("the catalogue", "outside the galaxy survey", volume.observed)
        volume = volume.select(inside)
        galaxy_targets = kind == "galaxies" or (kind == "auto" and are_galaxies(volume))
        if galaxy_targets:
            volume = replace(volume, galaxy_targets=True, mass=None)
        return cls(samples, selections, targets.select(inside), galaxy_targets, volume)

    @cached_property
    def volume(self) -> Volume:
        """What a velocity model sees."""
        return self.volume_on(SURVEY_CELL) if self.prepared is None else self.prepared

    @property
    def is_like_training(self) -> bool:
        """Whether these are halos among galaxies, all spectroscopic: the case that a model's own calibration is for."""
        return not self.galaxy_targets and self.volume.sigma is None and self.volume.tracer_sigma is None

    def volume_on(self, cell: float) -> Volume:
        """The survey on a mesh whose cells are `cell` Mpc/h wide."""
        return survey_volume(
            self.galaxies, self.selections, self.targets, galaxy_targets=self.galaxy_targets, cell=cell
        )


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
