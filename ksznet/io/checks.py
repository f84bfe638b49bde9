"""Telling missing values, repeated objects and wrong units in a table's columns."""

from collections.abc import Mapping

import numpy as np

from ksznet.catalog import unit_vectors
from ksznet.errors import InputError
from ksznet.io.columns import Layout
from ksznet.physics.constants import ARCMIN, Array
from ksznet.physics.cosmology import MAX_REDSHIFT

MAX_SPEED = 20_000.0  # km/s; no peculiar velocity comes near it
_NINES = np.array([99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99], np.float32)  # with either sign
_FEWEST_MARKERS = 5  # a value that is a velocity too must repeat this often, and twice as often as any other
_SLOWEST = 0.1  # km/s. The fastest of a catalogue's objects is at most 0.07 in units of c.
_FASTEST_FLOW = 2000.0  # km/s, for the median object; the flows of whole catalogues stay below 1,000
_FEWEST_FOR_SPEEDS = 10
_MASS_RANGE = (1e9, 1e17)  # Msun/h; from dwarf galaxies to beyond any cluster
_LIMITS = {"ra": 360, "dec": 90, "z": MAX_REDSHIFT, "v_los": MAX_SPEED, "vz": MAX_SPEED}
_MOST_BEYOND = 0.1  # the share of a column that may lie beyond its limit

# Merged catalogues repeat a cluster within 3″ and 150 km/s.
_SAME_ANGLE = ARCMIN / 20
_SAME_REDSHIFT = 5e-4
_STRIP = 100  # the width of the sieve's strips, in matching distances
_FEWEST_FOR_A_TREE = 200  # comparing all the pairs of fewer is quicker than loading scipy

_FEWEST_FOR_RADIANS = 50  # fewer positions could fill that range by chance
_FEWEST_FOR_HOURS = 10


def blank_markers(velocities: Array) -> Array:
    """NaN in place of impossible velocities, of the customary −999 and ±9999, and of ±99 or 999 if they abound."""
    speeds = np.abs(velocities)
    marked = speeds > MAX_SPEED
    is_nines = np.isin(speeds.astype(np.float32), _NINES)
    nines = velocities[is_nines]
    is_marker = (nines <= -999) | (nines >= 9999)
    if np.count_nonzero(~is_marker) >= _FEWEST_MARKERS:
        _, usual_counts = np.unique(velocities[(speeds <= MAX_SPEED) & ~is_nines], return_counts=True)
        by_chance = 2 * usual_counts.max(initial=0) + _FEWEST_MARKERS
        levels, counts = np.unique(nines, return_counts=True)
        is_marker |= np.isin(nines, levels[counts >= by_chance])
    marked[is_nines] = is_marker
    return np.where(marked, np.nan, velocities)


def check_peculiar(v_los: Array, layout: Layout) -> None:
    """Refuse velocities that are in units of c, or that are velocities of recession."""
    known = v_los[np.isfinite(v_los)]
    if len(known) < _FEWEST_FOR_SPEEDS:
        return
    if 0 < np.abs(known).max() < _SLOWEST:
        raise InputError(
            f"no v_los reaches {_SLOWEST} km/s; state their unit, such as "
            f"{layout.option}.units.v_los='299792 km/s' for v / c"
        )
    if np.mean(known > _FASTEST_FLOW) > 0.5:
        raise InputError(
            f"most v_los are above {_FASTEST_FLOW:g} km/s, as cz is and no peculiar velocity; "
            f"name the right column with {layout.option}.columns.v_los"
        )


def at_the_origin(ra: Array, dec: Array) -> Array:
    """True for the rows at ra = dec = 0, if there are several: that is what some tables hold for no position."""
    at_origin = (ra == 0) & (dec == 0)
    is_marker = _FEWEST_MARKERS <= np.count_nonzero(at_origin) < len(ra)
    return at_origin & is_marker


def first_occurrence(points: Array, within: float) -> Array:
    """True for each point that has no earlier one `within` that distance."""
    scale = max(within, 1e-4)
    suspects = np.flatnonzero(_may_repeat(*points.T[:2] / scale))
    suspects = suspects[_may_repeat(*points[suspects].T[1:3] / scale)]  # other axes clear most of the chance pairs
    first = np.ones(len(points), bool)
    first[suspects[_later_of_pairs(points[suspects], within)]] = False
    return first


