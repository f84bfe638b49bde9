"""Where a table's objects are: positions in any frame as ICRS, and any redshift or cz as z in the CMB's frame."""

import re
from typing import Any

import numpy as np

from ksznet.catalog import unit_vectors
from ksznet.errors import InputError
from ksznet.io import checks
from ksznet.io.names import frame_of, key
from ksznet.io.tables import Layout, Table
from ksznet.physics.constants import C_KMS, Array

# The Sun's motion through the CMB (Planck 2018 I): towards l = 264.021°, b = 48.253°, which is this ra and dec.
_SUN_SPEED_KMS = 369.82
_SUN_APEX_DEG = (167.942, -6.944)

_ASTROPY_FRAMES = {"ecliptic": "barycentricmeanecliptic"}


def sky_positions(table: Table, layout: Layout) -> tuple[Array, Array]:
    """Right ascension in [0, 360) and declination [degrees, ICRS], with NaN where either is missing."""
    lon = table.required("ra", layout, "deg")
    lat = table.required("dec", layout, "deg")
    frame = _frame(table, layout)
    checks.check_ranges({"ra": lon, "dec": lat}, layout)
    if not table.unit("ra", layout):
        checks.check_degrees(lon, lat, layout)
    possible = (np.abs(lon) <= 360) & (np.abs(lat) <= 90)
    lon = np.where(possible, lon, np.nan) % 360
    lat = np.where(possible, lat, np.nan)
    return (lon, lat) if frame == "icrs" else _to_icrs(lon, lat, frame)


def redshifts(table: Table, layout: Layout, ra: Array, dec: Array) -> Array:
    """Redshifts in the CMB's frame, from a column of z or of cz, heliocentric if its name or the layout says so."""
    name = key(table.name("z", layout))
    unit = table.unit("z", layout) or ""
    if re.match(r"cz|v(hel|cmb)", name) or re.search(r"m\W*s", unit, re.IGNORECASE):
        z = table.required("z", layout, "km/s") / C_KMS
    else:
        z = table.required("z", layout)
    frame = layout.redshift_frame or ("heliocentric" if "hel" in name else "cmb")
    return to_cmb_frame(z, ra, dec) if frame == "heliocentric" else z


def to_cmb_frame(z_helio: Array, ra: Array, dec: Array) -> Array:
    """Take the Sun's motion out of redshifts: 1 + z = (1 + z_helio) / (γ (1 − β cos θ)).

    β is the Sun's speed through the CMB over c, and θ is the angle between its direction and the object.

    Args:
        z_helio: Heliocentric redshifts. Those of 0 or less mark a missing value.
        ra: Right ascension [degrees].
        dec: Declination [degrees].

    Returns:
        Redshifts in the CMB's frame, with NaN where they are missing.
    """
    beta = _SUN_SPEED_KMS / C_KMS
    gamma = 1 / np.sqrt(1 - beta**2)
    apex = unit_vectors(*np.array(_SUN_APEX_DEG))
    cos_theta = unit_vectors(ra, dec) @ apex
    z = (1 + z_helio) / (gamma * (1 - beta * cos_theta)) - 1
    return np.where(z_helio > 0, z, np.nan)


def _frame(table: Table, layout: Layout) -> str:
    if layout.frame:
        return layout.frame
    names = [table.name(axis, layout) for axis in ("ra", "dec")]
    frames = {frame_of(name) for name in names} - {None}
    if len(frames) > 1:
        raise InputError(
            f"columns {names[0]} and {names[1]} are not a pair of coordinates; "
            f"name the pair with {layout.option}.columns.ra= and {layout.option}.columns.dec="
        )
    frame = frames.pop() if frames else None
    return {"unnamed": "galactic", "equatorial": "icrs"}.get(frame or "equatorial", str(frame))


def _to_icrs(lon: Array, lat: Array, frame: Any) -> tuple[Array, Array]:
    from astropy.coordinates import SkyCoord  # slow to load, and most tables do not need it

    coordinates = SkyCoord(lon, lat, unit="deg", frame=_ASTROPY_FRAMES.get(frame, frame)).icrs
    return coordinates.ra.deg, coordinates.dec.deg
