"""A cell list: the points near any position, without a tree."""

from typing import NamedTuple

import numba
import numpy as np

from ksznet.errors import InputError
from ksznet.physics.constants import Array


class CellList(NamedTuple):
    """Points sorted into a periodic grid of cells. Cell c holds rows `starts[c]` to `starts[c + 1]` of `points`."""

    points: Array  # x, y, z, then any values that travel with each point
    starts: Array
    shape: Array
    width: Array


def cell_list(positions: Array, values: Array, lengths: Array, width: Array | float) -> CellList:
    """Sort `positions` and their `values` into cells at least `width` wide that fill `lengths`."""
    if not np.isfinite(positions).all():
        raise InputError("some positions are not finite; drop those objects")
    shape = np.maximum(lengths // width, 1).astype(np.int64)
    values = np.asarray(values, float).reshape(len(positions), -1)
    points, starts = _sort(np.asarray(positions, float), values, lengths, shape)
    return CellList(points, starts, shape, lengths / shape)


@numba.njit(cache=True)
def _sort(positions: Array, values: Array, lengths: Array, shape: Array) -> tuple[Array, Array]:
    """A counting sort, which keeps the points of a cell in their order."""
    cells = np.zeros(len(positions), np.int64)
    starts = np.zeros(shape.prod() + 2, np.int64)  # counted two places on, so that filling moves each into place
    for i in range(len(positions)):
        for axis in range(3):
            index = int(_wrap(positions[i, axis], lengths[axis]) * (shape[axis] / lengths[axis]))
            cells[i] = cells[i] * shape[axis] + min(index, shape[axis] - 1)
        starts[cells[i] + 2] += 1
    starts = np.cumsum(starts)
    points = np.empty((len(positions), 3 + values.shape[1]))
    for i in range(len(positions)):
        row = starts[cells[i] + 1]
        starts[cells[i] + 1] += 1
        for axis in range(3):
            points[row, axis] = _wrap(positions[i, axis], lengths[axis])
        for column in range(values.shape[1]):
            points[row, 3 + column] = values[i, column]
    return points, starts[:-1]


@numba.njit(cache=True)
def _wrap(x: float, length: float) -> float:
    return x if 0 <= x < length else x % length


@numba.njit(cache=True, fastmath=True)
def runs_near(cells: CellList, centre: Array, reach: Array, periodic: bool, radius: float) -> Array:
    """Runs of points that cover what lies both within `centre` ± `reach` and within `radius` of it.

    Each row is (first, stop, and the centre as those points see it across the periodic boundary).
    """
    low = np.floor((centre - reach) / cells.width).astype(np.int64)
    stop = np.floor((centre + reach) / cells.width).astype(np.int64) + 1
    if not periodic:
        low = np.maximum(low, 0)
        stop = np.minimum(stop, cells.shape)
    nx, ny, nz = cells.shape
    count = np.maximum(stop - low, 0)
    runs = np.empty((count[0] * count[1] * (count[2] // nz + 2), 5))
    n = 0
    for i in range(low[0], stop[0]):
        for j in range(low[1], stop[1]):
            gap_x = max(abs((i + 0.5) * cells.width[0] - centre[0]) - cells.width[0] / 2, 0.0)
            gap_y = max(abs((j + 0.5) * cells.width[1] - centre[1]) - cells.width[1] / 2, 0.0)
            square = radius**2 - gap_x**2 - gap_y**2  # of how far the sphere reaches along this column of cells
            if square < 0:
                continue
            k = max(low[2], int(np.floor((centre[2] - np.sqrt(square)) / cells.width[2])))
            end = min(stop[2], int(np.floor((centre[2] + np.sqrt(square)) / cells.width[2])) + 1)
            while k < end:
                length = min(end - k, nz - k % nz)  # a run ends where the column wraps
                first = (i % nx * ny + j % ny) * nz + k % nz
                runs[n, 0] = cells.starts[first]
                runs[n, 1] = cells.starts[first + length]
                runs[n, 2] = centre[0] - (i - i % nx) * cells.width[0]
                runs[n, 3] = centre[1] - (j - j % ny) * cells.width[1]
                runs[n, 4] = centre[2] - (k - k % nz) * cells.width[2]
                k += length
                n += 1
    return runs[:n]


@numba.njit(cache=True, fastmath=True, inline="always")
def along_and_across(cells: CellList, row: int, runs: Array, run: int, direction: Array) -> tuple[float, float]:
    """For a point in one of the `runs_near` a centre: its offset along a unit `direction`, and its square across it."""
    x = cells.points[row, 0] - runs[run, 2]
    y = cells.points[row, 1] - runs[run, 3]
    z = cells.points[row, 2] - runs[run, 4]
    along = x * direction[0] + y * direction[1] + z * direction[2]
    return along, x * x + y * y + z * z - along * along
