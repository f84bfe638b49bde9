"""The gas fraction that a stack implies if the shape of the gas is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ksznet.analysis.gas.families import FEEDBACK, GasFamily
from ksznet.analysis.gas.priors import Prior
from ksznet.analysis.gas.verdict import unphysical
from ksznet.analysis.screening import screen, with_masses
from ksznet.analysis.stacking.influence import ruling_object
from ksznet.analysis.stacking.matched import MatchedFilter
from ksznet.analysis.stacking.observation import as_companion
from ksznet.analysis.stacking.resampling import StackedProfile, resampled
from ksznet.analysis.stacking.stack import Stack
from ksznet.analysis.stacking.velocity_scale import VelocityScale
from ksznet.catalog import Catalog, Cuts
from ksznet.errors import InputError
from ksznet.io.catalogs import CatalogLike, as_catalog
from ksznet.mocks.sky import ClusterGas
from ksznet.physics.constants import Array
from ksznet.physics.gas import BetaProfile, GasProfile, tau500
from ksznet.sky.convert import MapLike
from ksznet.stats.stacking import Stacker


@dataclass(frozen=True)
class GasFitSettings:
    """How the gas is weighed.

    Args:
        profile: The shape that the detection looks for. Without a `family`, it is also that of the gas.
        estimator: Of the detection, and of f_gas without a `family`: "matched", the matched filter, or "profile",
            the fit to the stacked profile of Tanimura et al. (2022).
        injected: A mock's true f_gas. With the catalogue's `v_true`, the result has the profile that it gives.
        family: The shapes over which f_gas is marginalised; None holds the shape at `profile`.
        priors: Priors by the parameters' names, in place of the family's own.
        mean_m500: The hosts' mean M500 [Msun/h], for objects that have no mass of their own.
        are_galaxies: Whether objects with masses of their own may be satellites. Those without always may.
    """

    profile: GasProfile = field(default_factory=BetaProfile)
    estimator: Literal["matched", "profile"] = "matched"
    injected: float | None = None
    family: GasFamily | None = FEEDBACK
    priors: Mapping[str, Prior] = field(default_factory=dict)
    mean_m500: float | None = None
    are_galaxies: bool = False

    def __post_init__(self) -> None:
        if self.estimator not in ("matched", "profile"):
            raise InputError(f"stack.estimator must be matched or profile, not '{self.estimator}'")
        if self.priors and self.family is None:
            raise InputError("a stack fits a fixed shape without priors; drop them, or give them to ksznet fit")
        self.profile.check()

    def with_masses(self, catalog: Catalog) -> Catalog:
        """The catalogue with `mean_m500` for each object that has no mass."""
        if self.mean_m500 is None:
            return catalog
        own = np.zeros(len(catalog)) if catalog.m500 is None else catalog.m500
        return replace(catalog, m500=np.where(own > 0, own, self.mean_m500))


@dataclass(frozen=True, kw_only=True)
class GasFit:
    """The amplitude of the gas model in a stack. Each amplitude has its error in `_err`.

    Attributes:
        f_gas: The gas mass within R500, over M500.
        f_gas_err_calibration: The part of its error that the velocities' calibration adds to the statistical one.
        snr: The detection's S/N, which does not rest on the velocities' calibration.
        m_gas: The sample's mean gas mass within R500 [Msun/h].
        tau500: The sample's mean σ_T ∫₀^R500 n_e dr.
        reduced_chi2: What the fit leaves, if there is more than one bin.
        withheld: Why the amplitudes are None, if they are.
    """

    f_gas: float | None = None
    f_gas_err: float | None = None
    f_gas_err_calibration: float | None = None
    snr: float
    m_gas: float | None = None
    m_gas_err: float | None = None
    tau500: float | None = None
    tau500_err: float | None = None
    reduced_chi2: float | None = None
    withheld: str | None = None


@dataclass(frozen=True)
class GasModel:
    """The sky that the clusters would make with f_gas = 1, measured exactly as a stack measured the data.

    That carries the model through the beam, the pixels, the mask, the filter, the bins and the weights, and it gives
    the velocity factor Σ w v̂² / Σ w |v̂| by construction.

    Args:
        stack: A stack with velocities and masses, on a temperature map with a beam.
        clusters: The objects whose gas is painted: those of the stack, and their neighbours that it dropped as masked.
        profile: The shape of the gas.
        r_v: The velocities' correlation with the truth, in place of the one that they record; see `VelocityScale`.
            Without either, a fit has an S/N but no f_gas.
        other_bands: Maps at other frequencies, for the matched filter.
    """

    stack: Stack
    clusters: CatalogLike
    profile: GasProfile
    r_v: float | None = None
    other_bands: Sequence[MapLike] = ()

    def __post_init__(self) -> None:
        if lacking := self.lacks(self.stack):
            raise InputError(lacking)
        VelocityScale.of(self.stack.catalog.provenance, self.r_v)  # a wrong r_v fails before the work
        self.profile.check()

    @staticmethod
    def lacks(stack: Stack) -> str | None:
        """Why there can be no gas model for this stack; None if there can be one."""
        if stack.is_plain:
            return "a gas fit needs velocities (catalog.columns.v_los) and a temperature map"
        if stack.catalog.m500 is None or not (stack.catalog.m500 > 0).all():
            return "a gas fit needs a mass for every object (catalog.columns.m500), or their mean (catalog.mean_m500)"
        if stack.sky.beam is None:
            return "a gas fit needs the map's beam (map.beam_file, or map.beam_arcmin if it is Gaussian)"
        return None

    @cached_property
    def painted(self) -> Catalog:
        """The clusters without the outliers, which would otherwise reach the fit through their neighbours."""
        clusters = as_catalog(self.clusters, self.stack.catalog.cosmology)
        uncounted = Cuts()  # the stack has dropped and counted the same rows
        return screen(with_masses(clusters, uncounted), uncounted, velocities=True, masses=True)

    @property
    def scale(self) -> VelocityScale:
        """What is known of the velocities' calibration."""
        return VelocityScale.of(self.stack.catalog.provenance, self.r_v)

    @cached_property
    def filtered(self) -> Array:
        """The model's map [µK], after the stack's filter."""
        slope = self.scale.slope or 1.0  # any slope gives the same S/N
        expected = replace(self.painted, v_los=slope * self.painted.require("v_los"))
        values = ClusterGas(expected, self.profile, 1.0, self.stack.device).ksz(self.stack.sky)
        return self.stack.filter(values, out=values)

    @cached_property
    def temperatures(self) -> Array:
        """The model measured around each object, (objects, bins)."""
        return self.stack.measure(self.filtered)

    @cached_property
    def matched(self) -> MatchedFilter:
        """The matched filter for this profile and these bands."""
        bands = [as_companion(band, like=self.stack.sky) for band in self.other_bands]
        return MatchedFilter.build(self.stack, self.profile, bands)

    @cached_property
    def fluxes(self) -> Array:
        """The model through the matched filter [µK sr]."""
        return self.matched.model_fluxes(self.filtered)

    def for_sky(self, stack: Stack, other_bands: Sequence[MapLike] = ()) -> GasModel:
        """The model for a stack of another sky with the same objects, mask and settings, without painting it again."""
        model = replace(self, stack=stack, other_bands=other_bands)
        vars(model).update(filtered=self.filtered, temperatures=self.temperatures)
        return model

    def template(self, rows: Array | slice = slice(None)) -> Array:
        """The stacked profile for f_gas = 1, of all objects or of some."""
        return self.stack.select(rows).stacker(self.temperatures[rows])

    def fit_profile(self, data: StackedProfile, rows: Array | slice = slice(None)) -> GasFit:
        """The amplitude of the model t in the stacked profile d (Tanimura et al. 2022), f_gas = tᵀC⁻¹d / tᵀC⁻¹t.

        Args:
            data: The stacked profile of `rows`, with its covariance C.
            rows: Which of the stack's objects; by default all.

        Returns:
            f_gas, and what follows from it.
        """
        part = self.stack.select(rows)
        return self._fit(part, part.stacker, data, measured=part.temperatures, expected=self.temperatures[rows])

    def fit_matched(self, rng: np.random.Generator, rows: Array | slice = slice(None)) -> GasFit:
        """The optimal estimator: f_gas = Σ wᵢ uᵢ Fᵢ / Σ wᵢ uᵢ Mᵢ, for matched-filter fluxes F and the model's M.

        Args:
            rng: Draws the resamples that give the error.
            rows: Which of the stack's objects; by default all.

        Returns:
            f_gas, and what follows from it.
        """
        part = self.stack.select(rows)
        stacker, measured, expected = self.matched.weigh(self.fluxes, rows)
        data = resampled(stacker, measured, part.regions, part.settings.bootstraps, rng)
        return self._fit(part, stacker, data, measured=measured, expected=expected)

    def _fit(self, part: Stack, stacker: Stacker, data: StackedProfile, measured: Array, expected: Array) -> GasFit:
        """Fit the stack of the `expected` values to `data`, which is the stack of the `measured` ones."""
        template = stacker(expected)
        fit = data.significance(template)
        assert fit.amplitude is not None and fit.amplitude_err is not None and fit.residual_chi2 is not None
        reduced_chi2 = fit.residual_chi2 / (fit.dof - 1) if fit.dof > 1 else None

        objects = part.catalog
        bin_weights = np.linalg.solve(data.covariance, template)
        withheld = self.scale.unknown_because or ruling_object(
            objects,
            measured=stacker.contributions(measured) @ bin_weights,
            expected=stacker.contributions(expected) @ bin_weights,
        )
        withheld = withheld or unphysical(fit.amplitude, fit.amplitude_err)
        if withheld:
            return GasFit(snr=fit.snr, reduced_chi2=reduced_chi2, withheld=withheld)

        m500 = objects.require("m500")
        mean_mass = float(m500.mean())
        mean_tau = float(tau500(self.profile, 1.0, m500, objects.z, objects.cosmology).mean())
        calibration_error = abs(fit.amplitude) * self.scale.error
        error = float(np.hypot(fit.amplitude_err, calibration_error))
        return GasFit(
            f_gas=fit.amplitude,
            f_gas_err=error,
            f_gas_err_calibration=calibration_error,
            snr=fit.snr,
            m_gas=fit.amplitude * mean_mass,
            m_gas_err=error * mean_mass,
            tau500=fit.amplitude * mean_tau,
            tau500_err=error * mean_tau,
            reduced_chi2=reduced_chi2,
        )
