"""How far clustering lets a count of galaxies stray from its expectation: the yardstick of every check on a survey."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.physics.theory import matter_power

SIGNIFICANT = 5.0  # σ, which chance gives once in three million tries

# bσ8 of the most clustered tracers at a given density, a little above that of BOSS's and DESI's red galaxies.
# It grows towards rare tracers as it does for the heaviest halos.
_AMPLITUDE = 1.5
_AMPLITUDE_DENSITY = 3e-4  # (h/Mpc)³
_AMPLITUDE_SLOPE = -0.15
_LEAST_AMPLITUDE = 1.25

# h/Mpc. No region sees more power than the spectrum's peak, and above this range groups stop the power from falling.
_WAVENUMBERS = (0.015, 0.2)
_WAVENUMBER_TIMES_WIDTH = 1.5  # the modes that set the variance in a region of a given width
_AREAS = (1e-5, 4 * np.pi, 30)  # steradians: the first, the last and the number of patch sizes that are worked out


@dataclass(frozen=True)
class Clustering:
    """A sample's scatter in each of its radial shells, from linear theory.

    Attributes:
        radii: The shells' distances [Mpc/h].
        counts: The smooth weighted count in each shell.
        density: The weighted density n̄ [(h/Mpc)³] in each shell.
        shot: ⟨w²⟩ / ⟨w⟩, which is 1 for unweighted galaxies.
        cosmology: Sets the spectrum's shape.
    """

    radii: Array
    counts: Array
    density: Array
    shot: float
    cosmology: Cosmology

    def clump(self, width: ArrayLike, boost: float = 1.0) -> Array:
        """The variance of a count over its mean, ⟨w²⟩/⟨w⟩ + n̄ P(k), as if galaxies came in clumps of that weight.

        Args:
            width: The narrowest side of the region that is counted [Mpc/h]. Its last axis runs over the shells.
            boost: Kaiser's factor on the power, for regions that are thin along the line of sight.

        Returns:
            The ratio in each shell.
        """
        rarity = np.maximum(self.density / self.shot, 1e-9) / _AMPLITUDE_DENSITY
        amplitude = np.maximum(_AMPLITUDE * rarity**_AMPLITUDE_SLOPE, _LEAST_AMPLITUDE)
        k = np.clip(_WAVENUMBER_TIMES_WIDTH / np.asarray(width), *_WAVENUMBERS)
        power = matter_power(k, 0.0, self.cosmology) * (amplitude / self.cosmology.sigma8) ** 2
        return self.shot + self.density * power * boost

    def clump_on_sky(self, area: Array | float, shells: slice = slice(None)) -> Array:
        """The same ratio for patches of `area` steradians that reach through `shells`."""
        areas = np.geomspace(*_AREAS)
        clumps = self.clump(np.sqrt(areas)[:, None] * self.radii)
        return np.interp(area, areas, np.average(clumps[:, shells], axis=1, weights=self.counts[shells]))


def relative_count(observed: ArrayLike, expected: ArrayLike, clump: ArrayLike) -> Array:
    """Observed over expected. Half a clump is added to both, so that a small empty region is no surprise."""
    half = np.asarray(clump) / 2
    return (observed + half) / (expected + half)


def surprise(ratio: Array, variance: Array) -> Array:
    """How many σ a ratio of counts lies from 1.

    Clustered counts are skewed, so each side takes the usual law with the longer tail there: a gamma distribution
    for a deficit (by Wilson and Hilferty's cube root), and a lognormal for an excess.

    Args:
        ratio: Observed over expected.
        variance: The ratio's variance.

    Returns:
        The equivalent distance in a Gaussian, negative for a deficit.
    """
    deficit = (np.cbrt(ratio) - 1 + variance / 9) / np.sqrt(variance / 9)
    log_variance = np.log1p(variance)
    excess = (np.log(ratio) + log_variance / 2) / np.sqrt(log_variance)
    return np.where(ratio < 1, np.minimum(deficit, 0), excess)


def chance_of_none(expected: Array, clump: Array) -> Array:
    """The chance that a region is empty, (1 + c)^(−N/c), which is the negative binomial law's.

    Args:
        expected: The number N of galaxies that it should hold.
        clump: Their count's variance over its mean, 1 + c.

    Returns:
        That probability.
    """
    excess = np.maximum(clump - 1, 1e-6)
    return np.exp(-expected * np.log1p(excess) / excess)
