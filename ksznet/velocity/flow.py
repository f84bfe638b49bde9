"""What linear theory and the nearest neighbours say about each target: the inputs of the flow network.

Flows are displacements in Mpc/h (velocity over aHf), so they mean the same at every redshift. Each array is either
odd or even under a flip along the line of sight, and none changes under a rotation about it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.fft import next_fast_len

from ksznet.physics.constants import Array
from ksznet.velocity.clusters import cluster_tracers
from ksznet.velocity.groups import Neighbours, groups
from ksznet.velocity.linear import LinearField, gaussian
from ksznet.velocity.mesh import Mesh
from ksznet.velocity.volume import SURVEY_CELL, Volume

SCALES = (4.0, 8.0, 15.0, 35.0)  # Mpc/h
N_ODD, N_EVEN = 4 * len(SCALES) + 4, 8 * len(SCALES) + 12
_BATCH = 4096


def flow_features(volume: Volume, neighbours: int) -> Iterator[dict[str, Array]]:
    """Batches of `odd` and `even` (per target), `near_odd` and `near_even` (per neighbour), and `unit` (aHf)."""
    flow = _Flow(volume)
    whole = flow.per_target()
    nearest = Neighbours(flow.points if flow.clusters else flow.points[: flow.n], flow.volume.mesh.lengths, neighbours)
    for start in range(0, len(volume), _BATCH):
        batch = slice(start, start + _BATCH)
        yield {name: values[batch] for name, values in whole.items()} | flow.per_neighbour(nearest, flow.own[batch])


class _Flow:
    """`points` are the `n` galaxies, with fingers of God collapsed, and then the clusters. `own` are the targets."""

    def __init__(self, volume: Volume) -> None:
        if volume.observer is None:  # a survey's cell, so that both give the same features
            size = volume.mesh.lengths[0]
            volume = replace(volume, mesh=Mesh.cubic(size, next_fast_len(round(size / SURVEY_CELL), real=True)))
        self.volume, self.n = volume, len(volume.tracers)
        self.richness, self.to_centre = groups(volume)
        collapsed = volume.tracers + self.to_centre[:, None] * volume.lines_of_sight(volume.tracers)
        self.points, self.own = np.concatenate([collapsed, volume.clusters]), self.n + volume.rows
        self.directions = volume.lines_of_sight(self.points)
        self.observed = LinearField(replace(volume, tracers=collapsed))
        found = cluster_tracers(volume)
        self.clusters: Volume | None = found[0] if found else None
        self.abundance: Array = found[1] if found else np.ones(len(volume.clusters))
        self.heaviness = np.log10(1e-3 / np.minimum(self.abundance, 1e-3)) / 2

        # In redshift space, a second pass moves every point back by the flow that the first found for it.
        self.stretch = self.observed.growth_rate * volume.redshift_space
        self.flow, self.undone, self.galaxies = self._wiener(self.observed, self.points), self.points, self.observed
        if volume.redshift_space:
            self.undone = self.points - self.stretch * self.flow[:, None] * self.directions
            self.galaxies = self._real_space(volume, self.undone[: self.n], self.observed.bias)
            self.flow = (self.flow + self._wiener(self.galaxies, self.undone)) / 2

    def per_target(self) -> dict[str, Array]:
        volume, bias, targets = self.volume, self.observed.bias, self.undone[self.own]
        profiles = [_profile(self.observed, self.points[self.own]), _profile(self.galaxies, targets)]
        one_per_group = replace(volume, weights=volume.weights / self.richness)
        profiles.append(_profile(self._real_space(one_per_group, self.undone[: self.n], bias), targets))
        if self.clusters:
            heavy = self._real_space(self.clusters, self.undone[self.n :], LinearField(self.clusters).bias)
            profiles.append(_profile(heavy, targets))
        else:
            profiles.append(np.zeros_like(profiles[0]))
        flows, gradients, convergences = np.concatenate(profiles, axis=2)

        sigma8 = volume.cosmology.sigma8 * float(volume.cosmology.growth(volume.redshift))
        sample = np.array([
            np.log10(volume.shot_density / 3e-4), np.log(bias / 2), self.stretch, 2 * sigma8 - 1.3,
            np.log(self.observed.growth_rate / 0.7), self.richness.mean() - 1, bool(self.clusters),
            np.log10(self.abundance.max() / 3e-5) if self.clusters else 0,
        ])  # fmt: skip
        edge_odd, edge_even = _edges(volume)
        even = [gradients, convergences, edge_even, self.heaviness[volume.rows], np.tile(sample, (len(volume), 1))]
        return {
            "odd": np.column_stack([self.flow[self.own], flows, edge_odd]).astype(np.float32),
            "even": np.column_stack(even).astype(np.float32),
            "unit": np.full(len(volume), self.observed.velocity_unit, np.float32),
        }

    def per_neighbour(self, nearest: Neighbours, own: Array) -> dict[str, Array]:
        rows, offsets = nearest(self.points[own])
        along = np.einsum("ijk,ik->ij", offsets, self.directions[own].astype(np.float32))
        across = np.sqrt(np.maximum(np.einsum("ijk,ijk->ij", offsets, offsets) - along**2, 0))
        traits = self._traits[rows]
        return {
            "near_odd": np.stack([along, self.flow[rows] - self.flow[own, None], traits[..., 0]], -1).astype(
                np.float16
            ),
            "near_even": np.concatenate([across[..., None], traits[..., 1:]], -1).astype(np.float16),
        }

    @cached_property
    def _traits(self) -> Array:
        """Each point's offset in its group (odd), whether it is a cluster, its mass, its richness and its weight."""
        volume, traits = self.volume, np.zeros((len(self.points), 5), np.float32)
        galaxies, clusters = traits[: self.n], traits[self.n :]
        galaxies[:, 0], galaxies[:, 3] = -self.to_centre, np.log(self.richness)
        galaxies[:, 4] = np.log(volume.weights / volume.weights.mean())
        clusters[:, 1], clusters[:, 2] = 1, self.heaviness
        traits[:, 4] -= np.log(np.maximum(volume.relative_density(self.points), 0.2))
        return traits

    def _wiener(self, field: LinearField, points: Array) -> Array:
        return _slope(self.volume.mesh, field.potential(self.observed.wiener), points, self.directions)

    @staticmethod
    def _real_space(volume: Volume, tracers: Array, bias: float) -> LinearField:
        return LinearField(replace(volume, tracers=tracers, redshift_space=False), bias)


