"""The whole pairwise measurement of a catalogue: its curves, their significance, and fits to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from ksznet.analysis.pairwise import OBJECTS_PER_REGION, Pairwise, PairwiseCurve, bin_edges, momentum_values
from ksznet.analysis.screening import screen
from ksznet.catalog import Catalog, Cuts, Provenance
from ksznet.errors import InputError
from ksznet.io.catalogs import CatalogLike, read_catalog
from ksznet.io.results import HIDDEN, INLINE, OPTIONAL
from ksznet.physics.constants import Array
from ksznet.physics.gas import ksz_temperature
from ksznet.stats.outliers import far_above
from ksznet.stats.significance import Significance

SIGNALS = ("v_los", "temperature")  # the columns that can be paired
_KINDS = {"galaxies": "prediction", "truth": "simulated truth"}  # by the velocities' source; any other is a measurement
_TEMPERATURE_TIMES_RMS = 20.0  # the heaviest clusters of a clean sample are bright too, so this limit is wide


@dataclass(frozen=True)
class PairwiseOptions:
    """How a pairwise measurement is made.

    Args:
        edges: The bins' edges [Mpc/h]; by default Gong & Bean's 19 bins to 395 Mpc.
        covariance: "resampled" is the paper's, which has no cosmic variance; or "jackknife".
        regions: The regions of the jackknife.
        linear_from: Linear theory is fitted beyond this separation [Mpc/h].
        sigma_z: The width in redshift of the mean temperature that is taken out for the momentum.
        tau: A mean optical depth, which turns the momentum into a velocity.
        tau_systematic: The relative error of velocities from a map, due to the training mock's τ(M, z).
    """

    edges: Sequence[float] | None = None
    covariance: Literal["resampled", "jackknife"] = "resampled"
    regions: int = 100
    linear_from: float = 40.0
    sigma_z: float = 0.01
    tau: float | None = None
    tau_systematic: float = 0.18


@dataclass(frozen=True)
class Detection:
    """The curve against zero. `snr_paper` is √χ², and `snr_linear_scales` fits linear theory's shape."""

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

    amplitude: float | None
    amplitude_err: float | None
    chi2: float | None
    dof: int

    @classmethod
    def of(cls, fit: Significance | None) -> Self | None:
        """The amplitude of a test with a template, if that test could be made."""
        return None if fit is None else cls(fit.amplitude, fit.amplitude_err, fit.residual_chi2, fit.dof - 1)


@dataclass(frozen=True)
class Momentum:
    """The pairwise momentum p [µK], and v12 = c p / (T₀ τ) [km/s] if a mean optical depth is known."""

    momentum_uk: Array
    momentum_covariance: Array
    momentum_chi2: float | None
    tau: float | None = field(metadata=OPTIONAL)
    v12_from_momentum_kms: Array | None = field(metadata=OPTIONAL)


