import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ksznet.stats.stacking import Stacker

CPU = torch.device("cpu")


@given(st.integers(0, 1000), st.floats(-500, 500), st.floats(-50, 50))
def test_is_equation_1_and_ignores_offsets(seed, velocity_offset, shared_temperature):
    rng = np.random.default_rng(seed)
    v, temperatures = rng.normal(0, 300, 40), rng.normal(size=(40, 3))
    weights = rng.uniform(0.5, 2, (40, 1)) * (rng.random((40, 3)) > 0.2)
    expected = []
    for t, w in zip(temperatures.T, weights.T, strict=True):
        u = v - np.average(v, weights=w)
        expected.append(np.sum(w * u * t) / np.sum(w * abs(u)))
    shifted = np.where(weights > 0, temperatures + shared_temperature, np.nan)
    assert Stacker(v + velocity_offset, weights, CPU)(shifted) == pytest.approx(expected)


def test_resamples_have_the_scatter_of_fresh_noise(rng):
    v = rng.normal(0, 300, 2000)
    stacker, noise = Stacker(v, np.ones((2000, 2)), CPU), rng.normal(size=(2000, 2)) + 100
    expected = np.linalg.norm(v) / np.abs(v).sum()
    assert stacker.bootstrap(noise, np.arange(2000), 1000, rng).std(0) == pytest.approx(expected, rel=0.08)
    assert stacker.shuffled(noise, 1000, rng).std(0) == pytest.approx(expected, rel=0.08)


def test_regions_catch_what_neighbours_share(rng):
    """Four copies of each object hold no more information than one."""
    v, noise = np.repeat(rng.normal(0, 300, 500), 4), np.repeat(rng.normal(size=(500, 1)), 4, axis=0)
    stacker = Stacker(v, np.ones((2000, 1)), CPU)
    by_region, by_object = (
        stacker.bootstrap(noise, labels, 1000, rng).std() for labels in (np.arange(2000) // 4, np.arange(2000))
    )
    assert by_region / by_object == pytest.approx(2, rel=0.1)
