"""Refusing galaxies and randoms, or a mask, that disagree on the sky."""

from collections.abc import Iterator
from dataclasses import dataclass

import healpy as hp
import numpy as np

from ksznet.catalog import sky_angles
from ksznet.physics.constants import Array
from ksznet.velocity import coverage
from ksznet.velocity.clustering import SIGNIFICANT, Clustering, relative_count, surprise
from ksznet.velocity.sample import Sample
from ksznet.velocity.variation import Variation

_MOST_PIXELS = 3000  # in the footprint, for the comparison
_FINEST = 64  # nside
_CUTS = 200  # straight ones, at each angle
_SYSTEMATICS = 0.015  # what a real survey's weights leave of stars, seeing and calibration on large scales
_SLICES = (1, 2, 4)  # of equal weight in z


@dataclass(frozen=True)
class Mismatch:
    """A region of `area` steradians around `direction`, with `ratio` times its due of galaxies within `shells`."""

    sigma: float
    ratio: float
    area: float
    direction: Array
    shells: slice

    def describe(self, clustering: Clustering) -> str:
        """Where it is and how large, in words."""
        ra, dec = sky_angles(self.direction)
        near, far = clustering.cosmology.redshift(clustering.radii[self.shells][[0, -1]])
        return (
            f"in {self.area * np.degrees(1) ** 2:,.0f} deg² around RA {ra:.0f}°, Dec {dec:.0f}°, from z = {near:.2f} "
            f"to {far:.2f}, the weighted galaxies are {self.ratio:.2f} times as dense as expected from the rest, "
            f"which is {self.sigma:.0f}σ beyond their clustering"
        )


def worst_mismatch(
    galaxies: Sample, completeness: Array, variation: Variation | None, clustering: Clustering, noise: float
) -> Mismatch | None:
    """The region whose galaxies differ most from the rest of the footprint's, if clustering cannot explain it.

    Args:
        galaxies: One sample.
        completeness: The RING map that they should follow.
        variation: How their n(z) should vary over the sky.
        clustering: Their scatter.
        noise: What the randoms' shot noise adds to the variance of a count, over its mean.
    """
    affordable = np.sqrt(_MOST_PIXELS / (12 * np.mean(completeness > 0)))
    nside = 2 ** int(np.log2(min(hp.get_nside(completeness), affordable, _FINEST)))
    below = np.cumsum(clustering.counts) / clustering.counts.sum()
    edges = np.array([0, *np.searchsorted(below, np.arange(1, _SLICES[-1]) / _SLICES[-1]), len(below)])
    observed = _observed(galaxies, nside, edges)
    expected = _expected(completeness, variation, clustering, nside, edges)

    pixels = np.flatnonzero(expected.sum(axis=1) > 0)
    directions = coverage.centres(nside)[pixels]
    regions = _regions(pixels, directions, nside)
    area = regions.sum(np.full(len(pixels), hp.nside2pixarea(nside)))

    worst = None
    for columns, shells in _depths(edges):
        seen = observed[pixels, columns].sum(axis=1)
        due = expected[pixels, columns].sum(axis=1)
        if not (seen.any() and due.any()):
            continue
        due *= seen.sum() / due.sum()
        clump = clustering.clump_on_sky(area, shells) + noise

        # Each region that is smaller than the rest of the footprint is compared with that rest.
        seen_in = regions.sum(seen)
        due_in = regions.sum(due)
        due_out = due.sum() - due_in
        ratio = relative_count(seen_in, due_in, clump) / relative_count(seen.sum() - seen_in, due_out, clump)
        variance = clump / (due_in + clump / 2) + clump / (due_out + clump / 2) + _SYSTEMATICS**2
        # The footprint holds many small regions, and each has its chance to stand out.
        tries = np.maximum(due_out / (due_in + clump / 2), 1)
        sigma = np.sqrt(np.maximum(surprise(ratio, variance) ** 2 - 2 * np.log(tries), 0)) * (due_in <= due_out)

        best = int(np.argmax(sigma))
        if sigma[best] > (worst.sigma if worst else SIGNIFICANT):
            direction = directions[regions.members(best)].mean(axis=0)
            worst = Mismatch(float(sigma[best]), float(ratio[best]), float(area[best]), direction, shells)
    return worst


def _observed(galaxies: Sample, nside: int, edges: Array) -> Array:
    """The galaxies' weight in each NESTED pixel and each slice. `edges` are the shells that part the slices."""
    slices = len(edges) - 1
    slice_of = np.searchsorted(galaxies.shells.edges[edges[1:-1]], galaxies.distance)
    cells = coverage.coarser(galaxies.pixels, nside) * slices + slice_of
    return np.bincount(cells, galaxies.catalog.weight, 12 * nside**2 * slices).reshape(-1, slices).astype(float)


def _expected(
    completeness: Array, variation: Variation | None, clustering: Clustering, nside: int, edges: Array
) -> Array:
    """The same table from the selection function, in any normalisation."""

    def table(sky: Array, profile: Array | float) -> Array:
        below = np.append(0, np.cumsum(clustering.counts * profile))
        return np.outer(coverage.nested_mean(sky, nside), np.diff(below[edges]))

    expected = table(completeness, 1.0)
    if variation is not None:
        finer = hp.npix2nside(max(len(completeness), variation.patterns.shape[1]))
        directions = coverage.centres(finer, nest=False)
        patterns = coverage.lookup(variation.patterns, directions) * coverage.lookup(completeness, directions)
        expected += sum(map(table, patterns, variation.profiles_at(clustering.radii), strict=True))
    return np.maximum(expected, 0)


@dataclass(frozen=True)
class _Regions:
    """Region i holds the pixels order[start[i]:stop[i]], so that one running sum serves them all."""

    order: Array
    start: Array
    stop: Array

    def sum(self, values: Array) -> Array:
        running = np.append(0, np.cumsum(values[self.order]))
        return running[self.stop] - running[self.start]

    def members(self, region: int) -> Array:
        return self.order[self.start[region] : self.stop[region]]


def _regions(pixels: Array, directions: Array, nside: int) -> _Regions:
    """HEALPix pixels of every size, and what lies to one side of a straight cut, for cuts at every place and angle."""
    size = len(pixels)
    orders = [np.arange(size)]
    starts = []
    stops = []
    for level in range(nside.bit_length()):
        first = np.unique(pixels // 4**level, return_index=True)[1]
        starts.append(first)
        stops.append(np.append(first[1:], size))
    for axis in coverage.centres(2):
        offset = len(orders) * size
        lengths = np.arange(1, size, size // _CUTS + 1)
        orders.append(np.argsort(directions @ axis))
        starts.append(np.full(len(lengths), offset))
        stops.append(offset + lengths)
    return _Regions(np.concatenate(orders), np.concatenate(starts), np.concatenate(stops))


def _depths(edges: Array) -> Iterator[tuple[slice, slice]]:
    """The whole depth, its halves and its quarters: each as columns of the tables, and as shells."""
    for parts in _SLICES:
        width = _SLICES[-1] // parts
        for first in range(0, _SLICES[-1], width):
            yield slice(first, first + width), slice(edges[first], edges[first + width])
