"""The parts of a microwave sky. A sky is a list of them, and each is a `Component`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ksznet.catalog import Catalog
from ksznet.errors import InputError
from ksznet.mocks.band import Band
from ksznet.mocks.feedback_gas import FeedbackGas
from ksznet.mocks.sky import ClusterGas, PointSources, cmb_alm, observe_alm, white_noise
from ksznet.physics.constants import ARCMIN, Array
from ksznet.physics.cosmology import Cosmology
from ksznet.physics.gas import BetaProfile, integrated_tau, ksz_temperature
from ksznet.sky.geometry import Geometry
from ksznet.sky.maps import SkyMap
from ksznet.sky.modes import Modes
from ksznet.sky.paint import Stamps

_ENVELOPE = BetaProfile(extent=1.0, beta=0.6, core=0.15)  # r^−1.8, as the halo–matter correlation falls
_ENVELOPE_RADIUS = 2.0  # comoving Mpc/h
_LEVEL_BELOW_ELL = 200  # bulk flows cancel along the line of sight, so the kSZ power levels off on large scales


@dataclass(frozen=True, eq=False)
class Cmb:
    """A Gaussian CMB, which is the same in every band.

    Args:
        alm: Its a_ℓm [µK], in healpy's order.
    """

    alm: Array

    @classmethod
    def draw(cls, like: SkyMap, cosmology: Cosmology, rng: np.random.Generator) -> Self:
        """A CMB with all the multipoles that `like` resolves, so give the map of the sharpest band."""
        return cls(cmb_alm(like, cosmology, rng))

    def temperature(self, band: Band, like: SkyMap) -> Array:
        """The CMB [µK] through the beam and the pixels of `like`."""
        return observe_alm(self.alm, like)


@dataclass(frozen=True, eq=False)
class KineticSz:
    """The kinetic SZ of the gas in halos, ΔT = −T₀ τ v / c, which is the same in every band.

    Args:
        gas: The halos, with their velocities, and their gas.
    """

    gas: ClusterGas | FeedbackGas

    def temperature(self, band: Band, like: SkyMap) -> Array:
        """ΔT [µK] through the beam and the pixels of `like`."""
        return self.gas.ksz(like)


@dataclass(frozen=True, eq=False)
class ThermalSz:
    """The thermal SZ of the gas in halos, ΔT = y × the band's `tsz_uk`.

    Args:
        gas: The halos and their gas.
        pressure: A factor on the pressure of isothermal, self-similar gas: one number, or one for each halo.
    """

    gas: ClusterGas
    pressure: float | Array = 1.0

    def temperature(self, band: Band, like: SkyMap) -> Array:
        """ΔT [µK] through the beam and the pixels of `like`."""
        # y is linear in f_gas, so scaling the halos saves a pass over the pixels.
        scaled = replace(self.gas, f_gas=self.gas.f_gas * self.pressure * band.tsz_uk)
        return scaled.compton_y(like)


@dataclass(frozen=True, eq=False)
class DiffuseGas:
    """The kinetic SZ of the gas outside halos: an envelope that moves with each halo, and a field for the rest.

    Args:
        halos: The halos, with their velocities.
        envelope_mass: The gas [Msun/h] within 2 comoving Mpc/h of each.
        field: The rest [µK], with no beam.
    """

    halos: Catalog
    envelope_mass: float
    field: PureSky

    @classmethod
    def draw(
        cls, halos: Catalog, geometry: Geometry, rng: np.random.Generator, *, envelope_mass: float, power_uk2: float
    ) -> Self:
        """Diffuse gas whose field is Gaussian, with C_ℓ = 2π D_ℓ / ℓ² and a flat D_ℓ.

        Args:
            halos: The halos, with their velocities.
            geometry: The pixels that it will be seen on.
            rng: Draws the field.
            envelope_mass: The gas [Msun/h] around each halo.
            power_uk2: D_ℓ [µK²].

        Returns:
            The component.
        """
        modes = Modes.of(geometry)
        amplitude = np.sqrt(2 * np.pi * power_uk2) / np.maximum(modes.ell, _LEVEL_BELOW_ELL)
        unit_power = white_noise(geometry, 1 / ARCMIN, rng)
        field = SkyMap(geometry, modes.filter(unit_power, amplitude))
        return cls(halos, envelope_mass, PureSky(field))

    def temperature(self, band: Band, like: SkyMap) -> Array:
        """ΔT [µK] through the beam and the pixels of `like`."""
        halos = self.halos
        tau = integrated_tau(np.array(self.envelope_mass), halos.z, halos.cosmology)
        flux = ksz_temperature(tau, halos.require("v_los"))
        angular_radius = _ENVELOPE_RADIUS / halos.cosmology.distance(halos.z)
        envelopes = Stamps.of_gas(_ENVELOPE, angular_radius, like)
        values = envelopes.paint(like.geometry, like.geometry.locate(halos), flux)
        values += self.field.temperature(band, like)
        return values


@dataclass(frozen=True, eq=False)
class Sources:
    """Bright point sources with the CMB's spectrum. An instrument masks a hole around each.

    Args:
        points: Their directions and fluxes.
    """

    points: PointSources

    def temperature(self, band: Band, like: SkyMap) -> Array:
        """The sources [µK] through the beam and the pixels of `like`."""
        return self.points.paint(like)


@dataclass(frozen=True, eq=False)
class PureSky:
    """A map that is the same in every band, such as a simulation's kSZ map.

    Args:
        sky: The map [µK]. It has no beam, and lies on the pixels that it will be seen on.
    """

    sky: SkyMap

    def temperature(self, band: Band, like: SkyMap) -> Array:
        """The map [µK] through the beam of `like`. The pixel window is already in it."""
        if not self.sky.geometry.same_as(like.geometry):
            raise InputError("a map that is a part of the sky must be observed on its own pixels")
        if like.beam is None or like.beam.fwhm_arcmin == 0:
            return self.sky.values
        modes = Modes.of(like.geometry)
        return modes.filter(self.sky.values, like.beam(modes.ell))
