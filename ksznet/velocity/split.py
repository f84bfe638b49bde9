"""Splitting one box by region. Neighbouring cubes share their bulk flow, so a random split would leak."""

import numpy as np
from scipy.spatial import KDTree

from ksznet.errors import InputError
from ksznet.physics.constants import Array

_HELD_OUT = 0.3  # of the width that the buffers leave
_FEWEST = 20  # targets in each part
_MARKED = 256  # points in a fingerprint
_MATCH_RADIUS = 0.1  # of the radius that holds one point on average, so that 1% of unrelated points match by chance
_LEAST_MATCHED = 0.08  # of a fingerprint: far above chance, yet met by a box that kept a tenth of its rows


def split_box(positions: Array, size: float, buffer: float) -> dict[str, Array]:
    """Rows for "train", "validation" and "test", any two of which lie at least `buffer` apart across the line of sight.

    Training takes a slab in y. The other slab is cut in x into the validation and the test part.
    """
    x, y = positions[:, 0], positions[:, 1]
    usable = size - 2 * buffer
    held_out = y < _HELD_OUT * usable
    parts = {
        "train": (y >= _HELD_OUT * usable + buffer) & (y < size - buffer),
        "validation": held_out & (x < usable / 2),
        "test": held_out & (x >= size / 2) & (x < size - buffer),
    }
    fewest = min(np.count_nonzero(rows) for rows in parts.values())
    if fewest < _FEWEST:
        raise InputError(
            f"with a buffer of {buffer:g} Mpc/h between them, one part of this {size:g} Mpc/h box holds only {fewest} "
            "targets; use a larger box, more targets or a smaller data.buffer"
        )
    return {name: np.flatnonzero(rows) for name, rows in parts.items()}


def fingerprint(positions: Array) -> list[float]:
    """A few points that identify a box, whatever the order, format or later selection of its rows."""
    in_order = np.unique(positions[:, :2], axis=0)
    return in_order[:: len(positions) // _MARKED + 1].ravel().tolist()


def shares_objects(mark: list[float], positions: Array) -> bool:
    """Whether a box holds points of the one that `mark` came from."""
    points = np.reshape(mark, (-1, 2))
    distance, _ = KDTree(positions[:, :2]).query(points)
    radius = _MATCH_RADIUS * np.ptp(points) / np.sqrt(np.pi * len(positions))
    return bool(np.mean(distance < radius) > _LEAST_MATCHED)
