"""Pixelisations as rings of constant latitude. HEALPix and CAR are both that, so all other code serves both."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import ducc0
import healpy as hp
import numpy as np

from ksznet.catalog import Catalog
from ksznet.errors import InputError
from ksznet.physics.constants import Array

Frame = Literal["equatorial", "galactic", "ecliptic", "fk4"]

# The rotation from ICRS into each frame. Objects are turned into a map's frame, so that no map is ever interpolated.
_FROM_EQUATORIAL: dict[Frame, Array] = {
    "equatorial": np.eye(3),
    "galactic": np.array(  # ESA 1997, the Hipparcos catalogue
        [
            [-0.0548755604162154, -0.8734370902348850, -0.4838350155487132],
            [+0.4941094278755837, -0.4448296299600112, +0.7469822444972189],
            [-0.8676661490190047, -0.1980763734312015, +0.4559837761750669],
        ]
    ),
    "ecliptic": np.array(  # astropy's BarycentricMeanEcliptic, of J2000
        [
            [+1.000000000000, -0.000000070784, +0.000000080562],
            [+0.000000032897, +0.917482129915, +0.397776999444],
            [-0.000000102070, -0.397776999444, +0.917482129915],
        ]
    ),
    "fk4": np.array(  # astropy's FK4NoETerms, of B1950; FK4's E-terms move no position by more than 0.35″
        [
            [+0.999925680951, +0.011181371754, +0.004858960741],
            [-0.011181372204, +0.999937486137, -0.000027073329],
            [-0.004858959705, -0.000027258532, +0.999988194814],
        ]
    ),
}
_WALK_WIDTH = 0.005  # radians (17′): a few discs, whose rings stay in the cache together
_SAME_ANGLE = 1e-7  # radians (0.02″): above the rounding of a header, and far below any pixel


@dataclass(frozen=True, eq=False)
class Geometry:
    """The pixels of a map, ring by ring. A map is the flat array of all rings in turn.

    Pixel j of ring r, for j < `length[r]`, lies at colatitude `theta[r]` and longitude `phi0[r]` + 2π j / `circle[r]`.

    Args:
        theta: Each ring's colatitude [radians], which rises from ring to ring.
        phi0: The longitude of each ring's first pixel [radians].
        circle: How many pixels would go once around each ring.
        length: How many pixels each ring has.
        area: The area of one pixel of each ring [steradians].
        frame: The frame of those angles.
        nside: HEALPix's nside, or None for CAR.
    """

    theta: Array
    phi0: Array
    circle: Array
    length: Array
    area: Array
    frame: Frame
    nside: int | None = None

    def __post_init__(self) -> None:
        if self.frame not in _FROM_EQUATORIAL:
            raise InputError(f"there is no frame '{self.frame}'; give one of {', '.join(_FROM_EQUATORIAL)}")

    @cached_property
    def start(self) -> Array:
        """The index of each ring's first pixel."""
        return np.cumsum(self.length) - self.length

    @property
    def rings(self) -> tuple[Array, Array, Array, Array, Array]:
        """`theta`, `phi0`, `circle`, `start` and `length`: all that places the pixels."""
        return self.theta, self.phi0, self.circle, self.start, self.length

    @property
    def n_pixels(self) -> int:
        """The length of a map."""
        return int(self.length.sum())

    @property
    def is_patch(self) -> bool:
        """Whether the rings stop short of a full turn."""
        return bool((self.length < self.circle).any())

    @property
    def resolution(self) -> float:
        """The side of a square as large as a pixel [radians]."""
        return float(np.sqrt(self.area.max()))

    @property
    def lmax(self) -> int:
        """The highest multipole that the pixels sample well."""
        return 2 * self.nside if self.nside else round(np.pi / self.resolution)

    def same_as(self, other: Geometry) -> bool:
        """Whether both have the same pixels."""
        if self.frame != other.frame or not np.array_equal(self.length, other.length):
            return False
        latitude_gap = np.abs(self.theta - other.theta).max()
        longitude_gap = np.abs(np.sin((self.phi0 - other.phi0) / 2)).max() * 2  # whole turns do not count
        return bool(max(latitude_gap, longitude_gap) <= _SAME_ANGLE)

    def scale_rings(self, values: Array, factors: Array) -> Array:
        """Multiply each ring of a map by its factor, in place."""
        for ring, factor in zip(np.split(values, self.start[1:]), factors.astype(values.dtype), strict=True):
            ring *= factor
        return values

    def locate(self, catalog: Catalog) -> Array:
        """A catalogue's unit vectors in this geometry's frame."""
        return rotate(catalog.directions, "equatorial", self.frame)

    def directions(self, pixels: Array) -> Array:
        """Unit vectors of pixel centres."""
        ring = np.searchsorted(self.start, pixels, side="right") - 1
        phi = self.phi0[ring] + 2 * np.pi * (pixels - self.start[ring]) / self.circle[ring]
        sin = np.sin(self.theta)[ring]
        return np.stack([sin * np.cos(phi), sin * np.sin(phi), np.cos(self.theta)[ring]], axis=-1)

    def pixels(self, directions: Array) -> Array:
        """The pixel that holds each unit vector, or −1 off the map."""
        if self.nside:
            return hp.vec2pix(self.nside, *directions.T)
        theta, phi = hp.vec2ang(directions)
        ring = np.rint((theta - self.theta[0]) / (self.theta[1] - self.theta[0])).astype(int)
        column = np.rint((phi - self.phi0[0]) / (2 * np.pi) * self.circle[0]).astype(int) % self.circle[0]
        inside = (ring >= 0) & (ring < len(self.theta)) & (column < self.length[0])
        return np.where(inside, ring * self.length[0] + column, -1)


