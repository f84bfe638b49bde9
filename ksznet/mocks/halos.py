"""Halos as peaks of the linear field, moved with the particles of their Lagrangian patches."""

from functools import partial

import numba
import numpy as np

from ksznet.catalog import Points
from ksznet.mocks.nbody import Particles
from ksznet.physics.constants import RHO_CRIT, Array
from ksznet.physics.cosmology import Cosmology
from ksznet.physics.theory import halo_abundance
from ksznet.velocity.mesh import Mesh

_DEX_PER_SCALE = 0.15  # halos within this range of mass share one smoothing of the field


def find_halos(
    mesh: Mesh, linear: Array, particles: Particles, min_mass: float, redshift: float, cosmology: Cosmology
) -> tuple[Points, Array]:
    """Halos above M200m = `min_mass`, heaviest first, with the Tinker abundance; and each particle's unbound share.

    From the top down, each range of mass takes the highest peaks of the field smoothed on its Lagrangian radius,
    leaving out those inside a heavier halo's patch. Each halo takes exactly its mass from the particles of its patch,
    so the halos and what is left have the box's mass and momentum. Where patches overlap, less than 0 may be left.
    """
    mass = _ranked_masses(min_mass, mesh.lengths.prod(), redshift, cosmology)
    radius = enclosing_radius(mass, cosmology)
    scale = (np.log10(mass / min_mass) / _DEX_PER_SCALE).astype(int)

    claimed = np.zeros(mesh.shape, bool)
    unbound = np.ones(mesh.n_nodes, np.float32)
    state = np.full((len(mass), 6), np.nan)  # x, y, z, then the velocity
    for level in np.unique(scale)[::-1]:
        rows = np.flatnonzero(scale == level)
        window = partial(_top_hat, radius=np.median(radius[rows]))
        smoothed = mesh.backward(mesh.filter(linear, window))
        peaks = np.flatnonzero(_is_free_peak(smoothed, claimed))
        highest_first = peaks[np.argsort(-smoothed.ravel()[peaks])]
        state[rows] = _claim(
            peaks=highest_first,
            radii=radius[rows] / mesh.cell,
            claimed=claimed,
            unbound=unbound,
            positions=particles.positions,
            velocities=particles.velocities,
            cell=mesh.cell,
        )
    found = np.isfinite(state[:, 0])  # a coarse mesh can run out of peaks for the lightest halos
    halos = Points(positions=state[found, :3] % mesh.lengths, velocities=state[found, 3:], mass=mass[found])
    return halos, unbound


def enclosing_radius(mass: Array, cosmology: Cosmology, overdensity: float = 1) -> Array:
    """The radius R of M = (4π/3) Δ ρ_m R³.

    Args:
        mass: M [Msun/h].
        cosmology: Sets the mean density of matter, ρ_m.
        overdensity: Δ. With 1, R is the Lagrangian radius, from within which the halo's matter came.

    Returns:
        R [comoving Mpc/h].
    """
    return np.cbrt(mass / (4 * np.pi / 3 * overdensity * RHO_CRIT * cosmology.omega_m))


def _ranked_masses(min_mass: float, volume: float, redshift: float, cosmology: Cosmology) -> Array:
    """Falling masses, of which the n-th is the one that n − ½ halos in the volume are expected to exceed."""
    masses, density_above = halo_abundance(redshift, cosmology)
    log_mass = np.log(masses)
    log_count = np.log(density_above * volume)
    n_halos = np.exp(np.interp(np.log(min_mass), log_mass, log_count))
    ranks = np.arange(n_halos) + 0.5
    return np.exp(np.interp(np.log(ranks), log_count[::-1], log_mass[::-1]))


def _top_hat(k: Array, radius: float) -> Array:
    x = k * radius
    return 3 * (np.sin(x) - x * np.cos(x)) / x**3


@numba.njit(cache=True, parallel=True)
def _is_free_peak(field: Array, claimed: Array) -> Array:
    """Unclaimed overdense nodes that no neighbour tops. Negative indices wrap."""
    nx, ny, nz = field.shape
    peak = np.zeros(field.shape, np.bool_)
    for row in numba.prange(nx):
        i = np.int64(row)
        for j in range(ny):
            for k in range(nz):
                along = max(field[i, j, k - 1], field[i, j, k + 1 - nz], field[i, j - 1, k], field[i, j + 1 - ny, k])
                highest = max(along, field[i - 1, j, k], field[i + 1 - nx, j, k], 0)
                peak[i, j, k] = field[i, j, k] > highest and not claimed[i, j, k]
    return peak


@numba.njit(cache=True)
def _claim(
    peaks: Array, radii: Array, claimed: Array, unbound: Array, positions: Array, velocities: Array, cell: float
) -> Array:
    """Give each radius [cells] the next free peak, and return the mean position and velocity of its patch."""
    nx, ny, nz = claimed.shape
    state = np.full((len(radii), 6), np.nan)
    widest = (2 * int(radii.max() + 0.5) + 1) ** 3
    members = np.empty(widest, np.int64)
    shares = np.empty(widest)
    halo = 0
    for peak in peaks:
        if halo == len(radii):
            break
        i, j, k = peak // (ny * nz), peak // nz % ny, peak % nz
        if claimed[i, j, k]:
            continue
        reach = int(radii[halo] + 0.5)
        count = 0
        mean = np.zeros(6)
        for a in range(i - reach, i + reach + 1):
            for b in range(j - reach, j + reach + 1):
                for c in range(k - reach, k + reach + 1):
                    # The share of the node's cell that lies in the patch.
                    distance = np.sqrt((a - i) ** 2 + (b - j) ** 2 + (c - k) ** 2)
                    share = min(radii[halo] + 0.5 - distance, 1.0)
                    if share <= 0:
                        continue
                    particle = (a % nx * ny + b % ny) * nz + c % nz
                    for axis, wrapped in enumerate((a - a % nx, b - b % ny, c - c % nz)):
                        mean[axis] += share * (positions[particle, axis] + wrapped * cell)
                        mean[3 + axis] += share * velocities[particle, axis]
                    members[count] = particle
                    shares[count] = share
                    count += 1
                    claimed[a % nx, b % ny, c % nz] |= share >= 0.5
        total = shares[:count].sum()
        for column in range(6):  # numba takes seconds to compile the assignment of a whole row
            state[halo, column] = mean[column] / total
        n_particles = 4 * np.pi / 3 * radii[halo] ** 3
        for member in range(count):
            unbound[members[member]] -= n_particles * shares[member] / total
        halo += 1
    return state
