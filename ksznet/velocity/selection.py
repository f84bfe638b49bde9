"""A survey's selection function: the density of tracers that it would find if they did not cluster."""

from dataclasses import dataclass

import healpy as hp
import numpy as np
from scipy.ndimage import gaussian_filter1d

from ksznet.catalog import Catalog
from ksznet.errors import InputError
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology

_RANDOMS_PER_PIXEL = 60  # fewer, and their shot noise would bias δ
_SHELL = 2.0  # Mpc/h
_RADIAL_SMOOTHING = 20.0  # Mpc/h


@dataclass(frozen=True)
class Selection:
    """One footprint with one n(z), such as CMASS North: n̄ = completeness(n̂) × density(r). A survey sums several.

    `completeness` is an equatorial RING map. `density` [(h/Mpc)³] is the weighted density at completeness 1, in
    equal shells centred on `radii` [Mpc/h].
    """

    completeness: Array
    radii: Array
    density: Array

    @classmethod
    def from_randoms(cls, galaxies: Catalog, randoms: Catalog) -> "Selection":
        """Take the footprint and n(z) from a random catalogue."""
        return cls._build(galaxies, _count_map(randoms), randoms)

    @classmethod
    def from_mask(cls, galaxies: Catalog, completeness: Array) -> "Selection":
        """Take the footprint from a map, and n(z) from the galaxies themselves."""
        return cls._build(galaxies, completeness, galaxies)

    @classmethod
    def from_table(cls, completeness: Array, n_of_z: Array, cosmology: Cosmology) -> "Selection":
        """Take the footprint from a map, and n(z) from rows (z, density)."""
        near, far = cosmology.distance(n_of_z[[0, -1], 0])
        if far - near < _SHELL:
            raise InputError("the redshifts of n(z) must rise; check mock.survey.n_of_z")
        radii = np.arange(near, far, _SHELL) + _SHELL / 2
        return cls(completeness, radii, np.interp(cosmology.redshift(radii), *n_of_z.T))

    @classmethod
    def _build(cls, galaxies: Catalog, completeness: Array, radial: Catalog) -> "Selection":
        if (outside := np.mean(_lookup(completeness, galaxies.directions) == 0)) > 0.05:
            raise InputError(
                f"{outside:.0%} of the galaxies lie outside this footprint; is it theirs, and in their frame?"
            )
        if len(radial) > len(galaxies):  # randoms may reach past the galaxies' cuts in redshift
            radial = radial.select((radial.z >= galaxies.z.min()) & (radial.z <= galaxies.z.max()))
        counts, edges = radial_counts(galaxies.cosmology.distance(radial.z), radial.weight)
        volumes = 4 * np.pi / 3 * np.diff(edges**3) * completeness.mean()
        density = counts / counts.sum() * galaxies.weights.sum() / volumes
        return cls(completeness, (edges[1:] + edges[:-1]) / 2, density)

    @property
    def footprint(self) -> Array:
        """Unit vectors of the pixels that were observed."""
        return np.stack(hp.pix2vec(hp.get_nside(self.completeness), np.flatnonzero(self.completeness)), axis=-1)

    @property
    def limits(self) -> tuple[float, float]:
        """The nearest and the farthest distance."""
        return self.radii[0] - _SHELL / 2, self.radii[-1] + _SHELL / 2

    def angular(self, vectors: Array) -> Array:
        """The completeness towards equatorial vectors."""
        return _lookup(self.completeness, vectors)

    def expected(self, positions: Array, depth: float = _SHELL) -> Array:
        """n̄ at comoving equatorial positions, averaged over `depth` Mpc/h at the ends of the redshift range."""
        distance = np.sqrt(np.einsum("ij,ij->i", positions, positions))
        near, far = self.limits
        share = np.clip(np.minimum(distance - near, far - distance) / depth + 0.5, 0, 1)
        inside = np.flatnonzero((share > 0) & (distance > 0))
        radial = share[inside] * np.interp(distance[inside], self.radii, self.density)
        share[inside] = radial * self.angular(positions[inside])
        return share


def radial_counts(distance: Array, weights: Array | None) -> tuple[Array, Array]:
    """Smoothed counts in thin shells, and the shells' edges. The ends are mirrored, so that cuts in z stay sharp."""
    counts, edges = np.histogram(distance, max(1, int(np.ptp(distance) / _SHELL)), weights=weights)
    return gaussian_filter1d(counts.astype(float), _RADIAL_SMOOTHING / _SHELL), edges


def _lookup(completeness: Array, vectors: Array) -> Array:
    return completeness[hp.vec2pix(hp.get_nside(completeness), *vectors.T)]


def _count_map(randoms: Catalog) -> Array:
    """Randoms per pixel over the usual count, in the finest pixels that hold enough of them."""
    nside = 512
    pixels = hp.ang2pix(nside, randoms.ra, randoms.dec, nest=True, lonlat=True)
    counts, weights = (np.bincount(pixels, w, 12 * nside**2) for w in (None, randoms.weights))
    while len(counts) > 12 * 4**2 and np.median(counts[counts > 0]) < _RANDOMS_PER_PIXEL:
        counts, weights = counts.reshape(-1, 4).sum(1), weights.reshape(-1, 4).sum(1)
    return hp.reorder(weights / np.median(weights[weights > 0]), n2r=True)
