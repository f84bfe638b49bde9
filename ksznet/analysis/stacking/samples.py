"""The numbers that a whole stack and each of its splits share."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ksznet.analysis.stacking.gasfit import GasFitSettings, GasModel
from ksznet.analysis.stacking.resampling import StackedProfile
from ksznet.analysis.stacking.result import PlainMean, SampleResult, SplitResult
from ksznet.analysis.stacking.splits import Split
from ksznet.analysis.stacking.stack import Stack
from ksznet.catalog import TRUTH, Catalog
from ksznet.errors import InputError, blaming
from ksznet.mocks.seeds import stream
from ksznet.physics.constants import Array


@dataclass(frozen=True)
class Samples:
    """A measured stack with its gas model, from which the whole sample and each split get their numbers.

    Args:
        stack: The measured objects.
        catalog: The objects before the stack's cuts.
        model: The gas model, if there can be one.
        gas: How the gas is weighed.
        seed: Names the random streams.
    """

    stack: Stack
    catalog: Catalog
    model: GasModel | None
    gas: GasFitSettings
    seed: int

    def sample(self, rows: Array | slice = slice(None)) -> tuple[StackedProfile, SampleResult]:
        """The profile of all objects or of some, and their result."""
        part = self.stack.select(rows)
        mean = part.mean_profile(stream(self.seed, "mean"))
        result = SampleResult(n_objects=len(part.catalog), unweighted=_plain_mean(mean))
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
        )
        return data, replace(result, **self._gas_fields(data, rows))

    def _gas_fields(self, data: StackedProfile, rows: Array | slice) -> dict[str, Any]:
        if self.model is None:
            return {"withheld": GasModel.lacks(self.stack)}
        fits = {"profile": self.model.fit_profile(data, rows)}
        if self.gas.estimator == "matched":
            fits["matched"] = self.model.fit_matched(stream(self.seed, "matched"), rows)
        template = self.model.template(rows)
        return asdict(fits[self.gas.estimator]) | {
            "snr_template": f"{self.gas.profile.name} ({self.gas.estimator})",
            "estimators": fits,
            "reduced_chi2": fits["profile"].reduced_chi2,
            "model_profile_uk": np.multiply(data.significance(template).amplitude or 0.0, template),
        }

    def splits(self, split: Split) -> tuple[SplitResult, ...]:
        """The result for each range of a column."""
        results = []
        for low, high, rows in split.ranges(self.stack.catalog):
            with blaming(f"{low:g} ≤ {split.column} < {high:g}"):
                if len(rows) == 0:
                    raise InputError("no object is in this range; change stack.split_edges")
                _, sample = self.sample(rows)
            results.append(SplitResult(**vars(sample), column=split.column, low=low, high=high))
        return tuple(results)

    def injected_profile(self) -> Array | None:
        """The profile that a mock's injected gas gives with the true velocities, if both are known."""
        v_true = self.catalog.v_true
        if self.model is None or self.gas.injected is None or v_true is None or not np.isfinite(v_true).all():
            return None
        truth = GasModel(self.stack, self.catalog.with_velocities(v_true, TRUTH), self.gas.profile)
        return self.gas.injected * truth.template()

    def objects(self) -> Catalog:
        """The stacked objects, with their measurements as further columns."""
        stack = self.stack
        columns = {"stack_weight": stack.weights, "region": stack.regions, "temperatures": stack.temperatures}
        if self.model and self.gas.estimator == "matched":
            columns["flux"] = self.model.matched.fluxes
            columns["flux_err"] = self.model.matched.information**-0.5
        return stack.catalog.with_columns(columns)


def _plain_mean(mean: StackedProfile) -> PlainMean:
    result = PlainMean(profile=mean.values, covariance=mean.covariance, free_level=mean.free_level)
    if mean.dof == 0:
        return result
    try:
        test = mean.significance()
    except InputError:  # a map without noise has a mean, but no covariance to invert
        return result
    return replace(result, chi2=test.chi2, dof=test.dof, p_value=test.p_value, snr=test.snr)
