"""A survey's selection function: the density of tracers that it would find if they did not cluster."""

from dataclasses import dataclass, replace

import healpy as hp
import numpy as np

from ksznet.catalog import Catalog, Cuts
from ksznet.errors import InputError
from ksznet.io.catalogs import CatalogLike, as_catalog
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.velocity import coverage
from ksznet.velocity.mismatch import worst_mismatch
from ksznet.velocity.radial import SHELL, Shells, find_steps, same_n_of_z
from ksznet.velocity.repeats import first_occurrences, require_unclustered
from ksznet.velocity.sample import Sample, common_volume
from ksznet.velocity.variation import Variation, find_variation

_OVERHANG = 10.0  # Mpc/h by which the outermost galaxy may lie beyond the outermost random


@dataclass(frozen=True)
class Selection:
    """One sample's selection function, n̄(n̂, r) = completeness(n̂) × density(r) × variation(n̂, r).

    A survey sums those of its samples, such as CMASS North and South.

    Attributes:
        completeness: An equatorial RING map.
        radii: The centres of equal shells [Mpc/h].
        density: The weighted density in each shell [(h/Mpc)³], at completeness 1.
        variation: How n(z) varies over the sky, if it does.
        notes: Where the randoms or the mask could not be taken as they stood, and what was done.
    """

    completeness: Array
    radii: Array
    density: Array
    variation: Variation | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def from_randoms(
        cls, galaxies: CatalogLike, randoms: CatalogLike, cuts: Cuts | None = None, name: str = "the randoms"
    ) -> Selection:
        """Take the footprint and n(z) from a random catalogue, and check them against the galaxies.

        Both are cut back to where the galaxies are. If the randoms' n(z) is not the galaxies', the galaxies' own
        is used. The selection's `notes` say so.

        Args:
            galaxies: One sample, as a `Catalog`, an astropy table or a data frame.
            randoms: Its randoms, in any of those forms.
            cuts: The ledger that counts the randoms which are left out.
            name: Their name in that ledger.

        Returns:
            The selection function, scaled to the galaxies' total weight.

        Raises:
            InputError: If the two disagree on the sky by more than clustering allows.
        """
        sample = Sample.of(as_catalog(galaxies, tracers=True), "galaxies").main()
        cosmology = sample.catalog.cosmology
        points = Sample.of(replace(as_catalog(randoms, cosmology, tracers=True), cosmology=cosmology), "randoms")
        require_unclustered(points.catalog)
        sample, points, completeness, notes = common_volume(sample, points, cuts or Cuts(), name)

        area = coverage.area(completeness)
        own = sample.shells
        clustering = own.clustering(area, cosmology)
        total = own.counts.sum()
        theirs = points.shells
        noise = theirs.shot * total / theirs.counts.sum()  # the randoms' shot noise, in the galaxies' weight

        # Randoms often take their redshifts from the galaxies, so their n(z) may scatter as much.
        scaled = Shells(theirs.counts * total / theirs.counts.sum(), theirs.edges, own.shot + noise)
        steps = find_steps(scaled, scaled.clustering(area, cosmology))
        if same_n_of_z(own, theirs.rebinned(own.edges), replace(clustering, shot=own.shot + noise)):
            selection = cls._scaled(completeness, theirs, steps, total)
        else:
            selection = cls._scaled(completeness, own, sample.steps(clustering), total)
            notes.append("The randoms' n(z) is not that of the weighted galaxies, so the galaxies' own was used.")

        variation = find_variation(points, steps)
        if variation is not None:
            notes.append("The randoms' n(z) varies over the sky, and the selection function follows it.")
        if mismatch := worst_mismatch(sample, completeness, variation, clustering, noise):
            raise InputError(
                f"{mismatch.describe(clustering)}; check that galaxies.randoms was made for this sample, with the "
                "same cuts and weights, and give each part that was observed differently as its own file"
            )
        return replace(selection, variation=variation, notes=tuple(notes))

    @classmethod
    def from_mask(cls, galaxies: CatalogLike, completeness: Array) -> Selection:
        """Take the footprint from a map and n(z) from the galaxies, and check that the galaxies follow both.

        Args:
            galaxies: One sample, as a `Catalog`, an astropy table or a data frame.
            completeness: An equatorial RING map. Regions without galaxies are cut from it, as `notes` then say.

        Returns:
            The selection function, scaled to the galaxies' total weight.

        Raises:
            InputError: If the galaxies' density or n(z) varies over the map by more than clustering allows.
        """
        completeness = np.ma.filled(completeness, 0).astype(float)
        completeness = np.where(completeness > 0, completeness, 0)  # UNSEEN and NaN pixels were not observed
        sample = Sample.of(as_catalog(galaxies, tracers=True), "galaxies").main()
        sample, completeness, notes = sample.shared_with(completeness)
        shells = sample.shells
        clustering = shells.clustering(coverage.area(completeness), sample.catalog.cosmology)
        if mismatch := worst_mismatch(sample, completeness, None, clustering, noise=0.0):
            raise InputError(
                f"{mismatch.describe(clustering)}; one mask with one n(z) does not describe them, so give the survey's "
                "galaxies.randoms, or each part that was observed differently as its own file with its own mask"
            )
        selection = cls._scaled(completeness, shells, sample.steps(clustering), shells.counts.sum())
        return replace(selection, notes=tuple(notes))

    @classmethod
    def from_table(cls, completeness: Array, n_of_z: Array, cosmology: Cosmology) -> Selection:
        """Take the footprint from a map and n(z) from a table, as for a mock.

        Args:
            completeness: An equatorial RING map.
            n_of_z: Rows of (z, density [(h/Mpc)³]), with rising z.
            cosmology: Turns z into distance.

        Returns:
            The selection function, interpolated linearly between the rows.
        """
        near, far = cosmology.distance(n_of_z[[0, -1], 0])
        if far - near < SHELL:
            raise InputError("the redshifts of n(z) must rise; check mock.survey.n_of_z")
        radii = np.arange(near, far, SHELL) + SHELL / 2
        return cls(completeness, radii, np.interp(cosmology.redshift(radii), *n_of_z.T))

    def refitted(self, galaxies: Catalog) -> Selection:
        """This selection as an observer would measure it from a mock's galaxies: n(z) absorbs some real structure."""
        shells = Shells.of(galaxies.cosmology.distance(galaxies.z), galaxies.weight)
        steps = find_steps(shells, shells.clustering(coverage.area(self.completeness), galaxies.cosmology))
        return replace(self._scaled(self.completeness, shells, steps, shells.counts.sum()), variation=self.variation)

    @property
    def footprint(self) -> Array:
        """Unit vectors of the pixels that were observed."""
        return np.stack(hp.pix2vec(hp.get_nside(self.completeness), np.flatnonzero(self.completeness)), axis=-1)

    @property
    def limits(self) -> tuple[float, float]:
        """The nearest and the farthest distance [Mpc/h]."""
        return self.radii[0] - SHELL / 2, self.radii[-1] + SHELL / 2

    def angular(self, vectors: Array) -> Array:
        """The completeness towards equatorial vectors."""
        return coverage.lookup(self.completeness, vectors)

    def expected(self, positions: Array, depth: float = SHELL) -> Array:
        """The density that the survey would find without clustering.

        Args:
            positions: Comoving equatorial positions [Mpc/h], (n, 3).
            depth: The length [Mpc/h] over which n̄ is averaged at the two ends of the redshift range.

        Returns:
            n̄ [(h/Mpc)³].
        """
        distance = np.sqrt(np.einsum("ij,ij->i", positions, positions))
        near, far = self.limits
        share = np.clip(np.minimum(distance - near, far - distance) / depth + 0.5, 0, 1)
        in_range = np.flatnonzero((share > 0) & (distance > 0))
        angular = self.angular(positions.take(in_range, axis=0))
        seen = in_range[angular > 0]

        expected = np.zeros(len(positions))
        expected[seen] = share[seen] * np.interp(distance[seen], self.radii, self.density) * angular[angular > 0]
        if self.variation is not None:
            expected[seen] *= self.variation.factor(positions[seen], distance[seen])
        return expected

    def describes(self, galaxies: Catalog, positions: Array) -> dict[str, Array]:
        """Each reason to leave galaxies at these comoving positions out, and the rows that pass it."""
        distance = np.sqrt(np.einsum("ij,ij->i", positions, positions))
        near, far = self.limits
        return {
            "duplicate": first_occurrences(galaxies),
            "far from the rest in redshift": (distance > near - _OVERHANG) & (distance < far + _OVERHANG),
            "outside the footprint": coverage.in_footprint(self.completeness, positions),
        }

    @classmethod
    def _scaled(cls, completeness: Array, shells: Shells, steps: tuple[int, ...], total: float) -> Selection:
        """The selection with the shells' smooth n(z) that expects a `total` weight."""
        counts = shells.smooth(steps)
        volumes = 4 * np.pi * completeness.mean() * shells.volumes
        return cls(completeness, shells.radii, counts / counts.sum() * total / volumes)
