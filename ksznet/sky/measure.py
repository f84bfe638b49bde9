"""Reducing each object's pixels to a row of numbers: an objects × bins matrix that all stacks are products with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ksznet.physics.constants import Array
from ksznet.sky.geometry import Geometry
from ksznet.sky.ring_sums import annulus_sums


@dataclass(frozen=True)
class Annuli:
    """Sums over the good pixels in each object's annuli: `sums` is (maps, objects, bins), `counts` (objects, bins).

    `masked` is the share of each object's whole disc that is masked or off the map.
    """

    sums: Array
    counts: Array
    masked: Array

    @property
    def means(self) -> Array:
        """The mean in each annulus; NaN where it has no good pixel."""
        return _mean(self.sums, self.counts)

    def mean_between(self, inner: Array | int, outer: Array | int) -> Array:
        """The mean from edge number `inner` to edge number `outer`, (maps, objects, pairs of edges)."""
        inner, outer = np.broadcast_arrays(np.atleast_1d(inner), outer)
        bins = np.arange(self.counts.shape[1])[:, None]
        members = ((bins >= inner) & (bins < outer)).astype(float)
        return _mean(self.sums @ members, self.counts @ members)

    def compensated(self, edges: Array, radii: Array) -> Array:
        """The mean in a disc of each radius, less that in the ring of equal area. `edges` must hold both circles."""
        inner = np.searchsorted(edges, radii)
        outer = np.searchsorted(edges, np.sqrt(2) * radii)
        return self.mean_between(0, inner) - self.mean_between(inner, outer)


def _mean(sums: Array, counts: Array) -> Array:
    return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)


def measure_annuli(
    geometry: Geometry,
    maps: Sequence[Array],
    good: Array | None,
    directions: Array,
    scale: Array,
    edges: Array,
) -> Annuli:
    """Sum maps in annuli around each object.

    Args:
        geometry: The maps' pixels.
        maps: One map or more, as float32.
        good: Their usable pixels; None if all are.
        directions: The objects' unit vectors, (n, 3), in the geometry's frame.
        scale: Each object's unit of angle [radians].
        edges: The annuli's rising edges, in that unit.

    Returns:
        The sums and the counts of pixels in each annulus.
    """
    sums = np.empty((len(maps), len(directions), len(edges)))
    for number, values in enumerate(maps):
        sums[number], counts, hidden = annulus_sums(geometry, values, good, directions, scale, edges)
    seen = counts.sum(1)
    covered = _latitude_coverage(geometry, directions, edges[-1] * scale)
    masked = 1 - covered * seen / np.maximum(seen + hidden, 1)
    return Annuli(sums=sums[..., 1:], counts=counts[:, 1:], masked=masked)


def _latitude_coverage(geometry: Geometry, directions: Array, radius: Array) -> Array:
    """The share of each disc between the geometry's first and last rings."""
    theta = np.arccos(np.clip(directions[:, 2], -1, 1))
    half = geometry.resolution / 2
    north = geometry.theta[0] - half
    south = geometry.theta[-1] + half
    share = np.ones(len(theta))
    for depth, is_edge in ((theta - north, north > 2 * half), (south - theta, south < np.pi - 2 * half)):
        x = np.clip(depth / radius, -1, 1)
        segment = (np.arccos(x) - x * np.sqrt(1 - x**2)) / np.pi  # of a unit disc, beyond a line at a distance x
        share -= is_edge * segment
    return share
