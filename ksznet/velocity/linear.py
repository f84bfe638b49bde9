"""Velocities from the linear continuity equation, v(k) = i aHf k δ(k) / k²."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from ksznet.physics.constants import Array
from ksznet.physics.theory import matter_power
from ksznet.velocity.photometric import LineFlow
from ksznet.velocity.shares import spectroscopic_part
from ksznet.velocity.volume import Volume

Kernel = Callable[[Array], Array]

_LINEAR_K = 0.1  # h/Mpc; the bias is fitted below this
# Mpc/h, in real and in redshift space. On smaller scales the tracers no longer follow the linear flow.
_DAMPING = {False: 4.0, True: 8.5}
_KAISER_PASSES = 2  # each shrinks the error about sevenfold
_LEAST_BIAS = 0.5  # where shot noise swamps the fit
_RADIAL_MU2 = 3 / 5  # ⟨μ²⟩ of the modes that make radial velocities


def overdensity(volume: Volume) -> Array:
    """δ on the volume's mesh, up to a constant. It fades to 0 where n̄ is low."""
    total = volume.mesh.n_nodes if volume.expected is None else volume.expected.sum(dtype=float)
    field = volume.mesh.deposit(volume.tracers, volume.weights * (total / volume.weights.sum()))
    if volume.expected is not None:
        _contrast(field, volume.expected, np.float32(volume.fade * volume.density))
    return field


