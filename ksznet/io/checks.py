"""Telling missing values, repeated objects and wrong units in a table's columns."""

import numpy as np
from scipy.spatial import KDTree

from ksznet.catalog import unit_vectors
from ksznet.errors import InputError
from ksznet.io.tables import Layout
from ksznet.physics.constants import ARCMIN, Array
from ksznet.physics.cosmology import MAX_REDSHIFT

MAX_SPEED = 20_000.0  # km/s; no peculiar velocity comes near it
_MARKERS = np.array([-999, -999.9, -999.99, -9999, -9999.9, -9999.99, 9999, 9999.9, 9999.99], np.float32)
_MASS_RANGE = (1e9, 1e17)
_SAME_ANGLE, _SAME_REDSHIFT = ARCMIN / 20, 5e-4
_STRIP = 100


def blank_markers(velocities: Array) -> Array:
    """NaN in place of impossible velocities, and of the customary −999 and ±9999."""
    return np.where(
        (np.abs(velocities) > MAX_SPEED) | np.isin(velocities.astype(np.float32), _MARKERS), np.nan, velocities
    )


def first_occurrence(points: Array, within: float) -> Array:
    """True for each point that has no earlier one `within` that distance."""
    x, y = points.T[:2] / max(within, 1e-4)
    first, rows = np.ones(len(points), bool), np.flatnonzero(_may_repeat(x, y))
    first[rows[KDTree(points[rows], balanced_tree=False).query_pairs(within, output_type="ndarray")[:, 1]]] = False
    return first


def _may_repeat(x: Array, y: Array) -> Array:
    """A sieve that spares the tree most points. Two within 1 lie by the edge of a strip in x, or close along one."""
    strip = np.rint(x / _STRIP)
    suspect = np.abs(x - strip * _STRIP) > _STRIP / 2 - 2
    along = y + strip * 2 * np.abs(y).max(initial=0)
    order = np.argsort(along)
    close = np.flatnonzero(np.diff(along[order]) < 2)
    suspect[order[close]] = suspect[order[close + 1]] = True
    return suspect


def first_on_the_sky(ra: Array, dec: Array, z: Array) -> Array:
    """The same within 3″ and 150 km/s, as merged catalogues repeat a cluster."""
    return first_occurrence(np.column_stack([unit_vectors(ra, dec) / _SAME_ANGLE, z / _SAME_REDSHIFT]), 1.0)


def check_masses(mass: Array, layout: Layout, name: str) -> None:
    """Refuse masses that cannot be in Msun/h."""
    known = mass[np.isfinite(mass) & (mass > 0)]
    if len(known) and not _MASS_RANGE[0] < (typical := np.median(known)) < _MASS_RANGE[1]:
        raise InputError(
            f"a typical {name} is {typical:.3g}, which is no halo mass in Msun/h; state the unit, such as "
            f"{layout.option}.units.{name}='1e14 Msun' or 'log10(Msun/h)'"
        )


def check_ranges(columns: dict[str, Array], layout: Layout) -> None:
    """A few impossible values mark missing data; many different ones mean a wrong column or unit."""
    limits = {"ra": 360, "dec": 90, "z": MAX_REDSHIFT, "v_los": MAX_SPEED, "vz": MAX_SPEED}
    for name in sorted(limits.keys() & columns.keys()):
        beyond = np.isfinite(columns[name]) & (np.abs(columns[name]) > limits[name])
        if beyond.mean() > 0.1 and len(np.unique(columns[name][beyond])) > 1:
            raise InputError(
                f"{beyond.mean():.0%} of the {name} values lie beyond ±{limits[name]:g}; "
                f"check {layout.option}.columns.{name} and {layout.option}.units.{name}"
            )


def check_degrees(ra: Array, dec: Array, layout: Layout) -> None:
    """Refuse many positions, of no stated unit, that fill the range of radians and never leave it."""
    known = np.isfinite(ra + dec)
    if known.sum() >= 50 and 3 < np.abs(ra[known]).max() <= 2 * np.pi and 0.5 < np.abs(dec[known]).max() <= np.pi / 2:
        raise InputError(
            f"ra and dec could be radians; give {layout.option}.units.ra=rad and {layout.option}.units.dec=rad, or deg"
        )
