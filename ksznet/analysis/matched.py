"""The optimal stack: a matched filter over one or more frequencies, weighted by mass and velocity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ksznet.analysis.stack import Stack, StackedProfile, resampled, smooth_variance
from ksznet.physics.constants import ARCMIN, Array
from ksznet.physics.gas import GasProfile, integrated_tau, ksz_temperature, temperature_kev
from ksznet.sky.maps import SkyMap
from ksznet.sky.modes import Modes
from ksznet.sky.paint import Stamps
from ksznet.stats.stacking import Stacker

_QUIETEST = (5 * ARCMIN) ** 2  # µK² sr. On a quieter map, the filter would lean on scales that the pixels distort.
_FAINTEST_RESPONSE = 0.05
_TSZ_SCATTER = 0.35  # of a cluster's thermal SZ about the trend with mass
_TYPICAL_F_GAS = 0.1  # for the variance that velocity errors add


@dataclass(frozen=True)
class MatchedFilter:
    """Each cluster's kSZ flux, by Ψ(ℓ) ∝ u(ℓ θ500) bᵀ C⁻¹.

    u is the gas profile's transform, b holds each band's beam, and C is the bands' measured spectrum. The first band
    is the stack's own map, and all bands share its pixels and its mask.
    """

    stack: Stack
    profile: GasProfile
    modes: Modes
    gains: Array  # (bands, ℓ): bᵀ C⁻¹ over the first band's beam, which the stamps supply
    responses: Array  # (bands, ℓ)
    coefficients: list[Array]

    @classmethod
    def build(cls, stack: Stack, profile: GasProfile, other_bands: Sequence[SkyMap] = ()) -> "MatchedFilter":
        sky, high_pass = stack.sky, stack.settings.high_pass
        ell = np.arange(sky.geometry.lmax + 1)
        modes = Modes.of(sky.geometry, int(np.count_nonzero(sky.response(ell) > _FAINTEST_RESPONSE)))
        coefficients = [
            modes.forward(values) for values in (stack.filtered, *(stack.filter(b.values) for b in other_bands))
        ]

        spectra = np.array([[modes.spectrum(a, b) for a in coefficients] for b in coefficients]).T
        spectra /= 1 if sky.good is None else sky.good.mean()
        eigenvalues, vectors = np.linalg.eigh(spectra)
        inverse = (vectors / np.maximum(eigenvalues, _QUIETEST)[:, None]) @ vectors.transpose(0, 2, 1)
        passed = high_pass(modes.ell) if high_pass else np.ones(modes.lmax + 1)
        responses = np.array([band.response(modes.ell) * passed for band in (sky, *other_bands)])
        # The extra factor fades the gain where the high-pass filter shuts, and the mask's leakage would take over.
        gains = np.einsum("lab,bl->al", inverse, responses) / sky.response(modes.ell) * passed
        return cls(stack, profile, modes, gains, responses, coefficients)

    @cached_property
    def fluxes(self) -> Array:
        """The data's flux within R500 of each cluster [µK sr]."""
        return self._fluxes(self.modes.backward(self.coefficients, list(self.gains)))

    def model_fluxes(self, filtered: Array) -> Array:
        """The same for a filtered sky with the CMB's frequency spectrum, given as the first band sees it."""
        first = self.stack.sky.response(self.modes.ell)
        passed = self.responses[0] / first
        gain = np.divide(
            (self.gains * self.responses).sum(0), first * passed, out=np.zeros_like(first), where=passed > 0
        )
        return self._fluxes(self.modes.filter(filtered, gain))

    @cached_property
    def information(self) -> Array:
        """One over the variance that the maps give each flux: ∫ ℓ dℓ / 2π u² bᵀ C⁻¹ b."""
        theta500, ell = self.stack.catalog.theta500, self.modes.ell
        kernel = ell / (2 * np.pi) * (self.gains * self.responses).sum(0) * self.stack.sky.response(ell)
        sizes = np.geomspace(theta500.min(), theta500.max() * 1.001, 48)
        q = np.linspace(0, sizes[-1] * ell[-1], 600) ** 2 / (sizes[-1] * ell[-1])
        table = np.interp(np.outer(sizes, ell), q, self.profile.transform(q)) ** 2 @ kernel
        return np.exp(np.interp(np.log(theta500), np.log(sizes), np.log(table)))

    def stacked(self, model: Array, rng: np.random.Generator, rows: Array | slice) -> tuple[StackedProfile, Array]:
        """The one-bin stack of the data, and that of the `model_fluxes` for f_gas = 1. Their ratio is f_gas."""
        stack, information = self.stack.select(rows), self.information[rows]
        c = stack.catalog
        # The spectrum is that of the whole map, so where the map is deeper the fluxes are better than it says.
        local = smooth_variance((self.fluxes[rows] * np.sqrt(information))[:, None], stack.depth)
        information = information * local.mean() / local
        m500 = c.require("m500")
        tau = integrated_tau(m500, c.z, c.cosmology)

        # Thermal SZ cancels on average, but adds noise. Its trend is fitted away, and its scatter is weighted.
        heat, size = tau * temperature_kev(m500, c.z, c.cosmology), np.log(c.theta500 / ARCMIN)
        design = np.column_stack([np.ones(len(c)), heat / heat.mean(), heat / heat.mean() * size])
        both, variance = np.column_stack([self.fluxes[rows], model[rows]]), 1 / information
        for _ in range(2):
            root = 1 / np.sqrt(variance)[:, None]
            trend = design @ np.linalg.lstsq(design * root, both * root, rcond=1e-10)[0]
            variance = 1 / information + (_TSZ_SCATTER * trend[:, 0]) ** 2
        if c.v_los_err is not None:
            variance += ksz_temperature(_TYPICAL_F_GAS * tau, np.nan_to_num(c.v_los_err).clip(0)) ** 2

        stacker = Stacker(c.require("v_los"), (c.weights * tau / variance)[:, None], stack.device)
        data, expected = np.hsplit(both - trend, 2)
        return resampled(stacker, data, stack.regions, stack.settings.bootstraps, rng), stacker(expected)

    @cached_property
    def _stamps(self) -> Stamps:
        return Stamps.of_gas(self.profile, self.stack.catalog.theta500, self.stack.sky)

    def _fluxes(self, weighted: Array) -> Array:
        geometry = self.stack.sky.geometry
        geometry.scale_rings(weighted, geometry.area)
        return (
            self._stamps.project(geometry, geometry.locate(self.stack.catalog), weighted, self.stack.device)
            / self.information
        )
