"""A flat ΛCDM background without radiation: distances, growth and cluster sizes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ksznet.physics.constants import C_KMS, RHO_CRIT, Array

MAX_REDSHIFT = 10.0
_REDSHIFTS = np.linspace(0, MAX_REDSHIFT, 20_001)


@dataclass(frozen=True)
class Cosmology:
    """Flat ΛCDM, E(z)² = Ωm (1 + z)³ + 1 − Ωm. The defaults are WMAP7's, as in the Magneticum simulation.

    Args:
        omega_m: The density of matter today, Ωm.
        h: H0 over 100 km/s/Mpc.
        omega_b: The density of baryons today.
        sigma8: The rms of the linear density today, in spheres of 8 Mpc/h.
        n_s: The slope of the primordial spectrum.
    """

    omega_m: float = 0.272
    h: float = 0.704
    omega_b: float = 0.0456
    sigma8: float = 0.809
    n_s: float = 0.963

    def expansion(self, z: ArrayLike) -> Array:
        """E(z) = H(z) / H0."""
        return np.sqrt(self.omega_m * (1 + np.asarray(z)) ** 3 + 1 - self.omega_m)

    def conformal_hubble(self, z: ArrayLike) -> Array:
        """aH in km/s per Mpc/h. A velocity v moves an object by v / aH in redshift space."""
        return 100 * self.expansion(z) / (1 + np.asarray(z))

    def distance(self, z: ArrayLike) -> Array:
        """The comoving distance χ = c ∫ dz / H [Mpc/h]."""
        return np.interp(np.asarray(z, float), _REDSHIFTS, self._distances)

    def redshift(self, distance: ArrayLike) -> Array:
        """The redshift at a comoving distance [Mpc/h]."""
        return np.interp(np.asarray(distance, float), self._distances, _REDSHIFTS)

    def growth(self, z: ArrayLike) -> Array:
        """The linear growth factor D, 1 today."""
        return self._growing_mode(1 / (1 + np.asarray(z))) / self._growing_mode(np.asarray(1.0))

    def growth_rate(self, z: ArrayLike) -> Array:
        """f = dln D / dln a, which for flat ΛCDM is Ωm(a) (5a / 2D − 3/2), with D → a at early times."""
        a = 1 / (1 + np.asarray(z))
        omega_m = self.omega_m / a**3 / self.expansion(z) ** 2
        return omega_m * (2.5 * a / self._growing_mode(a) - 1.5)

    def r500(self, m500: ArrayLike, z: ArrayLike) -> Array:
        """The physical radius [Mpc/h] inside which M500 [Msun/h] has 500 times the critical density."""
        return np.cbrt(np.asarray(m500) / (4 * np.pi / 3 * 500 * RHO_CRIT * self.expansion(z) ** 2))

    def angular_distance(self, z: ArrayLike) -> Array:
        """Angular diameter distance [Mpc/h]."""
        return self.distance(z) / (1 + np.asarray(z))

    def theta500(self, m500: ArrayLike, z: ArrayLike) -> Array:
        """The angle [radians] of R500."""
        return self.r500(m500, z) / self.angular_distance(z)

    def _growing_mode(self, a: Array) -> Array:
        from scipy.special import hyp2f1  # slow to load, and reading a table does not need it

        return a * hyp2f1(1 / 3, 1, 11 / 6, a**3 * (1 - 1 / self.omega_m))

    @cached_property
    def _distances(self) -> Array:
        midpoints = (_REDSHIFTS[1:] + _REDSHIFTS[:-1]) / 2
        steps = C_KMS / 100 * np.diff(_REDSHIFTS) / self.expansion(midpoints)
        return np.append(0, np.cumsum(steps))
