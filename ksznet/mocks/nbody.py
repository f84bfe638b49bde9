"""A particle-mesh N-body box, stepped with the kick and drift factors of FastPM (Feng et al. 2016).

Those factors make large scales grow exactly as linear theory says, however few the steps.
"""

from dataclasses import dataclass

import numba
import numpy as np

from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.physics.theory import matter_power
from ksznet.velocity.mesh import Mesh, interpolate

_START = 0.1  # the scale factor at z = 9, when the mesh's scales are still linear
_H0 = 100  # km/s per Mpc/h


@dataclass(frozen=True)
class Particles:
    """One particle a mesh node, in the nodes' order. Positions are not wrapped, so neighbours can be averaged."""

    positions: Array
    velocities: Array


def linear_field(mesh: Mesh, cosmology: Cosmology, rng: np.random.Generator, fixed_amplitudes: bool = False) -> Array:
    """The spectrum of a linear density field as it would be today: Gaussian, or with only its phases random."""
    noise = mesh.forward(rng.standard_normal(mesh.shape, dtype=np.float32))
    if fixed_amplitudes:
        noise *= np.float32(mesh.n_nodes**0.5) / np.maximum(np.abs(noise), np.float32(1e-9))
    return mesh.filter(noise, lambda k: np.sqrt(matter_power(k, 0, cosmology) / mesh.cell**3))


def evolve(mesh: Mesh, linear: Array, redshift: float, cosmology: Cosmology, steps: int = 7) -> Particles:
    """Move the particles from the Zel'dovich approximation, x = q + D ψ(q), by leapfrog steps.

    Args:
        mesh: Its nodes are the particles' initial places q, and it holds their gravity.
        linear: The spectrum of the linear density today, δ = −∇·ψ.
        redshift: Where the steps end.
        cosmology: Sets the growth D.
        steps: How many there are, evenly spaced in the scale factor.

    Returns:
        The particles' positions [Mpc/h] and peculiar velocities [km/s].
    """
    a = np.linspace(_START, 1 / (1 + redshift), 2 * steps + 1)  # whole steps at even indices
    z = 1 / a - 1
    growth = cosmology.growth(z)
    momentum = a**2 * cosmology.expansion(z) * cosmology.growth_rate(z) * growth  # a² dx/dt / H0 per unit displacement

    displacement = _forces(mesh, linear).reshape(-1, 3)
    positions = np.indices(mesh.shape, np.float32).reshape(3, -1).T.copy()
    positions *= np.float32(mesh.cell)
    _drift(positions, displacement, growth[0])
    momenta = np.float32(momentum[1]) * displacement
    for now in range(2, len(a), 2):
        _drift(positions, momenta, (growth[now] - growth[now - 2]) / momentum[now - 1])
        forces = _forces(mesh, density=mesh.forward(mesh.deposit(positions)))
        until = min(now + 1, len(a) - 1)  # the last kick is half a step
        kick = (momentum[until] - momentum[now - 1]) / growth[now]
        _kick(momenta, positions, forces[..., 0], forces[..., 1], forces[..., 2], 1 / mesh.cell, kick)
    momenta *= np.float32(_H0 / a[-1])  # they are velocities now
    return Particles(positions, momenta)


def _forces(mesh: Mesh, density: Array) -> Array:
    """−∇∇⁻²δ at each node, with the components on the last axis."""
    return _gradient(mesh.backward(mesh.filter(density, lambda k: 1 / k**2)), np.float32(1 / mesh.cell))


@numba.njit(inline="always", fastmath=True)
def _slope(line: Array, i: int) -> float:
    """A fourth-order difference, which unlike ik does not ring around a dense node. Negative indices wrap."""
    n = len(line)
    return (8 * (line[i + 1 - n] - line[i - 1]) - (line[i + 2 - n] - line[i - 2])) / 12


@numba.njit(cache=True, fastmath=True, parallel=True)
def _gradient(field: Array, scale: float) -> Array:
    gradient = np.empty((*field.shape, 3), np.float32)
    for i in numba.prange(field.shape[0]):
        for j in range(field.shape[1]):
            for k in range(field.shape[2]):
                gradient[i, j, k, 0] = scale * _slope(field[:, j, k], np.int64(i))
                gradient[i, j, k, 1] = scale * _slope(field[i, :, k], j)
                gradient[i, j, k, 2] = scale * _slope(field[i, j, :], k)
    return gradient


@numba.njit(cache=True, fastmath=True, parallel=True)
def _drift(positions: Array, momenta: Array, factor: float) -> None:
    for p in numba.prange(len(positions)):
        for axis in range(3):
            positions[p, axis] += factor * momenta[p, axis]


@numba.njit(cache=True, fastmath=True, parallel=True)
def _kick(momenta: Array, positions: Array, fx: Array, fy: Array, fz: Array, scale: float, factor: float) -> None:
    for p in numba.prange(len(positions)):
        x, y, z = positions[p, 0] * scale, positions[p, 1] * scale, positions[p, 2] * scale
        momenta[p, 0] += factor * interpolate(fx, x, y, z)
        momenta[p, 1] += factor * interpolate(fy, x, y, z)
        momenta[p, 2] += factor * interpolate(fz, x, y, z)
