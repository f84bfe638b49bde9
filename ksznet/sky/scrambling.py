"""Finding a HEALPix map that was read in the wrong ordering.

healpy labels a file RING unless it is told otherwise. Read so, a NESTED map is scrambled, and every stack on it is
noise. Neighbouring pixels of the sky are alike, so the right ordering is the one that makes the map smooth.
"""

from collections.abc import Iterator

import healpy as hp
import numpy as np

from ksznet.errors import InputError
from ksznet.physics.constants import Array
from ksznet.sky.geometry import Geometry
from ksznet.sky.maps import KEPT, SkyMap
from ksznet.sky.ordering import can_nest

_PAIRS = 3000  # of neighbouring pixels
_FEWEST_PAIRS = 300  # that differ; their rms is then known to 4%
_LOWEST_NSIDE = 16  # a coarser map has fewer pixels than there are pairs
_SMOOTHER = 0.7  # of the rms step between neighbours. White noise gives 1, and any other map in its right order more.
_FEWEST_EDGES = 100  # of a mask, among the pairs
_FEWER_EDGES = 0.2  # of their number. A mask whose pixels are random keeps them all.
_TAILS = (0.02, 0.98)  # quantiles beyond which values are clipped, so that a few bright sources cannot decide


def check_ordering(sky: SkyMap) -> None:
    """Refuse a HEALPix map that the other ordering would make much smoother."""
    for ordering, as_read, reordered in _trials(sky):
        if _are_varied(reordered) and reordered.std() < _SMOOTHER * as_read.std():
            raise _scrambled(ordering, "map.")


def check_mask_ordering(geometry: Geometry, fractions: Array, option: str) -> None:
    """Refuse a HEALPix mask that has far fewer edges in the other ordering. `option` comes before "ordering"."""
    for ordering, as_read, reordered in _trials(SkyMap(geometry, fractions)):
        edges = np.count_nonzero(np.abs(as_read) > KEPT)
        if edges > _FEWEST_EDGES and np.count_nonzero(np.abs(reordered) > KEPT) < _FEWER_EDGES * edges:
            raise _scrambled(ordering, option)


def _trials(sky: SkyMap) -> Iterator[tuple[str, Array, Array]]:
    """Each ordering that the file could really have, with the steps between neighbours as read and in that one."""
    nside = sky.geometry.nside
    if not nside or nside < _LOWEST_NSIDE or not can_nest(nside):
        return
    pairs = _neighbours(nside)
    as_read = _steps(sky, pairs)
    yield "nested", as_read, _steps(sky, hp.ring2nest(nside, pairs))
    yield "ring", as_read, _steps(sky, hp.nest2ring(nside, pairs))


def _scrambled(ordering: str, option: str) -> InputError:
    return InputError(
        f"its pixels are scrambled, as those of a {ordering.upper()} map are in the other ordering; "
        f"correct ORDERING in its header or, if it has none, give {option}ordering={ordering}"
    )


def _are_varied(steps: Array) -> bool:
    """Whether the steps are many and mostly unlike, as a sky's are. A made-up pattern may be smooth in any order."""
    return len(np.unique(steps)) > max(_FEWEST_PAIRS, np.count_nonzero(steps) / 2)


def _neighbours(nside: int) -> Array:
    """RING indices, (2, n), of pixels from all over the sky, and of a neighbour of each in the next ring."""
    pixels = np.random.default_rng(0).integers(hp.nside2npix(nside), size=_PAIRS)
    south_west = hp.get_all_neighbours(nside, pixels)[0]
    return np.stack([pixels, south_west])


def _steps(sky: SkyMap, pairs: Array) -> Array:
    """The difference across each pair of pixels. Masked pixels count as 0."""
    values = sky.values[pairs].astype(float)
    if sky.good is not None:
        values = np.where(sky.good[pairs], values, 0)
    first, second = np.clip(values, *np.quantile(values, _TAILS))
    return first - second
