"""Stretches of the line of sight through each target, and what lies along them."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from ksznet.physics.constants import Array
from ksznet.stats.neighbours import CellList, along_and_across, cell_list, runs_near
from ksznet.velocity.mesh import Mesh, interpolate
from ksznet.velocity.volume import Volume

# The outer radii [Mpc/h] of rings around a line: a halo's central galaxy, its satellites, and ever wider surroundings.
RINGS = np.array([0.2, 1.5, 4.0, 8.0, 13.0])
RING_AREAS = np.pi * np.diff(RINGS**2, prepend=0)
# How far [Mpc/h] a neighbour in each ring may lie along the line from its halo. Satellites' orbits widen the second.
RING_DEPTHS = np.array([4.0, 13.0, 11.0, 13.0, 18.0])
_CELL = 16.0  # Mpc/h, of the grid that finds the neighbours
_PIECE = 60.0  # Mpc/h of a line that are searched at a time, so that a slanted line needs no huge box
_ITSELF = 1e-4  # Mpc/h; a tracer this close to a target is that target
_PAIR_REACH = 2.5  # σ, within which two photometric objects may be true neighbours


@dataclass(frozen=True)
class Lines:
    """Lines of `count` equal segments, each centred on a target.

    Args:
        centres: The targets' positions [Mpc/h].
        directions: Their lines of sight.
        steps: The length of each line's segments [Mpc/h].
        count: The segments of a line.
    """

    centres: Array
    directions: Array
    steps: Array
    count: int

    @cached_property
    def offsets(self) -> Array:
        """How far behind its target the middle of each segment lies [Mpc/h]: lines × segments."""
        return np.outer(self.steps, np.arange(self.count) - (self.count - 1) / 2).astype(np.float32)

    def sample(self, mesh: Mesh, field: Array) -> Array:
        """`field` in the middle of each segment."""
        return self._sample(mesh, field, self.count)

    def slopes(self, mesh: Mesh, potential: Array) -> Array:
        """The mean of ∂φ/∂r over each segment, which is the difference of φ between its ends over its length."""
        return np.diff(self._sample(mesh, potential, self.count + 1)) / self.steps[:, None].astype(np.float32)

    def _sample(self, mesh: Mesh, field: Array, count: int) -> Array:
        strides = self.directions * self.steps[:, None]
        return _sample_lines(field, self.centres / mesh.cell, strides / mesh.cell, count)


class Rings:
    """Some of a volume's tracers, the `rows`, sorted so that those around any line are quickly found."""

    def __init__(self, volume: Volume, rows: Array | slice = slice(None)) -> None:
        sigma = np.zeros(len(volume.tracers)) if volume.tracer_sigma is None else volume.tracer_sigma
        values = np.column_stack([volume.weights[rows], sigma[rows]])
        self.cells = cell_list(volume.tracers[rows], values, volume.mesh.lengths, _CELL)
        self.periodic = volume.observer is None

    def profiles(self, lines: Lines) -> Array:
        """The tracers' weight per Mpc/h of line in each ring, smoothed along the line: lines × segments × rings."""
        return _profiles(self.cells, self.periodic, lines.centres, lines.directions, lines.steps, lines.count)

    def moments(self, centres: Array, directions: Array, sigma: Array, tracer_sigma: float) -> Array:
        """Sums over the neighbours whose own distances are uncertain too: lines × 2 × rings.

        A neighbour of weight w at the offset Δ, with s² = σ² + σ_neighbour², adds w N(Δ; s) to the first row and
        w N(Δ; s) Δ / s to the second. Each target has the error `sigma`, and a usual tracer `tracer_sigma` [Mpc/h].
        """
        reach = _PAIR_REACH * np.hypot(sigma, tracer_sigma)
        return _moments(self.cells, self.periodic, centres, directions, sigma, reach)


@numba.njit(cache=True, fastmath=True, parallel=True)
def _sample_lines(field: Array, centres: Array, strides: Array, count: int) -> Array:
    values = np.empty((len(centres), count), np.float32)
    for line in numba.prange(len(centres)):
        x, y, z = centres[line]
        dx, dy, dz = strides[line]
        for node in range(count):
            place = node - (count - 1) / 2
            values[line, node] = interpolate(field, x + place * dx, y + place * dy, z + place * dz)
    return values


@numba.njit(cache=True, fastmath=True)
def _around_line(
    cells: CellList, periodic: bool, centre: Array, direction: Array, reach: float, radius: float
) -> list[tuple[int, int, float]]:
    """Each point within `radius` of a line and `reach` of its centre: its row, its ring, and its offset along it."""
    found = [(0, 0, 0.0) for _ in range(0)]  # an empty list, whose type numba can tell
    pieces = 2 * int(reach / _PIECE) + 1  # odd, so that no border between two falls on the target itself
    half = reach / pieces
    box = np.abs(direction) * half + radius
    for piece in range(pieces):
        middle = (2 * piece + 1) * half - reach
        runs = runs_near(cells, centre + middle * direction, box, periodic, np.hypot(half, radius))
        for run in range(len(runs)):
            for p in range(int(runs[run, 0]), int(runs[run, 1])):
                along, across_squared = along_and_across(cells, p, runs, run, direction)
                if across_squared < radius**2 and -half <= along < half:
                    ring = 0
                    while across_squared >= RINGS[ring] ** 2:
                        ring += 1
                    found.append((p, ring, middle + along))
    return found


@numba.njit(cache=True, fastmath=True, parallel=True)
def _profiles(cells: CellList, periodic: bool, centres: Array, directions: Array, steps: Array, count: int) -> Array:
    """Each neighbour is spread over a triangle, whose half-width is its ring's depth, or else a segment."""
    profiles = np.zeros((len(centres), count, len(RINGS)), np.float32)
    middle = (count - 1) / 2
    for line in numba.prange(len(centres)):
        step = steps[line]
        reach = middle * step + max(RING_DEPTHS[-1], step)
        for p, ring, along in _around_line(cells, periodic, centres[line], directions[line], reach, RINGS[-1]):
            width = max(RING_DEPTHS[ring] / step, 1.0)  # in segments
            place = middle + along / step
            peak = cells.points[p, 3] / (width * step)
            for node in range(max(int(np.ceil(place - width)), 0), min(int(np.floor(place + width)) + 1, count)):
                profiles[line, node, ring] += peak * (1 - abs(node - place) / width)
    return profiles


@numba.njit(cache=True, fastmath=True, parallel=True)
def _moments(cells: CellList, periodic: bool, centres: Array, directions: Array, sigma: Array, reach: Array) -> Array:
    moments = np.zeros((len(centres), 2, len(RINGS)), np.float32)
    for line in numba.prange(len(centres)):
        for p, ring, along in _around_line(cells, periodic, centres[line], directions[line], reach[line], RINGS[-1]):
            if ring == 0 and abs(along) < _ITSELF:
                continue
            spread = np.sqrt(sigma[line] ** 2 + cells.points[p, 4] ** 2 + RING_DEPTHS[0] ** 2)
            weight = cells.points[p, 3] * np.exp(-0.5 * (along / spread) ** 2) / (np.sqrt(2 * np.pi) * spread)
            moments[line, 0, ring] += weight
            moments[line, 1, ring] += weight * along / spread
    return moments
