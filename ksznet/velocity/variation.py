"""An n(z) that varies over the sky, measured from the randoms."""

from dataclasses import dataclass

import healpy as hp
import numpy as np

from ksznet.physics.constants import Array
from ksznet.velocity import coverage
from ksznet.velocity.radial import Shells
from ksznet.velocity.sample import Sample

_MOST_RANDOMS = 2_000_000  # more would cost time, and their noise is already far below the galaxies'
_PER_PIXEL = 60  # randoms in the finest pixels that are tried
_FINEST = 64  # nside
_SLICES = (2, 4, 16)  # of equally many randoms in z. Few slices find a weak trend, and many a narrow feature.
_MOST_PATTERNS = 6  # seven regions with their own n(z)
_NOISE_FLOOR = 10  # randoms' worth of variance is added to each pixel, because nearly empty ones are far from Gaussian
# An m × n matrix of unit noise has a largest singular value of √m + √n. Chance adds this once in 10⁵.
_MARGIN = 2.5
_BORDER_CHI2 = 14.0  # four pixels differ by more than this once in 300


@dataclass(frozen=True)
class Variation:
    """The factor 1 + Σₖ aₖ(n̂) φₖ(r) on a sample's mean n̄. K patterns describe K + 1 regions, or smooth trends.

    Attributes:
        patterns: The equatorial RING maps aₖ, (K, pixels).
        radii: Distances [Mpc/h].
        profiles: φₖ at those distances, (K, radii).
    """

    patterns: Array
    radii: Array
    profiles: Array

    def profiles_at(self, distance: Array) -> Array:
        """φₖ at any distances: (K, distances)."""
        return np.array([np.interp(distance, self.radii, profile) for profile in self.profiles])

    def factor(self, directions: Array, distance: Array) -> Array:
        """The factor at each point."""
        terms = coverage.lookup(self.patterns, directions) * self.profiles_at(distance)
        return np.maximum(1 + terms.sum(axis=0), 0)


