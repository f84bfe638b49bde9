"""Column names, compared without case, punctuation or a unit in brackets, and what a name says about its column."""

import re

from ksznet.catalog import COLUMNS

_WITH_BRACKETS = re.compile(r"(.+?)\s*[\[(]([^\[\]()]*)[\])]\s*")
_FUNCTION = re.compile(r"(log|ln|lg)\d*", re.IGNORECASE)
_OTHER_EPOCH = re.compile(r"B?1950(\.0)?|B\d{4}|J(?!2000)\d{4}|FK4", re.IGNORECASE)
_EQUINOX_IN_KEY = re.compile(r"([bj])?(1[89]\d\d)$")  # a later year is more often the epoch of an observation
_NO_UNIT = re.compile(r"J?2000(\.0)?|ICRS|FK5|\d{1,3}", re.IGNORECASE)  # the usual epoch, or the column's number
_MASS_UNIT = re.compile(r"(log)?.*?_(1e\d+)?_?m_?(?:sun|sol)((?:_?(?:over|per))?_?h(?:inv)?)?", re.IGNORECASE)

# Each spelling of a longitude and of a latitude, by the frame that it states, in order of preference.
_LONGITUDES = {
    "equatorial": "ra raj2000 radeg raicrs rightascension alphaj2000 ra2000 rahms rah rahr rahours rarad",
    "fk4": "rab1950 ra1950 alphab1950 rafk4 rab1900 ra1900",
    "galactic": "glon glong gallon gallong lii l",
    "ecliptic": "elon elong ecllon",
    "supergalactic": "sgl sglon",
    "unnamed": "long lon longitude longgroup",
}
_LATITUDES = {
    "equatorial": "dec dej2000 decj2000 dedeg decdeg deicrs declination deltaj2000 "
    "decicrs de decl de2000 dec2000 dedms decdms decrad",
    "fk4": "deb1950 decb1950 de1950 dec1950 deltab1950 decfk4 deb1900 decb1900 de1900 dec1900",
    "galactic": "glat gallat bii b",
    "ecliptic": "elat ecllat",
    "supergalactic": "sgb sglat",
    "unnamed": "lat latitude latgroup",
}
_FRAME_OF = {
    spelling: frame
    for spellings in (_LONGITUDES, _LATITUDES)
    for frame, listed in spellings.items()
    for spelling in listed.split()
}

# Two of these in one table are ambiguous. Any of them is preferred to the other spellings of a redshift.
PLAIN_REDSHIFTS = ("z", "redshift", "zspec", "zsp")
_OTHER_REDSHIFTS = "zcmb czcmb vcmb zhel zhelio czhel czhelio vhel vhelio cz czgrouphelio"

ALIASES: dict[str, tuple[str, ...]] = {
    "ra": tuple(" ".join(_LONGITUDES.values()).split()),
    "dec": tuple(" ".join(_LATITUDES.values()).split()),
    "z": (*PLAIN_REDSHIFTS, *_OTHER_REDSHIFTS.split()),
    "z_err": ("zerr", "ez", "sigmaz", "zerror", "redshifterr", "redshifterror"),
    "m500": ("m500", "m500c"),
    "mass": ("mass", "m500", "m500c"),
}
_UNITS_IN_KEYS = {
    **dict.fromkeys(("radeg", "dedeg", "decdeg"), "deg"),
    **dict.fromkeys(("rarad", "decrad"), "rad"),
    **dict.fromkeys(("rah", "rahr", "rahours"), "h"),
}

# Names of columns that hold all three components of a box's positions or velocities.
VECTORS = {
    "x": ("x", "pos", "position", "positions", "coordinates", "coords", "xyz"),
    "vx": ("vx", "v", "vel", "velocity", "velocities"),
}


def split_unit(name: str) -> tuple[str, str | None]:
    """'x[kpc/h]' → ('x', 'kpc/h'). The brackets of 'log10(M500)' and of 'RA(B1950)' stay in the name."""
    match = _WITH_BRACKETS.fullmatch(name)
    if match is None:
        return name, None
    stem, bracketed = match.groups()
    if _FUNCTION.fullmatch(stem) or _OTHER_EPOCH.fullmatch(bracketed):
        return name, None
    if _NO_UNIT.fullmatch(bracketed):
        return stem, None
    return stem, bracketed


def key(name: str) -> str:
    """'RL*500', 'RL_500' and 'rl500 [L*]' share one key."""
    return re.sub(r"[\W_]", "", split_unit(name)[0]).casefold()


# The keys by which a text file's header is recognised.
KNOWN = frozenset(key(name) for name in (*COLUMNS, "x", "y", "vx", "vy", "vz")).union(*ALIASES.values())


def last_key(name: str) -> str:
    """The key of what follows the last dot: 'position.ra' → 'ra', as astropy flattens a SkyCoord."""
    return key(split_unit(name)[0].rpartition(".")[2])


def unit_of(name: str) -> str | None:
    """The unit that a name states: 'kpc/h' for 'x[kpc/h]', and 'deg' for 'RAdeg'."""
    return split_unit(name)[1] or _UNITS_IN_KEYS.get(key(name)) or _mass_unit(name)


def _mass_unit(name: str) -> str | None:
    """'M500_1e14Msun' → '1e14 Msun', and 'logM500_Msun_h' → 'log10(Msun/h)'."""
    match = _MASS_UNIT.fullmatch(name)
    if match is None:
        return None
    logarithm, factor, per_h = match.groups()
    unit = "Msun/h" if per_h else "Msun"
    if factor:
        unit = f"{factor} {unit}"
    return f"log10({unit})" if logarithm else unit


def frame_of(name: str) -> str | None:
    """The frame that a coordinate's name states: "galactic" for GLON, "B1950" for RA1950, "unnamed" for lon."""
    spelling = last_key(name)
    if equinox := _EQUINOX_IN_KEY.search(key(name)):
        return f"{equinox[1] or 'b'}{equinox[2]}".upper()
    if spelling in _FRAME_OF:
        return _FRAME_OF[spelling]
    if spelling.startswith(("glon", "glat")):
        return "galactic"
    return None
