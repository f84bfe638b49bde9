"""Where a table's objects are on the sky: positions in any frame, unit or notation, as ICRS degrees."""

import re
from dataclasses import replace

import numpy as np

from ksznet.errors import InputError
from ksznet.io import checks
from ksznet.io.cells import is_sexagesimal, sexagesimal_degrees, to_float
from ksznet.io.columns import Layout, Table
from ksznet.io.names import frame_of, key
from ksznet.physics.constants import Array

# How headers name each frame. A frame is one of these values, and may be followed by an equinox: "fk5 J1975".
_FRAMES = {
    **dict.fromkeys(("icrs", "c", "q", "eq", "equ", "radec", "celestial", "equatorial"), "icrs"),
    **dict.fromkeys(("galactic", "g", "gal"), "galactic"),
    **dict.fromkeys(("ecliptic", "e", "ecl"), "ecliptic"),
    **{name: name for name in ("fk5", "fk4", "fk4-no-e", "supergalactic")},
}
_EQUATORIAL = ("icrs", "fk5", "fk4", "fk4-no-e")
_ASTROPY_FRAMES = {"ecliptic": "barycentricmeanecliptic", "fk4-no-e": "fk4noeterms"}
_FRAME_AND_EQUINOX = re.compile(r"(?P<system>[a-z][a-z45-]*\b)?\s*(?P<calendar>[jb])?(?P<year>\d{4}(\.\d*)?)?")
_FIRST_FK5_YEAR = 1984  # by the FITS standard, an earlier equinox alone means FK4
_SPLIT_NAMES = ("RAh", "RAm", "RAs", "DE-", "DEd", "DEm", "DEs")  # as journals and VizieR print a position


def sky_positions(table: Table, layout: Layout) -> tuple[Array, Array]:
    """Right ascension in [0, 360) and declination [degrees, ICRS], with NaN where either is missing."""
    frame = "galactic" if assumes_galactic(table, layout) else stated_frame(table, layout) or "icrs"
    system, equinox = _parse_frame(frame, layout)
    lon = _angles(table, layout, "ra", usually_hours=system in _EQUATORIAL)
    lat = _angles(table, layout, "dec", usually_hours=False)
    checks.check_ranges({"ra": lon, "dec": lat}, layout)
    if not angles_are_stated(table, layout):
        checks.check_degrees(lon, lat, layout)
    possible = (np.abs(lon) <= 360) & (np.abs(lat) <= 90)
    lon = np.where(possible, lon, np.nan) % 360
    lat = np.where(possible, lat, np.nan)
    if system == "icrs" or (system == "fk5" and equinox in (None, "J2000")):  # these agree to 0.03″
        return lon, lat
    from astropy.coordinates import SkyCoord  # slow to load, and most tables do not need it

    dated = {"equinox": equinox} if equinox and "galactic" not in system else {}
    icrs = SkyCoord(lon, lat, unit="deg", frame=_ASTROPY_FRAMES.get(system, system), **dated).icrs
    return icrs.ra.deg, icrs.dec.deg


def angles_are_stated(table: Table, layout: Layout) -> bool:
    """Whether the unit of the longitudes is known, and not just taken to be the degree."""
    return bool(table.unit("ra", layout)) or is_sexagesimal(table.columns[table.index("ra", layout)])


def assumes_galactic(table: Table, layout: Layout) -> bool:
    """Whether the table says only "longitude" and "latitude", which catalogues use for Galactic coordinates."""
    return frame_of(table.name("ra", layout)) == "unnamed" and stated_frame(table, layout) is None


def stated_frame(table: Table, layout: Layout) -> str | None:
    """The frame that the user, the columns or the header state, in that order."""
    if layout.frame:
        return layout.frame
    names = [table.name(axis, layout) for axis in ("ra", "dec")]
    if names[0] in table.frames:
        return table.frames[names[0]]
    named = {frame_of(name) for name in names} - {None}
    if len(named) > 1:
        raise InputError(
            f"columns {names[0]} and {names[1]} are not a pair of coordinates; "
            f"name the pair with {layout.option}.columns.ra= and {layout.option}.columns.dec="
        )
    if named - {"equatorial", "unnamed"}:
        return named.pop()
    if re.search("2000|icrs", names[0], re.IGNORECASE):
        return "icrs"
    return _header_frame(table, layout, named.pop() if named else None)


