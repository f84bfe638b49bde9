"""One frequency band of an instrument, and what a part of the sky must do to be seen in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from ksznet.mocks.sky import white_noise
from ksznet.physics.constants import ARCMIN, T_CMB_UK, Array
from ksznet.sky.geometry import Geometry
from ksznet.sky.maps import Beam, SkyMap

_CMB_GHZ = 56.79  # k T₀ / h


class Component(Protocol):
    """A part of the sky. It is already drawn, so that every band sees the same sky."""

    def temperature(self, band: "Band", like: SkyMap) -> Array:
        """Its map [µK of the CMB] in `band`, through the beam and the pixels of `like`."""
        ...


@dataclass(frozen=True)
class Band:
    """A frequency band with a Gaussian beam and white noise of even depth.

    Args:
        ghz: The nominal frequency [GHz], which names the band.
        beam_arcmin: The beam's full width at half maximum [arcmin].
        noise_uk_arcmin: The depth [µK arcmin].
        tsz_uk: The thermal SZ's temperature [µK] for a Compton y of 1, averaged over the bandpass.
    """

    ghz: int
    beam_arcmin: float
    noise_uk_arcmin: float
    tsz_uk: float

    @classmethod
    def narrow(cls, ghz: int, beam_arcmin: float, noise_uk_arcmin: float) -> Self:
        """A band of one frequency ν, whose thermal SZ is ΔT / y = T₀ (x coth(x/2) − 4), with x = hν / kT₀.

        Args:
            ghz: The frequency [GHz].
            beam_arcmin: The beam's full width at half maximum [arcmin].
            noise_uk_arcmin: The depth [µK arcmin].

        Returns:
            The band. Its thermal SZ is negative below 217 GHz.
        """
        x = ghz / _CMB_GHZ
        tsz_uk = float(T_CMB_UK * (x / np.tanh(x / 2) - 4))
        return cls(ghz, beam_arcmin, noise_uk_arcmin, tsz_uk)

    def blank(self, geometry: Geometry, good: Array | None = None) -> SkyMap:
        """A map with this band's beam and no values yet."""
        return SkyMap.blank(geometry, Beam(self.beam_arcmin), good)

    def see(self, sky: Iterable[Component], geometry: Geometry, good: Array | None = None) -> SkyMap:
        """The sum of the components of `sky` through this band's beam, without noise."""
        like = self.blank(geometry, good)
        values = np.zeros(geometry.n_pixels, np.float32)
        for component in sky:
            values += component.temperature(self, like)
        return like.with_values(values)

    def noise(self, geometry: Geometry, rng: np.random.Generator) -> Array:
        """One draw of this band's noise [µK]."""
        return white_noise(geometry, self.noise_uk_arcmin, rng)

    @property
    def noise_power(self) -> float:
        """The noise's C_ℓ [µK² sr]."""
        return (self.noise_uk_arcmin * ARCMIN) ** 2

    def halves(self, observed: SkyMap, rng: np.random.Generator) -> Iterator[SkyMap]:
        """Two maps of half the observing time each: their noises are independent, and their mean is `observed`."""
        half_difference = self.noise(observed.geometry, rng)
        yield observed.with_values(observed.values + half_difference)
        yield observed.with_values(observed.values - half_difference)
