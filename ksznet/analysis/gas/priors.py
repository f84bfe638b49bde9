"""Priors. Each maps a standard normal number to a parameter, so the sampler sees one simple prior for all."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ksznet.errors import InputError
from ksznet.physics.constants import Array


@dataclass(frozen=True)
class Normal:
    """A Gaussian prior.

    Args:
        mean: Its centre.
        sigma: Its standard deviation. 0 fixes the parameter.
    """

    mean: float
    sigma: float

    def __post_init__(self) -> None:
        if not (np.isfinite(self.mean) and 0 <= self.sigma < np.inf):
            raise InputError(f"a Gaussian prior needs a mean and a width of 0 or more, not {self.mean}, {self.sigma}")

    @property
    def is_fixed(self) -> bool:
        """Whether it allows only one value."""
        return self.sigma == 0

    def __call__(self, standard: Array) -> Array:
        """The values that lie `standard` σ from the mean."""
        return self.mean + self.sigma * standard

    def __str__(self) -> str:
        return f"{self.mean:g} ± {self.sigma:.3g}"


@dataclass(frozen=True)
class Uniform:
    """A flat prior.

    Args:
        low: The least value.
        high: The greatest value. If it equals `low`, the parameter is fixed.
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        if not -np.inf < self.low <= self.high < np.inf:
            raise InputError(f"a flat prior needs its lower end first, not {self.low}, {self.high}")

    @property
    def is_fixed(self) -> bool:
        """Whether it allows only one value."""
        return self.low == self.high

    def __call__(self, standard: Array) -> Array:
        """The values with the same quantiles as the standard normal numbers `standard`."""
        return self.low + (self.high - self.low) * ndtr(standard)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


Prior = Normal | Uniform


def fixed(value: float) -> Prior:
    """The prior that holds a parameter at `value`."""
    return Normal(value, 0.0)


def widened(prior: Prior, sigma: float) -> Normal:
    """A Gaussian prior with the centre of `prior`, and with `sigma` added to its width in quadrature."""
    low, centre, high = prior(np.array([-1.0, 0.0, 1.0]))
    return Normal(float(centre), float(np.hypot((high - low) / 2, sigma)))