@cache
def healpix(nside: int, frame: Frame = "equatorial") -> Geometry:
    """The whole sky as HEALPix pixels in RING order.

    Args:
        nside: Any positive integer; there are 12 nside² pixels, each about 58.6° / nside wide.
        frame: "equatorial" (ICRS), "galactic", "ecliptic" (J2000) or "fk4" (B1950).

    Returns:
        The geometry, which is shared between calls.
    """
    # healpy's own ring table ends the process when nside is no power of 2.
    rings = ducc0.healpix.Healpix_Base(nside, "RING").sht_info()
    length = rings["nphi"].astype(np.int64)
    return Geometry(
        theta=rings["theta"],
        phi0=rings["phi0"],
        circle=length,
        length=length,
        area=np.full(len(length), hp.nside2pixarea(nside)),
        frame=frame,
        nside=nside,
    )


def car(
    shape: tuple[int, int], pixel_deg: float, top_deg: float, left_deg: float, frame: Frame = "equatorial"
) -> Geometry:
    """Plate carrée. Pixel (0, 0) is centred at (`left_deg`, `top_deg`); rows run south, and columns east."""
    rows, columns = shape
    pixel = np.radians(pixel_deg)
    theta = np.clip(np.radians(90 - top_deg) + pixel * np.arange(rows), 0, np.pi)
    north_edge = np.maximum(theta - pixel / 2, 0)
    south_edge = np.minimum(theta + pixel / 2, np.pi)
    return Geometry(
        theta=theta,
        phi0=np.full(rows, np.radians(left_deg)),
        circle=np.full(rows, round(360 / pixel_deg)),
        length=np.full(rows, columns),
        area=pixel * (np.cos(north_edge) - np.cos(south_edge)),
        frame=frame,
    )


def equatorial_band(half_width_deg: float, pixel_arcmin: float, length_deg: float = 360.0) -> Geometry:
    """A CAR strip along the equator, eastwards from RA 0.

    Args:
        half_width_deg: How far it reaches on each side of the equator [degrees].
        pixel_arcmin: A pixel's side [arcmin], which is rounded so that it divides 360°.
        length_deg: Its length in RA [degrees].

    Returns:
        The geometry.
    """
    pixel_deg = 360 / round(360 * 60 / pixel_arcmin)
    rows = 2 * round(half_width_deg / pixel_deg)
    columns = round(length_deg / pixel_deg)
    return car((rows, columns), pixel_deg, top_deg=(rows - 1) / 2 * pixel_deg, left_deg=pixel_deg / 2)


def rotate(vectors: Array, source: Frame, target: Frame) -> Array:
    """Vectors, (n, 3), in another frame."""
    if source == target:
        return vectors
    matrix = _FROM_EQUATORIAL[target] @ _FROM_EQUATORIAL[source].T
    return vectors @ matrix.T


def spherical_angles(directions: Array) -> tuple[Array, Array]:
    """The colatitude θ and the longitude φ [radians, from −π to π] of unit vectors, (n, 3)."""
    x, y, z = directions.T
    return np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)


def walking_order(theta: Array, phi: Array) -> Array:
    """An order of positions, strip by strip, in which each reads mostly the pixels that the last one has cached."""
    return np.argsort(2 * np.pi * np.floor(theta / _WALK_WIDTH) + phi)
