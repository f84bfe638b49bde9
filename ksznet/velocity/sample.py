"""A catalogue of galaxies or randoms, with the distances and pixels that every check on it needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ksznet.catalog import Catalog, Cuts
from ksznet.errors import InputError
from ksznet.physics.constants import Array
from ksznet.velocity import coverage
from ksznet.velocity.clustering import Clustering
from ksznet.velocity.radial import SHELL, Shells, find_steps, main_range
from ksznet.velocity.repeats import first_occurrences

_FEWEST = 50  # galaxies or randoms
_MOST_OUTSIDE = 0.05  # of the galaxies. With more outside it, a footprint is not theirs.
_LEAST_OVERLAP = 0.05  # With fewer randoms at the galaxies' redshifts than this share, they are another sample's.
_NEARLY_ALL = 0.99
_NOTABLE_AREA = 1e-3  # of a footprint


@dataclass(frozen=True)
class Sample:
    """A `catalog`, each object's comoving `distance` [Mpc/h], and its `pixels` from `coverage.finest_pixels`."""

    catalog: Catalog
    distance: Array
    pixels: Array

    @classmethod
    def of(cls, catalog: Catalog, kind: str) -> Sample:
        """Refuse a catalogue of "galaxies" or "randoms" that cannot define a survey."""
        if len(catalog) < _FEWEST:
            raise InputError(f"{len(catalog)} {kind} are too few to map a survey; check the file and galaxies.z_range")
        if not np.isfinite(catalog.ra.sum() + catalog.dec.sum() + catalog.z.sum() + catalog.weights.sum()):
            raise InputError(f"some {kind} lack a position, a redshift or a weight; drop them, as read_catalog does")
        distance = catalog.cosmology.distance(catalog.z)
        if np.ptp(distance) < 5 * SHELL:
            raise InputError(
                f"the {kind} all lie at z = {catalog.z[0]:.3g}; name their redshifts with galaxies.columns.z"
            )
        return cls(catalog, distance, coverage.finest_pixels(catalog))

    def select(self, keep: Array) -> Sample:
        """Only the rows where `keep` is true."""
        if keep.all():
            return self
        return Sample(self.catalog.select(keep), self.distance[keep], self.pixels[keep])

    def main(self) -> Sample:
        """Without repeated rows, and without strays in redshift."""
        near, far = main_range(self.distance, self.catalog.weights)
        return self.select(first_occurrences(self.catalog) & (self.distance >= near) & (self.distance <= far))

    @cached_property
    def shells(self) -> Shells:
        """The weighted counts along the line of sight."""
        return Shells.of(self.distance, self.catalog.weight)

    def steps(self, clustering: Clustering) -> tuple[int, ...]:
        """The `shells` at which the weighted n(z) jumps."""
        numbers = None if self.catalog.weight is None else Shells.of(self.distance)
        return find_steps(self.shells, clustering, numbers)

    def span(self) -> str:
        """The range of redshifts, in words."""
        return f"{self.catalog.z.min():.3g} to {self.catalog.z.max():.3g}"

    def shared_with(self, footprint: Array) -> tuple[Sample, Array, list[str]]:
        """The galaxies in a footprint, the part of the footprint that has galaxies, and a note if that is less."""
        directions = self.catalog.directions
        inside = coverage.in_footprint(footprint, directions)
        if (outside := 1 - np.mean(inside)) > _MOST_OUTSIDE:
            raise InputError(
                f"{outside:.0%} of the galaxies lie outside this footprint; give galaxies.randoms or galaxies.mask "
                "the galaxies' own, in the order of galaxies.path, and check a mask's frame (galaxies.mask_frame)"
            )
        sample = self.select(inside)
        trimmed = coverage.without_empty_regions(footprint, sample.catalog, sample.pixels, sample.distance)
        if trimmed is footprint:
            return sample, footprint, []

        lost = 1 - trimmed.mean() / footprint.mean()
        notes = [f"{lost:.1%} of the footprint holds no galaxies, and was left out."] if lost > _NOTABLE_AREA else []
        return self.select(coverage.in_footprint(trimmed, directions)), trimmed, notes


def common_volume(galaxies: Sample, randoms: Sample, cuts: Cuts, name: str) -> tuple[Sample, Sample, Array, list[str]]:
    """The galaxies and the randoms in the volume that both fill, its completeness map, and notes for the user.

    `cuts` counts the randoms that go, under their `name`.
    """
    z = randoms.catalog.z
    in_range = (z >= galaxies.catalog.z.min()) & (z <= galaxies.catalog.z.max())
    usable = np.count_nonzero(in_range)
    if usable < _LEAST_OVERLAP * min(len(z), len(galaxies.catalog)):
        raise InputError(
            f"these randoms span z = {randoms.span()} and their galaxies z = {galaxies.span()}; give galaxies.randoms "
            "the galaxies' own, in the order of galaxies.path, or cut both alike with galaxies.z_range"
        )
    kept = randoms.select(cuts.record(name, "outside the galaxies' redshifts", in_range))
    # Randoms from other redshifts may cover another sky. They serve only if they are few, or the others too few.
    mapped = kept if len(galaxies.catalog) < usable < _NEARLY_ALL * len(z) else randoms
    footprint = coverage.completeness_of_randoms(mapped.pixels, mapped.catalog.weight)

    galaxies, completeness, notes = galaxies.shared_with(footprint)
    if completeness is not footprint:
        covered = coverage.lookup(completeness, kept.catalog.directions) > 0
        kept = kept.select(cuts.record(name, "where there are no galaxies", covered))
    return galaxies, kept, completeness, notes
