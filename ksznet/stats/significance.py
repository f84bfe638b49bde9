"""How far a measurement lies from zero, and the amplitude of a template in it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special

from ksznet.errors import InputError
from ksznet.physics.constants import Array

SPARE_SAMPLES = 4  # a covariance needs more samples than bins plus this


@dataclass(frozen=True)
class Significance:
    """χ² against zero, with `dof` bins, and its `p_value`.

    With a template, `amplitude` ± `amplitude_err` is its fit, `snr` their ratio, and `residual_chi2` what the fit
    leaves. Without one, `snr` is the two-sided Gaussian equivalent of `p_value`.
    """

    chi2: float
    dof: int
    p_value: float
    snr: float
    amplitude: float | None = None
    amplitude_err: float | None = None
    residual_chi2: float | None = None


def significance(
    values: ArrayLike, covariance: ArrayLike, template: ArrayLike | None = None, n_samples: float | None = None
) -> Significance:
    """Test `values` against zero, and fit `template` to them: S/N = tᵀC⁻¹d / √(tᵀC⁻¹t).

    If the covariance was estimated from `n_samples` independent regions or skies (not the number of resamples), p
    comes from Hotelling's F, and the amplitude's error is widened (Dodelson & Schneider 2013).
    """
    data = np.atleast_1d(np.asarray(values, float))
    dof = len(data)
    if n_samples is not None and n_samples <= dof + SPARE_SAMPLES:
        raise InputError(f"a covariance of {dof} bins needs more than {dof + SPARE_SAMPLES} samples, not {n_samples:g}")
    root = _cholesky(np.atleast_2d(np.asarray(covariance, float)), dof)
    white = _whiten(root, data, "values")
    chi2 = float(white @ white)
    log_p = _log_p(chi2, dof, n_samples)
    if template is None:
        return Significance(chi2, dof, float(np.exp(log_p)), float(abs(special.ndtri_exp(log_p - np.log(2)))))

    model = _whiten(root, np.atleast_1d(np.asarray(template, float)), "template")
    if not model.any():
        raise InputError("the template is zero in every bin")
    amplitude = float(model @ white / (model @ model))
    error = float(np.sqrt(_widening(dof, n_samples) / (model @ model)))
    residual = float(np.sum((white - amplitude * model) ** 2))
    return Significance(chi2, dof, float(np.exp(log_p)), amplitude / error, amplitude, error, residual)


def _cholesky(covariance: Array, dof: int) -> Array:
    if covariance.shape != (dof, dof):
        raise InputError(f"{dof} values need a {dof}×{dof} covariance, not one of shape {covariance.shape}")
    if not np.isfinite(covariance).all() or np.abs(covariance - covariance.T).max() > 1e-5 * np.abs(covariance).max():
        raise InputError("the covariance must be finite and symmetric")
    try:
        root = linalg.cholesky(covariance, lower=True)
        if np.all(np.diag(root) ** 2 > 1e-12 * np.diag(covariance)):
            return root
    except linalg.LinAlgError:
        pass
    raise InputError("the covariance is singular or not positive definite; use fewer bins or more objects")


def _whiten(root: Array, vector: Array, name: str) -> Array:
    if vector.shape != (len(root),) or not np.isfinite(vector).all():
        raise InputError(f"the {name} must be {len(root)} finite numbers")
    return linalg.solve_triangular(root, vector, lower=True)


def _log_p(chi2: float, dof: int, n_samples: float | None) -> float:
    """ln p. Where p underflows, the leading term of its tail takes over, so that the S/N stays finite."""
    a = dof / 2
    if n_samples is None:
        p = special.gammaincc(a, chi2 / 2)
        return float(np.log(p) if p > 1e-300 else special.xlogy(a - 1, chi2 / 2) - chi2 / 2 - special.gammaln(a))
    b, x = (n_samples - dof) / 2, (n_samples - 1) / (n_samples - 1 + chi2)
    p = special.betainc(b, a, x)
    return float(np.log(p) if p > 1e-300 else b * np.log(x) + (a - 1) * np.log1p(-x) - np.log(b) - special.betaln(b, a))


def _widening(dof: int, n_samples: float | None) -> float:
    """The true variance of one fitted amplitude, over the mean variance that a noisy covariance claims for it."""
    if n_samples is None:
        return 1.0
    return (n_samples - 2) / (n_samples - dof - 1) * (n_samples - 1) / (n_samples - dof)
