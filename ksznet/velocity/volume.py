"""A periodic box and a survey behind one interface: positions, lines of sight and the expected density."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.fft import next_fast_len

from ksznet.catalog import Box, Catalog, Points, local_frames
from ksznet.errors import InputError
from ksznet.limits import require_memory
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.velocity.mesh import Mesh
from ksznet.velocity.selection import Selection

FLOOR = 0.25  # where n̄ is below this share of the typical density, δ = 0
_BOX_CELL = 4.0  # Mpc/h
SURVEY_CELL = 7.0  # interpolating on this mesh smooths n̄ as much as averaging over a 10 Mpc/h cell does
_SURVEY_PADDING = 130.0  # Mpc/h on each side, which keeps the mesh's periodic images apart


@dataclass(frozen=True)
class Volume:
    """Tracers and targets at their observed positions [Mpc/h] on a periodic `mesh`.

    A box has no `observer` (its line of sight is z) and no `expected`: its n̄ is `density` everywhere. In a survey,
    `expected` holds n̄ on the mesh and `density` is its typical value. `clusters` are all the known clusters, which a
    model may use as tracers, and `rows` picks the targets among them.
    """

    mesh: Mesh
    tracers: Array
    weights: Array
    density: float
    clusters: Array
    rows: Array
    redshift: float
    cosmology: Cosmology
    redshift_space: bool
    mass: Array | None = None
    velocities: Array | None = None
    observer: Array | None = None
    expected: Array | None = None
    sample_area: float = np.inf  # steradians over which a typical tracer's n(z) was averaged

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, rows: Array | slice) -> Self:
        """The same volume with fewer targets."""
        return replace(self, rows=self.rows[rows])

    @property
    def targets(self) -> Array:
        return self.clusters[self.rows]

    @property
    def v_true(self) -> Array | None:
        """The targets' true line-of-sight velocities [km/s], where they are known."""
        return None if self.velocities is None else self.velocities[self.rows]

    @property
    def shot_density(self) -> float:
        """The density of unweighted tracers that would have the same shot noise."""
        return self.density * float(self.weights.sum() / np.square(self.weights).sum())

    @property
    def observed(self) -> Array:
        """Which targets have tracers around them."""
        return self.relative_density(self.targets) > FLOOR

    def lines_of_sight(self, positions: Array) -> Array:
        """Unit vectors away from the observer."""
        if self.observer is None:
            return np.tile([0.0, 0.0, 1.0], (len(positions), 1))
        offsets = positions - self.observer
        return offsets / np.linalg.norm(offsets, axis=1, keepdims=True)

    def frames(self, positions: Array) -> Array:
        """Three orthonormal rows at each position, of which the last is the line of sight."""
        if self.observer is None:
            return np.tile(np.eye(3), (len(positions), 1, 1))
        return local_frames(self.lines_of_sight(positions))

    def relative_density(self, positions: Array) -> Array:
        """n̄ over its typical value."""
        if self.expected is None:
            return np.ones(len(positions), np.float32)
        inside = np.all((positions >= 0) & (positions < self.mesh.lengths), axis=1)
        return inside * self.mesh.sample(self.expected, positions) / self.density


def box_volume(box: Box, redshift_space: bool, axis: int = 2) -> Volume:
    """The box seen along `axis`. In redshift space, tracers and clusters alike move by v / aH."""
    order = np.roll([0, 1, 2], 2 - axis)

    def observe(points: Points) -> Array:
        positions = points.positions[:, order]
        if redshift_space:
            if np.isnan(points.velocities[:, axis]).any():
                raise InputError("redshift space needs a vz column; name it with data.columns.vz, or use data=no_rsd")
            positions[:, 2] += points.velocities[:, axis] / box.cosmology.conformal_hubble(box.redshift)
        return np.ascontiguousarray(positions % box.size)

    density = len(box.tracers) / box.size**3
    cell = max(_BOX_CELL, density ** (-1 / 3) / 4)
    mesh = Mesh.cubic(box.size, next_fast_len(int(np.ceil(box.size / cell)), real=True))
    require_memory(24 * mesh.n_nodes, f"a box of {box.size:g} Mpc/h", "check that data.box is in Mpc/h")
    velocities = box.clusters.velocities[:, axis]
    return Volume(
        mesh, observe(box.tracers), np.ones(len(box.tracers)), density, observe(box.clusters),
        np.arange(len(box.clusters)), box.redshift, box.cosmology, redshift_space, box.clusters.mass,
        None if np.isnan(velocities).any() else velocities,
    )  # fmt: skip


def survey_volume(galaxies: Sequence[Catalog], selections: Sequence[Selection], clusters: Catalog) -> Volume:
    """A survey's galaxies around `clusters`, on a mesh turned to hold the footprint snugly."""
    footprint = np.concatenate([selection.footprint for selection in selections])
    _, axes = np.linalg.eigh(np.cov(footprint.T))
    corners = np.concatenate([s.footprint @ axes * distance for s in selections for distance in s.limits])
    observer = _SURVEY_PADDING - corners.min(0)
    nodes = (np.ptp(corners, axis=0) + 2 * _SURVEY_PADDING) / SURVEY_CELL
    nx, ny, nz = (next_fast_len(int(n), real=True) for n in nodes)
    mesh = Mesh((nx, ny, nz), SURVEY_CELL)
    require_memory(32 * mesh.n_nodes, f"a survey mesh of {nx}×{ny}×{nz}", "narrow galaxies.z_range")

    expected = np.empty(mesh.shape, np.float32)
    plane = (np.indices((1, ny, nz)).reshape(3, -1).T * mesh.cell - observer) @ axes.T
    for i in range(nx):
        positions = plane + i * mesh.cell * axes[:, 0]
        expected[i].flat = sum(selection.expected(positions, mesh.cell) for selection in selections)

    areas = [4 * np.pi * np.mean(selection.completeness > 0) for selection in selections]
    area = float(1 / np.average(np.reciprocal(areas), weights=[len(sample) for sample in galaxies]))
    tracers = np.concatenate([sample.positions for sample in galaxies]) @ axes + observer
    return Volume(
        mesh, tracers, np.concatenate([sample.weights for sample in galaxies]),
        float(np.median(mesh.sample(expected, tracers))), clusters.positions @ axes + observer,
        np.arange(len(clusters)), float(np.median(clusters.z)), clusters.cosmology, True, clusters.m500,
        clusters.v_true, observer, expected, area,
    )  # fmt: skip
