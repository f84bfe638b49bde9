"""Coarse maps of where objects are: footprints, random positions in them, and regions to resample."""

import healpy as hp
import numpy as np

from ksznet.catalog import Catalog
from ksznet.physics.constants import Array

_FINE = 2**18  # an nside whose pixels (0.8″) stand for points
_FOOTPRINT_NSIDES = 2 ** np.arange(9, -1, -1)  # from 512 (7′) down to 1


def random_positions(density: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Longitudes and latitudes [degrees] drawn from a RING map of relative density."""
    nested = hp.reorder(density, r2n=True)
    per_pixel = rng.multinomial(count, nested / nested.sum())
    pixels = rng.permutation(np.repeat(np.arange(len(nested)), per_pixel))
    # In NESTED order, the fine pixels within a coarse one are consecutive.
    children = (_FINE // hp.get_nside(density)) ** 2
    fine_pixels = pixels * children + rng.integers(children, size=count)
    return hp.pix2ang(_FINE, fine_pixels, nest=True, lonlat=True)


def occupancy(catalog: Catalog, per_pixel: int = 8) -> Array:
    """The catalogue's footprint: its counts in the finest pixels that typically hold `per_pixel` objects."""
    for nside in _FOOTPRINT_NSIDES:
        pixels = hp.ang2pix(nside, catalog.ra, catalog.dec, lonlat=True)
        _, counts = np.unique(pixels, return_counts=True)
        if np.median(counts) >= per_pixel:
            break
    return np.bincount(pixels, minlength=12 * nside**2).astype(float)


def equal_regions(catalog: Catalog, count: int) -> Array:
    """Each object's region among `count` compact ones with equally many objects, by repeated halving."""
    directions = catalog.directions
    labels = np.zeros(len(catalog), int)

    def divide(rows: Array, first: int, parts: int) -> None:
        labels[rows] = first
        if parts > 1:
            points = directions[rows]
            longest_axis = np.linalg.eigh(np.cov(points.T)).eigenvectors[:, -1]
            order = rows[np.argsort(points @ longest_axis, kind="stable")]
            cut = len(rows) * (parts // 2) // parts
            divide(order[:cut], first, parts // 2)
            divide(order[cut:], first + parts // 2, parts - parts // 2)

    divide(np.arange(len(catalog)), 0, count)
    return labels


def regions(catalog: Catalog, size: float, at_least: int) -> Array:
    """Each object's sky region, numbered from 0: pixels about `size` radians wide, or finer if that gives too few."""
    level = np.round(np.log2(1 / size))  # a pixel is about 1 / nside radians wide
    nside = 2 ** int(np.clip(level, 0, np.log2(_FINE)))
    while True:
        pixels = hp.ang2pix(nside, catalog.ra, catalog.dec, lonlat=True)
        _, labels = np.unique(pixels, return_inverse=True)
        if labels.max() + 1 >= at_least or nside == _FINE:
            return labels
        nside *= 2
