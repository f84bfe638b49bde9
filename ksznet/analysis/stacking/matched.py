"""The optimal stack: a matched filter over one or more frequencies, weighted by mass and velocity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ksznet.analysis.stacking.bands import Bands
from ksznet.analysis.stacking.resampling import resampled
from ksznet.analysis.stacking.stack import Stack
from ksznet.analysis.stacking.weights import smooth_variance
from ksznet.catalog import Catalog
from ksznet.physics.constants import ARCMIN, Array
from ksznet.physics.gas import GasProfile, integrated_tau, ksz_temperature, temperature_kev
from ksznet.sky.discs import chord
from ksznet.sky.maps import SkyMap
from ksznet.sky.paint import Stamps
from ksznet.sky.ring_sums import weighted_sums
from ksznet.stats.stacking import Stacker

_QUIETEST = (5 * ARCMIN) ** 2  # µK² sr. On a quieter map, the filter would lean on scales that the pixels distort.
_TSZ_SCATTER = 0.35  # of a cluster's thermal SZ about the trend with mass
_TYPICAL_F_GAS = 0.1  # for the variance that velocity errors add
_CREDIBLE_ERROR = 0.2  # of the median v_los_err. A smaller one stands for "not known", and would win all the weight.
_SIZES = 48  # nodes in θ500 and in ℓ θ500, between which the information is interpolated
_WAVENUMBERS = 600


@dataclass(frozen=True)
class MatchedFilter:
    """Each cluster's kSZ flux, by Ψ(ℓ) ∝ u(ℓ θ500) bᵀ C⁻¹.

    u is the gas profile's transform, b holds each band's beam, and C is the bands' measured spectrum. The first band
    is the stack's own map, and all bands share its pixels and its mask.

    Attributes:
        bands: The transformed maps.
        profile: The shape of the gas.
        gains: bᵀ C⁻¹ over the first band's beam, which the stamps supply, as (bands, ℓ).
        responses: Each band's beam, pixel window and high-pass filter, as (bands, ℓ).
    """

    bands: Bands
    profile: GasProfile
    gains: Array
    responses: Array

    @classmethod
    def build(cls, stack: Stack, profile: GasProfile, other_bands: Sequence[SkyMap] = ()) -> MatchedFilter:
        """The filter for the spectrum that the stack's map and the `other_bands` have."""
        bands = Bands.of(stack, other_bands)
        eigenvalues, vectors = np.linalg.eigh(bands.spectra())
        floored = np.maximum(eigenvalues, _QUIETEST)
        inverse = (vectors / floored[:, None]) @ vectors.transpose(0, 2, 1)

        high_pass = stack.filter.high_pass
        passed = high_pass(bands.modes.ell) if high_pass else 1.0
        responses = bands.responses * passed
        # The extra factor fades the gain where the high-pass filter shuts, and the mask's leakage would take over.
        gains = np.einsum("lab,bl->al", inverse, responses) / bands.responses[0] * passed
        return cls(bands, profile, gains=gains, responses=responses)

    @property
    def stack(self) -> Stack:
        """The objects and the first band."""
        return self.bands.stack

    @cached_property
    def fluxes(self) -> Array:
        """The data's flux within R500 of each cluster [µK sr]."""
        return self._fluxes(self.bands.modes.backward(self.bands.coefficients, list(self.gains)))

    def model_fluxes(self, filtered: Array) -> Array:
        """The same for a filtered sky with the CMB's frequency spectrum, given as the first band sees it."""
        already_applied = self.responses[0]
        gain = np.divide(
            self._total_gain, already_applied, out=np.zeros_like(already_applied), where=already_applied > 0
        )
        return self._fluxes(self.bands.modes.filter(filtered, gain))

    @cached_property
    def information(self) -> Array:
        """One over the variance that the maps give each flux, ∫ ℓ dℓ / 2π u² bᵀ C⁻¹ b [1 / (µK sr)²]."""
        theta500 = self.stack.catalog.theta500
        ell = self.bands.modes.ell
        kernel = ell / (2 * np.pi) * self._total_gain * self.stack.sky.response(ell)

        sizes = np.geomspace(theta500.min(), theta500.max() * 1.001, _SIZES)  # distinct, even if all θ500 are equal
        highest = sizes[-1] * ell[-1]
        q = np.linspace(0, highest, _WAVENUMBERS) ** 2 / highest
        transforms = np.interp(np.outer(sizes, ell), q, self.profile.transform(q))
        by_size = transforms**2 @ kernel
        return np.exp(np.interp(np.log(theta500), np.log(sizes), np.log(by_size)))

    def detection(self, rng: np.random.Generator, rows: Array | slice = slice(None)) -> float:
        """The S/N of the weighted stack of the fluxes, which gas makes positive. It needs no model of the amplitude."""
        part = self.stack.select(rows)
        stacker, measured, _ = self.weigh(np.zeros(len(self.fluxes)), rows)
        stacked = resampled(stacker, measured, part.regions, part.settings.bootstraps, rng)
        return stacked.significance(template=np.array([-1.0])).snr

    def weigh(self, model: Array, rows: Array | slice) -> tuple[Stacker, Array, Array]:
        """Prepare the fluxes for stacking, with weights wᵢ = τᵢ / σᵢ² for an expected optical depth τᵢ.

        Args:
            model: The `model_fluxes` for f_gas = 1.
            rows: Which of the stack's objects.

        Returns:
            The stacker, the data's fluxes and the model's, each as (objects, 1). Their stacks' ratio is f_gas.
        """
        part = self.stack.select(rows)
        clusters = part.catalog
        tau = integrated_tau(clusters.require("m500"), clusters.z, clusters.cosmology)

        # The spectrum is that of the whole map, so where the map is deeper the fluxes are better than it says.
        in_sigmas = self.fluxes[rows] * np.sqrt(self.information[rows])
        local = smooth_variance(in_sigmas[:, None], part.depth)
        map_variance = local / local.mean() / self.information[rows]

        both = np.column_stack([self.fluxes[rows], model[rows]])
        trend, variance = _thermal_trend(clusters, tau, both, map_variance)
        variance += ksz_temperature(_TYPICAL_F_GAS * tau, _velocity_errors(clusters)) ** 2

        weights = clusters.weights * tau / variance
        measured, expected = np.hsplit(both - trend, 2)
        return Stacker(clusters.require("v_los"), weights[:, None], part.device), measured, expected

    @property
    def _total_gain(self) -> Array:
        return (self.gains * self.responses).sum(0)

    @cached_property
    def _stamps(self) -> Stamps:
        return Stamps.of_gas(self.profile, self.stack.catalog.theta500, self.stack.sky)

    def _fluxes(self, weighted: Array) -> Array:
        geometry = self.stack.sky.geometry
        geometry.scale_rings(weighted, geometry.area)
        directions = geometry.locate(self.stack.catalog)
        stamps = self._stamps
        sums = weighted_sums(geometry, weighted, directions, stamps.radius, stamps.table, stamps.shape)
        return sums / chord(stamps.radius) ** 2 / self.information  # the table is for a radius of 1


