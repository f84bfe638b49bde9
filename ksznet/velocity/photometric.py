"""Linear theory where distances are uncertain: the flow along each target's line, and where on it the target lies.

A photometric redshift moves an object along the line of sight by a Gaussian of width σ. That damps the tracers' field
by D = ⟨exp(−k∥² σ² / 2)⟩, and makes a target's velocity an average over the places where it may be.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy.fft
from scipy.ndimage import map_coordinates

from ksznet.physics.constants import Array
from ksznet.physics.theory import matter_power
from ksznet.velocity.lines import RING_AREAS, RINGS, Lines, Rings
from ksznet.velocity.volume import Volume

if TYPE_CHECKING:
    from ksznet.velocity.linear import LinearField

SEGMENTS = 45  # of the line on which a target may lie
SEGMENTS_PER_SIGMA = 8  # so that line reaches 2.75σ each way, and holds 99.5% of the probability
_LEAST_SIGMA = 1.0  # Mpc/h, which gives a spectroscopic target a line too
_BATCH = 4096  # targets, whose lines then take a few MB

_LONG_SEGMENTS = 64  # of the longer line, which holds the photometric tracers that bear on the shorter one
_KERNEL_REACH = 3.5  # of the tracers' σ
_SHARES = np.linspace(0, 1, 17) ** 3  # spectroscopic shares, for which the gain is tabulated; small ones matter most
_ALONG = np.linspace(0, 0.5, 251)  # k∥ [h/Mpc], likewise
_ACROSS = np.geomspace(1e-3, 1, 60)  # k⊥ [h/Mpc], over which it is summed

# Galaxies and halos correlate as ξ = (r₀ / r)^1.8. This is r₀ [Mpc/h] for b σ8 = 1, from BOSS's 7.5 Mpc/h at 1.3.
_CORRELATION_LENGTH = 5.6
_CORRELATION_SLOPE = 1.8
_PROJECTION = 3.68  # ∫ ξ dr∥ = this × r⊥ ξ(r⊥) for that slope


class LineFlow:
    """The flow along the targets' lines of sight, from tracers of which any share is photometric.

    With Ψ_spec the Wiener flow from the spectroscopic tracers and Ψ_all that from all, at their measured places,

        Ψ(k∥) = Ψ_spec + G(k∥) (Ψ_all − Ψ_spec),

    where G gives the least expected error. It is 1 for waves much longer than σ, and falls to 0 for short ones.

    Args:
        field: The field of all tracers.
        spectroscopic: That of the spectroscopic ones, if there are enough. It is `field` itself if all are.
    """

    def __init__(self, field: "LinearField", spectroscopic: "LinearField | None") -> None:
        self.field = field
        self.spectroscopic = spectroscopic
        self.volume = field.volume
        self.is_blurred = spectroscopic is not field

    def flows(self, lines: Lines) -> Array:
        """The mean of Ψ∥ [Mpc/h] over each segment."""
        return self.spectroscopic_flows(lines) + self.photometric_flows(lines)

    def spectroscopic_flows(self, lines: Lines) -> Array:
        """Ψ_spec [Mpc/h] in each segment."""
        if self.spectroscopic is None:
            return np.zeros_like(lines.offsets)
        return lines.slopes(self.volume.mesh, self._spectroscopic_potential)

    def photometric_flows(self, lines: Lines, potential: Array | None = None) -> Array:
        """G (Ψ_all − Ψ_spec) [Mpc/h] in each segment. Another `potential` may stand for that of the difference."""
        if not self.is_blurred:
            return np.zeros_like(lines.offsets)
        reach = lines.offsets[:, -1] + _KERNEL_REACH * self.tracer_sigma
        long_lines = Lines(lines.centres, lines.directions, 2 * reach / _LONG_SEGMENTS, _LONG_SEGMENTS)
        raw = long_lines.slopes(self.volume.mesh, self._difference if potential is None else potential)

        k = 2 * np.pi * np.fft.rfftfreq(_LONG_SEGMENTS) / long_lines.steps[:, None]
        share = np.interp(self.spectroscopic_share(lines.centres), _SHARES, np.arange(len(_SHARES)))
        gain = _interpolate(self._gain, share[:, None], k / _ALONG[1])
        filtered = scipy.fft.irfft(scipy.fft.rfft(raw) * gain)
        places = lines.offsets / long_lines.steps[:, None] + (_LONG_SEGMENTS - 1) / 2
        return _interpolate(filtered, np.arange(len(filtered))[:, None], places)

    def spectroscopic_share(self, positions: Array) -> Array:
        """The share of the tracers around these positions that is spectroscopic."""
        if self.spectroscopic is None:
            return np.zeros(len(positions))
        part = self.spectroscopic.volume
        total = self.volume.density * self.volume.relative_density(positions)
        own = part.density * part.relative_density(positions)
        return np.divide(own, total, out=np.zeros(len(positions)), where=own > 0).clip(0, 1)

    def neighbours(self, lines: Lines) -> tuple[Array, Array]:
        """The spectroscopic tracers around each segment, as `Rings.profiles`, and their n̄ there [(h/Mpc)³]."""
        if self.spectroscopic is None:
            return np.zeros((*lines.offsets.shape, len(RINGS)), np.float32), np.zeros_like(lines.offsets)
        part = self.spectroscopic.volume
        if part.expected is None:
            return self._rings.profiles(lines), np.full_like(lines.offsets, part.density)
        return self._rings.profiles(lines), lines.sample(part.mesh, part.expected)

    def prior(self, profiles: Array, density: Array) -> Array:
        """How much likelier than usual a halo is in each segment, given the tracers around it.

        That is (1 + Σⱼ ξ(x − xⱼ)) / (1 + n̄ ∫ ξ dV), for the arrays of `neighbours`. The product of the factors
        1 + ξ would be overconfident, because the tracers of one clump all tell the same story.
        """
        return (1 + profiles @ self._correlations) / (1 + density * (RING_AREAS @ self._correlations))

    def posterior(self, lines: Lines) -> Array:
        """The probability that the target lies in each segment: its redshift's Gaussian times the `prior`."""
        weights = np.broadcast_to(np.exp(log_likelihood()), lines.offsets.shape)
        if self.spectroscopic is not None:
            weights = weights * self.prior(*self.neighbours(lines))
        return weights / weights.sum(axis=1, keepdims=True)

    def velocities(self, targets: Volume) -> Array:
        """The line-of-sight velocities [km/s] of some of the volume's targets: the mean flow over each posterior."""
        flows = np.empty(len(targets))
        for start in range(0, len(targets), _BATCH):
            rows = slice(start, start + _BATCH)
            lines = target_lines(targets.select(rows))
            flows[rows] = np.sum(self.posterior(lines) * self.flows(lines), axis=1)
        return self.field.velocity_unit * flows

    @cached_property
    def tracer_sigma(self) -> float:
        """The usual σ [Mpc/h] of a photometric tracer."""
        return float(np.median(np.asarray(self.volume.tracer_sigma)[self.volume.photometric_tracers]))

    @cached_property
    def _rings(self) -> Rings:
        return Rings(self.volume, ~self.volume.photometric_tracers)

    @cached_property
    def _spectroscopic_potential(self) -> Array:
        assert self.spectroscopic is not None
        return self.spectroscopic.potential(self.spectroscopic.wiener)

    @cached_property
    def _difference(self) -> Array:
        """The potential of Ψ_all − Ψ_spec."""
        potential = self.field.potential(self.field.wiener)
        return potential if self.spectroscopic is None else potential - self._spectroscopic_potential

    @cached_property
    def _correlations(self) -> Array:
        """∫ ξ dr∥ [Mpc/h], averaged over each ring."""
        cosmology = self.volume.cosmology
        amplitude = self.field.bias * cosmology.sigma8 * cosmology.growth(self.volume.redshift)
        strength = _PROJECTION * _CORRELATION_LENGTH**_CORRELATION_SLOPE * amplitude**2
        power = 3 - _CORRELATION_SLOPE
        enclosed = strength * 2 * np.pi * RINGS**power / power
        return (np.diff(enclosed, prepend=0) / RING_AREAS).astype(np.float32)

    @cached_property
    def _gain(self) -> Array:
        """G = ⟨(Ψ − Ψ_spec) Δ⟩ / ⟨Δ²⟩ with Δ = Ψ_all − Ψ_spec, summed over k⊥: shares × k∥.

        Each flow is a response times the true one, plus shot noise. The noise of the spectroscopic tracers is in both.
        """
        field = self.field
        volume = self.volume
        share = _SHARES[:, None, None]
        k = np.hypot(_ALONG[:, None], _ACROSS)
        signal = matter_power(k, volume.redshift, volume.cosmology) * volume.shot_density
        signal = signal * (field.bias + field.kaiser_rate * (_ALONG[:, None] / k) ** 2) ** 2  # over the shot noise

        sigma = np.asarray(volume.tracer_sigma)
        damping = mean_damping(sigma if self.spectroscopic is None else sigma[volume.photometric_tracers], _ALONG)
        all_filter = field.wiener(k)
        own_filter = field.wiener(k, np.maximum(share, 1e-9))
        response = all_filter * (share + (1 - share) * damping[:, None]) - own_filter
        own_noise = own_filter**2 / np.maximum(share, 1e-9)

        covariance = (field.fidelity(k) - own_filter) * response * signal - (all_filter * own_filter - own_noise)
        variance = response**2 * signal + all_filter**2 - 2 * all_filter * own_filter + own_noise
        weight = _ACROSS**2 / k**4 * matter_power(k, volume.redshift, volume.cosmology) / signal  # k⊥ dk⊥ / k⁴
        total = np.sum(weight * variance, axis=-1)
        gain = np.sum(weight * covariance, axis=-1) / np.maximum(total, 1e-9 * total.max(axis=0))
        return gain.astype(np.float32)


