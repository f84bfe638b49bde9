"""Models of all the gas in a universe: how much each halo holds, and how much lies outside."""

from dataclasses import dataclass

import numpy as np

from ksznet.catalog import Catalog
from ksznet.mocks.components import DiffuseGas
from ksznet.mocks.sky import ClusterGas
from ksznet.physics.constants import Array
from ksznet.physics.gas import GnfwProfile
from ksznet.sky.geometry import Geometry

_PIVOT_MASS = 1e14  # Msun/h
_SATURATING_MASS = 1e15  # Msun/h; heavier halos have lost no gas, so f_gas stops rising


@dataclass(frozen=True)
class GasPhysics:
    """Halos with the mean gas fraction f_gas × (M500 / 10¹⁴ Msun/h)^slope, and diffuse gas between them.

    Args:
        f_gas: The gas within R500, over M500, at 10¹⁴ Msun/h.
        slope: Its power of the mass.
        scatter: Its scatter in ln f_gas at fixed mass.
        profile: The gas's radial profile.
        envelope_mass: The diffuse gas [Msun/h] that surrounds each halo and moves with it.
        diffuse_uk2: The kSZ power D_ℓ [µK²] of all the other diffuse gas.
    """

    f_gas: float
    slope: float
    scatter: float
    profile: GnfwProfile
    envelope_mass: float
    diffuse_uk2: float

    def halo_gas(self, halos: Catalog, rng: np.random.Generator) -> ClusterGas:
        """One draw of the gas in each halo."""
        mass = np.minimum(halos.require("m500"), _SATURATING_MASS)
        mean = self.f_gas * (mass / _PIVOT_MASS) ** self.slope
        return ClusterGas(halos, self.profile, mean * lognormal_factors(self.scatter, len(halos), rng))

    def diffuse_gas(self, halos: Catalog, geometry: Geometry, rng: np.random.Generator) -> DiffuseGas:
        """One draw of the gas outside the halos."""
        return DiffuseGas.draw(halos, geometry, rng, envelope_mass=self.envelope_mass, power_uk2=self.diffuse_uk2)


def lognormal_factors(scatter: float, count: int, rng: np.random.Generator) -> Array:
    """`count` factors whose mean is 1, and whose logarithms have the standard deviation `scatter`."""
    return rng.lognormal(-(scatter**2) / 2, scatter, count)


# They stand in for the two simulations of Gong & Bean (2024). The second has a quarter more gas, and holds it a little
# more tightly. The diffuse gas is as much as makes the lightest halos as hard to measure as that paper's.
GAS_MODELS = {
    "fiducial": GasPhysics(
        f_gas=0.085,
        slope=0.1,
        scatter=0.2,
        profile=GnfwProfile(extent=4.0),
        envelope_mass=6.6e12,
        diffuse_uk2=0.15,
    ),
    "rich": GasPhysics(
        f_gas=0.106,
        slope=0.08,
        scatter=0.25,
        profile=GnfwProfile(extent=4.0, scale=0.7),
        envelope_mass=8.2e12,
        diffuse_uk2=0.25,
    ),
}
