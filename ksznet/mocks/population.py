"""Which halos hold a galaxy sample of a given density, bias and satellite fraction, by the halo model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import erf

from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.physics.theory import halo_abundance, halo_bias

_THRESHOLDS = np.geomspace(2e11, 1e15, 150)  # Msun/h
_MOST_SATELLITES = 0.4  # no known sample has a larger share


class Epoch(NamedTuple):
    """An occupation at one redshift.

    A halo holds `centrals` × `central_shape` central galaxies, and `satellites` × `satellite_shape` others. Halos that
    the box does not resolve hold `field_density` [(h/Mpc)³] galaxies of bias `field_bias`.
    """

    threshold: float
    centrals: float
    satellites: float
    field_density: float
    field_bias: float


@dataclass(frozen=True)
class Population:
    """A kind of galaxy. Its density is the survey's, and the mass threshold of its hosts follows from its bias.

    Args:
        clustering: Rows of (z, b D), the bias times the growth factor; one row holds at all redshifts. Without any,
            the galaxies fill the heaviest halos, as in a sample with a cut in luminosity.
        satellite_fraction: The share of the galaxies that orbit in a halo, and do not sit at its centre.
        width: How soft the threshold is [dex].
        satellite_slope: The power of a halo's mass with which its satellites multiply.
        orbit_speed: Their velocity dispersion, over the virial one.
    """

    clustering: tuple[tuple[float, float], ...] = ()
    satellite_fraction: float = 0.12
    width: float = 0.4
    satellite_slope: float = 1.0
    orbit_speed: float = 1.0

    def central_shape(self, mass: Array, threshold: Array | float) -> Array:
        """½ (1 + erf(log₁₀(M / M₀) / width)), for halos of M200m = `mass` and the threshold M₀ (Zheng et al. 2007)."""
        return 0.5 * (1 + erf(np.log10(mass / threshold) / self.width))

    def satellite_shape(self, mass: Array, threshold: Array | float) -> Array:
        """(M / M₀ − 1)^slope, above the threshold."""
        return np.maximum(mass / threshold - 1, 0) ** self.satellite_slope

    def at(self, z: float, density: float, lightest_halo: float, cosmology: Cosmology) -> Epoch:
        """The occupation that gives `density` [(h/Mpc)³] at `z`, in a box with halos above `lightest_halo` [Msun/h].

        The threshold is the one that gives the wanted bias. It is never so high that halos would need two centrals:
        a sample that is too dense for its bias gets more satellites instead.
        """
        mass, abundance = halo_abundance(z, cosmology)
        halos = -np.gradient(abundance)  # the density of halos near each mass
        bias = halo_bias(mass, z, cosmology, "200m")
        wanted = np.interp(z, *np.transpose(self.clustering)) / cosmology.growth(z) if self.clustering else None

        # For each threshold that is tried: how many centrals the halos can hold, and each kind of galaxy's bias.
        centrals = halos * self.central_shape(mass, _THRESHOLDS[:, None])
        satellites = halos * self.satellite_shape(mass, _THRESHOLDS[:, None])
        capacity = centrals.sum(axis=1)
        central_bias = centrals @ bias / capacity
        satellite_bias = satellites @ bias / satellites.sum(axis=1)

        for share in np.arange(self.satellite_fraction, max(self.satellite_fraction, _MOST_SATELLITES) + 1e-9, 0.01):
            mean_bias = (1 - share) * central_bias + share * satellite_bias
            log_threshold = np.interp(-(1 - share) * density, -capacity, np.log(_THRESHOLDS))
            if wanted is None:
                break
            if (needed := np.interp(wanted, mean_bias, np.log(_THRESHOLDS))) <= log_threshold:
                log_threshold = needed
                break
        threshold = float(np.exp(log_threshold))

        central_shape = self.central_shape(mass, threshold)
        satellite_shape = self.satellite_shape(mass, threshold)
        per_central = (1 - share) * density / (halos @ central_shape)
        per_satellite = share * density / (halos @ satellite_shape)
        galaxies = halos * (per_central * central_shape + per_satellite * satellite_shape)
        field = galaxies * np.clip(np.log(lightest_halo / mass) / np.log(mass[1] / mass[0]) + 0.5, 0, 1)
        field_bias = field @ bias / field.sum() if field.any() else 1.0
        return Epoch(threshold, per_central, per_satellite, field.sum(), field_bias)
