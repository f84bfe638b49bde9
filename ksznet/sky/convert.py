"""Making a `SkyMap` from the arrays that people hold, in whichever unit they are."""

import re
from dataclasses import replace

import healpy as hp
import numpy as np

from ksznet.errors import InputError
from ksznet.physics.constants import Array
from ksznet.sky.brightness import check_brightness
from ksznet.sky.geometry import Frame, Geometry, healpix
from ksznet.sky.images import from_image
from ksznet.sky.maps import Beam, SkyMap
from ksznet.sky.ordering import Ordering, to_ring
from ksznet.sky.pixels import clean, zero_missing
from ksznet.sky.scrambling import check_ordering
from ksznet.sky.zeros import mask_padding

MapLike = SkyMap | Array  # a pixell enmap is an array too

_FACTORS = {"K": 1e6, "mK": 1e3, "uK": 1.0, "y": 1.0}  # to µK, or to y itself
_SPELLINGS = {
    r"µ|μ|mu|micro|(1e|10[\^*(]*)-0?6": "u",
    r"milli|(1e|10[\^*(]*)-0?3": "m",
    r"[\W_]|cmb|thermodynamic|elvins?": "",
}
_NO_UNIT = ("", "unknown", "none", "na", "dimensionless", "unitless")


def as_sky_map(
    sky: MapLike,
    *,
    frame: Frame | None = None,
    unit: str | None = None,
    ordering: Ordering = "ring",
    beam: Beam | float | None = None,
) -> SkyMap:
    """A `SkyMap` from a pixell `enmap`, a healpy array or a `SkyMap`, checked as `read_map` checks a file.

    Pixels that are UNSEEN, NaN or masked, and zeros that pad the map, are masked. What is given is never changed.

    Args:
        sky: The map. Of several, such as I, Q and U, the first is taken.
        frame: "equatorial", "galactic", "ecliptic" or "fk4". Only a healpy array needs it.
        unit: An array's unit: "K", "mK", "uK" or "y". By default it is an astropy Quantity's own, or else µK.
        ordering: A healpy array's order, "ring" or "nested".
        beam: A `Beam`, or a Gaussian's FWHM [arcmin].

    Returns:
        The map, in µK or in y.
    """
    known_beam = beam if beam is None or isinstance(beam, Beam) else Beam(float(beam))
    if isinstance(sky, SkyMap):
        if frame not in (None, sky.geometry.frame) or map_unit(unit) not in (None, sky.unit) or ordering != "ring":
            raise InputError("a SkyMap has its own frame, unit and ordering; to state others, give its values")
        sky = sky if known_beam is None else replace(sky, beam=known_beam)
        return _checked(sky, "uK", "make the map with as_sky_map(values, unit=...)") if len(sky.values) else sky

    if hasattr(sky, "wcs"):
        geometry, image = from_image(sky[(0,) * (sky.ndim - 2)], sky.wcs)
        if frame not in (None, geometry.frame):
            raise InputError(f"the enmap's WCS is {geometry.frame}, but frame='{frame}'; correct the WCS")
        values = clean(image)
    else:
        array = np.asanyarray(sky)
        array = array[0] if array.ndim == 2 else array
        if array.ndim != 1 or array.dtype.kind not in "fiub":
            raise InputError("a map is a SkyMap, a pixell enmap or a healpy array; read a file with read_map(path)")
        if frame is None:
            raise InputError("a healpy array states no frame; give as_sky_map(array, frame='galactic'), or its own")
        geometry, values = from_healpix(clean(array), ordering, frame)
    stated = map_unit(unit or str(getattr(sky, "unit", ""))) or "uK"
    return observed_map(geometry, values, stated, known_beam, remedy="give its true unit, as unit='K', 'mK' or 'y'")


def from_healpix(values: Array, ordering: str, frame: Frame) -> tuple[Geometry, Array]:
    """The geometry of a whole HEALPix map, and its values in RING order."""
    if len(values) == 0 or not hp.isnpixok(len(values)):
        raise InputError(f"its {len(values):,} values are no HEALPix map, which has 12 nside² of them")
    if ordering not in ("ring", "nested"):
        raise InputError(f"there is no ordering '{ordering}'; give ring or nested")
    geometry = healpix(hp.npix2nside(len(values)), frame)
    return geometry, to_ring(values) if ordering == "nested" else values


def observed_map(geometry: Geometry, values: Array, unit: str, beam: Beam | None, remedy: str) -> SkyMap:
    """A checked map from `clean` values in `unit`, which it takes over. `remedy` says how to correct that unit."""
    if _FACTORS[unit] != 1:
        values *= np.float32(_FACTORS[unit])
    good = zero_missing(values)
    if good is not None and not good.any():
        raise InputError("every pixel is missing; check the map")
    sky = SkyMap(geometry, values, good, beam, unit="y" if unit == "y" else "uK")
    return _checked(sky, unit, remedy)


def map_unit(text: str | None) -> str | None:
    """One of K, mK, uK and y from the ways to spell them, such as 'K_CMB', 'µK' and 'Compton-y'; None for no unit."""
    name = str(text or "").lower()
    for pattern, spelling in _SPELLINGS.items():
        name = re.sub(pattern, spelling, name)
    if name in _NO_UNIT:
        return None
    if re.fullmatch(r"y?compton(y|parameter|yparameter)?|ysz", name):
        return "y"
    unit = name.replace("k", "K")
    if unit not in _FACTORS:
        raise InputError(f"its unit '{text}' is not a CMB temperature (K, mK or uK) or Compton y; convert the map")
    return unit


def _checked(sky: SkyMap, unit: str, remedy: str) -> SkyMap:
    check_ordering(sky)
    sky = mask_padding(sky)
    check_brightness(sky, unit, remedy)
    return sky
