"""Velocities from the linear continuity equation, v(k) = i aHf k δ(k) / k²."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from ksznet.physics.constants import Array
from ksznet.physics.theory import matter_power
from ksznet.velocity.cubes import CubeShape, cut_cubes
from ksznet.velocity.volume import FLOOR, Volume

Kernel = Callable[[Array], Array]

_LINEAR_K = 0.1  # h/Mpc; the bias is fitted below this
# Mpc/h, in real and in redshift space. On smaller scales the tracers no longer follow the linear flow.
_DAMPING = {False: 4.0, True: 8.5}
_KAISER_PASSES = 2


def _overdensity(volume: Volume) -> Array:
    """δ on the volume's mesh, up to a constant. It fades to 0 where n̄ is low."""
    total = volume.mesh.n_nodes if volume.expected is None else volume.expected.sum(dtype=float)
    field = volume.mesh.deposit(volume.tracers, volume.weights * (total / volume.weights.sum()))
    if volume.expected is not None:
        _contrast(field.ravel(), volume.expected.ravel(), 3 * FLOOR * volume.density)
    return field


@dataclass(frozen=True)
class LinearField:
    """The density of a volume's tracers, and the flow that linear theory derives from it."""

    volume: Volume
    known_bias: float | None = None

    @cached_property
    def spectrum(self) -> Array:
        """δ(k) as observed."""
        return self.volume.mesh.forward(_overdensity(self.volume))

    @cached_property
    def growth_rate(self) -> float:
        return float(self.volume.cosmology.growth_rate(self.volume.redshift))

    @cached_property
    def velocity_unit(self) -> float:
        """aHf: km/s per Mpc/h of linear displacement."""
        return self.growth_rate * float(self.volume.cosmology.conformal_hubble(self.volume.redshift))

    @cached_property
    def bias(self) -> float:
        """The known bias, or the one that fits the tracers' power on linear scales, Kaiser's boost included."""
        if self.known_bias is not None:
            return self.known_bias
        volume, mesh = self.volume, self.volume.mesh
        k_max = max(_LINEAR_K, 4 * np.pi / mesh.lengths.min())
        axes = [np.flatnonzero(np.abs(k.ravel()) < k_max) for k in mesh.wavevectors]
        k = np.sqrt(
            sum(np.square(k) for k in np.ix_(*(k.ravel()[i] for k, i in zip(mesh.wavevectors, axes, strict=True))))
        )
        used = (k < k_max) & (k > k_max / 5)
        signal_share, noise_share = 1.0, 1.0
        if volume.expected is not None:
            relative = volume.expected[::2, ::2, ::2] / volume.density
            weight = 1 / np.maximum(relative, 3 * FLOOR)
            signal_share, noise_share = float(np.mean((relative * weight) ** 2)), float(np.mean(relative * weight**2))
        power = np.abs(self.spectrum[np.ix_(*axes)][used]) ** 2 * mesh.cell**3 / mesh.n_nodes
        power = (power / self._window(k[used]) ** 2 - noise_share / volume.shot_density) / signal_share
        amplitude = power.sum() / self._matter_power(k[used]).sum()
        f = self.growth_rate if volume.redshift_space else 0.0
        return max(float(np.sqrt(max(amplitude - 4 * f**2 / 45, 0)) - f / 3), 0.5)

    @cached_property
    def real_space(self) -> Array:
        """δ(k) with Kaiser's distortion taken out: the solution of δ + β ∂²_∥ ∇⁻² δ = δ_observed."""
        volume, mesh = self.volume, self.volume.mesh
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
            distortion = mesh.forward(_radial_curvature(potential, volume.observer / mesh.cell))
            solution += relaxation * (self.spectrum - solution - distortion)
        return solution

    def wiener(self, k: Array) -> Array:
        """The filter that best recovers the linear field from these tracers, given their shot noise."""
        boost = self.growth_rate * 0.6 if self.volume.redshift_space else 0.0  # ⟨μ²⟩ = 3/5 for radial velocities
        signal = (self.bias + boost) ** 2 * self._matter_power(k)
        return signal / (signal + 1 / self.volume.shot_density) * gaussian(_DAMPING[self.volume.redshift_space])(k)

    def potential(self, kernel: Kernel, axis: int | None = None) -> Array:
        """The field whose gradient is the displacement [Mpc/h] smoothed by `kernel`, or that gradient along `axis`."""
        mesh = self.volume.mesh
        return mesh.backward(
            mesh.filter(self.real_space, lambda k: kernel(k) / self.bias / (k * self._window(k)) ** 2, axis)
        )

    def velocities(self, positions: Array, kernel: Kernel) -> Array:
        """Line-of-sight velocities [km/s] at `positions`."""
        mesh, directions = self.volume.mesh, self.volume.lines_of_sight(positions)
        velocities = np.zeros(len(positions))
        for axis in np.flatnonzero(directions.any(0)):
            velocities += directions[:, axis] * mesh.sample(self.potential(kernel, int(axis)), positions)
        return self.velocity_unit * velocities

    def _matter_power(self, k: Array) -> Array:
        return matter_power(k, self.volume.redshift, self.volume.cosmology)

    def _window(self, k: Array) -> Array:
        """Cloud-in-cell smoothing, averaged over directions."""
        return 1 / (1 + (k * self.volume.mesh.cell) ** 2 / 12)


def gaussian(radius: float) -> Kernel:
    """Gaussian smoothing on `radius` Mpc/h."""
    return lambda k: np.exp(-0.5 * (k * radius) ** 2)


def linear_velocities(volume: Volume, smoothing: float | None = None, bias: float | None = None) -> Array:
    """The targets' velocities [km/s] from the whole volume.

    Without `smoothing` [Mpc/h] a Wiener filter suits itself to the tracers; without `bias` it is fitted to them.
    """
    field = LinearField(volume, bias)
    return field.velocities(volume.targets, field.wiener if smoothing is None else gaussian(smoothing))


def cube_linear_velocities(volume: Volume) -> Array:
    """The baseline of Tanimura et al. (2021): b = 2 and 2 Mpc/h smoothing, within each target's 250 Mpc/h cube."""
    shape, bias, smoothing = CubeShape(51, 5.0), 2.0, 2.0  # odd, so that the target sits in a cell, not on a corner
    k = np.ix_(*[2 * np.pi * np.fft.fftfreq(shape.cells, shape.cell_size)] * 3)
    modulus = np.sqrt(sum(np.square(component) for component in k) + 1e-20)
    to_centre = np.exp(1j * sum(k) * (shape.side - shape.cell_size) / 2)
    # The velocity at the centre is linear in the cube, so one kernel stands for every cube's transform.
    kernel = np.fft.fftn(1j * k[2] / modulus**2 * gaussian(smoothing)(modulus) * to_centre).real / shape.cells**3
    kernel = (kernel.ravel() * LinearField(volume).velocity_unit / bias).astype(np.float32)
    return np.concatenate(
        [np.einsum("ij,j", cubes.reshape(len(cubes), -1), kernel) for cubes in cut_cubes(volume, shape)]
    )


@numba.njit(cache=True, fastmath=True, parallel=True)
def _contrast(field: Array, expected: Array, least: float) -> None:
    for node in numba.prange(len(field)):
        field[node] = (field[node] - expected[node]) / max(expected[node], np.float32(least))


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
def _radial_curvature(f: Array, observer: Array) -> Array:
    """∂²f/∂r² in units of cells, by second differences. The mesh's faces, which are padding, stay 0."""
    result = np.zeros_like(f)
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
    return result
