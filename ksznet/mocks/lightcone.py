"""A survey cut from a tiled box: any footprint, any n(z), and redshifts that include the velocities."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import healpy as hp
import numpy as np

from ksznet.catalog import TRUTH, Box, Catalog, Points, Provenance, sky_angles, unit_vectors
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.sky.footprint import random_positions
from ksznet.velocity.selection import Selection

_MARGIN = 40.0  # Mpc/h, more than any velocity moves an object in redshift space


def cap(area_deg2: float, ra: float = 190.0, dec: float = 30.0, nside: int = 128) -> Array:
    """The completeness map of a round footprint, by default around the north Galactic pole."""
    centre = unit_vectors(np.array(ra), np.array(dec))
    cosines = centre @ np.array(hp.pix2vec(nside, np.arange(12 * nside**2)))
    return (cosines > 1 - np.radians(1) ** 2 * area_deg2 / (2 * np.pi)).astype(float)


def light_cone(box: Box, points: Points, footprint: Array, limits: tuple[float, float], observer: Array) -> Catalog:
    """Every periodic image of `points` that an `observer` in the box sees in a RING `footprint`, between two distances.

    The box is one snapshot, so structure does not evolve along the cone, and it repeats every `box.size`.
    """
    cosmology, (near, far), nside = box.cosmology, limits, hp.get_nside(footprint)
    seen = np.flatnonzero(footprint)
    view = np.array(hp.pix2vec(nside, seen[:: len(seen) // 5000 + 1])).T
    parts = []
    for tile in product(range(-int(far // box.size) - 2, int(far // box.size) + 3), repeat=3):
        corner = np.array(tile) * box.size - observer
        if not _in_view(corner + box.size / 2, 0.87 * box.size + _MARGIN, near, far, view):
            continue
        positions = points.positions + corner
        distance = np.sqrt(np.einsum("ij,ij->i", positions, positions))
        rows = np.flatnonzero((distance > max(near - _MARGIN, 0)) & (distance < far + _MARGIN))
        rows = rows[footprint[hp.vec2pix(nside, *positions[rows].T)] > 0]
        directions = positions[rows] / distance[rows, None]
        v_los = np.einsum("ij,ij->i", directions, points.velocities[rows])
        observed = distance[rows] + v_los / cosmology.conformal_hubble(cosmology.redshift(distance[rows]))
        keep = (observed > near) & (observed < far)
        parts.append((rows[keep], directions[keep], observed[keep], v_los[keep]))
    rows, directions, observed, v_los = (np.concatenate(column) for column in zip(*parts, strict=True))
    mass = None if points.mass is None else points.mass[rows]
    return Catalog(
        *sky_angles(directions), cosmology.redshift(observed), cosmology, mass, v_los, v_true=v_los, provenance=TRUTH
    )


def observe_survey(
    box: Box, selections: Sequence[Selection], cluster_z_range: tuple[float, float], rng: np.random.Generator
) -> tuple[list[Catalog], Catalog]:
    """The galaxies of each selection, and the clusters in their joint footprint, from a random place in the box."""
    observer = rng.uniform(0, box.size, 3)
    nside = max(hp.get_nside(selection.completeness) for selection in selections)
    footprint = np.max([hp.ud_grade(selection.completeness, nside) for selection in selections], axis=0)
    limits = min(s.limits[0] for s in selections), max(s.limits[1] for s in selections)

    galaxies = light_cone(box, box.tracers, footprint, limits, observer)
    galaxies, positions = replace(galaxies, v_los=None, v_true=None, provenance=Provenance()), galaxies.positions
    # One draw sorts each galaxy into at most one sample.
    shares = np.cumsum([selection.expected(positions) for selection in selections], axis=0)
    sample = (rng.uniform(0, len(box.tracers) / box.size**3, len(galaxies)) > shares).sum(0)

    near, far = box.cosmology.distance(cluster_z_range)
    clusters = light_cone(box, box.clusters, footprint, (near, far), observer)
    found = rng.random(len(clusters)) < footprint[hp.vec2pix(nside, *clusters.directions.T)]
    return [galaxies.select(sample == i) for i in range(len(selections))], clusters.select(found)


def random_catalog(selection: Selection, count: int, cosmology: Cosmology, rng: np.random.Generator) -> Catalog:
    """`count` unclustered points that follow a selection."""
    below = np.append(0, np.cumsum(selection.radii**2 * selection.density))
    distance = np.interp(rng.uniform(0, below[-1], count), below, np.linspace(*selection.limits, len(below)))
    return Catalog(*random_positions(selection.completeness, count, rng), cosmology.redshift(distance), cosmology)


def _in_view(centre: Array, radius: float, near: float, far: float, directions: Array) -> bool:
    """Whether a sphere may reach into the cone."""
    along = np.clip(directions @ centre, near, far)
    return bool(np.linalg.norm(along[:, None] * directions - centre, axis=1).min() < radius + 0.05 * far)