def _slope(mesh: Mesh, potential: Array, points: Array, directions: Array) -> Array:
    step = directions * mesh.cell / 2
    return (mesh.sample(potential, points + step) - mesh.sample(potential, points - step)) / mesh.cell


def _curvature(mesh: Mesh, potential: Array, points: Array, directions: Array) -> Array:
    before, centre, behind = (mesh.sample(potential, points + side * mesh.cell * directions) for side in (-1, 0, 1))
    return (before - 2 * centre + behind) / mesh.cell**2


def _profile(field: LinearField, points: Array) -> Array:
    """The flow along the line of sight, its gradient along that line, and its convergence: (3, points, scales)."""
    mesh, directions = field.volume.mesh, field.volume.lines_of_sight(points)
    result = np.empty((3, len(points), len(SCALES)))
    for i, scale in enumerate(SCALES):
        potential, gain = field.potential(gaussian(scale)), (scale / 8) ** 1.2  # every scale near unit variance
        result[0, :, i] = _slope(mesh, potential, points, directions)
        result[1, :, i] = 3 * gain * _curvature(mesh, potential, points, directions)
        result[2, :, i] = gain * sum(_curvature(mesh, potential, points, axis) for axis in np.eye(3))
    return result


def _edges(volume: Volume) -> tuple[Array, Array]:
    """At three distances: how n̄ differs behind and before each target, and its mean around the target."""
    targets, odd, even = volume.targets, [], []
    east, north, outward = volume.frames(targets).transpose(1, 0, 2)
    ring = [np.cos(angle) * east + np.sin(angle) * north for angle in np.arange(8) * np.pi / 4]
    for distance in (15.0, 45.0, 110.0):
        far, near, *around = (volume.relative_density(targets + distance * way) for way in (outward, -outward, *ring))
        odd.append(far - near)
        even.append((far + near + np.sum(around, axis=0) / 2) / 6 - 1)
    return np.column_stack(odd), np.column_stack(even)
