import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ksznet


def test_matches_closed_forms():
    result = ksznet.significance([2.0, -1.0, 3.0, 0.5], np.diag([1.0, 4.0, 1.0, 0.25]))
    assert (result.chi2, result.dof) == (pytest.approx(14.25), 4)
    assert result.p_value == pytest.approx(stats.chi2.sf(14.25, 4))
    assert result.snr == pytest.approx(stats.norm.isf(result.p_value / 2))


def test_the_papers_figure_is_3_9_sigma():
    assert ksznet.significance([4.9, 0, 0, 0], np.eye(4)).snr == pytest.approx(3.9, abs=0.05)


@pytest.mark.parametrize("n_samples", [None, 500])
def test_a_huge_signal_stays_finite(n_samples):
    assert 30 < ksznet.significance([1e4, 0], np.eye(2), n_samples=n_samples).snr < 1.01e4


@given(st.integers(0, 1000), st.integers(1, 8))
def test_a_change_of_basis_changes_nothing(seed, n):
    rng = np.random.default_rng(seed)
    data, template, basis = rng.normal(size=n), rng.normal(size=n), rng.normal(size=(n, n)) + 4 * np.eye(n)
    plain, mixed = (
        ksznet.significance(data, np.eye(n), template),
        ksznet.significance(basis @ data, basis @ basis.T, basis @ template),
    )
    assert (mixed.chi2, mixed.snr) == pytest.approx((plain.chi2, plain.snr), rel=1e-5)
    assert plain.snr == pytest.approx(template @ data / np.linalg.norm(template))


def test_an_estimated_covariance_gives_uniform_p_and_unit_pulls(rng):
    samples = rng.normal(size=(3000, 25, 8))
    results = [ksznet.significance(s.mean(0), np.cov(s.T) / 25, np.arange(8.0), n_samples=25) for s in samples]
    assert stats.kstest([r.p_value for r in results], "uniform").pvalue > 0.01
    assert np.std([r.amplitude for r in results]) == pytest.approx(
        np.sqrt(np.mean([r.amplitude_err**2 for r in results])), rel=0.04
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1, 2], np.eye(3)), "2×2"),
        (([1, 2], np.ones((2, 2))), "singular"),
        (([1, np.nan], np.eye(2)), "finite"),
        (([1, 2], [[1, 0.5], [0, 1]]), "symmetric"),
        (([1, 2], np.eye(2), [0, 0]), "zero"),
        (([1, 2], np.eye(2), None, 5), "samples"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ksznet.InputError, match=cause):
        ksznet.significance(*arguments)


def test_desi_act_profile(shared):
    profile, correlation = (
        np.load(shared / "published/fig8_fiducial.npz"),
        np.load(shared / "published/fig18_cor.npz")["cor"],
    )
    covariance = correlation * np.outer(profile["errors_DESIxACT"], profile["errors_DESIxACT"])
    result = ksznet.significance(profile["DESIxACT"], covariance, profile["Illustris_z_05_upper"])
    assert (result.chi2, result.dof, result.snr) == pytest.approx((107.88, 9, 9.95), abs=0.006)
