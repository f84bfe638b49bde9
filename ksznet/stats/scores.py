"""How well predicted velocities match the true ones."""

import numpy as np

from ksznet.physics.constants import Array


def scores(predicted: Array, true: Array) -> dict[str, float]:
    """Pearson's r, the residual's standard deviation, and both regression slopes."""
    design = np.stack([np.ones(len(true)), predicted, true]).astype(float)
    return scores_from_moments(design @ design.T)


def scores_from_moments(moments: Array) -> dict[str, float]:
    """The same from Σ (1, p, t)ᵀ(1, p, t), which adds up over batches and devices. What is undefined is NaN."""
    mean = moments[0, 1:] / moments[0, 0]
    (pp, pt), (_, tt) = moments[1:, 1:] / moments[0, 0] - np.outer(mean, mean)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "r": float(pt / np.sqrt(pp * tt)),
            "residual_kms": float(np.sqrt(max(pp - 2 * pt + tt, 0))),
            "slope_truth_on_prediction": float(pt / pp),
            "slope_prediction_on_truth": float(pt / tt),
        }
