"""Clusters as a second tracer of the density, weighted by mass."""

from dataclasses import replace

import healpy as hp
import numpy as np
from scipy.stats import rankdata

from ksznet.physics.constants import Array
from ksznet.velocity.shares import expected_by_distance
from ksznet.velocity.volume import Volume

_FEWEST = 500
_PER_PATCH = 60  # clusters in each patch of sky on which their coverage is judged
_FINEST_NSIDE = 64  # of those patches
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
        expected = expected_by_distance(volume, volume.clusters[inside])
        size = count / float(np.median(volume.mesh.sample(expected, volume.clusters[inside])))

    abundance = np.full(len(inside), (count - 0.5) / size)
    abundance[inside] = (rankdata(-volume.mass[inside]) - 0.5) / size
    weights = inside / (abundance / 1e-5 + 0.02) ** 0.45
    mean_weight = float(weights[inside].mean())
    tracers = replace(
        volume,
        tracers=volume.clusters,
        tracer_sigma=volume.sigma,
        weights=weights,
        fade=Volume.fade,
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
    pixels = [hp.vec2pix(_FINEST_NSIDE, *points.T, nest=True) for points in offsets]
    nside = _FINEST_NSIDE
    while nside > 1 and np.count_nonzero(np.bincount(pixels[0])) > most:
        nside //= 2
        pixels = [each // 4 for each in pixels]  # in the NESTED order, four pixels in a row make a coarser one
    return pixels