def find_variation(randoms: Sample, steps: tuple[int, ...]) -> Variation | None:
    """How the randoms' n(z) varies over the sky, or None if their shot noise explains all that it does.

    `steps` are the shells at which their mean n(z) jumps.
    """
    like = randoms.shells
    rows = slice(None, None, len(randoms.pixels) // _MOST_RANDOMS + 1)
    pixels = randoms.pixels[rows]
    distance = randoms.distance[rows]
    weights = randoms.catalog.select(rows).weights

    nside = coverage.nside_holding(coverage.count(pixels, None, _FINEST), _PER_PIXEL)
    pixels = coverage.coarser(pixels, nside)
    cells = pixels * _SLICES[-1] + _slice_of(distance, like)
    shape = (12 * nside**2, _SLICES[-1])
    table = np.bincount(cells, weights, np.prod(shape)).reshape(shape)
    squares = np.bincount(cells, weights**2, np.prod(shape)).reshape(shape)
    patterns = _patterns(table, squares, _NOISE_FLOOR * np.mean(weights**2))
    if not len(patterns):
        return None

    # In each shell, fit the randoms' sky with the patterns. The fit and the mean n(z) are smoothed alike.
    totals = table.sum(axis=1)
    overlaps = (patterns * totals) @ patterns.T / totals.sum()
    sums = np.array([Shells.of(distance, weights * pattern[pixels], like).blurred(steps) for pattern in patterns])
    mean = Shells.of(distance, weights, like).blurred(steps)
    profiles = np.linalg.pinv(overlaps) @ np.divide(sums, mean, out=np.zeros_like(sums), where=mean > 0)
    return Variation(np.array([hp.reorder(pattern, n2r=True) for pattern in patterns]), like.radii, profiles)


def _slice_of(distance: Array, like: Shells) -> Array:
    """Each random's slice, among slices of about equal weight."""
    below = (np.cumsum(like.counts) - like.counts / 2) / like.counts.sum()
    slices = np.minimum(below * _SLICES[-1], _SLICES[-1] - 1).astype(int)
    shell = (distance - like.edges[0]) / (like.edges[1] - like.edges[0])
    return slices[np.clip(shell.astype(int), 0, len(slices) - 1)]


def _patterns(table: Array, squares: Array, floor: float) -> Array:
    """The NESTED maps aₖ of a table of pixels × slices. The strongest is fitted and removed, until noise is left."""
    totals = table.sum(axis=1)
    share = table.sum(axis=0) / table.sum()
    residual = table - np.outer(totals, share)
    pixel_variance = squares.sum(axis=1)
    slice_variance = squares.sum(axis=0) / squares.sum()
    patterns = []
    for _ in range(_MOST_PATTERNS):
        pattern = _strongest(residual, pixel_variance, slice_variance, floor)
        if pattern is None:
            break
        # Refine the profile from the pattern, and then the pattern from the profile.
        for _ in range(2):
            profile = np.divide(pattern @ residual, share, out=np.zeros_like(share), where=share > 0)
            profile /= np.sqrt(share @ profile**2)
            pattern = _denoise(residual @ profile, totals, pixel_variance * (slice_variance @ profile**2))
        residual -= np.outer(totals * pattern, share * profile)
        patterns.append(pattern)
    return np.array(patterns)


def _strongest(residual: Array, pixel_variance: Array, slice_variance: Array, floor: float) -> Array | None:
    """The pattern that stands farthest above the noise, over all sizes of pixels and slices, if any does."""
    best = _MARGIN
    found = None
    for nside in _nsides(len(residual)):
        variance = coverage.merge(pixel_variance, nside)
        seen = np.flatnonzero(variance)
        noise = np.sqrt(variance[seen] + floor)
        merged = coverage.merge(residual, nside)[seen]
        for slices in _SLICES:
            by_slice = merged.reshape(len(seen), slices, -1).sum(axis=2)
            slice_noise = np.sqrt(slice_variance.reshape(slices, -1).sum(axis=1) + 1e-12)
            left, strengths, _ = np.linalg.svd(by_slice / np.outer(noise, slice_noise), full_matrices=False)
            if (excess := strengths[0] - np.sqrt(len(seen) - 1) - np.sqrt(slices - 1)) > best:
                best = excess
                pattern = np.zeros(len(variance))
                pattern[seen] = left[:, 0] / noise
                found = np.repeat(pattern, len(residual) // len(pattern))
    return found


def _denoise(sums: Array, totals: Array, variance: Array) -> Array:
    """The map sums / totals, built up from coarse pixels to fine ones.

    Each size adds its detail times the share of that detail which is not noise (a Wiener filter). Where four pixels
    differ beyond doubt, as on a region's border, they keep all of it.
    """
    pattern = np.zeros(3)
    parent = np.zeros(3)
    for nside in _nsides(len(sums)):
        total = coverage.merge(totals, nside)
        seen = total > 0
        parent = np.repeat(parent, 4)
        mean = np.divide(coverage.merge(sums, nside), total, out=parent.copy(), where=seen)
        detail = mean - parent
        chi2 = np.divide((detail * total) ** 2, coverage.merge(variance, nside), out=np.zeros(len(seen)), where=seen)
        chi2 = chi2.reshape(-1, 4).sum(axis=1)
        freedom = np.maximum(seen.reshape(-1, 4).sum(axis=1) - 1, 0)
        gain = np.full(len(chi2), max(0.0, 1 - freedom.sum() / max(chi2.sum(), 1e-12)))
        gain[chi2 > _BORDER_CHI2] = 1
        pattern = np.repeat(pattern, 4) + np.repeat(gain, 4) * detail
        parent = mean
    return pattern - np.average(pattern, weights=totals)


def _nsides(n_pixels: int) -> list[int]:
    return [2**level for level in range(hp.npix2nside(n_pixels).bit_length())]
