"""What linear theory and the nearest neighbours say about each target: the inputs of the flow network.

Flows are displacements in Mpc/h (velocity over aHf), so they mean the same at every redshift. Each array is either
odd or even under a flip along the line of sight, and none changes under a rotation about it.
"""

from collections.abc import Iterator
from dataclasses import replace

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
_UNDO_PASSES = 2
_BATCH = 4096


def flow_features(volume: Volume, neighbours: int) -> Iterator[dict[str, Array]]:
    """Batches of `odd` and `even` (per target), `near_odd` and `near_even` (per neighbour), and `unit` (aHf)."""
    if volume.observer is None:  # the survey's mesh, so that both give the same features
        size = volume.mesh.lengths[0]
        volume = replace(volume, mesh=Mesh.cubic(size, next_fast_len(round(size / SURVEY_CELL), real=True)))
    richness, to_centre = groups(volume)
    collapsed = replace(volume, tracers=volume.tracers + to_centre[:, None] * volume.lines_of_sight(volume.tracers))
    first = LinearField(collapsed)
    clusters, abundance = cluster_tracers(volume) or (None, np.ones(len(volume.clusters)))

    # Every point, galaxies and then clusters, is moved back by the flow that the last pass found for it.
    points, n = np.concatenate([collapsed.tracers, volume.clusters]), len(volume.tracers)
    directions, stretch = volume.lines_of_sight(points), first.growth_rate * volume.redshift_space
    flow = _along(volume, first.potential(first.wiener), points, directions)
    undone, galaxies = points, first
    for _ in range(_UNDO_PASSES * volume.redshift_space):
        undone = points - stretch * flow[:, None] * directions
        galaxies = LinearField(replace(volume, tracers=undone[:n], redshift_space=False), first.bias)
        flow = 0.3 * flow + 0.7 * _along(volume, galaxies.potential(first.wiener), undone, directions)

    own = n + volume.rows
    columns = [_profile(first, points[own]), _profile(galaxies, undone[own])]
    columns.append(_profile(LinearField(replace(galaxies.volume, weights=volume.weights / richness), first.bias), undone[own]))
    if clusters:
        bias = LinearField(clusters).bias
        columns.append(_profile(LinearField(replace(clusters, tracers=undone[n:], redshift_space=False), bias), undone[own]))
    else:
        columns.append(np.zeros_like(columns[0]))
    profiles = np.concatenate(columns, axis=2)

    weight = np.log10(1e-3 / np.minimum(abundance, 1e-3)) / 2 * bool(clusters)
    constants = [
        np.log10(volume.shot_density / 3e-4), np.log(first.bias / 2), stretch, 2 * volume.cosmology.sigma8 * volume.cosmology.growth(volume.redshift) - 1.3,
        np.log(first.growth_rate / 0.7), bool(clusters), np.log10(abundance.max() / 3e-5) * bool(clusters), richness.mean() - 1,
    ]  # fmt: skip
    edge_odd, edge_even = _edges(volume)
    odd = np.column_stack([flow[own], profiles[0], edge_odd]).astype(np.float32)
    even = np.column_stack([profiles[1], profiles[2], edge_even, weight[volume.rows], np.tile(constants, (len(own), 1))])

    count = len(points) if clusters else n
    observed = np.concatenate([volume.tracers, volume.clusters])
    nearest = Neighbours(points[:count], volume.mesh.lengths, neighbours)
    traits = np.column_stack([
        np.arange(len(points)) >= n, np.append(np.zeros(n), weight), np.append(np.log(richness), np.zeros(len(weight))),
        np.log(np.append(volume.weights / volume.weights.mean(), np.ones(len(weight))) / np.maximum(volume.relative_density(observed), 0.2)),
        flow, np.append(-to_centre, np.zeros(len(weight))),
    ]).astype(np.float32)  # fmt: skip
    for start in range(0, len(own), _BATCH):
        batch = slice(start, start + _BATCH)
        rows, offsets = nearest(points[own[batch]])
        along = np.einsum("ijk,ik->ij", offsets, directions[own[batch]].astype(np.float32))
        across = np.sqrt(np.maximum(np.einsum("ijk,ijk->ij", offsets, offsets) - along**2, 0))
        near = traits[rows]
        yield {
            "odd": odd[batch], "even": even[batch].astype(np.float32), "unit": np.full(len(rows), first.velocity_unit, np.float32),
            "near_odd": np.stack([along, near[..., 4] - odd[batch, :1], near[..., 5]], axis=-1).astype(np.float16),
            "near_even": np.concatenate([across[..., None], near[..., :4]], axis=-1).astype(np.float16),
        }  # fmt: skip


def _along(volume: Volume, potential: Array, points: Array, directions: Array) -> Array:
    """The potential's slope along the line of sight."""
    step = directions * volume.mesh.cell / 2
    return (volume.mesh.sample(potential, points + step) - volume.mesh.sample(potential, points - step)) / volume.mesh.cell


def _profile(field: LinearField, points: Array) -> Array:
    """On each scale: the flow along the line of sight, its gradient along it, and its convergence. (3, points, scales)"""
    volume, cell = field.volume, field.volume.mesh.cell
    directions, result = volume.lines_of_sight(points), np.empty((3, len(points), len(SCALES)))
    for i, scale in enumerate(SCALES):
        potential = field.potential(gaussian(scale))
        centre = volume.mesh.sample(potential, points)

        def curvature(axis: Array, potential: Array = potential, centre: Array = centre) -> Array:
            return sum(volume.mesh.sample(potential, points + side * cell * axis) - centre for side in (1, -1)) / cell**2

        gain = (scale / 8) ** 1.2  # brings every scale to about unit variance
        result[:, :, i] = _along(volume, potential, points, directions), 3 * gain * curvature(directions), gain * sum(map(curvature, np.eye(3)))
    return result


def _edges(volume: Volume) -> tuple[Array, Array]:
    """How n̄ differs before and behind each target, and how it compares around it with the typical value."""
    targets, odd, even = volume.targets, [], []
    frames = volume.frames(targets)
    angles = np.arange(8) * np.pi / 4
    for distance in (15.0, 45.0, 110.0):
        far, near = (volume.relative_density(targets + side * distance * frames[:, 2]) for side in (1, -1))
        ring = [volume.relative_density(targets + distance * (np.cos(a) * frames[:, 0] + np.sin(a) * frames[:, 1])) for a in angles]
        odd.append(far - near)
        even.append((far + near + np.sum(ring, axis=0) / 2) / 6 - 1)
    return np.column_stack(odd), np.column_stack(even)
