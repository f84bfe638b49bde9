"""Stacks that must show nothing."""

from dataclasses import dataclass, replace

import numpy as np

from ksznet.analysis.stack import Stack, StackedProfile
from ksznet.physics.constants import Array
from ksznet.sky.footprint import occupancy, random_positions
from ksznet.stats.significance import significance
from ksznet.stats.stacking import Stacker

PASS_LEVEL = 0.003  # a null test fails at 3σ
_POOL = 20_000  # at least this many random positions are measured


@dataclass(frozen=True)
class NullTest:
    """A null profile with the errors of one stack, and the `p_value` of its being zero.

    For a test made of many stacks, `data_p_value` is the chance that one of them lies as far from zero as the data.
    """

    profile: Array
    errors: Array
    p_value: float
    data_p_value: float | None = None

    @property
    def passed(self) -> bool:
        return self.p_value > PASS_LEVEL


def shuffled_velocities(stack: Stack, data: StackedProfile, count: int, rng: np.random.Generator) -> NullTest:
    """`count` stacks with the velocities dealt to other clusters."""
    return _ensemble(stack.stacker.shuffled(stack.temperatures, count, rng), data)


def random_position_stacks(stack: Stack, count: int, rng: np.random.Generator) -> Array:
    """`count` profiles at random positions inside the catalogue's footprint.

    The catalogue is moved to random positions a few times. The positions are exchangeable, so dealing the velocities
    among them again gives a fresh stack without a fresh measurement.
    """
    catalog, settings = stack.catalog, stack.settings
    footprint, copies = occupancy(catalog), min(count, -(-_POOL // len(catalog)))
    pool = catalog.select(np.tile(np.arange(len(catalog)), copies))
    temperatures, pending = np.full((len(pool), stack.temperatures.shape[1]), np.nan), np.arange(len(pool))
    for _ in range(6):  # those that land on the mask try again
        ra, dec = random_positions(footprint, len(pending), rng)
        moved = settings.probe.measure(
            stack.sky, [stack.filtered], replace(pool.select(pending), ra=ra, dec=dec), stack.device
        )
        landed = moved.annuli.masked <= settings.max_masked
        temperatures[pending[landed]] = moved.values[0][landed]
        if not len(pending := pending[~landed]):
            break
    profiles = []
    for part, share in zip(np.split(temperatures, copies), np.array_split(np.arange(count), copies), strict=True):
        stacker = Stacker(stack.stacker.velocities, stack.weights[:, None] * np.isfinite(part), stack.device)
        profiles.append(stacker.shuffled(part, len(share), rng))
    profiles_array = np.concatenate(profiles)
    return profiles_array[np.isfinite(profiles_array).all(1)]


def random_positions_test(stack: Stack, data: StackedProfile, count: int, rng: np.random.Generator) -> NullTest:
    """`count` stacks at random positions."""
    return _ensemble(random_position_stacks(stack, count, rng), data)


def empty_map(stack: Stack, values: Array, rng: np.random.Generator) -> NullTest:
    """The stack of a map with no kSZ in it, such as a half-difference or a simulated CMB. It is filtered in place."""
    null = stack.profile(rng, stack.measure(stack.filter(values, out=values)))
    return NullTest(null.values, null.errors, null.significance().p_value)


def _ensemble(profiles: Array, data: StackedProfile) -> NullTest:
    count, mean, covariance = len(profiles), profiles.mean(0), np.atleast_2d(np.cov(profiles, rowvar=False))
    of_mean = significance(mean, covariance / count, n_samples=count)
    of_data = significance(data.values, covariance, n_samples=count)
    return NullTest(mean, np.sqrt(np.diag(covariance)), of_mean.p_value, of_data.p_value)
