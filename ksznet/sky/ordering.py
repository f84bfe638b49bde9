"""HEALPix's two orderings."""

from typing import Literal

import ducc0
import healpy as hp
import numba
import numpy as np

from ksznet.errors import InputError
from ksznet.physics.constants import Array

Ordering = Literal["ring", "nested"]

_BATCH = 2**20  # pixels, which bounds the memory of their 8-byte indices


def to_ring(nested: Array) -> Array:
    """A NESTED map in RING order."""
    return _reorder(nested, "ring2nest")


def to_nested(ring: Array) -> Array:
    """A RING map in NESTED order."""
    return _reorder(ring, "nest2ring")


def can_nest(nside: int) -> bool:
    """Whether NESTED order exists at `nside`, as it does for powers of 2. RING order exists at any."""
    return bool(hp.isnsideok(nside, nest=True))


def _reorder(values: Array, source_index: str) -> Array:
    nside = hp.npix2nside(len(values))
    if not can_nest(nside):
        raise InputError(f"a map of nside {nside} cannot be NESTED, which needs a power of 2; its ordering is ring")
    convert = getattr(ducc0.healpix.Healpix_Base(nside, "NEST"), source_index)
    result = np.empty_like(values)
    for first in range(0, len(values), _BATCH):
        pixels = np.arange(first, min(first + _BATCH, len(values)))
        result[first : first + _BATCH] = values[convert(pixels, nthreads=numba.get_num_threads())]
    return result
