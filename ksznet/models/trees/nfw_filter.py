"""The matched filter that takes the CMB and the noise out of a map before its disks are measured."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import sici

from ksznet.errors import InputError
from ksznet.models.trees.features import RADII, Filtered, Scene
from ksznet.physics.constants import ARCMIN, Array
from ksznet.sky.filters import HighPass, MapFilter
from ksznet.sky.maps import Beam, SkyMap
from ksznet.sky.modes import Modes

USUAL_THETA_S = 1.0  # arcmin, which is what `NfwFilter.calibrated` gives on the mock
_LEVEL_RANGES = ((1000, 2500), (5000, 9000))  # the multipoles where the CMB, and where the noise dominates
_FAINT = np.array([5e-5, 2e-6])  # µK² sr in those ranges: several times any kSZ power
_THETA_S_RANGE = (0.05, 5.0)  # arcmin: from far below a pixel to more than any distant cluster
_MOST_SHARPENING = 2.0  # a measured beam ends in noise around zero, which must not be divided by
_LEAST_RATIO = 1e-6  # keeps the logarithm finite where a trial filter leaves no signal


@dataclass(frozen=True, eq=False)
class NfwFilter:
    """Ψ(ℓ) = σ² τ(ℓ) B(ℓ) / P(ℓ) for a projected NFW profile τ (Gong & Bean 2024, Eqs. 3–5).

    Scales above 30′ are taken out first, and σ² makes the filtered profile's centre 1.

    Args:
        theta_s: The profile's scale [arcmin].
        response: B, the beam times the pixel window, from ℓ = 0.
        power: P [µK² sr], the spectrum of the CMB and the noise, from ℓ = 0.
    """

    theta_s: float
    response: Array
    power: Array

    @property
    def gain(self) -> Array:
        """Ψ from ℓ = 0."""
        ell = np.arange(len(self.power))
        template = nfw_transform(ell, self.theta_s) * self.response
        gain = HighPass()(ell) * template / self.power
        centre = np.sum(ell / (2 * np.pi) * gain * template)
        return gain / centre

    def apply(self, sky: SkyMap, apertures: bool = False, beam: Beam | None = None) -> tuple[Filtered, Array]:
        """Filter a map.

        Args:
            sky: The map [µK].
            apertures: Whether the high-passed map is wanted too.
            beam: If this is given, the map is first brought from its own beam to this one.

        Returns:
            The filtered maps, and the map's levels: its C_ℓ [µK² sr] where the CMB, and where the noise dominates.
        """
        modes = self._modes(sky)
        change = 1.0 if beam is None or sky.beam is None else _beam_change(sky.beam(modes.ell), beam(modes.ell))
        filled = sky.values if sky.good is None else MapFilter(sky, None)(sky.values)
        coefficients = modes.forward(filled)
        matched = modes.backward([coefficients], [change * self.gain[: modes.lmax + 1]])
        high_passed = modes.backward([coefficients], [change * HighPass()(modes.ell)]) if apertures else None

        unmasked_share = 1 if sky.good is None else sky.good.mean()
        spectrum = change**2 * modes.spectrum(coefficients, coefficients) / unmasked_share
        levels = [spectrum[min(low, modes.lmax // 2) : high].mean() for low, high in _LEVEL_RANGES]
        return Filtered(matched, high_passed), np.array(levels)

    def calibrated(self, scene: Scene, true_disks: Array) -> NfwFilter:
        """The filter whose θs makes the filtered outer disks of a noise-free scene match `true_disks` on average.

        The average follows each cluster's velocity, so that it picks out the cluster's own signal.
        """
        modes = self._modes(scene.sky)
        velocity = np.asarray(scene.v_true)
        coefficients = modes.forward(scene.sky.values)

        def excess(log_theta_s: float) -> float:
            trial = replace(self, theta_s=np.exp(log_theta_s))
            filtered = modes.backward([coefficients], [trial.gain])
            disks = scene.annuli([filtered], [0, RADII["outer"]]).means[0, :, 0]
            ratio = disks @ velocity / (true_disks @ velocity)
            return float(np.log(max(ratio, _LEAST_RATIO)))

        try:
            log_theta_s = brentq(excess, *np.log(_THETA_S_RANGE), xtol=0.01)
        except ValueError:
            raise InputError(
                "the map shows no kSZ signal at the halos; check that it is their pure kSZ map, in their frame"
            ) from None
        return replace(self, theta_s=float(np.exp(log_theta_s)))

    def _modes(self, sky: SkyMap) -> Modes:
        return Modes.of(sky.geometry, lmax=len(self.power) - 1)


def nfw_transform(ell: Array, theta_s: float) -> Array:
    """A projected NFW profile's τ(ℓ) = 2π θs² (sin x (π/2 − Si x) − cos x Ci x) at x = ℓ θs, for θs in arcmin."""
    x = np.maximum(ell, 1) * theta_s * ARCMIN
    si, ci = sici(x)
    return 2 * np.pi * (theta_s * ARCMIN) ** 2 * (np.sin(x) * (np.pi / 2 - si) - np.cos(x) * ci)


def _beam_change(own: Array, wanted: Array) -> Array:
    """The gain that turns one b_ℓ into another."""
    return wanted / np.maximum(own, wanted / _MOST_SHARPENING + np.finfo(float).tiny)


def level_mismatch(levels: Array, reference: Array) -> float:
    """The largest factor between two maps' CMB or noise amplitudes, blind to their kSZ."""
    log_power_ratio = np.log((levels + _FAINT) / (reference + _FAINT))
    return float(np.exp(np.abs(log_power_ratio).max() / 2))