def with_whole_angles(table: Table) -> Table:
    """A table whose columns RAh RAm RAs DE- DEd DEm DEs, if it has them, are replaced by two in degrees."""
    if not set(_SPLIT_NAMES) <= set(table.names):
        return table
    sign = np.ma.filled(table.columns[table.names.index("DE-")], "+").astype(str)
    parts = {name: to_float(table.columns[table.names.index(name)], name) for name in _SPLIT_NAMES if name != "DE-"}
    ra = 15 * (parts["RAh"] + parts["RAm"] / 60 + parts["RAs"] / 3600)
    dec = np.where(np.char.strip(sign) == "-", -1, 1) * (parts["DEd"] + parts["DEm"] / 60 + parts["DEs"] / 3600)
    kept = [i for i, name in enumerate(table.names) if name not in _SPLIT_NAMES]
    return replace(
        table,
        names=["RAhms", "DEdms", *(table.names[i] for i in kept)],
        columns=[ra, dec, *(table.columns[i] for i in kept)],
        units=["deg", "deg", *(table.units[i] for i in kept)],
    )


def _header_frame(table: Table, layout: Layout, named: str | None) -> str | None:
    """The frame in the header, for columns whose names say that they are "equatorial", "unnamed" or nothing."""
    header = table.header
    coordinates = str(header.get("COORDSYS", "")).strip().lower()
    is_equatorial = _FRAMES.get(coordinates.partition(" ")[0]) in (*_EQUATORIAL, None)
    if not is_equatorial:
        if named != "equatorial":
            return coordinates
        if not any(frame_of(name) not in (None, "equatorial") for name in table.names):
            raise InputError(
                f"its columns are called equatorial, but its header says COORDSYS = {header['COORDSYS']}; "
                f"say which holds with {layout.option}.frame=icrs, galactic or ecliptic"
            )
        coordinates = ""  # the card is about the table's other pair of columns
    system = header.get("RADESYS") or header.get("RADECSYS") or ""
    if named == "unnamed" and not coordinates:
        if not system:
            return None
        raise InputError(  # programs write that card beside any frame
            f"its longitude and latitude could be Galactic, or in the {system} of its header; "
            f"say which with {layout.option}.frame=galactic or {str(system).lower()}"
        )
    equinox = header.get("EQUINOX") or (1950 if header.get("EPOCH") == 1950 else "")  # EPOCH is its old name
    if re.match("fk[45]", coordinates) and not system:
        return coordinates if " " in coordinates else f"{coordinates} {equinox}"
    return f"{system} {equinox}".strip() or coordinates or None


def _parse_frame(frame: str, layout: Layout) -> tuple[str, str | None]:
    """The system and the equinox of a frame such as "galactic", "FK5 1975.0" or "B1900"."""
    match = _FRAME_AND_EQUINOX.fullmatch(frame.strip().lower())
    if match is None or match["system"] not in (*_FRAMES, None):
        raise InputError(
            f"its positions are in the frame '{frame}', which ksznet does not know; "
            f"state it with {layout.option}.frame=icrs, fk5, fk4, galactic or ecliptic"
        )
    if match["year"] is None:
        return _FRAMES[match["system"]], None
    year = float(match["year"])
    if match["system"]:
        system = _FRAMES[match["system"]]
    elif match["calendar"]:
        system = "fk4" if match["calendar"] == "b" else "fk5"
    else:
        system = "fk4" if year < _FIRST_FK5_YEAR else "fk5"
    calendar = match["calendar"] or ("b" if system.startswith("fk4") else "j")
    return system, f"{calendar.upper()}{year:g}"


def _angles(table: Table, layout: Layout, axis: str, usually_hours: bool) -> Array:
    """One coordinate in degrees, from numbers or from sexagesimal text."""
    index = table.index(axis, layout)
    if not is_sexagesimal(table.columns[index]):
        return table.required(axis, layout, "deg")
    from ksznet.io.units import is_hours

    name = table.names[index]
    # A file's "deg" above h:m:s text is often the unit that the column once had, so only the user's counts.
    unit = layout.units.get(axis) or ("deg" if key(table.units[index] or "") == "dms" else None)
    in_hours = is_hours(unit) if unit else usually_hours
    try:
        return sexagesimal_degrees(table.columns[index], name, "hourangle" if in_hours else "deg")
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"column {name} is not in {'hours' if in_hours else 'degrees'}, minutes and seconds ({error}); "
            f"mend it, or state its unit with {layout.option}.units.{axis}=deg or hourangle"
        ) from None
