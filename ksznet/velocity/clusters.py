"""Clusters as a second tracer of the density, weighted by mass."""

from dataclasses import replace

import healpy as hp
import numpy as np
from scipy.stats import rankdata

from ksznet.physics.constants import Array
from ksznet.velocity.selection import radial_counts
from ksznet.velocity.volume import Volume

_FEWEST = 500
_PER_PATCH = 60  # clusters in each patch of sky on which their coverage is judged


def cluster_tracers(volume: Volume) -> tuple[Volume, Array] | None:
    """The volume with its clusters as the tracers, and the number density of clusters heavier than each.

    That abundance stands in for the mass, so a mass's unit, definition and bias do not matter. The result is None if
    the clusters have no masses, or if they do not cover the sky as the galaxies do: their gaps would look like voids.
    """
    if volume.mass is None or not can_trace(volume):
        return None
    expected, size = None, float(volume.mesh.lengths.prod())
    if volume.expected is not None:
        expected = _expected(volume)
        size = len(volume.mass) / float(np.median(volume.mesh.sample(expected, volume.clusters)))
    abundance = (rankdata(-volume.mass) - 0.5) / size
    weights = 1 / (abundance / 1e-5 + 0.02) ** 0.45  # about the mass in 10¹⁴ Msun/h, levelling off for the heaviest
    scale = float(weights.mean())
    expected = None if expected is None else expected * np.float32(scale)
    density = scale * len(weights) / size
    return replace(volume, tracers=volume.clusters, weights=weights, density=density, expected=expected), abundance


def can_trace(volume: Volume) -> bool:
    """Whether all clusters have masses, and nearly all galaxies lie in patches with a fair share of the clusters."""
    if volume.mass is None or len(volume.mass) < _FEWEST or not np.all(volume.mass > 0):
        return False
    patches = len(volume.clusters) / _PER_PATCH
    if volume.observer is None:
        side = max(1, int(np.cbrt(patches)))
        tracers, clusters = (
            (p / volume.mesh.lengths * side).astype(int) @ [side**2, side, 1] for p in (volume.tracers, volume.clusters)
        )
    else:
        offsets = [points - volume.observer for points in (volume.tracers, volume.clusters)]
        for nside in 2 ** np.arange(6, -1, -1):
            tracers, clusters = (hp.vec2pix(nside, *points.T) for points in offsets)
            if np.count_nonzero(np.bincount(tracers)) <= patches:
                break
    size = max(tracers.max(), clusters.max()) + 1
    share, found = np.bincount(tracers, minlength=size) / len(tracers), np.bincount(clusters, minlength=size)
    return bool(share[found < 0.25 * share * len(clusters)].sum() < 0.04)


def _expected(volume: Volume) -> Array:
    """The clusters' n̄: the galaxies', times the ratio of their numbers at each distance."""
    observer, expected, mesh = np.asarray(volume.observer), np.asarray(volume.expected), volume.mesh
    counts, edges = radial_counts(np.linalg.norm(volume.clusters - observer, axis=1), None)
    x, y, z = np.ix_(
        *((np.arange(n) * mesh.cell - o).astype(np.float32) for n, o in zip(mesh.shape, observer, strict=True))
    )
    shell = (
        ((np.sqrt(x**2 + y**2 + z**2) - np.float32(edges[0])) / np.float32(edges[1] - edges[0]) + 1)
        .clip(0, len(edges))
        .astype(np.int16)
    )
    galaxies = np.bincount(shell.ravel(), expected.ravel(), len(edges) + 1)[1:-1] * mesh.cell**3
    ratio = np.divide(counts, galaxies, out=np.zeros(len(counts)), where=galaxies > 0)
    return expected * np.pad(ratio, 1).astype(np.float32)[shell]
