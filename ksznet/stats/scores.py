"""How well predicted velocities match the true ones."""

import numpy as np

from ksznet.physics.constants import Array


def scores(predicted: Array, true: Array) -> dict[str, float]:
    """Compare predictions p with true velocities t.

    Args:
        predicted: p [km/s].
        true: t [km/s].

    Returns:
        `r` = cov(p, t) / (σ_p σ_t); `residual_kms`, the standard deviation of p − t;
        `slope_truth_on_prediction` = cov(p, t) / σ_p², which a stack needs to be 1; and
        `slope_prediction_on_truth` = cov(p, t) / σ_t², which the pairwise estimator needs to be 1.
    """
    design = np.stack([np.ones(len(true)), predicted, true]).astype(float)
    return scores_from_moments(design @ design.T)


def scores_from_moments(moments: Array) -> dict[str, float]:
    """The same from Σ (1, p, t)ᵀ(1, p, t), which adds up over batches and devices. What is undefined is NaN."""
    count = moments[0, 0]
    mean = moments[0, 1:] / count
    covariance = moments[1:, 1:] / count - np.outer(mean, mean)
    predicted_variance, true_variance = np.diag(covariance)
    shared = covariance[0, 1]
    residual_variance = predicted_variance - 2 * shared + true_variance
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "r": float(shared / np.sqrt(predicted_variance * true_variance)),
            "residual_kms": float(np.sqrt(max(residual_variance, 0))),
            "slope_truth_on_prediction": float(shared / predicted_variance),
            "slope_prediction_on_truth": float(shared / true_variance),
        }
