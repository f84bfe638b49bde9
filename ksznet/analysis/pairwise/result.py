"""What a pairwise measurement finds. The fields are the keys of its result.json."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ksznet.catalog import Catalog, Provenance
from ksznet.io.results import HIDDEN, INLINE, OPTIONAL
from ksznet.physics.constants import Array
from ksznet.stats.rounding import with_error
from ksznet.stats.significance import Significance


@dataclass(frozen=True)
class Detection:
    """The curve against zero. `snr_paper` is Gong & Bean's √χ², and `snr_linear_scales` fits the model's shape."""

    chi2: float | None = None
    dof: int | None = None
    p_value: float | None = None
    snr: float | None = None
    snr_template: None = None  # `snr` comes from `p_value`, and not from a template as a stack's does
    snr_paper: float | None = None
    snr_linear_scales: float | None = None


@dataclass(frozen=True)
class Amplitude:
    """The factor on a template that fits the curve best, and the χ² that this leaves."""

    amplitude: float
    amplitude_err: float
    chi2: float | None
    dof: int

    @classmethod
    def of(cls, fit: Significance | None) -> Self | None:
        """The amplitude of a test with a template, if that test could be made."""
        if fit is None or fit.amplitude is None or fit.amplitude_err is None:
            return None
        return cls(fit.amplitude, fit.amplitude_err, fit.residual_chi2, fit.dof - 1)

    @property
    def snr(self) -> float:
        """The amplitude over its error."""
        return self.amplitude / self.amplitude_err

    def widened(self, relative_error: float) -> Self:
        """The fit with the template's own error added to that of the amplitude."""
        return replace(self, amplitude_err=float(np.hypot(self.amplitude_err, relative_error * self.amplitude)))


@dataclass(frozen=True)
class Sample:
    """The redshift and the bias of a typical pair's objects. The bias is None if nothing tells it."""

    z_effective: float
    theory_bias: float | None = None
    theory_bias_err: float | None = None
    theory_bias_source: str | None = None
    note: str | None = field(default=None, metadata=HIDDEN)


@dataclass(frozen=True)
class Growth:
    """The fσ8 at `z_effective` that the momentum implies for a given τ, and that of the assumed cosmology."""

    f_sigma8: float
    f_sigma8_err: float
    f_sigma8_cosmology: float


@dataclass(frozen=True)
class Momentum:
    """The pairwise momentum p = T₀ τ v12 / c, and what it gives.

    Attributes:
        momentum_uk: p in each bin [µK].
        momentum_covariance: Its covariance [µK²].
        momentum_chi2: χ² against zero.
        momentum_p_value: The chance of so large a χ² without a signal.
        momentum_snr: The model's fitted amplitude over its error.
        mass_trend: Whether a trend with mass was taken out of the temperatures, beside that with redshift.
        tau: An optical depth that was given.
        v12_from_momentum_kms: c p / (T₀ τ) for that τ.
        tau_fit: The mean optical depth that fits p, for the cosmology's v12.
        tau_fit_err: Its error, with that of the bias.
        tau_fit_chi2: The χ² that this fit leaves, for `tau_fit_dof` degrees of freedom.
        momentum_model_uk: The fitted model in each bin [µK].
        withheld: Why there is no `tau_fit`, if there is none.
        growth: fσ8, if the user gave τ.
    """

    momentum_uk: Array
    momentum_covariance: Array
    momentum_chi2: float | None
    momentum_p_value: float | None
    momentum_snr: float | None
    mass_trend: bool
    tau: float | None = field(metadata=OPTIONAL)
    v12_from_momentum_kms: Array | None = field(metadata=OPTIONAL)
    tau_fit: float | None = None
    tau_fit_err: float | None = None
    tau_fit_chi2: float | None = None
    tau_fit_dof: int | None = None
    momentum_model_uk: Array | None = None
    withheld: str | None = field(default=None, metadata=OPTIONAL)
    growth: Growth | None = field(default=None, metadata=INLINE)

    @property
    def tau_text(self) -> str | None:
        """The fitted optical depth with its error, if there is one."""
        if self.tau_fit is None or self.tau_fit_err is None:
            return None
        return f"τ = ({with_error(1e4 * self.tau_fit, 1e4 * self.tau_fit_err)})×10⁻⁴"

    @property
    def summary(self) -> str:
        """The optical depth and the growth in a sentence or two."""
        if self.tau_text is None:
            return f"There is no τ, because {self.withheld}."
        text = f"The model fits the momentum with S/N = {self.momentum_snr:.1f}, and gives {self.tau_text}."
        if growth := self.growth:
            text += f" For τ = {self.tau:.3g} it gives fσ8 = {with_error(growth.f_sigma8, growth.f_sigma8_err)}."
        return text


