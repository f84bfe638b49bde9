"""Pixel values as files and other libraries hold them, turned into native float32 with NaN where one is missing."""

import math
from collections.abc import Collection

import numpy as np

from ksznet.limits import BATCH_ELEMENTS
from ksznet.physics.constants import Array

# HEALPix marks a missing pixel with UNSEEN, −1.6375e30. It stays beyond this even when two changes of unit have scaled
# it along with the map, and no temperature or inverse variance comes near.
_ABSURD = 1e17


def is_clean(values: Array) -> bool:
    """Whether `values` are a plain, flat, native float32 array in which nothing is missing."""
    if type(values) is not np.ndarray or values.dtype != np.float32:
        return False
    if values.ndim != 1 or not values.flags.c_contiguous:
        return False
    return bool(values.min(initial=0) > -_ABSURD and values.max(initial=0) < _ABSURD)


def clean(stored: Array, markers: Collection[float] = (), scale: float = 1.0, offset: float = 0.0) -> Array:
    """A flat float32 copy of `stored` × `scale` + `offset`, with NaN for each missing pixel.

    It works in blocks, so that a memory-mapped map is never in memory twice.

    Args:
        stored: Numbers of any type, byte order and shape. A masked array's masked entries are missing.
        markers: Stored values that stand for a missing pixel. UNSEEN, scaled or not, and infinities always do.
        scale: FITS's BSCALE or TSCAL.
        offset: FITS's BZERO or TZERO.

    Returns:
        The values, in C order.
    """
    numbers = np.asarray(stored)
    values = np.empty(numbers.shape, np.float32)
    rows_per_block = max(1, BATCH_ELEMENTS["cpu"] // math.prod(numbers.shape[1:]))
    for first in range(0, len(numbers), rows_per_block):
        source = numbers[first : first + rows_per_block]
        block = values[first : first + rows_per_block]
        with np.errstate(over="ignore"):
            block[:] = source if (scale, offset) == (1, 0) else source.astype(float) * scale + offset
        low = block.min()
        high = block.max()
        for marker in markers:
            scaled_marker = np.float32(marker * scale + offset)
            if not (scaled_marker < low or scaled_marker > high):  # also true where a NaN hides the range
                block[source == marker] = np.nan
        if not -_ABSURD < low <= high < _ABSURD:
            block[np.abs(block) > _ABSURD] = np.nan
    if np.ma.is_masked(stored):
        values[np.ma.getmaskarray(stored)] = np.nan
    return values.ravel()


def zero_missing(values: Array) -> Array | None:
    """Set the NaNs of `values` to 0 in place, and return the mask of the other pixels, or None if there is no NaN."""
    if not np.isnan(values.min()):  # one NaN makes the minimum NaN
        return None
    missing = np.isnan(values)
    values[missing] = 0
    return np.logical_not(missing, out=missing)
