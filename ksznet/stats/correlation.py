"""The error of a correlation coefficient, for objects whose neighbours are not independent."""

import numpy as np

from ksznet.physics.constants import Array
from ksznet.stats.scores import scores_from_moments

_SLICES = 3  # along each axis: 27 regions, each wider than the flows' coherence in a box of 1 Gpc/h


def correlation_error(predicted: Array, true: Array, positions: Array) -> float:
    """The jackknife error of Pearson's r, σ² = (N − 1)/N Σ (r₍ᵢ₎ − r̄)², leaving out each of N regions in turn.

    Neighbours share their bulk flow, so the textbook (1 − r²)/√n would be several times too small.

    Args:
        predicted: The predicted velocities.
        true: The true ones.
        positions: Where the objects are, (n, 3).

    Returns:
        The standard error of r, or NaN if there are fewer objects than regions.
    """
    if len(true) < _SLICES**3:
        return np.nan
    regions = [np.arange(len(true))]
    for coordinate in positions.T:
        ordered = (rows[np.argsort(coordinate[rows])] for rows in regions)
        regions = [part for rows in ordered for part in np.array_split(rows, _SLICES)]

    design = np.stack([np.ones(len(true)), predicted, true]).astype(float)
    moments = np.array([design[:, rows] @ design[:, rows].T for rows in regions])
    left_out = [scores_from_moments(moments.sum(0) - own)["r"] for own in moments]
    return float(np.sqrt((len(regions) - 1) * np.var(left_out)))