@dataclass(frozen=True)
class NullCurve:
    """A momentum [µK] that should be zero, with its errors, and the chance that noise gives one so far from zero."""

    momentum_uk: Array
    errors: Array
    p_value: float
    passed: bool


@dataclass(frozen=True)
class AgainstTheory:
    """The model's v12 [km/s] for this sample, and its fit on linear scales. Both are None if the bias is not known."""

    theory_v12_kms: Array | None
    theory_fit: Amplitude | None


@dataclass(frozen=True)
class AgainstTruth:
    """The v12 [km/s] of the same objects' true velocities, and its fit."""

    true_v12_kms: Array
    over_truth: Amplitude | None


@dataclass(frozen=True)
class PairwiseResult:
    """A pairwise measurement. Its arrays have one entry a bin, which is NaN if the bin holds no information.

    The covariances and `detection` are of the velocity, or of the momentum if the catalogue has only temperatures.
    `velocities` says where the velocities came from, and `kind` what their v12 therefore is. `objects` are those that
    were paired, with any temperatures that were measured.
    """

    n_objects: int
    r_mpc_h: Array
    edges_mpc_h: Array
    n_pairs: Array
    kind: str
    velocities: Provenance
    v12_kms: Array | None
    covariance: Array
    covariance_kind: str
    covariance_unit: str
    covariance_resampled: Array
    covariance_jackknife: Array | None
    amplitude_systematic: float | None = field(metadata=OPTIONAL)
    aperture_arcmin: float | None = field(metadata=OPTIONAL)
    detection: Detection = field(metadata=INLINE)
    sample: Sample = field(metadata=INLINE)
    momentum: Momentum | None = field(metadata=INLINE)
    theory: AgainstTheory | None = field(metadata=INLINE)
    truth: AgainstTruth | None = field(metadata=INLINE)
    nulls: dict[str, NullCurve]
    informative: Array = field(metadata=HIDDEN)
    fitted_from: float = field(metadata=HIDDEN)
    objects: Catalog = field(repr=False, metadata=HIDDEN)

    @property
    def summary(self) -> str:
        """The outcome in a few sentences."""
        what = "momentum" if self.v12_kms is None else "velocity"
        text = f"The pairwise {what} of {self.n_objects:,} objects (a {self.kind})"
        found = self.detection
        if found.snr is None:
            text += " has too few pairs for a significance."
        else:
            text += f" has S/N = {found.snr:.1f} against zero (χ² = {found.chi2:.1f} for {found.dof} bins)."
        fits = {
            "linear theory": self.theory.theory_fit if self.theory else None,
            "the true v12": self.truth.over_truth if self.truth else None,
        }
        for label, fit in fits.items():
            if fit:
                text += f" It is {with_error(fit.amplitude, fit.amplitude_err)} times {label}."
        if self.momentum:
            text += f" {self.momentum.summary}"
        if failed := [name.replace("_", " ") for name, test in self.nulls.items() if not test.passed]:
            text += f" Null tests that fail: {', '.join(failed)}."
        return text

    @property
    def notes(self) -> list[str]:
        """What a reader of these numbers must know."""
        notes = []
        if self.velocities.source == "galaxies":
            notes.append("These velocities come from galaxies, so this v12 is a prediction, not a measurement.")
        if (systematic := self.amplitude_systematic) is not None:
            notes.append(f"v12 assumes the training mock's τ(M, z), a systematic error of {systematic:.0%}.")
        if n_blind := np.count_nonzero((self.n_pairs > 0) & ~self.informative):
            notes.append(
                f"In {n_blind} of the bins every pair lies across the line of sight, as it does if the redshifts are "
                "rounded. Those bins hold no information, and are null."
            )
        if self.sample.note and (self.theory or self.sample.theory_bias):
            notes.append(self.sample.note)
        if self.covariance_jackknife is None:
            notes.append("covariance_jackknife is null, because it needs five more regions than there are bins.")
        return notes
