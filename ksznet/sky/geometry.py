"""Pixelisations as rings of constant latitude. HEALPix and CAR are both that, so all other code serves both."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import healpy as hp
import numpy as np

from ksznet.catalog import Catalog
from ksznet.physics.constants import Array

Frame = Literal["equatorial", "galactic"]

_TO_GALACTIC = np.array([  # from ICRS (ESA 1997, the Hipparcos catalogue)
    [-0.0548755604162154, -0.8734370902348850, -0.4838350155487132],
    [+0.4941094278755837, -0.4448296299600112, +0.7469822444972189],
    [-0.8676661490190047, -0.1980763734312015, +0.4559837761750669],
])  # fmt: skip


@dataclass(frozen=True, eq=False)
class Geometry:
    """Ring r lies at colatitude `theta[r]`, which rises with r. Its pixel j, for j < `length[r]`, lies at longitude
    `phi0[r]` + 2π j / `circle[r]`. A map is the flat array of all rings in turn. Angles are in radians.
    """

    theta: Array
    phi0: Array
    circle: Array
    length: Array
    area: Array  # of one pixel of each ring
    frame: Frame
    nside: int | None = None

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
        return int(self.length.sum())

    @property
    def is_patch(self) -> bool:
        """Whether the rings stop short of a full turn."""
        return bool((self.length < self.circle).any())

    @property
    def resolution(self) -> float:
        """The side of a square as large as a pixel."""
        return float(np.sqrt(self.area.max()))

    @property
    def lmax(self) -> int:
        """The highest multipole that the pixels sample well."""
        return 2 * self.nside if self.nside else round(np.pi / self.resolution)

    def same_as(self, other: "Geometry") -> bool:
        """Whether both have the same pixels."""
        return (self.frame, self.n_pixels, len(self.theta)) == (other.frame, other.n_pixels, len(other.theta)) and all(
            np.allclose(getattr(self, name), getattr(other, name), rtol=0, atol=1e-7) for name in ("theta", "phi0")
        )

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
    """HEALPix in RING order."""
    _, length, cos, sin, shifted = hp.ringinfo(nside, np.arange(1, 4 * nside))
    area = np.full(len(length), hp.nside2pixarea(nside))
    return Geometry(np.arctan2(sin, cos), shifted * np.pi / length, length, length, area, frame, nside)


def car(
    shape: tuple[int, int], pixel_deg: float, top_deg: float, left_deg: float, frame: Frame = "equatorial"
) -> Geometry:
    """Plate carrée. Pixel (0, 0) is centred at (`left_deg`, `top_deg`); rows run south, and columns east."""
    rows, columns = shape
    pixel = np.radians(pixel_deg)
    theta = np.clip(np.radians(90 - top_deg) + pixel * np.arange(rows), 0, np.pi)
    area = pixel * (np.cos(np.maximum(theta - pixel / 2, 0)) - np.cos(np.minimum(theta + pixel / 2, np.pi)))
    circle, length = np.full(rows, round(360 / pixel_deg)), np.full(rows, columns)
    return Geometry(theta, np.full(rows, np.radians(left_deg)), circle, length, area, frame)


def equatorial_band(half_width_deg: float, pixel_arcmin: float, length_deg: float = 360.0) -> Geometry:
    """A CAR strip along the equator, eastwards from RA 0."""
    pixel = 360 / round(360 * 60 / pixel_arcmin)
    rows = 2 * round(half_width_deg / pixel)
    return car((rows, round(length_deg / pixel)), pixel, (rows - 1) / 2 * pixel, pixel / 2)


def rotate(vectors: Array, source: Frame, target: Frame) -> Array:
    """Vectors, (n, 3), in another frame."""
    if source == target:
        return vectors
    return vectors @ (_TO_GALACTIC.T if target == "galactic" else _TO_GALACTIC)
