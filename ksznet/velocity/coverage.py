"""A survey's footprint: from randoms or a Galactic cut, and cut back to where its galaxies are.

Completeness maps are equatorial and RING. Counts are NESTED, so that four pixels in a row make one coarser pixel.
"""

import healpy as hp
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ksznet.catalog import Catalog, sky_angles
from ksznet.physics.constants import Array
from ksznet.sky.geometry import rotate
from ksznet.velocity.clustering import Clustering, chance_of_none
from ksznet.velocity.radial import Shells, weighted_median

FINEST = 512  # nside; its 7′ pixels are smaller than a mesh's cell at any distance

_RANDOMS_PER_PIXEL = 60  # fewer, and their shot noise would bias δ
_COARSEST_RANDOMS = 4  # nside. Coarser pixels blur the footprint too much,
_FEWEST_PER_PIXEL = 10  # unless the randoms are so few that finer ones would be empty by chance
_GALAXIES_AT_AN_EDGE = 3  # in the pixels on which the edge of an empty region is drawn
_GALAXIES_IN_A_PATCH = 100  # in the pixels that give the galaxies' usual density
_STRAYS = 5  # galaxies. No more than this in nine such pixels are strays,
_STRAY_SHARE = 0.05  # and so is this share of what the footprint promises there
_UNUSUAL = 0.15  # pixels that are empty more often than this would join up into long chains by chance
_UNEXPLAINED = 1e-12  # the chance of an empty region; it is this low because regions of any place and shape are tried
_FRINGE = 1e-3  # of a sample. Up to this share may lie in slivers of pixels that no random happened to hit.
_BULGE_LONGITUDE = 30.0  # degrees to either side of the Galactic centre
_CUT_NSIDE = 128


def lookup(values: Array, vectors: Array) -> Array:
    """A RING map's values towards equatorial vectors."""
    return values[..., hp.vec2pix(hp.npix2nside(values.shape[-1]), *vectors.T)]


def finest_pixels(catalog: Catalog) -> Array:
    """Each object's NESTED pixel at the finest nside."""
    return hp.ang2pix(FINEST, catalog.ra, catalog.dec, nest=True, lonlat=True)


def coarser(pixels: Array, nside: int) -> Array:
    """The NESTED pixels at `nside` that hold those of `finest_pixels`."""
    return pixels // (FINEST // nside) ** 2


def count(pixels: Array, weights: Array | None, nside: int) -> Array:
    """The weight in each NESTED pixel at `nside`."""
    return np.bincount(coarser(pixels, nside), weights, 12 * nside**2)


def merge(counts: Array, nside: int) -> Array:
    """NESTED counts, summed into the coarser pixels of `nside`."""
    return counts.reshape(12 * nside**2, -1, *counts.shape[1:]).sum(axis=1)


def nside_holding(counts: Array, at_least: int) -> int:
    """The finest nside at which an occupied pixel typically holds `at_least` of the NESTED `counts`."""
    nside = hp.npix2nside(len(counts))
    while nside > 1 and np.median(counts[counts > 0]) < at_least:
        nside //= 2
        counts = counts[0::4] + counts[1::4] + counts[2::4] + counts[3::4]
    return nside


def nested_mean(values: Array, nside: int) -> Array:
    """A RING map's mean in each NESTED pixel at `nside`."""
    own = hp.get_nside(values)
    if own >= nside:
        seen = np.flatnonzero(values)
        pixels = hp.vec2pix(nside, *hp.pix2vec(own, seen), nest=True)
        return np.bincount(pixels, values[seen], 12 * nside**2) * (nside / own) ** 2
    return lookup(values, centres(nside))


def centres(nside: int, nest: bool = True) -> Array:
    """Unit vectors of all the pixels, (n, 3)."""
    return np.stack(hp.pix2vec(nside, np.arange(12 * nside**2), nest=nest), axis=-1)


def area(completeness: Array) -> float:
    """A footprint's area [steradians], if all of it were as complete as its typical galaxy's surroundings."""
    return float(4 * np.pi * completeness.mean() ** 2 / np.mean(completeness**2))


def completeness_of_randoms(pixels: Array, weights: Array | None) -> Array:
    """Randoms per pixel over the usual count, in the finest pixels that hold enough of them."""
    numbers = count(pixels, None, FINEST)
    nside = nside_holding(numbers, _RANDOMS_PER_PIXEL)
    if nside < _COARSEST_RANDOMS:
        nside = nside_holding(merge(numbers, _COARSEST_RANDOMS), _FEWEST_PER_PIXEL)
    counts = count(pixels, weights, nside)
    return hp.reorder(counts / np.median(counts[counts > 0]), n2r=True)


def beyond_the_galaxy(latitude_deg: float, bulge_deg: float | None = None) -> Array:
    """The completeness of an all-sky survey that avoids the Milky Way.

    Args:
        latitude_deg: The least Galactic latitude |b| that was observed.
        bulge_deg: A wider cut that holds within 30° of longitude of the Galactic centre.

    Returns:
        An equatorial RING map, for `Selection.from_mask`.
    """
    longitude, latitude = sky_angles(rotate(centres(_CUT_NSIDE, nest=False), "equatorial", "galactic"))
    towards_bulge = np.minimum(longitude, 360 - longitude) < _BULGE_LONGITUDE
    cut = np.where(towards_bulge, max(latitude_deg, bulge_deg or 0), latitude_deg)
    # A pixel on the cut is observed in part. The ramp spans its diagonal.
    diagonal = 2 * hp.max_pixrad(_CUT_NSIDE, degrees=True)
    return np.where(cut > 0, np.clip((np.abs(latitude) - cut) / diagonal + 0.5, 0, 1), 1.0)


