"""Between CAR geometries and images with a world coordinate system. `astropy.wcs` interprets the headers."""

from typing import Any

import numpy as np

from ksznet.errors import InputError
from ksznet.physics.constants import Array
from ksznet.sky.geometry import Frame, Geometry, car

_AXES: dict[Frame, tuple[str, str]] = {
    "equatorial": ("RA--", "DEC-"),
    "fk4": ("RA--", "DEC-"),
    "galactic": ("GLON", "GLAT"),
    "ecliptic": ("ELON", "ELAT"),
}
# How far [pixels] a ring geometry may put any pixel from where the header does. Rounding the pixel's size so that it
# divides 360° moves the ends of a whole circle by a quarter of a pixel, and those of a patch by much less.
_TOLERANCE = 0.3
# The header is probed at these fractions of the image's size from its centre. They stay clear of the poles, where
# longitude has no meaning, and within half a turn of each other.
_PROBES = np.array([-0.25, 0.0, 0.25])
_REPROJECT = "reproject it onto plain CAR or HEALPix pixels, for instance with pixell or reproject"


def equatorial_frame(system: str, equinox: float | None) -> Frame:
    """The frame of RA and Dec that FITS's RADESYS and EQUINOX describe; either may be absent."""
    if system == "ICRS" or (system in ("", "FK5") and equinox in (None, 2000)):
        return "equatorial"
    if system in ("", "FK4", "FK4-NO-E") and equinox in (None, 1950):
        return "fk4"
    raise InputError(f"its frame ({system} of equinox {equinox}) is not supported; transform it to ICRS")


def from_image(image: Array, wcs: Any) -> tuple[Geometry, Array]:
    """The geometry of a CAR image, and a view of the image whose rows run south and whose columns run east.

    Args:
        image: Two-dimensional, in any orientation. It is not read, so it may be a memory map.
        wcs: Its two-dimensional `astropy.wcs.WCS`.
    """
    if not wcs.has_celestial:
        raise InputError("the image has no sky coordinates on its first two axes (CTYPE1, CTYPE2); add them")
    if min(image.shape) < 2:
        raise InputError("the image is only one pixel wide; give a larger one")
    projection = wcs.wcs.ctype[0][5:8]
    if projection != "CAR":
        raise InputError(f"its projection, {projection or 'none'}, is not supported; {_REPROJECT}")

    lon, lat = _world_grid(image.shape, wcs)
    step_lon_x, step_lon_y = wcs.pixel_scale_matrix[wcs.wcs.lng]
    if abs(step_lon_y) > abs(step_lon_x):  # longitude runs down the columns
        image, lon, lat = image.T, lon.T, lat.T
    if lat[0, 1] < lat[2, 1]:
        image, lon, lat = image[::-1], lon[::-1], lat[::-1]
    if _turned(lon[1, 1], lon[1, 0]) < 0:
        image, lon, lat = image[:, ::-1], lon[:, ::-1], lat[:, ::-1]

    stated_deg = np.hypot(step_lon_x, step_lon_y)
    circle = round(360 / stated_deg)
    pixel_deg = 360 / circle
    rows, columns = image.shape
    lon_error = _turned(lon, lon[1, 1] + _PROBES * (columns - 1) * pixel_deg)
    lat_error = lat - (lat[1, 1] - _PROBES[:, None] * (rows - 1) * pixel_deg)
    worst_deg = np.hypot(lon_error, lat_error).max() * 0.5 / _PROBES[-1]  # at the corners
    if not worst_deg < _TOLERANCE * pixel_deg:
        raise InputError(f"{_why_not_rings(wcs)}; {_REPROJECT}")

    image = image[:, :circle]  # a full circle may repeat its first column at the end
    geometry = car(
        shape=image.shape,
        pixel_deg=pixel_deg,
        top_deg=lat[1, 1] + (rows - 1) / 2 * pixel_deg,
        left_deg=lon[1, 1] - (columns - 1) / 2 * pixel_deg,
        frame=_frame(wcs),
    )
    return geometry, image


def to_image(geometry: Geometry, values: Array) -> tuple[Array, Any]:
    """A CAR map as ACT stores one, with north up and east to the left, and its `astropy.wcs.WCS`."""
    from astropy.wcs import WCS  # slow to load, and HEALPix needs none

    pixel_deg = 360 / geometry.circle[0]
    middle_column = (geometry.length[0] - 1) / 2
    bottom_deg = 90 - np.degrees(geometry.theta[-1])
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = [f"{axis}-CAR" for axis in _AXES[geometry.frame]]
    wcs.wcs.cdelt = [-pixel_deg, pixel_deg]
    wcs.wcs.crval = [np.degrees(geometry.phi0[0]) + middle_column * pixel_deg, 0.0]
    wcs.wcs.crpix = [1 + middle_column, 1 - bottom_deg / pixel_deg]  # FITS counts from 1
    if geometry.frame == "fk4":
        wcs.wcs.radesys = "FK4"
    wcs.wcs.set()
    return values.reshape(len(geometry.theta), -1)[::-1, ::-1], wcs


def _world_grid(shape: tuple[int, ...], wcs: Any) -> tuple[Array, Array]:
    """Longitudes and latitudes [degrees] at 3 × 3 points around the image's centre."""
    wcs = wcs.deepcopy()
    wcs.wcs.bounds_check(False, False)  # a cut-out may lie more than 180° from its reference pixel
    fractions = 0.5 + _PROBES
    x, y = np.meshgrid(fractions * (shape[1] - 1), fractions * (shape[0] - 1))
    world = wcs.all_pix2world(x, y, 0)
    return world[wcs.wcs.lng], world[wcs.wcs.lat]


def _turned(angle: Array, origin: Array) -> Array:
    """`angle` − `origin` [degrees], the short way round."""
    return (angle - origin + 180) % 360 - 180


def _why_not_rings(wcs: Any) -> str:
    if wcs.wcs.crval[wcs.wcs.lat] != 0:
        return "its reference point is off the equator (CRVAL2 ≠ 0), so its rows are not lines of constant latitude"
    if np.count_nonzero(np.round(wcs.pixel_scale_matrix, 12)) > 2:
        return "it is rotated (CROTA2, PC or CD), so its rows are not lines of constant latitude"
    return "its pixels are not squares of one size in longitude and latitude"


def _frame(wcs: Any) -> Frame:
    axis = wcs.wcs.lngtyp
    if axis == "RA":
        equinox = None if np.isnan(wcs.wcs.equinox) else wcs.wcs.equinox
        return equatorial_frame(wcs.wcs.radesys, equinox)
    for frame, (longitude, _) in _AXES.items():
        if axis == longitude:
            return frame
    raise InputError(f"its coordinates ({axis}) are not supported; transform it to equatorial or Galactic ones")