@dataclass(frozen=True)
class AgainstTheory:
    """Linear theory's v12 [km/s] for halos of the bias `theory_bias`, and its fit on linear scales."""

    theory_v12_kms: Array
    theory_bias: float | None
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
    `velocities` says where the velocities came from, and `kind` what their v12 therefore is.
    """

    n_objects: int
    r_mpc_h: Array
    edges_mpc_h: Array
    n_pairs: Array
    kind: str
    velocities: Provenance
    v12_kms: Array | None
    covariance: Array
    covariance_unit: str
    covariance_resampled: Array
    covariance_jackknife: Array | None
    amplitude_systematic: float | None = field(metadata=OPTIONAL)
    detection: Detection = field(metadata=INLINE)
    momentum: Momentum | None = field(metadata=INLINE)
    theory: AgainstTheory | None = field(metadata=INLINE)
    truth: AgainstTruth | None = field(metadata=INLINE)
    informative: Array = field(metadata=HIDDEN)

    @property
    def summary(self) -> str:
        """The outcome in a few sentences."""
        what = "momentum" if self.v12_kms is None else "velocity"
        text = f"The pairwise {what} of {self.n_objects:,} objects (a {self.kind})"
        found = self.detection
        if found.snr is None:
            return f"{text} has too few pairs for a significance."
        text += f" has S/N = {found.snr:.1f} (χ² = {found.chi2:.1f} for {found.dof} bins)."
        fits = {
            "linear theory": self.theory.theory_fit if self.theory else None,
            "the true v12": self.truth.over_truth if self.truth else None,
        }
        for label, fit in fits.items():
            if fit:
                text += f" It is {fit.amplitude:.2f} ± {fit.amplitude_err:.2f} times {label}."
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
        return notes


def measure_pairwise(
    catalog: CatalogLike, options: PairwiseOptions | None = None, cuts: Cuts | None = None
) -> PairwiseResult:
    """Measure the pairwise velocity of a catalogue's `v_los`, and the pairwise momentum of its `temperature`.

    Args:
        catalog: The objects, with `v_los` [km/s], `temperature` [µK] or both: a `Catalog`, a table or a path.
        options: The bins, the covariance and the optical depth.
        cuts: Counts the objects that are left out: those with no value, and any that alone would set the result.

    Returns:
        The curves, their covariances and significance, and their fits to linear theory and to any `v_true`.
    """
    cuts = cuts or Cuts()
    if not isinstance(catalog, Catalog):
        catalog = read_catalog(catalog, cuts=cuts, uses=SIGNALS)
    options = options or PairwiseOptions()
    has_velocities = catalog.v_los is not None
    if not has_velocities and catalog.temperature is None:
        raise InputError(
            "no column v_los or temperature; name one with catalog.columns.v_los=COLUMN "
            "or catalog.columns.temperature=COLUMN"
        )
    catalog = _without_outliers(catalog, cuts)
    momenta = None
    if catalog.temperature is not None:
        momenta = momentum_values(catalog.temperature, catalog.z, options.sigma_z)
    values = catalog.require("v_los") if has_velocities or momenta is None else momenta
    estimate = Pairwise(catalog, bin_edges(options.edges, catalog.cosmology), values, options.regions)

    resampled = estimate.curve()
    jackknife = estimate.jackknife()
    curve = resampled if options.covariance == "resampled" else jackknife
    if curve is None:
        raise InputError(
            f"a jackknife of {len(resampled.values)} bins needs more pairwise.regions, "
            f"with {OBJECTS_PER_REGION} objects for each"
        )
    linear, bias = estimate.theory()
    linear_scales = (options.linear_from, np.inf)

    momentum = theory = None
    if momenta is not None:
        momentum = _momentum(estimate.curve(momenta) if has_velocities else curve, options.tau or _mean_tau(catalog))
    if has_velocities:
        # Theory describes the mean universe, so its fit needs cosmic variance where the jackknife can give it.
        fit = (jackknife or resampled).test(linear, linear_scales)
        theory = AgainstTheory(linear, bias, Amplitude.of(fit))
    source = catalog.provenance.source
    return PairwiseResult(
        n_objects=len(catalog),
        r_mpc_h=curve.radii,
        edges_mpc_h=curve.edges,
        n_pairs=estimate.pairs.counts,
        kind=_KINDS.get(source, "measurement"),
        velocities=catalog.provenance,
        v12_kms=curve.values if has_velocities else None,
        covariance=curve.covariance,
        covariance_unit="(km/s)²" if has_velocities else "µK²",
        covariance_resampled=resampled.covariance,
        covariance_jackknife=jackknife.covariance if jackknife else None,
        amplitude_systematic=options.tau_systematic if has_velocities and source == "map" else None,
        detection=_detection(curve.test(), curve.test(linear, linear_scales)),
        momentum=momentum,
        theory=theory,
        truth=_against_truth(estimate, resampled) if has_velocities else None,
        informative=estimate.pairs.informative,
    )


def _without_outliers(catalog: Catalog, cuts: Cuts) -> Catalog:
    catalog = screen(catalog, cuts, velocities=catalog.v_los is not None, masses=False)
    if catalog.temperature is None:
        return catalog
    catalog = catalog.select(cuts.record("the catalogue", "no temperature", np.isfinite(catalog.temperature)))
    temperatures = catalog.require("temperature")
    too_bright = far_above(np.abs(temperatures - np.median(temperatures)), _TEMPERATURE_TIMES_RMS)
    return catalog.select(cuts.record("the catalogue", "a temperature that outweighs all others", ~too_bright))


def _mean_tau(catalog: Catalog) -> float | None:
    """The mean optical depth that a model which read the map expects."""
    if catalog.provenance.source != "map" or "tau" not in catalog.extra:
        return None
    return float(np.mean(catalog.extra["tau"]))


def _momentum(curve: PairwiseCurve, tau: float | None) -> Momentum:
    test = curve.test()
    return Momentum(
        momentum_uk=curve.values,
        momentum_covariance=curve.covariance,
        momentum_chi2=test.chi2 if test else None,
        tau=tau,
        v12_from_momentum_kms=curve.values / -ksz_temperature(tau, 1.0) if tau else None,
    )


def _detection(against_zero: Significance | None, with_theory: Significance | None) -> Detection:
    snr_linear_scales = with_theory.snr if with_theory else None
    if against_zero is None:
        return Detection(snr_linear_scales=snr_linear_scales)
    return Detection(
        chi2=against_zero.chi2,
        dof=against_zero.dof,
        p_value=against_zero.p_value,
        snr=against_zero.snr,
        snr_paper=float(np.sqrt(against_zero.chi2)),
        snr_linear_scales=snr_linear_scales,
    )


def _against_truth(estimate: Pairwise, resampled: PairwiseCurve) -> AgainstTruth | None:
    """Both curves are of the same objects, so they share their cosmic variance, and the fit leaves it out."""
    true = estimate.catalog.v_true
    if true is None or estimate.catalog.provenance.source == "truth" or not np.isfinite(true).all():
        return None
    true_v12 = estimate.pairs(true)
    return AgainstTruth(true_v12, Amplitude.of(resampled.test(true_v12)))
