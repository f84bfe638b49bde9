"""A temperature map with its geometry, mask and beam."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy.special import j1

from ksznet.errors import InputError
from ksznet.physics.constants import ARCMIN, FWHM_PER_SIGMA, Array
from ksznet.sky.geometry import Geometry, rotate

Unit = Literal["uK", "y"]

_PIXELS_PER_BATCH = 2**22


@dataclass(frozen=True, eq=False)
class Beam:
    """A round beam: a Gaussian of `fwhm_arcmin`, or a `table` of b_ℓ from ℓ = 0 whose width that is."""

    fwhm_arcmin: float
    table: Array | None = None

    @classmethod
    def from_table(cls, b_ell: Array) -> "Beam":
        """A measured beam, scaled to 1 at ℓ = 0."""
        b_ell = b_ell / b_ell[0]
        ell = int(np.argmax(b_ell < 0.5)) or len(b_ell) - 1
        if not 0 < b_ell[ell] < 1:
            raise InputError("the table does not fall from 1 as a beam's b_ℓ does")
        return cls(float(np.sqrt(-2 * np.log(b_ell[ell])) / ell * FWHM_PER_SIGMA / ARCMIN), b_ell)

    def __call__(self, ell: Array) -> Array:
        """b_ℓ. Past its end, a table falls on as the Gaussian does."""
        exponent = -0.5 * ell * (ell + 1) * (self.fwhm_arcmin * ARCMIN / FWHM_PER_SIGMA) ** 2
        if self.table is None:
            return np.exp(exponent)
        last = len(self.table) - 1
        beyond = np.exp(exponent * (1 - np.minimum(1, last / np.maximum(ell, 1)) ** 2))
        return np.interp(ell, np.arange(last + 1), self.table) * beyond


def pixel_window(ell: Array, geometry: Geometry) -> Array:
    """The window of a disc with a pixel's second moment, which for HEALPix's skewed pixels is 12% above a square's."""
    x = np.maximum(ell * geometry.resolution * np.sqrt((1.12 if geometry.nside else 1) / 3), 1e-9)
    return 2 * j1(x) / x


@dataclass(frozen=True, eq=False)
class SkyMap:
    """`values` [float32] on `geometry`. `good` marks the usable pixels; without it all are.

    `unit` is "uK" for a temperature in µK, or "y" for the dimensionless Compton parameter.
    """

    geometry: Geometry
    values: Array
    good: Array | None = None
    beam: Beam | None = None
    unit: Unit = "uK"

    @classmethod
    def blank(cls, geometry: Geometry, beam: Beam | None = None, good: Array | None = None) -> Self:
        """Pixels, a beam and a mask without a sky: all that painting and filtering need."""
        return cls(geometry, np.empty(0, np.float32), good, beam)

    def with_values(self, values: Array) -> Self:
        """Another sky seen with the same pixels, mask and beam."""
        return replace(self, values=values)

    def masked(self, good: Array) -> Self:
        """The map with one more mask."""
        return replace(self, good=good if self.good is None else self.good & good)

    def require_temperature(self, purpose: str) -> None:
        """Refuse a Compton-y map, which holds no kinetic SZ signal, for a `purpose` such as "the matched filter"."""
        if self.unit == "y":
            raise InputError(f"{purpose} needs a temperature map, and this is a Compton-y map; give one in map.path")

    def response(self, ell: Array) -> Array:
        """The beam times the pixel window."""
        if self.beam is None:
            raise InputError("the map's beam is not known; give map.beam_arcmin or map.beam_file")
        return self.beam(ell) * pixel_window(ell, self.geometry)


def resample(values: Array, source: Geometry, target: Geometry) -> Array:
    """A mask or a depth map on other pixels or in another frame: each takes the value at its centre, 0 off the map."""
    if source.same_as(target):
        return values
    result = np.empty(target.n_pixels, values.dtype)
    for first in range(0, target.n_pixels, _PIXELS_PER_BATCH):
        batch = np.arange(first, min(first + _PIXELS_PER_BATCH, target.n_pixels))
        pixels = source.pixels(rotate(target.directions(batch), target.frame, source.frame))
        result[batch] = values[pixels] * (pixels >= 0)
    return result
