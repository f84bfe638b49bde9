"""The pairwise estimator of the mean velocity with which objects approach each other."""

from dataclasses import dataclass

import numpy as np

from ksznet.limits import require_memory
from ksznet.physics.constants import Array
from ksznet.stats.pair_sums import sum_pairs

# Pairs of random orientation have an rms cᵢⱼ of 0.58. Below this one, they lie within 0.6° of the plane of the sky, as
# those at one rounded redshift do, and the estimator would only magnify the noise in their values.
_LEAST_PROJECTION = 0.01
_ROUNDING = 1e-9  # what a difference of two sums may be off by, as a share of either
_BYTES_PER_OBJECT_AND_BIN = 64  # the sums from both ends of a pair, and the copies that the covariances take


@dataclass(frozen=True)
class Pairs:
    """One pass over the pairs. The estimator is linear, v12 = `matrix` @ v, so that pass serves any set of values.

    `matrix` is (bins, objects). It is NaN in a bin that holds no information: one with no pair, or whose pairs all lie
    across the line of sight. `counts` are each bin's pairs. `left_out` is (regions, bins): the estimate for the values
    that the pass was given, without each region in turn.
    """

    matrix: Array
    counts: Array
    left_out: Array

    @classmethod
    def count(
        cls, positions: Array, edges: Array, values: Array, weights: Array | None = None, regions: Array | None = None
    ) -> Pairs:
        """Sum v12 = Σ wᵢwⱼ (vᵢ − vⱼ) cᵢⱼ / Σ wᵢwⱼ cᵢⱼ², with cᵢⱼ = r̂ᵢⱼ · (r̂ᵢ + r̂ⱼ) / 2. Infall is negative.

        Args:
            positions: Comoving positions [Mpc/h], (objects, 3), with the observer at the origin.
            edges: The bins' edges in separation [Mpc/h].
            values: Each object's v, in any unit.
            weights: Each object's w; 1 by default.
            regions: Each object's region for the jackknife, numbered from 0.

        Returns:
            The estimator for these positions and weights.
        """
        n_objects = len(positions)
        n_bins = len(edges) - 1
        what = f"a pairwise estimate of {n_objects:,} objects in {n_bins} bins"
        require_memory(_BYTES_PER_OBJECT_AND_BIN * n_objects * n_bins, what, "use fewer bins")
        weights = np.ones(n_objects) if weights is None else weights
        regions = np.zeros(n_objects, int) if regions is None else regions
        sums = sum_pairs(positions, edges, values=values, weights=weights, regions=regions)
        numerator, denominator, counts = sums.total.T

        least = counts * (_low_weight(weights) * _LEAST_PROJECTION) ** 2
        matrix = np.divide(sums.linear, _nan_up_to(least, denominator), out=sums.linear).T

        numerators_left = numerator - sums.touching[..., 0]
        denominators_left = denominator - sums.touching[..., 1]
        left_out = numerators_left / _nan_up_to(np.maximum(least, _ROUNDING * denominator), denominators_left)
        return cls(matrix, counts.astype(int), left_out)

    def __call__(self, values: Array) -> Array:
        """v12 for one set of values, or for the columns of an (objects, sets) matrix."""
        return self.matrix @ values

    @property
    def informative(self) -> Array:
        """Which bins hold information."""
        return np.isfinite(self.matrix[:, 0])

    def resampled_covariance(self, variance: Array | float) -> Array:
        """The covariance of redrawing the values at fixed positions, C = W diag(σ²) Wᵀ. It has no cosmic variance.

        Args:
            variance: σ² of the values: one number, or one for each object.

        Returns:
            C, (bins, bins), in the unit of `variance`.
        """
        return (self.matrix * variance) @ self.matrix.T

    def jackknife_covariance(self) -> Array:
        """The covariance from leaving out each of n regions, C = (n − 1) / n × Σ (vₖ − v̄)(vₖ − v̄)ᵀ.

        Returns:
            C, (bins, bins), which includes cosmic variance. It is NaN for a bin that rests on one region.
        """
        n_regions = len(self.left_out)
        offsets = self.left_out - self.left_out.mean(0)
        return (n_regions - 1) / n_regions * offsets.T @ offsets


def sum_weights(positions: Array, edges: Array, weights: Array, ranks: Array) -> Array:
    """The weights of the null estimator Σ wᵢwⱼ (vᵢ + vⱼ) cᵢⱼ / Σ wᵢwⱼ cᵢⱼ², in which infall cancels.

    Args:
        positions: Comoving positions [Mpc/h], (objects, 3).
        edges: The bins' edges in separation [Mpc/h].
        weights: Each object's w.
        ranks: cᵢⱼ = −cⱼᵢ, so each pair needs an order: i is the object of the higher rank.

    Returns:
        The weight of each object's v in each bin, (objects, bins).
    """
    sums = sum_pairs(positions, edges, values=ranks, weights=weights, regions=np.zeros(len(ranks), int), summed=True)
    return np.divide(sums.linear, np.maximum(sums.total[:, 1], np.finfo(float).tiny), out=sums.linear)


def _low_weight(weights: Array) -> float:
    """A weight that nine objects in ten exceed, so that a few faint pairs are not taken for uninformative ones."""
    positive = weights[weights > 0]
    return float(np.quantile(positive, 0.1)) if len(positive) else 0.0


def _nan_up_to(least: Array, values: Array) -> Array:
    return np.where(values > least, values, np.nan)
