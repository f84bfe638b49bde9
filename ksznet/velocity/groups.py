"""Each tracer's companions in a thin cylinder along the line of sight, and each target's nearest neighbours."""

import numba
import numpy as np
from scipy.spatial import KDTree

from ksznet.physics.constants import Array
from ksznet.stats.neighbours import CellList, along_and_across, cell_list, runs_near
from ksznet.velocity.volume import Volume

_RADIUS = 1.5  # Mpc/h across the line of sight: about a cluster's virial radius
_DEPTH = {True: 20.0, False: 2.0}  # along it, in redshift space (a finger of God) and in real space
_CELL = 12.0  # Mpc/h, of the grid that finds the companions


def groups(volume: Volume, members: Array | None = None) -> tuple[Array, Array]:
    """Each tracer's richness (itself included), and how far along the line of sight its group's centre lies.

    With `members`, it answers for the tracers at those positions only.
    """
    tracers = volume.tracers
    members = tracers if members is None else members
    cells = cell_list(tracers, np.empty((len(tracers), 0)), volume.mesh.lengths, _CELL)
    order = volume.mesh.nearby_order(members)
    centres = members[order]
    directions = volume.lines_of_sight(centres)
    depth = _DEPTH[volume.redshift_space]
    extents = np.abs(directions) * depth + _RADIUS  # along the mesh's axes
    found = np.empty((2, len(members)))
    found[:, order] = _cylinders(cells, centres, directions, extents, depth)
    count, total_offset = found
    richness = np.maximum(count, 1)  # a target that is not among the tracers is alone
    return richness, total_offset / richness


class Neighbours:
    """The `count` points nearest to any position, across the periodic boundary."""

    def __init__(self, points: Array, lengths: Array, count: int) -> None:
        self.lengths = lengths
        self.count = count
        self.points = np.minimum(points % lengths, np.nextafter(lengths, 0))
        self.tree = KDTree(self.points, boxsize=lengths, balanced_tree=False)

    def __call__(self, centres: Array) -> tuple[Array, Array]:
        """Their rows and their offsets, nearest first. If there are too few points, the farthest repeats."""
        ranks = np.minimum(np.arange(self.count) + 1, len(self.points))
        _, rows = self.tree.query(centres % self.lengths, ranks, workers=numba.get_num_threads())
        offsets = (self.points[rows] - centres[:, None]).astype(np.float32)
        lengths = self.lengths.astype(np.float32)
        return rows, offsets - lengths * np.rint(offsets / lengths)


@numba.njit(cache=True, fastmath=True, parallel=True)
def _cylinders(cells: CellList, centres: Array, directions: Array, extents: Array, depth: float) -> Array:
    """The number of points in the cylinder around each centre, and the sum of their offsets along its axis."""
    found = np.empty((2, len(centres)))
    for i in numba.prange(len(centres)):
        direction = directions[i]
        runs = runs_near(cells, centres[i], extents[i], True, depth + _RADIUS)
        count = total_offset = 0.0
        for run in range(len(runs)):
            for p in range(int(runs[run, 0]), int(runs[run, 1])):
                along, across_squared = along_and_across(cells, p, runs, run, direction)
                if abs(along) < depth and across_squared < _RADIUS**2:
                    count += 1
                    total_offset += along
        found[0, i] = count
        found[1, i] = total_offset
    return found
