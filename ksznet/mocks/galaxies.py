"""Galaxies in halos: the occupation of Zheng et al. (2007), with satellites on virial orbits."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import erf

from ksznet.catalog import Points
from ksznet.errors import InputError
from ksznet.mocks.halos import enclosing_radius
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology

_G = 4.30091e-9  # Mpc (km/s)² / Msun
_CONCENTRATION = 5.0  # R200m over the NFW scale radius, as is typical of groups and clusters
_HIGHEST_LOG_MASS = 16  # no halo is heavier


@dataclass(frozen=True)
class Occupation:
    """How many galaxies a halo holds. The defaults are like BOSS's CMASS sample.

    Args:
        density: The galaxies' number density [(h/Mpc)³], from which the threshold mass for a central follows.
        width: How soft that threshold is [dex].
        satellite_ratio: A halo this many times above the threshold holds about one satellite.
    """

    density: float = 3e-4
    width: float = 0.4
    satellite_ratio: float = 9.0

    def mean_counts(self, mass: Array, threshold: float) -> tuple[Array, Array]:
        """N_cen = ½ (1 + erf(log₁₀(M / M₀) / width)), and N_sat = N_cen (M / M₀ − 1) / satellite_ratio.

        Args:
            mass: The halos' M200m [Msun/h].
            threshold: M₀ [Msun/h].

        Returns:
            The mean numbers of centrals and of satellites in each halo.
        """
        central = 0.5 * (1 + erf(np.log10(mass / threshold) / self.width))
        satellites = central * np.maximum(mass / threshold - 1, 0) / self.satellite_ratio
        return central, satellites

    def threshold(self, mass: Array, volume: float) -> float:
        """The threshold at which these halos hold `density` galaxies."""

        def excess(log_threshold: float) -> float:
            return float(np.sum(self.mean_counts(mass, 10**log_threshold))) - self.density * volume

        lowest = np.log10(mass.min()) - self.width
        if excess(lowest) < 0:
            raise InputError(
                f"the box's halos cannot hold {self.density:.2g} galaxies per (Mpc/h)³; "
                "lower mock.box.min_halo_mass and raise mock.box.mesh"
            )
        return 10 ** brentq(excess, lowest, _HIGHEST_LOG_MASS, xtol=1e-3)


def populate(
    halos: Points, occupation: Occupation, size: float, redshift: float, cosmology: Cosmology, rng: np.random.Generator
) -> Points:
    """Centrals move with their halos. Satellites follow an NFW profile, with Gaussian velocities about the halo's."""
    mass = np.asarray(halos.mass)
    threshold = occupation.threshold(mass, volume=size**3)
    mean_centrals, mean_satellites = occupation.mean_counts(mass, threshold)
    centrals = np.flatnonzero(rng.random(len(mass)) < mean_centrals)
    hosts = np.repeat(np.arange(len(mass)), rng.poisson(mean_satellites))

    offsets, orbits = satellite_orbits(mass[hosts], redshift, cosmology, rng)
    satellite_positions = (halos.positions[hosts] + offsets) % size
    return Points(
        positions=np.concatenate([halos.positions[centrals], satellite_positions]),
        velocities=np.concatenate([halos.velocities[centrals], halos.velocities[hosts] + orbits]),
    )


def satellite_orbits(
    mass: Array, z: Array | float, cosmology: Cosmology, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The offset [Mpc/h] and the velocity [km/s] of one satellite from each halo of M200m = `mass` [Msun/h]."""
    r200 = enclosing_radius(mass, cosmology, overdensity=200)
    offsets = _nfw_offsets(r200, rng)
    # An isothermal sphere has σ² = GM / 2R, where R = r200 / (1 + z) is the physical radius.
    dispersion = np.sqrt(_G * mass * (1 + z) / (2 * r200))
    return offsets, dispersion[:, None] * rng.standard_normal((len(mass), 3))


def _nfw_offsets(r200: Array, rng: np.random.Generator) -> Array:
    """A random place within each radius, by inverting NFW's enclosed mass, ln(1 + x) − x / (1 + x)."""
    x = np.linspace(0, _CONCENTRATION, 200)
    enclosed = np.log1p(x) - x / (1 + x)
    radius = r200 * np.interp(rng.random(len(r200)), enclosed / enclosed[-1], x / _CONCENTRATION)
    direction = rng.standard_normal((len(r200), 3))
    return direction * (radius / np.linalg.norm(direction, axis=1))[:, None]
