"""A profile as a few numbers, one for each range of multipoles, from which any filter's response follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ksznet.physics.constants import Array
from ksznet.sky.filters import HighPass
from ksznet.sky.geometry import Geometry

_LOWEST = 600  # below this multipole, the CMB hides every cluster
_HIGHEST = 15_000  # above it, a beam of 1′ passes under a fifth of the signal
_COUNT = 8
_ALIAS_FREE = 0.75  # of a CAR map's highest multipole; nearer to that, the pixels mix up the scales
_TYPICAL_SLOPE = -1.5  # of a profile's transform with ℓ, which the interpolation then only has to correct


def highest_multipole(geometry: Geometry) -> int:
    """The highest ℓ that is read from a map with these pixels."""
    resolved = geometry.lmax if geometry.nside else int(_ALIAS_FREE * geometry.lmax)
    return min(resolved, _HIGHEST)


@dataclass(frozen=True)
class Scales:
    """Overlapping windows Wⱼ(ℓ). A profile with the transform u(ℓ) has the optical depths τⱼ = ∫ Wⱼ u ℓ dℓ / 2π.

    Each window is a triangle in ln ℓ, times the high-pass filter. The τⱼ add up to the filtered profile's centre.

    Args:
        nodes: The multipole at which each window peaks, and last the one at which the highest ends.
    """

    nodes: Sequence[float]

    @classmethod
    def of(cls, geometry: Geometry) -> Scales:
        """The scales that a map with these pixels shows."""
        return cls(np.geomspace(_LOWEST, highest_multipole(geometry), _COUNT + 1).tolist())

    @property
    def centres(self) -> Array:
        """The multipole at which each window peaks."""
        return np.array(self.nodes[:-1])

    @property
    def lmax(self) -> int:
        """The highest multipole of which the windows know anything."""
        return round(self.nodes[-1])

    @cached_property
    def windows(self) -> Array:
        """Wⱼ(ℓ), as (scales, ℓ)."""
        return self._triangles(self.nodes)[:-1] * HighPass()(self._ell)

    def response(self, gain: Array) -> Array:
        """The coefficients Rⱼ for which the centre of a filtered profile, ∫ gain u ℓ dℓ / 2π, is Σ Rⱼ τⱼ.

        Args:
            gain: One filter from ℓ = 0, or several as (filters, ℓ). It is 0 beyond its end.

        Returns:
            Rⱼ, as (scales,) or (filters, scales).
        """
        return gain @ self._interpolation[: gain.shape[-1]]

    @cached_property
    def _interpolation(self) -> Array:
        """The matrix from the τⱼ to u(ℓ) ℓ / 2π, for the smooth u that has those τⱼ."""
        trend = np.maximum(self._ell, _LOWEST) ** _TYPICAL_SLOPE
        basis = self._triangles(self.centres) * trend * self._ell / (2 * np.pi)
        return basis.T @ np.linalg.inv(self.windows @ basis.T)

    @property
    def _ell(self) -> Array:
        return np.arange(self.lmax + 1)

    def _triangles(self, peaks: Sequence[float] | Array) -> Array:
        """Functions of ℓ that are 1 at their own peak and 0 at the others. The outer two stay 1 beyond theirs."""
        log_ell = np.log(np.maximum(self._ell, 1))
        return np.array([np.interp(log_ell, np.log(peaks), heights) for heights in np.eye(len(peaks))])
