"""One frequency band of an instrument, and what a part of the sky must do to be seen in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from ksznet.errors import InputError
from ksznet.mocks.sky import white_noise
from ksznet.mocks.telescope import dish_beam, relative_noise
from ksznet.physics.constants import ARCMIN, Array
from ksznet.physics.spectra import thermal_sz_uk
from ksznet.sky.geometry import Geometry
from ksznet.sky.maps import Beam, SkyMap
from ksznet.sky.paint import with_wings


class Component(Protocol):
    """A part of the sky. It is already drawn, so that every band sees the same sky."""

    def temperature(self, band: Band, like: SkyMap) -> Array:
        """Its map [µK of the CMB] in `band`, through the beam and the pixels of `like`."""
        ...


@dataclass(frozen=True)
class Band:
    """A frequency band with a round beam and white noise.

    Args:
        ghz: The nominal frequency [GHz], which names the band.
        beam_arcmin: The beam's full width at half maximum [arcmin].
        noise_uk_arcmin: The depth [µK arcmin], or its median over the sky if it is uneven.
        tsz_uk: The thermal SZ's temperature [µK] for a Compton y of 1, averaged over the bandpass.
        dish_m: The diameter [m] of the dish, whose diffraction gives the beam wings. Without it, the beam is Gaussian.
        depth_range: The noise where the map is shallowest, over that where it is deepest.
    """

    ghz: int
    beam_arcmin: float
    noise_uk_arcmin: float
    tsz_uk: float
    dish_m: float | None = None
    depth_range: float = 1.0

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
        tsz_uk = float(thermal_sz_uk(np.array(ghz)))
        return cls(ghz, beam_arcmin, noise_uk_arcmin, tsz_uk)

    @property
    def beam(self) -> Beam:
        """The beam, which is a table of b_ℓ if the band has a dish."""
        if self.dish_m is None:
            return Beam(self.beam_arcmin)
        return dish_beam(self.ghz, self.dish_m, self.beam_arcmin)

    def blank(self, geometry: Geometry, good: Array | None = None) -> SkyMap:
        """A map with this band's beam and no values yet."""
        return SkyMap.blank(geometry, self.beam, good)

    def see(self, sky: Iterable[Component], geometry: Geometry, good: Array | None = None) -> SkyMap:
        """The sum of the components of `sky` through this band's beam, without noise."""
        like = self.blank(geometry, good)

        def paint(through: SkyMap) -> Array:
            values = np.zeros(geometry.n_pixels, np.float32)
            for component in sky:
                values += component.temperature(self, through)
            return values

        return like.with_values(with_wings(paint, like))

    def noise(self, geometry: Geometry, rng: np.random.Generator) -> Array:
        """One draw of this band's noise [µK]."""
        noise = white_noise(geometry, self.noise_uk_arcmin, rng)
        if self.depth_range != 1:
            noise *= relative_noise(geometry, self.depth_range)
        return noise

    def inverse_variance(self, geometry: Geometry) -> Array:
        """The depth map: one over the variance of each pixel's noise [1/µK²]."""
        if not self.noise_uk_arcmin:
            raise InputError(f"the band at {self.ghz} GHz has no noise, and so no depth map")
        relative = relative_noise(geometry, self.depth_range) ** -2
        return geometry.scale_rings(relative, geometry.area / self.noise_power)

    @property
    def noise_power(self) -> float:
        """The noise's C_ℓ [µK² sr], at the median depth."""
        return (self.noise_uk_arcmin * ARCMIN) ** 2

    def halves(self, observed: SkyMap, rng: np.random.Generator) -> Iterator[SkyMap]:
        """Two maps of half the observing time each: their noises are independent, and their mean is `observed`."""
        half_difference = self.noise(observed.geometry, rng)
        yield observed.with_values(observed.values + half_difference)
        yield observed.with_values(observed.values - half_difference)
