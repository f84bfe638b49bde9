"""The pairwise estimator v12 = Σ (vᵢ − vⱼ) cᵢⱼ / Σ cᵢⱼ², with cᵢⱼ = r̂ᵢⱼ · (r̂ᵢ + r̂ⱼ) / 2. Infall is negative."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy.ndimage import gaussian_filter1d

from ksznet.limits import require_memory
from ksznet.physics.constants import Array
from ksznet.stats.neighbours import CellList, cell_list, runs_near

_CHUNKS = 64  # of objects, each summed by one thread in a fixed order
_LOOKUP = 4096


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
        corner = positions.min(0)
        lengths = np.ptp(positions, axis=0) + edges[-1]
        width = max(edges[-1] / 4, np.cbrt(lengths.prod() / (8 * n)))
        columns = np.column_stack([np.linalg.norm(positions, axis=1), weights, values, regions, np.arange(n)])
        cells = cell_list(positions - corner, columns, lengths, width)
        first_bin = np.searchsorted(edges, np.arange(_LOOKUP + 1) * edges[-1] / _LOOKUP, side="right").astype(np.uint64)
        sums, by_region, totals = _sum_pairs(
            cells, cells.points.T.copy(), np.append(edges, np.inf).astype(float), first_bin, int(regions.max()) + 1
        )
        (numerator, denominator, counts), (lost, lost_denominator) = totals.sum(0) / 2, by_region.sum(0)
        with np.errstate(divide="ignore", invalid="ignore"):
            sums /= np.where(denominator > 0, denominator, np.nan)
            remaining = denominator - lost_denominator
            left_out = (numerator - lost) / np.where(remaining > 1e-9 * denominator, remaining, np.nan)
        return cls(sums.T, counts.round().astype(int), left_out)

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


@numba.njit(cache=True, fastmath={"contract", "reassoc", "arcp", "nsz"}, parallel=True, error_model="numpy")
def _sum_pairs(
    cells: CellList, columns: Array, edges: Array, first_bin: Array, n_regions: int
) -> tuple[Array, Array, Array]:
    """Per object Σ w c; per region what its pairs add to the numerator and the denominator; and the totals."""
    x, y, z, r, weight = columns[0], columns[1], columns[2], columns[3], columns[4]
    value, region, row = columns[5], columns[6], columns[7]
    n, n_bins, reach = len(x), len(edges) - 2, edges[-2]
    sums = np.zeros((n, n_bins))
    by_region, totals = np.zeros((_CHUNKS, 2, n_regions, n_bins)), np.zeros((_CHUNKS, 3, n_bins))
    for chunk in numba.prange(_CHUNKS):
        others, squares = np.empty(n + 1, np.uint64), np.empty(n + 1)
        own = np.empty((2, n_bins + 2, 4))  # [same region?, slot]: Σ w c, Σ w c vⱼ, Σ w c², pairs
        for block in range(chunk * 64, n, _CHUNKS * 64):
            for i in range(block, min(block + 64, n)):
                own[:] = 0
                runs = runs_near(cells, cells.points[i, :3], np.full(3, reach), False, reach)
                found = 0
                for run in range(len(runs)):
                    first, stop = np.uint64(runs[run, 0]), np.uint64(runs[run, 1])
                    for p in range(first, stop):  # gathered without a branch, which could not be predicted
                        square = (x[i] - x[p]) ** 2 + (y[i] - y[p]) ** 2 + (z[i] - z[p]) ** 2
                        others[np.uint64(found)], squares[np.uint64(found)] = p, square
                        found += (square > 0) & (square < reach * reach)
                for k in range(found):
                    j, distance = others[k], np.sqrt(squares[k])
                    geometry = (r[i] - r[j]) * ((r[i] + r[j]) ** 2 - squares[k]) / (4 * r[i] * r[j] * distance)
                    slot = first_bin[np.uint64(distance * (_LOOKUP / reach))]
                    while distance >= edges[slot]:
                        slot += np.uint64(1)
                    term, same = weight[j] * geometry, np.uint64(region[j] == region[i])
                    own[same, slot, 0] += term
                    own[same, slot, 1] += term * value[j]
                    own[same, slot, 2] += term * geometry
                    own[same, slot, 3] += 1
                for within in range(2):
                    share = 1 - within / 2  # a pair within one region is met twice
                    for b in range(n_bins):
                        linear, theirs, quadratic, pairs = own[within, b + 1]
                        numerator, denominator = weight[i] * (linear * value[i] - theirs), weight[i] * quadratic
                        sums[int(row[i]), b] += weight[i] * linear
                        by_region[chunk, 0, int(region[i]), b] += share * numerator
                        by_region[chunk, 1, int(region[i]), b] += share * denominator
                        totals[chunk, 0, b] += numerator
                        totals[chunk, 1, b] += denominator
                        totals[chunk, 2, b] += pairs
    return sums, by_region, totals
