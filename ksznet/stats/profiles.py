"""Statistics in bins of one variable."""

from typing import NamedTuple

import numpy as np
from scipy.stats import binned_statistic

from ksznet.physics.constants import Array

_FEWEST = 10  # a bin with fewer objects has no useful error, and is left out


class Binned(NamedTuple):
    """The bins' `centres`, a statistic's `values` in them, and its standard `errors`."""

    centres: Array
    values: Array
    errors: Array


def binned_mean(x: Array, y: Array, edges: Array) -> Binned:
    """The mean of `y` in bins of `x`."""
    centre = binned_statistic(x, x, "mean", edges).statistic
    mean = binned_statistic(x, y, "mean", edges).statistic
    spread = binned_statistic(x, y, "std", edges).statistic
    count = binned_statistic(x, y, "count", edges).statistic
    used = count >= _FEWEST
    return Binned(centre[used], mean[used], spread[used] / np.sqrt(count[used]))


def binned_correlation(x: Array, a: Array, b: Array, edges: Array) -> Binned:
    """Pearson's r of `a` and `b` in bins of `x`, with the error (1 − r²) / √n of Gaussian variables."""
    index = np.digitize(x, edges)
    bins = [index == number for number in range(1, len(edges))]
    bins = [rows for rows in bins if rows.sum() >= _FEWEST]
    centre = np.array([np.median(x[rows]) for rows in bins])
    r = np.array([np.corrcoef(a[rows], b[rows])[0, 1] for rows in bins])
    count = np.array([rows.sum() for rows in bins])
    return Binned(centre, r, (1 - r**2) / np.sqrt(count))
