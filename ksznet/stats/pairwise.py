"""The pairwise estimator v12 = Σ (vᵢ − vⱼ) cᵢⱼ / Σ cᵢⱼ², with cᵢⱼ = r̂ᵢⱼ · (r̂ᵢ + r̂ⱼ) / 2. Infall is negative."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ksznet.limits import require_memory
from ksznet.physics.constants import Array
from ksznet.stats.pair_sums import sum_pairs


@dataclass(frozen=True)
class Pairs:
    """One pass over the pairs. The estimator is linear, v12 = `matrix` @ v, so that pass serves any set of values.

    `matrix` is (bins, objects), with NaN in a bin that has no pair. `left_out` is (regions, bins): the estimate for the
    values that the pass was given, without each region in turn.
    """

    matrix: Array
    counts: Array
    left_out: Array

    @classmethod
    def count(
        cls, positions: Array, edges: Array, values: Array, weights: Array | None = None, regions: Array | None = None
    ) -> "Pairs":
        """Sum the pairs of comoving `positions`, seen from the origin. A pair's weight is the product of its two."""
        n, n_bins = len(positions), len(edges) - 1
        require_memory(24 * n * n_bins, f"a pairwise estimate of {n:,} objects in {n_bins} bins", "use fewer bins")
        weights = np.ones(n) if weights is None else weights
        regions = np.zeros(n, int) if regions is None else regions
        sums = sum_pairs(positions, edges, values, weights, regions)
        denominator = sums.total[:, 1]
        numerators, denominators = np.moveaxis(sums.total[:, :2] - sums.touching, -1, 0)
        matrix = np.divide(sums.linear, np.where(denominator > 0, denominator, np.nan), out=sums.linear).T
        left_out = numerators / np.where(denominators > 1e-9 * denominator, denominators, np.nan)
        return cls(matrix, sums.total[:, 2].astype(int), left_out)

    def __call__(self, values: Array) -> Array:
        """v12 for one set of values, or for the columns of an (objects, sets) matrix."""
        return self.matrix @ values

    def resampled_covariance(self, variance: Array | float) -> Array:
        """The covariance of redrawing the values at fixed positions, in closed form. It has no cosmic variance."""
        return (self.matrix * variance) @ self.matrix.T

    def jackknife_covariance(self) -> Array:
        """The covariance from leaving out each region, which includes cosmic variance."""
        offsets = self.left_out - self.left_out.mean(0)
        return (len(offsets) - 1) / len(offsets) * offsets.T @ offsets


def subtract_redshift_mean(temperatures: Array, z: Array, sigma_z: float = 0.01) -> Array:
    """Each temperature less the mean at its redshift, under Gaussian weights (Gong & Bean 2024, Eqs. 10–12)."""
    per_sigma = 100
    node = (z - z.min()) * per_sigma / sigma_z
    low, upper = node.astype(int), node % 1
    size = low.max() + 2

    def smooth(values: Array) -> Array:
        grid = np.bincount(low, values * (1 - upper), size) + np.bincount(low + 1, values * upper, size)
        return np.interp(node, np.arange(size), gaussian_filter1d(grid, per_sigma, mode="constant", truncate=7))

    return temperatures - smooth(temperatures) / smooth(np.ones(len(z)))
