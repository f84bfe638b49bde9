"""Scores on the validation data, and the calibration that a network takes from them.

A network's raw velocity u and error s become

    v = gain × u,        σ² = (error_gain × s)² + survey_error² / area.

The gain gives truth on prediction a slope of 1, as a stack needs. The other two put 68.3% of the truths within σ.
"""

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from ksznet.physics.constants import Array
from ksznet.stats.scores import scores_from_moments
from ksznet.velocity.volume import Volume

ONE_SIGMA = 0.683  # the share of a Gaussian within one standard deviation
_PATCH_AREA = 0.3  # steradians; a smaller survey is only a patch, and loses no more modes


class VelocityScores(Metric):
    """r, the residual and both slopes, summed exactly over batches and devices."""

    moments: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.add_state("moments", torch.zeros((3, 3), dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, predicted: Tensor, true: Tensor) -> None:
        """Add a batch to Σ (1, p, t)ᵀ(1, p, t), for predictions p and truths t."""
        design = torch.stack([torch.ones_like(true), predicted.detach(), true]).double()
        self.moments = self.moments + design @ design.T  # not in place, which fails after Trainer.validate

    def compute(self) -> dict[str, float]:
        """The scores of all batches since the last reset."""
        return scores_from_moments(self.moments.cpu().numpy())


def one_sigma_quantile(values: Array) -> float:
    """The value that 68.3% of `values` lie below."""
    return float(np.quantile(values, ONE_SIGMA))


def survey_area(volume: Volume) -> float:
    """The area [sr] in the error's last term; infinite for a box.

    A survey's n(z) absorbs the radial modes, whose variance goes as one over its area.
    """
    return max(volume.sample_area, _PATCH_AREA)
