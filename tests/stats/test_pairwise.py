import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from ksznet.errors import InputError
from ksznet.stats.pairwise import Pairs, subtract_redshift_mean

EDGES = np.array([5.0, 20, 47.5, 48, 90])


def double_loop(positions, values, weights, edges=EDGES):
    numerator, denominator = np.zeros(len(edges) + 1), np.zeros(len(edges) + 1)
    units = positions / np.linalg.norm(positions, axis=1)[:, None]
    for i in range(len(positions)):
        for j in range(i):
            r = np.linalg.norm(positions[i] - positions[j])
            c = (positions[i] - positions[j]) / r @ (units[i] + units[j]) / 2
            slot = np.searchsorted(edges, r, side="right")
            numerator[slot] += weights[i] * weights[j] * (values[i] - values[j]) * c
            denominator[slot] += weights[i] * weights[j] * c**2
    with np.errstate(invalid="ignore"):
        return (numerator / denominator)[1:-1]


def sample(seed, n=90):
    rng = np.random.default_rng(seed)
    return rng.uniform(-100, 100, (n, 3)) + np.array([0, 50, 300]), rng.normal(0, 300, n), rng.uniform(0.5, 2, n)


@given(st.integers(0, 1000))
def test_equals_a_double_loop(seed):
    positions, values, weights = sample(seed, 60)
    pairs = Pairs.count(positions, EDGES, values, weights)
    np.testing.assert_allclose(pairs(values), double_loop(positions, values, weights), rtol=1e-8)
    np.testing.assert_allclose(pairs(values + 1000), pairs(values), rtol=1e-6)


def test_jackknife_equals_leaving_regions_out():
    positions, values, weights = sample(1, 150)
    regions = np.arange(150) % 3
    expected = [double_loop(positions[regions != k], values[regions != k], weights[regions != k]) for k in range(3)]
    np.testing.assert_allclose(Pairs.count(positions, EDGES, values, weights, regions).left_out, expected, rtol=1e-7)


@pytest.mark.parametrize("stretch", [(1, 1, 1), (0, 1, 1), (30, 0.1, 0.1), (1, 0, 0), (1e-3, 1e-3, 1e-3), (1e4, 1, 1)])
@pytest.mark.parametrize("edges", [np.array([0, 3, 3.001, 30.0]), np.array([0, 50, 5000.0])])
def test_every_pair_is_counted_once_in_any_shape_of_survey(rng, stretch, edges):
    """Objects at one place make no pair."""
    positions = rng.uniform(0, 100, (1500, 3)) * stretch + 500
    positions[:20] = positions[20:40]
    distances, values = pdist(positions), rng.normal(size=1500)
    pairs = Pairs.count(positions, edges, values)
    np.testing.assert_array_equal(pairs.counts, np.histogram(distances[distances > 0], edges)[0])
    assert np.isfinite(pairs(values)[pairs.counts > 0]).all()


@pytest.mark.skipif(numba.config.NUMBA_NUM_THREADS == 1, reason="it needs several threads")
def test_the_number_of_threads_changes_nothing():
    (positions, values, weights), threads = sample(3, 3000), numba.get_num_threads()
    several = Pairs.count(positions, EDGES, values, weights, np.arange(3000) % 7)
    numba.set_num_threads(1)
    one = Pairs.count(positions, EDGES, values, weights, np.arange(3000) % 7)
    numba.set_num_threads(threads)
    np.testing.assert_equal(vars(one), vars(several))


def test_a_missing_position_is_refused():
    positions, values, _ = sample(0)
    positions[3, 1] = np.nan
    with pytest.raises(InputError, match="not finite"):
        Pairs.count(positions, EDGES, values)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weight", [1.0, 1e-12, 1e12])
@pytest.mark.parametrize("jitter", [0, 0.003])
def test_pairs_across_the_line_of_sight_hold_no_information(rng, dtype, weight, jitter):
    """Rounded redshifts put the objects on shells, here 25 Mpc/h apart. Closer pairs share a shell."""
    positions, values, weights = sample(4, 120)
    distance = np.linalg.norm(positions, axis=1)
    on_shells = 25 * np.round(distance / 25) + rng.normal(0, jitter, 120)
    positions = (positions * (on_shells / distance)[:, None]).astype(dtype)
    edges = np.array([5.0, 24, 50, 90])
    pairs = Pairs.count(positions, edges, values, weight * weights, np.arange(120) % 5)
    assert pairs.counts[0] > 10 and pairs.informative.tolist() == [False, True, True]
    for errors in (pairs.resampled_covariance(1.0), pairs.jackknife_covariance()):
        assert np.isnan(errors[0]).all() and np.isfinite(errors[1:, 1:]).all()
    assert np.isnan(pairs(values)[0])
    np.testing.assert_allclose(pairs(values)[1:], double_loop(positions, values, weights, edges)[1:], rtol=1e-4)


def test_infall_is_negative():
    positions, towards_each_other = np.array([[0, 0, 1000.0], [0, 0, 1010]]), np.array([100.0, -100])
    assert Pairs.count(positions, np.array([0, 20.0]), towards_each_other)(towards_each_other) == pytest.approx([-200])


def test_closed_form_equals_resampling(rng):
    positions, values, _ = sample(2, 400)
    pairs = Pairs.count(positions, EDGES, values)
    resampled = np.cov(pairs(rng.choice(values, (400, 20_000))))
    closed = pairs.resampled_covariance(values.var())
    np.testing.assert_allclose(
        resampled / np.sqrt(np.outer(*[np.diag(closed)] * 2)),
        closed / np.sqrt(np.outer(*[np.diag(closed)] * 2)),
        atol=0.04,
    )


def test_redshift_mean_equals_its_sum(rng):
    z, temperatures = rng.uniform(0.2, 0.5, 300), rng.normal(size=300)
    weights = np.exp(-((z[:, None] - z) ** 2) / (2 * 0.01**2))
    expected = temperatures - weights @ temperatures / weights.sum(1)
    np.testing.assert_allclose(subtract_redshift_mean(temperatures, z), expected, atol=1e-4)
