"""Clusters as a second tracer of the density, weighted by mass."""

from dataclasses import replace

import healpy as hp
import numpy as np
from scipy.stats import rankdata

from ksznet.physics.constants import Array
from ksznet.velocity.radial import Shells
from ksznet.velocity.volume import Volume

_FEWEST = 500
_PER_PATCH = 60  # clusters in each patch of sky on which their coverage is judged
_FAIR_SHARE = 0.25  # of the clusters that a patch's galaxies promise
_MOST_UNCOVERED = 0.04  # of the galaxies, in patches with less than that


def cluster_tracers(volume: Volume) -> tuple[Volume, Array] | None:
    """The volume with its clusters as the tracers, and the number density of clusters heavier than each.

    That abundance n [(h/Mpc)³] stands in for the mass, so a mass's unit, definition and bias do not matter. A cluster
    weighs (n / 10⁻⁵ + 0.02)^−0.45, which is about its mass in 10¹⁴ Msun/h and levels off for the heaviest. Clusters
    outside a survey weigh nothing.

    Returns:
        None if the clusters have no masses, or if they do not cover the sky as the galaxies do: their gaps would
        look like voids.
    """
    if volume.mass is None or not can_trace(volume):
        return None
    inside = _inside(volume)
    count = np.count_nonzero(inside)
    expected = None
    size = float(volume.mesh.lengths.prod())
    if volume.expected is not None:
        expected = _expected(volume, volume.clusters[inside])
        size = count / float(np.median(volume.mesh.sample(expected, volume.clusters[inside])))

    abundance = np.full(len(inside), (count - 0.5) / size)
    abundance[inside] = (rankdata(-volume.mass[inside]) - 0.5) / size
    weights = inside / (abundance / 1e-5 + 0.02) ** 0.45
    mean_weight = float(weights[inside].mean())
    tracers = replace(
        volume,
        tracers=volume.clusters,
        weights=weights,
        density=mean_weight * count / size,
        expected=None if expected is None else expected * np.float32(mean_weight),
    )
    return tracers, abundance


def can_trace(volume: Volume) -> bool:
    """Whether all clusters have masses, and nearly all galaxies lie in patches with a fair share of the clusters."""
    inside = _inside(volume)
    if volume.mass is None or np.count_nonzero(inside) < _FEWEST or not np.all(volume.mass[inside] > 0):
        return False
    galaxies, clusters = _patches(volume, volume.clusters[inside])
    size = max(galaxies.max(), clusters.max()) + 1
    share = np.bincount(galaxies, minlength=size) / len(galaxies)
    found = np.bincount(clusters, minlength=size)
    uncovered = found < _FAIR_SHARE * share * len(clusters)
    return bool(share[uncovered].sum() < _MOST_UNCOVERED)


def _inside(volume: Volume) -> Array:
    return volume.relative_density(volume.clusters) > 0


def _patches(volume: Volume, clusters: Array) -> list[Array]:
    """The patch of each galaxy and of each cluster: cubes in a box, and pixels on the sky."""
    most = len(clusters) / _PER_PATCH
    if volume.observer is None:
        side = max(1, int(np.cbrt(most)))
        cells = [(points / volume.mesh.lengths * side).astype(int) for points in (volume.tracers, clusters)]
        return [cell @ [side**2, side, 1] for cell in cells]
    offsets = [points - volume.observer for points in (volume.tracers, clusters)]
    for nside in (64, 32, 16, 8, 4, 2, 1):
        pixels = [hp.vec2pix(nside, *points.T) for points in offsets]
        if np.count_nonzero(np.bincount(pixels[0])) <= most:
            break
    return pixels


def _expected(volume: Volume, clusters: Array) -> Array:
    """The clusters' n̄: the galaxies', times the ratio of their numbers at each distance."""
    observer = np.asarray(volume.observer)
    expected = np.asarray(volume.expected)
    mesh = volume.mesh
    shells = Shells.of(np.linalg.norm(clusters - observer, axis=1))
    edges = shells.edges

    # Each node's shell, counted from 1. Shell 0 and the last hold the nodes that are nearer or farther.
    axes = [(np.arange(n) * mesh.cell - o).astype(np.float32) for n, o in zip(mesh.shape, observer, strict=True)]
    x, y, z = np.ix_(*axes)
    shell = (np.sqrt(x**2 + y**2 + z**2) - np.float32(edges[0])) / np.float32(edges[1] - edges[0]) + 1
    shell = shell.clip(0, len(edges)).astype(np.int16)

    galaxies = np.bincount(shell.ravel(), expected.ravel(), len(edges) + 1)[1:-1] * mesh.cell**3
    ratio = np.divide(shells.smooth(), galaxies, out=np.zeros(len(galaxies)), where=galaxies > 0)
    return expected * np.pad(ratio, 1).astype(np.float32)[shell]
