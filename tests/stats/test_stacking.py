import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from ksznet.limits import BATCH_ELEMENTS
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
    v = rng.normal(0, 300, 20_000)
    stacker, noise = Stacker(v, np.ones((20_000, 2)), CPU), rng.normal(size=(20_000, 2)) + 100
    expected = np.linalg.norm(v) / np.abs(v).sum()
    assert stacker.bootstrap(noise, np.arange(20_000), 2000, rng).std(0) == pytest.approx(expected, rel=0.06)
    assert stacker.shuffled(noise, 2000, rng).std(0) == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize("n", [20, 3000])
def test_shuffles_scatter_as_independent_permutations_do(rng, n):
    """Even where neighbours in the catalogue share their velocity and their temperature, and a few objects dominate."""
    v, temperatures = np.sort(rng.normal(0, 300, n)), np.sort(rng.normal(size=(n, 1)), axis=0)
    weights = rng.lognormal(0, 1.5, (n, 1))
    terms = (weights * (temperatures - np.average(temperatures, weights=weights)))[:, 0]
    dealt = rng.permuted(np.tile(v - v.mean(), (4000, 1)), axis=1)
    expected = dealt @ terms / (np.abs(dealt) @ weights[:, 0])
    shuffles = Stacker(v, weights, CPU).shuffled(temperatures, 4000, rng)[:, 0]
    assert ks_2samp(shuffles, expected).pvalue > 0.003
    assert shuffles.reshape(200, 20).mean(1).std() == pytest.approx(expected.std() / np.sqrt(20), rel=0.15)


def test_regions_catch_what_neighbours_share(rng):
    """Four copies of each object hold no more information than one."""
    v, noise = np.repeat(rng.normal(0, 300, 500), 4), np.repeat(rng.normal(size=(500, 1)), 4, axis=0)
    stacker = Stacker(v, np.ones((2000, 1)), CPU)
    by_region, by_object = (
        stacker.bootstrap(noise, labels, 1000, rng).std() for labels in (np.arange(2000) // 4, np.arange(2000))
    )
    assert by_region / by_object == pytest.approx(2, rel=0.1)


def test_the_size_of_a_batch_does_not_change_the_resamples(rng, monkeypatch):
    """It differs between a CPU and a GPU."""
    stacker, noise = Stacker(rng.normal(0, 300, 999), np.ones((999, 2)), CPU), rng.normal(size=(999, 2))

    def resamples():
        own = np.random.default_rng(1)
        return stacker.bootstrap(noise, np.arange(999) // 3, 101, own), stacker.shuffled(noise, 101, own)

    whole = resamples()
    monkeypatch.setitem(BATCH_ELEMENTS, "cpu", 1000)
    np.testing.assert_allclose(resamples(), whole, atol=1e-6)
