"""Overdensity cubes around each target, with the third axis along its line of sight."""

from collections.abc import Iterator
from dataclasses import dataclass

import numba
import numpy as np

from ksznet.physics.constants import Array
from ksznet.stats.neighbours import CellList, cell_list, runs_near
from ksznet.velocity.mesh import interpolate
from ksznet.velocity.volume import FLOOR, Volume

_CELLS_PER_BATCH = 2**22  # 16 MB of cubes
_SEARCH_CELLS = 10  # along a cube's side, in the grid that finds its tracers
_DIAGONAL = 1.733  # √3, rounded up


@dataclass(frozen=True)
class CubeShape:
    """The grid of a cube. The defaults are those of Tanimura et al. (2022).

    Attributes:
        cells: The number of cells along each side.
        cell_size: Their width [Mpc/h].
    """

    cells: int = 25
    cell_size: float = 10.0

    @property
    def side(self) -> float:
        """The cube's width [Mpc/h]."""
        return self.cells * self.cell_size


def cut_cubes(volume: Volume, shape: CubeShape = CubeShape()) -> Iterator[Array]:
    """The overdensity δ = n / n̄ − 1 in a cube around each target.

    In a survey, δ = 0 in the cells where n̄ is below a quarter of its typical value.

    Args:
        volume: The tracers and the targets.
        shape: The cubes' cells.

    Returns:
        Batches of bounded size, in the targets' order, each (targets, cells, cells, cells). The last axis points
        away from the observer.
    """
    cells = cell_list(volume.tracers, volume.weights, volume.mesh.lengths, shape.side / _SEARCH_CELLS)
    batch = max(1, _CELLS_PER_BATCH // shape.cells**3)
    for start in range(0, len(volume), batch):
        centres = volume.select(slice(start, start + batch)).targets
        frames = volume.frames(centres)
        extents = np.abs(frames).sum(axis=1) * shape.side / 2  # along the mesh's axes
        cubes = np.zeros((len(centres), shape.cells, shape.cells, shape.cells), np.float32)
        _count(cubes, cells, centres, frames / shape.cell_size, extents, shape.side, volume.expected is None)
        if volume.expected is None:
            cubes *= np.float32(1 / (volume.density * shape.cell_size**3))
            cubes -= 1
        else:
            steps = frames * (shape.cell_size / volume.mesh.cell)
            corners = centres / volume.mesh.cell - (shape.cells - 1) / 2 * steps.sum(axis=1)
            _divide(cubes, volume.expected, corners, steps, shape.cell_size**3, volume.density)
        yield cubes


@numba.njit(cache=True, fastmath=True, parallel=True)
def _count(
    cubes: Array, cells: CellList, centres: Array, axes: Array, extents: Array, side: float, periodic: bool
) -> None:
    """Add the tracers' weights to the cube around each centre, whose `axes` turn an offset into cells."""
    points = cells.points  # rows of x, y, z and weight
    half = cubes.shape[1] / 2
    for t in numba.prange(len(centres)):
        cube = cubes[t]
        ax, ay, az = axes[t, 0]
        bx, by, bz = axes[t, 1]
        cx, cy, cz = axes[t, 2]
        runs = runs_near(cells, centres[t], extents[t], periodic, _DIAGONAL * side / 2)
        for run in range(len(runs)):
            x0, y0, z0 = runs[run, 2], runs[run, 3], runs[run, 4]
            for p in range(int(runs[run, 0]), int(runs[run, 1])):
                x, y, z = points[p, 0] - x0, points[p, 1] - y0, points[p, 2] - z0
                a = ax * x + ay * y + az * z
                b = bx * x + by * y + bz * z
                c = cx * x + cy * y + cz * z
                if max(abs(a), abs(b), abs(c)) < half - 1e-9:
                    cube[int(a + half), int(b + half), int(c + half)] += points[p, 3]


@numba.njit(cache=True, fastmath=True, parallel=True)
def _divide(cubes: Array, expected: Array, corners: Array, steps: Array, volume: float, typical: float) -> None:
    """Turn counts into δ, with n̄ read at each cell's centre. `corners` and `steps` are in the mesh's cells."""
    n = cubes.shape[1]
    nx, ny, nz = expected.shape
    for t in numba.prange(len(cubes)):
        ax, ay, az = steps[t, 0]
        bx, by, bz = steps[t, 1]
        cx, cy, cz = steps[t, 2]
        x0, y0, z0 = corners[t]
        for i in range(n):
            for j in range(n):
                x1 = x0 + i * ax + j * bx
                y1 = y0 + i * ay + j * by
                z1 = z0 + i * az + j * bz
                for k in range(n):
                    x, y, z = x1 + k * cx, y1 + k * cy, z1 + k * cz
                    on_mesh = 0 <= x < nx and 0 <= y < ny and 0 <= z < nz
                    density = interpolate(expected, x, y, z) if on_mesh else 0.0
                    cubes[t, i, j, k] = cubes[t, i, j, k] / (density * volume) - 1 if density > FLOOR * typical else 0
