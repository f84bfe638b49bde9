"""A map with its geometry, mask and beam."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import healpy as hp
import numpy as np
from scipy.special import j1

from ksznet.errors import InputError
from ksznet.physics.constants import ARCMIN, FWHM_PER_SIGMA, Array
from ksznet.sky.geometry import Geometry, healpix, rotate
from ksznet.sky.images import to_image
from ksznet.sky.ordering import can_nest, to_nested, to_ring
from ksznet.sky.pixels import clean, is_clean, zero_missing

Unit = Literal["uK", "y"]

KEPT = 0.5  # a mask keeps the pixels where it is above this
_HEALPIX_SKEW = 1.12  # the second moment of HEALPix's skewed pixels, over that of a square as large
_PIXELS_PER_BATCH = 2**22  # their directions take 100 MB


@dataclass(frozen=True, eq=False)
class Beam:
    """A round beam. Calling it gives b_ℓ, which for a Gaussian is exp(−ℓ(ℓ + 1) σ² / 2) with σ = FWHM / √(8 ln 2).

    Args:
        fwhm_arcmin: The full width at half maximum [arcmin]; 0 stands for no beam at all.
        table: A measured b_ℓ from ℓ = 0, which takes the Gaussian's place. `from_table` makes such a beam.
    """

    fwhm_arcmin: float
    table: Array | None = None

    @classmethod
    def from_table(cls, b_ell: Array) -> Beam:
        """A measured beam, scaled to 1 at ℓ = 0. Its FWHM is that of the Gaussian that falls to ½ at the same ℓ."""
        b_ell = b_ell / b_ell[0]
        ell = int(np.argmax(b_ell < 0.5)) or len(b_ell) - 1
        if not 0 < b_ell[ell] < 1:
            raise InputError("the table does not fall from 1 as a beam's b_ℓ does; give a file of ℓ and b_ℓ")
        sigma = np.sqrt(-2 * np.log(b_ell[ell])) / ell
        return cls(float(sigma * FWHM_PER_SIGMA / ARCMIN), b_ell)

    def __call__(self, ell: Array) -> Array:
        """b_ℓ. Past its end, a table falls on as the Gaussian does."""
        sigma = self.fwhm_arcmin * ARCMIN / FWHM_PER_SIGMA
        exponent = -0.5 * ell * (ell + 1) * sigma**2
        if self.table is None:
            return np.exp(exponent)
        last = len(self.table) - 1
        share_in_table = np.minimum(1, last / np.maximum(ell, 1)) ** 2
        beyond = np.exp(exponent * (1 - share_in_table))
        return np.interp(ell, np.arange(last + 1), self.table) * beyond


def pixel_window(ell: Array, geometry: Geometry) -> Array:
    """The pixels' window, 2 J₁(ℓR) / (ℓR), as that of a disc whose radius R gives it a pixel's second moment.

    Args:
        ell: Multipoles.
        geometry: The pixels. For squares of side a, R = a / √3.

    Returns:
        The factor by which averaging over a pixel scales each a_ℓm.
    """
    skew = _HEALPIX_SKEW if geometry.nside else 1
    x = np.maximum(ell * geometry.resolution * np.sqrt(skew / 3), 1e-9)
    return 2 * j1(x) / x


@dataclass(frozen=True, eq=False)
class SkyMap:
    """A map of the sky, with its mask and its beam. `as_sky_map` makes one from an `enmap`, or from other units.

    Args:
        geometry: The pixels, such as `healpix(nside, frame)`.
        values: One number for each pixel, in RING order for HEALPix. Any array will do, as `healpy.read_map` returns
            it; it is held as float32. Pixels that are UNSEEN, NaN or masked are set to 0, and leave `good`.
        good: True (or above ½) for the usable pixels. Without it, all are.
        beam: The beam, if it is known.
        unit: "uK" for a temperature in µK, or "y" for the dimensionless Compton parameter.
    """

    geometry: Geometry
    values: Array
    good: Array | None = None
    beam: Beam | None = None
    unit: Unit = "uK"

    def __post_init__(self) -> None:
        if self.unit not in ("uK", "y"):
            raise InputError(f"a SkyMap is in uK or y; as_sky_map(values, unit='{self.unit}') converts other units")
        values = self.values
        good = self._as_mask(self.good)
        if np.size(values):
            self._check_size(values, "map")
        if not is_clean(values):
            if hasattr(values, "wcs"):
                raise InputError("an enmap has its own order of pixels; convert it with as_sky_map(enmap)")
            values = clean(values)
            good = _both(good, zero_missing(values))
        object.__setattr__(self, "values", values)  # the way in which a frozen dataclass sets its own fields
        object.__setattr__(self, "good", good)

    @classmethod
    def blank(cls, geometry: Geometry, beam: Beam | None = None, good: Array | None = None) -> Self:
        """Pixels, a beam and a mask without a sky: all that painting and filtering need."""
        return cls(geometry, np.empty(0, np.float32), good, beam)

    def with_values(self, values: Array) -> Self:
        """Another sky seen with the same pixels, mask and beam."""
        return replace(self, values=values)

    def masked(self, good: Array) -> Self:
        """The map with one more mask, which is True (or above ½) for the pixels that it keeps."""
        return replace(self, good=_both(self.good, self._as_mask(good)))

    def require_temperature(self, purpose: str) -> None:
        """Refuse a Compton-y map, which holds no kinetic SZ signal, for a `purpose` such as "the matched filter"."""
        if self.unit == "y":
            raise InputError(f"{purpose} needs a temperature map, and this is a Compton-y map; give one in map.path")

    def response(self, ell: Array) -> Array:
        """The beam times the pixel window."""
        if self.beam is None:
            raise InputError("the map's beam is not known; give map.beam_file, or map.beam_arcmin if it is Gaussian")
        return self.beam(ell) * pixel_window(ell, self.geometry)

    def to_healpy(self, nested: bool = False) -> Array:
        """A HEALPix map as healpy takes it: a new array, in RING order unless `nested`, with UNSEEN where masked."""
        if not self.geometry.nside:
            raise InputError("this is a CAR map, which healpy cannot hold; use to_enmap()")
        values = self._filled(hp.UNSEEN)
        return to_nested(values) if nested else values

    def to_enmap(self, fill: float = np.nan) -> Any:
        """A CAR map as a new pixell `enmap`, with `fill` where it is masked. It needs pixell to be installed."""
        if self.geometry.nside:
            raise InputError("this is a HEALPix map, which an enmap cannot hold; use to_healpy()")
        try:
            from pixell import enmap
        except ImportError:
            raise InputError("to_enmap() needs pixell; install it with `pip install pixell`") from None
        image, wcs = to_image(self.geometry, self._filled(fill))
        return enmap.ndmap(np.ascontiguousarray(image), wcs)

    def _as_mask(self, good: Array | None) -> Array | None:
        if good is None:
            return None
        self._check_size(good, "mask")
        return good if type(good) is np.ndarray and good.dtype == bool else clean(good) > KEPT

    def _check_size(self, array: Array, what: str) -> None:
        if np.size(array) != self.geometry.n_pixels:
            raise InputError(
                f"the {what} has the shape {np.shape(array)}, and the geometry has {self.geometry.n_pixels:,} pixels; "
                f"give one {what} on those pixels"
            )

    def _filled(self, fill: float) -> Array:
        return self.values.copy() if self.good is None else np.where(self.good, self.values, np.float32(fill))


def resample(values: Array, source: Geometry, target: Geometry) -> Array:
    """A mask or a depth map on other pixels or in another frame: each takes the value at its centre, 0 off the map."""
    if source.same_as(target):
        return values
    result = np.empty(target.n_pixels, values.dtype)
    for batch in _batches(target):
        pixels = _containing(batch, target, source)
        result[batch] = values[pixels] * (pixels >= 0)
    return result


def resample_mask(good: Array, source: Geometry, target: Geometry) -> Array:
    """A mask on other pixels. From a higher nside to a lower one, no hole vanishes, however small it is."""
    if not (source.nside and target.nside and source.nside > target.nside):
        return resample(good, source, target)
    if can_nest(source.nside) and can_nest(target.nside):
        children = to_nested(good).reshape(target.n_pixels, -1)
        return resample(to_ring(children.min(axis=1)), healpix(target.nside, source.frame), target)
    result = resample(good, source, target)
    for batch in _batches(source):
        holes = batch[~good[batch]]
        result[_containing(holes, source, target)] = False
    return result


def _batches(geometry: Geometry) -> Iterator[Array]:
    for first in range(0, geometry.n_pixels, _PIXELS_PER_BATCH):
        yield np.arange(first, min(first + _PIXELS_PER_BATCH, geometry.n_pixels))


def _containing(pixels: Array, own: Geometry, other: Geometry) -> Array:
    """The pixels of `other` that hold the centres of some `pixels` of `own`; −1 for those off the map."""
    return other.pixels(rotate(own.directions(pixels), own.frame, other.frame))


def _both(first: Array | None, second: Array | None) -> Array | None:
    """The pixels that two masks keep. None keeps all."""
    if first is None or second is None:
        return second if first is None else first
    return first & second
