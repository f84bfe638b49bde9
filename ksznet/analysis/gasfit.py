"""The gas fraction that a stack implies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ksznet.analysis.matched import MatchedFilter
from ksznet.analysis.stack import Stack, StackedProfile
from ksznet.catalog import Catalog
from ksznet.mocks.sky import ClusterGas
from ksznet.physics.constants import Array
from ksznet.physics.gas import GasProfile, tau500
from ksznet.sky.maps import SkyMap


@dataclass(frozen=True)
class GasFit:
    """f_gas within R500, with the sample's mean gas mass [Msun/h] and its mean σ_T ∫₀^R500 n_e dr."""

    f_gas: float
    f_gas_err: float
    snr: float
    m_gas: float
    m_gas_err: float
    tau500: float
    tau500_err: float
    reduced_chi2: float | None

    @classmethod
    def of(cls, data: StackedProfile, template: Array, catalog: Catalog, profile: GasProfile) -> "GasFit":
        """Fit the `template` for f_gas = 1 to `data`."""
        fit, m500 = data.significance(template), catalog.require("m500")
        assert fit.amplitude is not None and fit.amplitude_err is not None and fit.residual_chi2 is not None
        f_gas, error = fit.amplitude, fit.amplitude_err
        mass, tau = float(m500.mean()), float(tau500(profile, 1.0, m500, catalog.z, catalog.cosmology).mean())
        reduced = fit.residual_chi2 / (fit.dof - 1) if fit.dof > 1 else None
        return cls(f_gas, error, fit.snr, f_gas * mass, error * mass, f_gas * tau, error * tau, reduced)


@dataclass(frozen=True)
class GasModel:
    """The sky that `clusters` would make with f_gas = 1, measured exactly as `stack` measured the data.

    That carries the model through the beam, the pixels, the mask, the filter, the bins and the weights. It includes
    each cluster's neighbours, also those that the stack dropped, and it gives the velocity factor Σ w v̂² / Σ w |v̂|
    by construction. The velocities must be calibrated; if only their correlation `r_v` is known, they are scaled by it.
    """

    stack: Stack
    clusters: Catalog
    profile: GasProfile
    r_v: float = 1.0
    other_bands: Sequence[SkyMap] = ()

    @cached_property
    def filtered(self) -> Array:
        expected = replace(self.clusters, v_los=self.r_v * self.clusters.require("v_los"))
        painted = ClusterGas(expected, self.profile, 1.0, self.stack.device).ksz(self.stack.sky)
        return self.stack.filter(painted, out=painted)

    @cached_property
    def temperatures(self) -> Array:
        return self.stack.measure(self.filtered)

    @cached_property
    def matched(self) -> MatchedFilter:
        return MatchedFilter.build(self.stack, self.profile, self.other_bands)

    @cached_property
    def fluxes(self) -> Array:
        return self.matched.model_fluxes(self.filtered)

    def for_sky(self, stack: Stack, other_bands: Sequence[SkyMap] = ()) -> "GasModel":
        """The model for a stack of another sky with the same objects, mask and settings, without painting it again."""
        model = replace(self, stack=stack, other_bands=other_bands)
        vars(model).update(filtered=self.filtered, temperatures=self.temperatures)
        return model

    def template(self, rows: Array | slice = slice(None)) -> Array:
        """The stacked profile for f_gas = 1, of all objects or of some."""
        return self.stack.select(rows).stacker(self.temperatures[rows])

    def fit_profile(self, data: StackedProfile, rows: Array | slice = slice(None)) -> GasFit:
        """The paper's estimator: the amplitude of the model in the stacked profile."""
        return GasFit.of(data, self.template(rows), self.stack.catalog.select(rows), self.profile)

    def fit_matched(self, rng: np.random.Generator, rows: Array | slice = slice(None)) -> GasFit:
        """The optimal estimator."""
        data, template = self.matched.stacked(self.fluxes, rng, rows)
        return GasFit.of(data, template, self.stack.catalog.select(rows), self.profile)