def _thermal_trend(clusters: Catalog, tau: Array, fluxes: Array, map_variance: Array) -> tuple[Array, Array]:
    """The thermal SZ's trend with mass in each column of `fluxes`, and the first column's variance about it.

    Thermal SZ cancels on average, but adds noise. So its trend is fitted away, and its scatter is weighted.
    """
    heat = tau * temperature_kev(clusters.require("m500"), clusters.z, clusters.cosmology)
    heat /= heat.mean()
    log_size = np.log(clusters.theta500 / ARCMIN)
    design = np.column_stack([np.ones(len(clusters)), heat, heat * log_size])

    variance = map_variance
    for _ in range(2):  # the second fit knows the scatter that the first one found
        whitening = 1 / np.sqrt(variance)[:, None]
        coefficients, *_rest = np.linalg.lstsq(design * whitening, fluxes * whitening, rcond=1e-10)
        trend = design @ coefficients
        variance = map_variance + (_TSZ_SCATTER * trend[:, 0]) ** 2
    return trend, variance


def _velocity_errors(clusters: Catalog) -> Array:
    """Each `v_los_err` [km/s], with the typical one in place of any that is missing or not credible."""
    errors = clusters.v_los_err
    if errors is None or not np.isfinite(errors).any():
        return np.zeros(len(clusters))
    known = np.isfinite(errors)
    typical = max(np.median(errors[known]), 0)
    return np.where(known & (errors >= _CREDIBLE_ERROR * typical), errors, typical)