@dataclass(frozen=True)
class LinearField:
    """The density of a volume's tracers, and the flow that linear theory derives from it."""

    volume: Volume
    known_bias: float | None = None

    @cached_property
    def spectrum(self) -> Array:
        """δ(k) as observed."""
        return self.volume.mesh.forward(overdensity(self.volume))

    @cached_property
    def growth_rate(self) -> float:
        """f = dln D / dln a at the volume's redshift."""
        return float(self.volume.cosmology.growth_rate(self.volume.redshift))

    @property
    def kaiser_rate(self) -> float:
        """The f of Kaiser's boost, b + f μ², which is 0 in real space."""
        return self.growth_rate if self.volume.redshift_space else 0.0

    @property
    def spectroscopic(self) -> LinearField | None:
        """The field of the spectroscopic tracers alone: this very one if all are, and None if too few are."""
        return self._spectroscopic_part if self.volume.photometric_tracers.any() else self

    @cached_property
    def _spectroscopic_part(self) -> LinearField | None:
        part = spectroscopic_part(self.volume)
        return None if part is None else LinearField(part, self.known_bias)

    @cached_property
    def velocity_unit(self) -> float:
        """aHf: km/s per Mpc/h of linear displacement."""
        return self.growth_rate * float(self.volume.cosmology.conformal_hubble(self.volume.redshift))

    @cached_property
    def bias(self) -> float:
        """The known bias, or the one that fits the tracers' power on linear scales.

        That power is ⟨(b + f μ²)² D²⟩ P, averaged over directions, where D is the damping by redshift errors. Without
        them it is (b² + 2bf/3 + f²/5) P.
        """
        if self.known_bias is not None:
            return self.known_bias
        k, power = self._large_scale_power()
        plain, mu2, mu4 = LineFlow(self).damped_moments(k) @ self._matter_power(k)
        f = self.kaiser_rate
        # Solve Σ power = b² plain + 2bf mu2 + f² mu4 by completing the square.
        shift = f * mu2 / plain
        bias = np.sqrt(max((power.sum() - f**2 * mu4) / plain + shift**2, 0)) - shift
        return max(float(bias), _LEAST_BIAS)

    @cached_property
    def real_space(self) -> Array:
        """δ(k) with Kaiser's distortion taken out: the solution of δ + β ∂²_∥ ∇⁻² δ = δ_observed."""
        volume = self.volume
        mesh = volume.mesh
        if not volume.redshift_space:
            return self.spectrum
        beta = np.float32(self.growth_rate / self.bias)
        if volume.observer is None:
            kx, ky, kz = (k.ravel() ** 2 for k in mesh.wavevectors)
            return _undo_kaiser(self.spectrum, kx, ky, kz, beta)
        relaxation = np.float32(1 / (1 + beta / 2))  # each pass shrinks the error by β / (2 + β)
        solution = self.spectrum * relaxation
        for _ in range(_KAISER_PASSES):
            potential = mesh.backward(mesh.filter(solution, lambda k: -beta / (k * mesh.cell) ** 2))
            curvature = np.zeros(mesh.shape, np.float32)
            _radial_curvature(curvature, potential, volume.observer / mesh.cell)
            distortion = mesh.forward(curvature)
            _relax(solution.ravel(), self.spectrum.ravel(), distortion.ravel(), relaxation)
        return solution

    def wiener(self, k: Array, share: Array | float = 1.0) -> Array:
        """The filter that best recovers the linear field from these tracers, given their shot noise.

        W = S / (S + 1/n̄) × exp(−k²R²/2), with the signal S = (b + f ⟨μ²⟩)² P(k).

        Args:
            k: Wavenumbers [h/Mpc].
            share: The share of the tracers that is used.

        Returns:
            W, between 0 and 1.
        """
        signal = (self.bias + self.kaiser_rate * _RADIAL_MU2) ** 2 * self._matter_power(k)
        noise = 1 / (share * self.volume.shot_density)
        return signal / (signal + noise) * self.fidelity(k)

    def fidelity(self, k: Array) -> Array:
        """How much of the linear flow even countless tracers would show: exp(−k²R²/2)."""
        return gaussian(_DAMPING[self.volume.redshift_space])(k)

    def potential(self, kernel: Kernel, axis: int | None = None) -> Array:
        """The field whose gradient is the displacement [Mpc/h] smoothed by `kernel`, or that gradient along `axis`."""

        def gain(k: Array) -> Array:
            # The window enters twice: once for the deposit, and once for the sampling that follows.
            return kernel(k) / self.bias / (k * self._window(k)) ** 2

        mesh = self.volume.mesh
        return mesh.backward(mesh.filter(self.real_space, gain, axis))

    def velocities(self, positions: Array, kernel: Kernel) -> Array:
        """Line-of-sight velocities [km/s] at `positions`."""
        mesh = self.volume.mesh
        directions = self.volume.lines_of_sight(positions)
        velocities = np.zeros(len(positions))
        for axis in np.flatnonzero(directions.any(0)):
            velocities += directions[:, axis] * mesh.sample(self.potential(kernel, int(axis)), positions)
        return self.velocity_unit * velocities

    def _large_scale_power(self) -> tuple[Array, Array]:
        """The wavenumbers of the linear modes, and the tracers' power [(Mpc/h)³] in each, less their shot noise."""
        volume = self.volume
        mesh = volume.mesh
        k_max = max(_LINEAR_K, 4 * np.pi / mesh.lengths.min())
        axes = [k.ravel() for k in mesh.wavevectors]
        indices = [np.flatnonzero(np.abs(axis) < k_max) for axis in axes]
        kx, ky, kz = np.ix_(*(axis[index] for axis, index in zip(axes, indices, strict=True)))
        k = np.sqrt(kx**2 + ky**2 + kz**2)
        used = (k < k_max) & (k > k_max / 5)  # a survey's edges distort the longest modes

        # A survey fills only part of the mesh, and δ fades where n̄ is low.
        signal_share = noise_share = 1.0
        if volume.expected is not None:
            relative = volume.expected[::2, ::2, ::2] / volume.density
            weight = 1 / np.maximum(relative, volume.fade)
            signal_share = float(np.mean((relative * weight) ** 2))
            noise_share = float(np.mean(relative * weight**2))

        raw = np.abs(self.spectrum[np.ix_(*indices)][used]) ** 2 * mesh.cell**3 / mesh.n_nodes
        signal = raw / self._window(k[used]) ** 2 - noise_share / volume.shot_density
        return k[used], signal / signal_share

    def _matter_power(self, k: Array) -> Array:
        return matter_power(k, self.volume.redshift, self.volume.cosmology)

    def _window(self, k: Array) -> Array:
        """Cloud-in-cell smoothing, averaged over directions."""
        return 1 / (1 + (k * self.volume.mesh.cell) ** 2 / 12)


def gaussian(radius: float) -> Kernel:
    """Gaussian smoothing on `radius` Mpc/h."""
    return lambda k: np.exp(-0.5 * (k * radius) ** 2)


