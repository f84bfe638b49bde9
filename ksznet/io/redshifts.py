"""A table's redshifts, given as z or as cz, heliocentric or not, as z in the CMB's frame."""

import re
from collections.abc import Mapping

import numpy as np

from ksznet.catalog import unit_vectors
from ksznet.errors import InputError
from ksznet.io import checks
from ksznet.io.columns import Layout, Table
from ksznet.io.names import key
from ksznet.physics.constants import C_KMS, Array

# The Sun's motion through the CMB (Planck 2018 I): towards l = 264.021°, b = 48.253°, which is this ra and dec.
_SUN_SPEED_KMS = 369.82
_SUN_APEX_DEG = (167.942, -6.944)

_LEAST_CZ_KMS = 100  # a table whose every cz is smaller lies inside the Local Group
_WIDEST_ERROR = 0.15  # σ_z / (1 + z). No usable photometric redshift is worse.
_VELOCITY_NAME = re.compile(r"cz|v(hel|cmb)")
_PHOTOMETRIC_NAME = re.compile(r"^zph|phot")
_VELOCITY_UNIT = re.compile(r"m\W*s", re.IGNORECASE)  # km/s, km s-1, m.s**-1
_HELIOCENTRIC_NAME = re.compile(r"hel$|helio|bary")


def redshifts(table: Table, layout: Layout, ra: Array, dec: Array, fallback: str | None = None) -> Array:
    """The redshifts of objects at `ra` and `dec`. The column `fallback` stands in where one is missing."""
    z = _column(table, layout, "z", ra, dec)
    if fallback:
        table.check_named("fallback_z", fallback, layout)
        z = np.where(z > 0, z, _column(table, layout, fallback, ra, dec))
    checks.check_ranges({"z": z}, layout)
    return z


def photometric_rows(table: Table, layout: Layout, fallback: str | None, marks: Mapping[str, float]) -> Array | None:
    """The rows that a column's name, the `fallback` or the `marks` show to be photometric; None if nothing tells."""
    if _PHOTOMETRIC_NAME.search(key(table.name("z", layout))):
        return np.ones(len(table), bool)
    tests = [table.required(name, layout) == value for name, value in marks.items()]
    if fallback:
        tests.append(~(table.required("z", layout) > 0))
    return np.any(tests, axis=0) if tests else None


def redshift_errors(
    z: Array, stated: Array | None, sigma_z: float | None, photometric: Array | None, layout: Layout
) -> Array | None:
    """Each row's σ_z.

    Args:
        z: The redshifts.
        stated: The table's z_err column, in which a blank or a negative value states nothing.
        sigma_z: σ_z / (1 + z), which takes that column's place.
        photometric: The rows that are known to be photometric, if the table tells. Only they get an error.
        layout: For messages.

    Returns:
        σ_z: 0 for a spectroscopic row, and NaN for a photometric one whose error is not known. None without any.
    """
    if photometric is not None and not photometric.any():
        return None
    if sigma_z is not None:
        errors = sigma_z * (1 + z)
    elif stated is not None:
        errors = np.where(stated >= 0, stated, np.nan)
        if np.mean(errors > _WIDEST_ERROR * (1 + z)) > 0.5:
            raise InputError(
                f"its z_err is mostly above {_WIDEST_ERROR} (1 + z), so it is no error of a redshift; "
                f"name the right column with {layout.option}.columns.z_err, or give {layout.option}.sigma_z"
            )
    elif photometric is not None:
        errors = np.full(len(z), np.nan)
    else:
        return None
    return np.nan_to_num(errors) if photometric is None else np.where(photometric, errors, 0.0)


def is_cz(table: Table, layout: Layout, name: str = "z") -> bool:
    """Whether the column's name or unit says that it holds a velocity of recession."""
    by_name = _VELOCITY_NAME.match(key(table.name(name, layout)))
    return bool(by_name or _VELOCITY_UNIT.search(table.unit(name, layout) or ""))


def stated_redshift_frame(table: Table, layout: Layout, name: str = "z") -> str | None:
    """The frame, "cmb" or "heliocentric", that the user, the column's name or the header states."""
    spelling = key(table.name(name, layout))
    if layout.redshift_frame:
        return layout.redshift_frame
    if "cmb" in spelling:
        return "cmb"
    if _HELIOCENTRIC_NAME.search(spelling) or table.header.get("SPECSYS") in ("HELIOCEN", "BARYCENT"):
        return "heliocentric"
    return None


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


def _column(table: Table, layout: Layout, name: str, ra: Array, dec: Array) -> Array:
    if is_cz(table, layout, name):
        cz = table.required(name, layout, "km/s")
        if 0 < np.max(cz, initial=0, where=cz > 0) < _LEAST_CZ_KMS:
            raise InputError(
                f"column {table.name(name, layout)} never reaches {_LEAST_CZ_KMS} km/s, so it is no cz in that unit; "
                f"state its unit with {layout.option}.units.z=, or call it z if it is a redshift"
            )
        z = cz / C_KMS
    else:
        z = table.required(name, layout)
    return to_cmb_frame(z, ra, dec) if stated_redshift_frame(table, layout, name) == "heliocentric" else z
