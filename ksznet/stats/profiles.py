"""Statistics in bins of one variable. Each returns the bins' centres, the statistic and its standard error."""

import numpy as np
from scipy.stats import binned_statistic

from ksznet.physics.constants import Array

_FEWEST = 10


def binned_mean(x: Array, y: Array, edges: Array) -> tuple[Array, Array, Array]:
    centre, mean, spread, count = (
        binned_statistic(x, v, s, edges)[0] for v, s in ((x, "mean"), (y, "mean"), (y, "std"), (y, "count"))
    )
    used = count >= _FEWEST
    return centre[used], mean[used], spread[used] / np.sqrt(count[used])


def binned_correlation(x: Array, a: Array, b: Array, edges: Array) -> tuple[Array, Array, Array]:
    """Pearson's r of `a` and `b`."""
    groups = [rows for rows in (np.digitize(x, edges) == i for i in range(1, len(edges))) if rows.sum() >= _FEWEST]
    centre, r, count = np.array(
        [(np.median(x[rows]), np.corrcoef(a[rows], b[rows])[0, 1], rows.sum()) for rows in groups]
    ).T
    return centre, r, (1 - r**2) / np.sqrt(count)
