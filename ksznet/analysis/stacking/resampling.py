"""A stacked profile with the covariance that resampling sky regions gives it."""

from dataclasses import dataclass

import numpy as np

from ksznet.physics.constants import Array
from ksznet.stats.significance import Significance, significance
from ksznet.stats.stacking import Stacker, effective_samples


@dataclass(frozen=True)
class StackedProfile:
    """A profile and its covariance.

    Attributes:
        values: One for each bin.
        covariance: Theirs, from resampling sky regions.
        n_samples: The number of independent regions that this amounts to.
        free_level: Whether the zero level is arbitrary, so that only differences between the bins can be tested.
    """

    values: Array
    covariance: Array
    n_samples: float
    free_level: bool = False

    @property
    def errors(self) -> Array:
        """The standard error of each bin."""
        return np.sqrt(np.diag(self.covariance))

    @property
    def dof(self) -> int:
        """How many numbers can be tested: the bins, less one for a free zero level."""
        return len(self.values) - self.free_level

    def significance(self, template: Array | None = None) -> Significance:
        """The test of the profile against zero, or against a constant if its level is free, and a `template`'s fit."""
        if not self.free_level:
            return significance(self.values, self.covariance, template, self.n_samples)
        steps = np.diff(np.eye(len(self.values)), axis=0)  # takes each bin from the next
        return significance(
            values=steps @ self.values,
            covariance=steps @ self.covariance @ steps.T,
            template=None if template is None else steps @ template,
            n_samples=self.n_samples,
        )


def resampled(stacker: Stacker, values: Array, labels: Array, count: int, rng: np.random.Generator) -> StackedProfile:
    """The stack of `values`, with the covariance of `count` resamples of the regions in `labels`."""
    n_samples = effective_samples(labels)
    resamples = stacker.bootstrap(values, labels, count, rng)
    scatter = np.atleast_2d(np.cov(resamples, rowvar=False))
    covariance = scatter * n_samples / (n_samples - 1)  # resamples scatter about the data, not about the truth
    return StackedProfile(stacker(values), covariance, n_samples=min(n_samples, count))