def in_footprint(completeness: Array, directions: Array) -> Array:
    """Which objects lie in the footprint. A few that only just miss it count as inside."""
    inside = lookup(completeness, directions) > 0
    missing = np.flatnonzero(~inside)
    if len(missing):
        nside = hp.get_nside(completeness)
        around = hp.get_all_neighbours(nside, hp.vec2pix(nside, *directions[missing].T))
        fringe = missing[np.any((around >= 0) & (completeness[around] > 0), axis=0)]
        inside[fringe] = len(fringe) <= _FRINGE * len(inside)
    return inside


def without_empty_regions(completeness: Array, galaxies: Catalog, pixels: Array, distance: Array) -> Array:
    """The footprint, less the regions that are too large to be empty of galaxies by chance.

    The search runs from coarse pixels to fine ones. At each size, empty pixels go if clustering cannot explain
    them, or if they touch one that has gone. That draws a region's edge as finely as the galaxies allow.
    """
    counts = count(pixels, None, FINEST // 2)
    fine = nside_holding(counts, _GALAXIES_AT_AN_EDGE)
    observed = merge(counts, fine)
    # A pixel of less than full completeness may be observed only in part, so its parts may well be empty.
    is_binary = np.ptp(completeness[completeness > 0]) == 0
    resolved = fine if is_binary else 2 ** int(np.log2(hp.get_nside(completeness)))
    coarse = min(nside_holding(observed, _GALAXIES_IN_A_PATCH), resolved)
    promised = nested_mean(completeness, fine)
    usual = weighted_median(promised, observed * (promised > 0))

    in_patches = merge(observed, coarse)
    per_completeness = weighted_median(in_patches / np.maximum(merge(promised, coarse), 1e-9), in_patches)
    expected = per_completeness * promised
    occupied = len(galaxies) / (per_completeness * usual) * hp.nside2pixarea(fine)
    clustering = Shells.of(distance).clustering(occupied, galaxies.cosmology)

    gone = _holds_only_strays(in_patches, merge(expected, coarse))
    nside = coarse
    while True:
        due = merge(expected, nside)
        empty = (merge(observed, nside) == 0) & (due > 0) & ~gone
        if nside <= resolved and empty.any():
            gone |= _too_empty(empty, due, clustering)
        if gone.any():
            gone = _spread(gone, empty)
        if nside == fine:
            break
        nside *= 2
        gone = np.repeat(gone, 4)

    if not gone.any():
        return completeness
    directions = centres(max(fine, hp.get_nside(completeness)), nest=False)
    return lookup(completeness, directions) * ~gone[hp.vec2pix(fine, *directions.T, nest=True)]


def _holds_only_strays(observed: Array, expected: Array) -> Array:
    """The pixels of the footprint that hold next to no galaxies, even with their eight neighbours."""
    pixels = np.flatnonzero(expected)
    around = np.vstack([pixels, hp.get_all_neighbours(hp.npix2nside(len(observed)), pixels, nest=True)])
    seen = np.sum(observed[around], axis=0, where=around >= 0)
    due = np.sum(expected[around], axis=0, where=around >= 0)
    strays = np.zeros(len(observed), bool)
    strays[pixels] = seen <= np.maximum(_STRAYS, _STRAY_SHARE * due)
    return strays


def _too_empty(empty: Array, expected: Array, clustering: Clustering) -> Array:
    """The `empty` pixels that join up into regions which clustering cannot explain."""
    nside = hp.npix2nside(len(empty))

    def chance(due: Array, pixels: Array | int) -> Array:
        return chance_of_none(due, clustering.clump_on_sky(pixels * hp.nside2pixarea(nside)))

    pixels = np.flatnonzero(empty)
    pixels = pixels[chance(expected[pixels], 1) < _UNUSUAL]
    around = hp.get_all_neighbours(nside, pixels, nest=True)
    side, row = np.nonzero(np.isin(around, pixels))
    links = coo_array((np.ones(len(row)), (row, np.searchsorted(pixels, around[side, row]))), (len(pixels),) * 2)
    _, region = connected_components(links, directed=False)

    unexplained = chance(np.bincount(region, expected[pixels]), np.bincount(region)) < _UNEXPLAINED
    gone = np.zeros(len(empty), bool)
    gone[pixels] = unexplained[region]
    return gone


def _spread(gone: Array, empty: Array) -> Array:
    """Add the empty pixels within two steps of those that have gone: one pixel of the previous, coarser size."""
    pixels = np.flatnonzero(empty)
    sides = hp.get_all_neighbours(hp.npix2nside(len(gone)), pixels, nest=True)[::2]
    gone = gone.copy()
    for _ in range(2):
        gone[pixels] |= gone[sides].any(axis=0)
    return gone
