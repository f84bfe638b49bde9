"""The numbers that a whole stack and each of its splits share."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ksznet.analysis.gas.families import FixedShape
from ksznet.analysis.gas.model import MASS_BIAS, ForwardModel
from ksznet.analysis.gas.priors import widened
from ksznet.analysis.gas.verdict import rejected
from ksznet.analysis.stacking.bands import CommonBeam
from ksznet.analysis.stacking.gasfit import GasFit, GasFitSettings, GasModel
from ksznet.analysis.stacking.matched import MatchedFilter
from ksznet.analysis.stacking.measured import weigh_gas
from ksznet.analysis.stacking.resampling import StackedProfile
from ksznet.analysis.stacking.result import PlainMean, SampleResult, SplitResult, Thermal, ThumbStack
from ksznet.analysis.stacking.splits import Part, Split
from ksznet.analysis.stacking.stack import Stack
from ksznet.analysis.stacking.thermal import compton_y
from ksznet.analysis.stacking.velocity_scale import VelocityScale
from ksznet.catalog import TRUTH, Catalog
from ksznet.errors import InputError, blaming
from ksznet.mocks.seeds import stream
from ksznet.physics.constants import Array
from ksznet.stats.significance import Significance, log_p_value, significance

_NEED_THE_MASS = ("f_gas", "f_gas_err", "f_gas_err_calibration", "m_gas", "m_gas_err", "tau500", "tau500_err")
_NO_MASS = "the hosts' mean mass there is not known; give it with stack.split_mean_m500"
_MASS_DRIFT = 0.2  # in ln M: how far the mean mass in a range of redshift may lie from the whole sample's


@dataclass(frozen=True, kw_only=True)
class Samples:
    """A measured stack, from which the whole sample and each split get their numbers.

    Args:
        stack: The measured objects.
        catalog: The objects before the stack's cuts.
        scale: The calibration of their velocities.
        gas: How the gas is weighed.
        model: The painted gas model, if the shape is fixed.
        matched: The matched filter, if that is the estimator.
        common_beam: The measurements in each band, if there are several.
        frequencies_ghz: Those of the bands, if they are known.
        seed: Names the random streams.
    """

    stack: Stack
    catalog: Catalog
    scale: VelocityScale
    gas: GasFitSettings
    model: GasModel | None
    matched: MatchedFilter | None
    common_beam: CommonBeam | None
    frequencies_ghz: tuple[float, ...]
    seed: int

    def sample(
        self, rows: Array | slice = slice(None), mean_m500: float | None = None
    ) -> tuple[StackedProfile, SampleResult]:
        """The profile of all objects or of some, and their result. `mean_m500` replaces their masses."""
        part = self.stack.select(rows)
        if mean_m500:
            part = replace(part, catalog=replace(part.catalog, m500=np.full(len(part.catalog), mean_m500)))
        mean = part.mean_profile(stream(self.seed, "mean"))
        result = SampleResult(n_objects=len(part.catalog), unweighted=_plain(mean), thermal=self._thermal(part, rows))
        if part.is_plain:
            return mean, result

        data = part.profile(stream(self.seed, "bootstrap"))
        test = data.significance()
        result = replace(
            result,
            profile_uk=data.values,
            covariance=data.covariance,
            chi2=test.chi2,
            dof=test.dof,
            p_value=test.p_value,
            snr=test.snr,
            thumbstack=self._thumbstack(part, data),
        )
        return data, replace(result, **self._gas_fields(part, data, rows))

    def splits(self, split: Split) -> list[SplitResult]:
        """The result for each part of a split.

        If only the whole sample's mean mass is known, a part's is in doubt. In a range of redshift or of position, a
        wider prior allows for that. Any other part gets no f_gas.
        """
        parts = split.parts(self.stack.catalog)
        if self.gas.mean_m500 is None or split.mean_m500:
            return [self._split(part) for part in parts]
        if split.may_follow_mass or self.gas.family is None:
            return [_without_masses(self._split(part)) for part in parts]
        mass_bias = widened(self.gas.priors.get("mass_bias", MASS_BIAS), _MASS_DRIFT)
        gas = replace(self.gas, priors={**self.gas.priors, "mass_bias": mass_bias})
        return [replace(self, gas=gas)._split(part) for part in parts]

    def injected_profile(self) -> Array | None:
        """The profile that a mock's injected gas gives with the true velocities, if both are known."""
        v_true = self.catalog.v_true
        if GasModel.lacks(self.stack) or self.gas.injected is None or v_true is None or not np.isfinite(v_true).all():
            return None
        truth = GasModel(self.stack, self.catalog.with_velocities(v_true, TRUTH), self.gas.profile)
        return self.gas.injected * truth.template()

    def objects(self) -> Catalog:
        """The stacked objects, with their measurements as further columns."""
        stack = self.stack
        columns = {"stack_weight": stack.weights, "region": stack.regions, "temperatures": stack.temperatures}
        if self.matched:
            columns["flux"] = self.matched.fluxes
            columns["flux_err"] = self.matched.information**-0.5
        return stack.catalog.with_columns(columns)

    def _split(self, part: Part) -> SplitResult:
        with blaming(part.label):
            if len(part.rows) == 0:
                raise InputError("no object is in this range; change stack.split_edges")
            _, sample = self.sample(part.rows, part.mean_m500)
        return SplitResult(**vars(sample), **vars(part.range), within=part.within, label=part.label)

    def _gas_fields(self, part: Stack, data: StackedProfile, rows: Array | slice) -> dict[str, Any]:
        fields = weigh_gas(part, data, self.scale, self.gas, stream(self.seed, "gas")).fields
        if GasModel.lacks(part):
            return fields
        fields["snr_template"] = f"{self.gas.profile.name} ({self.gas.estimator})"
        if self.model:
            return fields | self._fixed_shape(self.model, data, rows)
        if self.matched:
            return fields | {"snr": self.matched.detection(stream(self.seed, "matched"), rows)}
        return fields | {"snr": self._profile_snr(part, data)}

    def _fixed_shape(self, model: GasModel, data: StackedProfile, rows: Array | slice) -> dict[str, Any]:
        fits = {"profile": model.fit_profile(data, rows)}
        if self.matched:
            fits["matched"] = model.fit_matched(stream(self.seed, "matched"), rows)
        template = model.template(rows)
        to_profile = data.significance(template)
        if reason := self._rejection(to_profile, data.n_samples):
            fits = {name: _without_amplitudes(fit, reason) for name, fit in fits.items()}
        headline = fits[self.gas.estimator]
        amplitude = to_profile.amplitude if headline.f_gas is None else headline.f_gas
        return asdict(headline) | {
            "estimators": fits,
            "reduced_chi2": fits["profile"].reduced_chi2,
            "model_profile_uk": np.multiply(amplitude or 0.0, template),
        }

    def _rejection(self, fit: Significance, n_samples: float) -> str | None:
        """Why the fixed shape cannot be that of the gas; None if it can."""
        dof = fit.dof - 1
        if dof == 0 or fit.residual_chi2 is None:
            return None
        p_value = float(np.exp(log_p_value(fit.residual_chi2, dof, n_samples)))
        return rejected(self.gas.profile.name, fit.residual_chi2, dof, p_value)

    def _profile_snr(self, part: Stack, data: StackedProfile) -> float:
        """The S/N of one fixed shape. The shape that fits best would raise it by fitting the noise."""
        no_fit = replace(self.gas, family=None, priors={})
        any_scale = VelocityScale(slope=1.0)
        measured = weigh_gas(part, data, any_scale, no_fit, stream(self.seed, "gas")).measured
        assert measured is not None
        template = ForwardModel(measured, FixedShape(self.gas.profile)).curve(two_halo=0)
        return significance(measured.values, measured.covariance, template, measured.n_samples).snr

    def _thumbstack(self, part: Stack, data: StackedProfile) -> ThumbStack | None:
        scale = self.scale
        if scale.slope is None or scale.r is None or part.settings.probe.kind == "profile":
            return None
        # Calibrated velocities have the rms r v_rms. So a twin's v_rms gives the r of any part of its catalogue.
        calibrated_rms = float(part.catalog.require("v_los").std() * scale.slope)
        v_rms = scale.v_rms or calibrated_rms / scale.r
        factors = part.velocity_normalisation(calibrated_rms / v_rms)
        return ThumbStack(
            profile=data.values * factors,
            covariance=data.covariance * np.outer(factors, factors),
            v_rms_kms=v_rms,
            calibration_error=scale.error,
        )

    def _thermal(self, part: Stack, rows: Array | slice) -> Thermal | None:
        if self.common_beam is None:
            return None
        bands = self.common_beam.temperatures[:, rows]
        rng = stream(self.seed, "thermal")
        return Thermal(
            beam_arcmin=self.common_beam.beam.fwhm_arcmin,
            frequencies_ghz=np.array(self.frequencies_ghz) if self.frequencies_ghz else None,
            bands=tuple(_plain(part.mean_profile(rng, band)) for band in bands),
            compton_y=_plain(compton_y(part, bands, self.frequencies_ghz, rng)) if self.frequencies_ghz else None,
        )


def _without_masses(part: SplitResult) -> SplitResult:
    if part.f_gas is None:
        return part
    nothing: dict[str, Any] = dict.fromkeys(_NEED_THE_MASS)
    return replace(part, **nothing, posterior=None, estimators={}, withheld=_NO_MASS)


def _without_amplitudes(fit: GasFit, reason: str) -> GasFit:
    return GasFit(snr=fit.snr, reduced_chi2=fit.reduced_chi2, withheld=fit.withheld or reason)


def _plain(mean: StackedProfile) -> PlainMean:
    result = PlainMean(profile=mean.values, covariance=mean.covariance, free_level=mean.free_level)
    if mean.dof == 0:
        return result
    try:
        test = mean.significance()
    except InputError:  # a map without noise has a mean, but no covariance to invert
        return result
    return replace(result, chi2=test.chi2, dof=test.dof, p_value=test.p_value, snr=test.snr)
