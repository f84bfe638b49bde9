"""HEALPix's two orderings."""

import ducc0
import healpy as hp
import numba
import numpy as np

from ksznet.physics.constants import Array

_BATCH = 2**20


def to_ring(nested: Array) -> Array:
    return _reorder(nested, "ring2nest")


def to_nested(ring: Array) -> Array:
    return _reorder(ring, "nest2ring")


def _reorder(values: Array, source_index: str) -> Array:
    convert = getattr(ducc0.healpix.Healpix_Base(hp.npix2nside(len(values)), "NEST"), source_index)
    result = np.empty_like(values)
    for first in range(0, len(values), _BATCH):
        pixels = np.arange(first, min(first + _BATCH, len(values)))
        result[first : first + _BATCH] = values[convert(pixels, nthreads=numba.get_num_threads())]
    return result