def linear_velocities(volume: Volume, smoothing: float | None = None, bias: float | None = None) -> Array:
    """Linear theory on the whole volume, v(k) = i aHf k W(k) δ(k) / (b k²), with Kaiser's distortion taken out of δ.

    Where tracers or targets have photometric redshifts, the Wiener filter allows for that, and a target's velocity is
    the mean over the places where it may lie (see `LineFlow`). A Gaussian W takes all positions as they stand.

    Args:
        volume: The tracers and the targets.
        smoothing: The radius [Mpc/h] of a Gaussian W. By default, W is a Wiener filter suited to the tracers.
        bias: The tracers' linear bias b. By default it is fitted to their power.

    Returns:
        The targets' line-of-sight velocities [km/s], positive when receding.
    """
    field = LinearField(volume, bias)
    if smoothing is not None:
        return field.velocities(volume.targets, gaussian(smoothing))
    on_lines = volume.photometric_targets | volume.photometric_tracers.any()
    velocities = np.empty(len(volume))
    if not on_lines.all():
        velocities[~on_lines] = field.velocities(volume.targets[~on_lines], field.wiener)
    if on_lines.any():
        velocities[on_lines] = LineFlow(field).velocities(volume.select(on_lines))
    return velocities


@numba.njit(cache=True, fastmath=True, parallel=True)
def _contrast(field: Array, expected: Array, least: np.float32) -> None:
    """Turn counts into (n − n̄) / max(n̄, least), in place.

    Tracers near a mask's edge spill onto nodes beyond it. Where they are far denser than `least`, as they are close to
    the observer of a flux-limited survey, that would raise a wall. So such a node is judged by its neighbours' n̄.
    """
    for row in numba.prange(field.shape[0]):
        i = np.int64(row)
        for j in range(field.shape[1]):
            for k in range(field.shape[2]):
                scale = max(expected[i, j, k], least)
                if scale == least and field[i, j, k] > 0:
                    around = expected[max(i - 1, 0) : i + 2, max(j - 1, 0) : j + 2, max(k - 1, 0) : k + 2]
                    scale = max(around.max() - least, least)
                field[i, j, k] = (field[i, j, k] - expected[i, j, k]) / scale


@numba.njit(cache=True, fastmath=True, parallel=True, error_model="numpy")
def _undo_kaiser(spectrum: Array, kx2: Array, ky2: Array, kz2: Array, beta: np.float32) -> Array:
    """δ(k) / (1 + β μ²), for a line of sight along z."""
    result = np.empty_like(spectrum)
    for i in numba.prange(len(kx2)):
        for j in range(len(ky2)):
            for k in range(len(kz2)):
                k2 = kx2[i] + ky2[j] + kz2[k] + np.float32(1e-20)
                result[i, j, k] = spectrum[i, j, k] * (k2 / (k2 + beta * kz2[k]))
    return result


@numba.njit(cache=True, fastmath=True, parallel=True)
def _relax(solution: Array, observed: Array, distortion: Array, relaxation: np.float32) -> None:
    """Move `solution` towards observed − distortion, in place and without arrays in between."""
    for i in numba.prange(len(solution)):
        solution[i] += relaxation * (observed[i] - solution[i] - distortion[i])


@numba.njit(cache=True, fastmath=True, parallel=True)
def _radial_curvature(result: Array, f: Array, observer: Array) -> None:
    """Write ∂²f/∂r² = Σ xᵢ xⱼ ∂ᵢ∂ⱼ f / r² in units of cells, by second differences, but not on the mesh's faces."""
    for row in numba.prange(1, f.shape[0] - 1):
        i = np.int64(row)
        for j in range(1, f.shape[1] - 1):
            for k in range(1, f.shape[2] - 1):
                x, y, z = i - observer[0], j - observer[1], k - observer[2]
                total = x * x * (f[i + 1, j, k] + f[i - 1, j, k] - 2 * f[i, j, k])
                total += y * y * (f[i, j + 1, k] + f[i, j - 1, k] - 2 * f[i, j, k])
                total += z * z * (f[i, j, k + 1] + f[i, j, k - 1] - 2 * f[i, j, k])
                total += x * y / 2 * (f[i + 1, j + 1, k] + f[i - 1, j - 1, k] - f[i + 1, j - 1, k] - f[i - 1, j + 1, k])
                total += x * z / 2 * (f[i + 1, j, k + 1] + f[i - 1, j, k - 1] - f[i + 1, j, k - 1] - f[i - 1, j, k + 1])
                total += y * z / 2 * (f[i, j + 1, k + 1] + f[i, j - 1, k - 1] - f[i, j + 1, k - 1] - f[i, j - 1, k + 1])
                result[i, j, k] = total / (x * x + y * y + z * z + 1e-9)
