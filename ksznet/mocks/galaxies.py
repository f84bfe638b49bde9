"""Galaxies in halos: the occupation of Zheng et al. (2007), with satellites on virial orbits."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import erf

from ksznet.catalog import Points
from ksznet.errors import InputError
from ksznet.physics.constants import RHO_CRIT, Array
from ksznet.physics.cosmology import Cosmology

_G = 4.30091e-9  # Mpc (km/s)² / Msun
_CONCENTRATION = 5.0


@dataclass(frozen=True)
class Occupation:
    """The defaults are CMASS-like. The threshold mass for a central follows from `density` [(h/Mpc)³].

    `width` [dex] softens that threshold, and a halo `satellite_ratio` times heavier holds about one satellite.
    """

    density: float = 3e-4
    width: float = 0.4
    satellite_ratio: float = 9.0

    def mean_counts(self, mass: Array, threshold: float) -> tuple[Array, Array]:
        """The mean numbers of centrals and of satellites in halos of M200m = `mass`."""
        central = 0.5 * (1 + erf(np.log10(mass / threshold) / self.width))
        return central, central * np.maximum(mass / threshold - 1, 0) / self.satellite_ratio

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
        return 10 ** brentq(excess, lowest, 16, xtol=1e-3)


def populate(
    halos: Points, occupation: Occupation, size: float, redshift: float, cosmology: Cosmology, rng: np.random.Generator
) -> Points:
    """Centrals move with their halos. Satellites follow an NFW profile, with Gaussian velocities about the halo's."""
    mass = np.asarray(halos.mass)
    central, satellites = occupation.mean_counts(mass, occupation.threshold(mass, size**3))
    centrals = np.flatnonzero(rng.random(len(mass)) < central)
    hosts = np.repeat(np.arange(len(mass)), rng.poisson(satellites))

    r200 = np.cbrt(mass[hosts] / (4 * np.pi / 3 * 200 * RHO_CRIT * cosmology.omega_m))
    x = np.linspace(0, _CONCENTRATION, 200)
    enclosed = np.log1p(x) - x / (1 + x)
    radius = r200 * np.interp(rng.random(len(hosts)), enclosed / enclosed[-1], x / _CONCENTRATION)
    direction = rng.standard_normal((len(hosts), 3))
    offsets = direction * (radius / np.linalg.norm(direction, axis=1))[:, None]
    dispersion = np.sqrt(_G * mass[hosts] * (1 + redshift) / (2 * r200))
    orbits = dispersion[:, None] * rng.standard_normal((len(hosts), 3))
    return Points(
        np.concatenate([halos.positions[centrals], (halos.positions[hosts] + offsets) % size]),
        np.concatenate([halos.velocities[centrals], halos.velocities[hosts] + orbits]),
    )