def _later_of_pairs(points: Array, within: float) -> Array:
    """The index of the later point in each pair `within` that distance."""
    if len(points) <= _FEWEST_FOR_A_TREE:
        close = np.linalg.norm(points[:, None] - points, axis=-1) <= within
        return np.nonzero(np.triu(close, 1))[1]
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False).query_pairs(within, output_type="ndarray")[:, 1]


def _may_repeat(x: Array, y: Array) -> Array:
    """A sieve that spares the tree most points. Two within 1 of each other are close along one strip in x.

    There are two sets of strips, half a width apart, so that a pair across an edge of one lies inside the other.
    """
    strip = np.rint(x / _STRIP)
    suspect = _close_along(strip, y)
    by_edge = np.flatnonzero(np.abs(x - strip * _STRIP) > _STRIP / 2 - 2)
    suspect[by_edge] |= _close_along(np.floor(x[by_edge] / _STRIP), y[by_edge])
    return suspect


def _close_along(strip: Array, y: Array) -> Array:
    """True for the points that have a neighbour within 2 when the strips are laid end to end."""
    along = y + strip * 2 * np.abs(y).max(initial=0)
    order = np.argsort(along)
    gaps = np.flatnonzero(np.diff(along[order]) < 2)
    close = np.zeros(len(y), bool)
    close[order[gaps]] = True
    close[order[gaps + 1]] = True
    return close


def first_on_the_sky(ra: Array, dec: Array, z: Array) -> Array:
    """True for each object that has no earlier one at the same position and redshift."""
    scaled = np.column_stack([unit_vectors(ra, dec) / _SAME_ANGLE, z / _SAME_REDSHIFT])
    return first_occurrence(scaled, 1.0)


def check_masses(mass: Array, layout: Layout, name: str) -> None:
    """Refuse masses that cannot be in Msun/h."""
    known = mass[np.isfinite(mass) & (mass > 0)]
    if len(known) == 0:
        return
    typical = np.median(known)
    if not _MASS_RANGE[0] < typical < _MASS_RANGE[1]:
        raise InputError(
            f"a typical {name} is {typical:.3g}, which is no halo mass in Msun/h; state the unit, such as "
            f"{layout.option}.units.{name}='1e14 Msun' or 'log10(Msun/h)'"
        )


def check_ranges(columns: Mapping[str, Array], layout: Layout) -> None:
    """A few impossible values mark missing data; many different ones mean a wrong column or unit."""
    for name in sorted(_LIMITS.keys() & columns.keys()):
        values = columns[name]
        beyond = np.isfinite(values) & (np.abs(values) > _LIMITS[name])
        if beyond.mean() > _MOST_BEYOND and len(np.unique(values[beyond])) > 1:
            raise InputError(
                f"{beyond.mean():.0%} of the {name} values lie beyond ±{_LIMITS[name]:g}; "
                f"check {layout.option}.columns.{name} and {layout.option}.units.{name}"
            )


def check_degrees(ra: Array, dec: Array, layout: Layout) -> None:
    """Refuse positions, of no stated unit, that look more like radians or hours than like degrees."""
    known = (np.abs(ra) <= 360) & (np.abs(dec) <= 90)
    largest_ra = np.abs(ra[known]).max(initial=0)
    if largest_ra > 24:
        return
    ra = ra[known]
    dec = dec[known]
    units = f"{layout.option}.units"
    fills_radians = 3 < largest_ra <= 2 * np.pi and 0.5 < np.abs(dec).max() <= np.pi / 2
    if len(ra) >= _FEWEST_FOR_RADIANS and fills_radians:
        raise InputError(f"ra and dec could be radians; give {units}.ra=rad and {units}.dec=rad, or deg")
    if len(ra) >= _FEWEST_FOR_HOURS and _is_narrow_for_degrees(ra, dec):
        raise InputError(
            f"ra stays within 0–24 while dec spans {np.ptp(dec):.0f}°, so it could be in hours; "
            f"give {units}.ra=hourangle, or deg"
        )


def _is_narrow_for_degrees(ra: Array, dec: Array) -> bool:
    """Hours taken for degrees squeeze a footprint 15 times in ra. Few real ones are thrice as tall as wide."""
    around = np.sort(ra % 24)
    widest_gap = np.diff(around, append=around[0] + 24).max()  # a footprint may cross 0 h
    width = 24 - widest_gap
    return bool(np.ptp(dec) > min(3 * width, 60) > 0)