def target_lines(volume: Volume) -> Lines:
    """The stretch of its line of sight on which each of the volume's targets may lie."""
    sigma = np.zeros(len(volume)) if volume.sigma is None else volume.sigma[volume.rows]
    steps = np.maximum(sigma, _LEAST_SIGMA) / SEGMENTS_PER_SIGMA
    return Lines(volume.targets, volume.lines_of_sight(volume.targets), steps, SEGMENTS)


def log_likelihood() -> Array:
    """−x² / 2 for each segment of a target's line, where x is its offset in units of the target's σ."""
    offsets = (np.arange(SEGMENTS, dtype=np.float32) - SEGMENTS // 2) / SEGMENTS_PER_SIGMA
    return -(offsets**2) / 2


def mean_damping(sigma: Array, k: Array) -> Array:
    """D = ⟨exp(−k² σ² / 2)⟩ over objects with the errors `sigma` [Mpc/h], at each k∥ [h/Mpc]."""
    typical = np.quantile(sigma, (np.arange(32) + 0.5) / 32)  # they stand for all
    return np.exp(-0.5 * (k[..., None] * typical) ** 2).mean(axis=-1)


def _interpolate(table: Array, rows: Array, columns: Array) -> Array:
    """`table` between its entries. Beyond its ends it keeps their values."""
    return map_coordinates(table, np.broadcast_arrays(rows, columns), order=1, mode="nearest")
