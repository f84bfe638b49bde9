"""Converting a column from the unit that a file or a user states to the project's."""

import re

import numpy as np
from astropy import units

from ksznet.errors import InputError
from ksznet.physics.constants import Array

_HUBBLE = r"(?:little)?h\b"
_PER_H = re.compile(
    rf"/\s*{_HUBBLE}|[\s.*]?\b{_HUBBLE}\s*(\^|\*\*)?\{{?\(?-1\)?\}}?|h⁻¹",  # /h, h^-1, h**(-1), h-1
    re.IGNORECASE,
)
_LOGARITHM = re.compile(r"(?:log(?:10)?|dex)\s*\(?(.*?)\)?|\[(.*)\]", re.IGNORECASE)  # CDS writes one as [Msun]
_HOURS = re.compile(r"h|hrs?|hours?|hourangle|hms|\W?h:m:s\W?", re.IGNORECASE)

# How people spell a unit, and how astropy does.
_SPELLINGS = {
    r"m_?(sun|sol|odot|☉|⊙)|solmass": "solMass",
    r"deg(rees?)?|°": "deg",
    r"rad(ians?)?": "rad",
    r"c?mpc": "Mpc",  # the c is for comoving
    r"c?kpc": "kpc",
    r"_?cmb": "",
    r"µ|μ|mu(?=k)": "u",
    r"km": "km",
    r"(?<=/)s(ec)?": "s",
    r"10(\^|\*\*|\+)\{?\+?(\d+)\}?": r"1e\2 ",
}


def convert(values: Array, unit: str, target: str, h: float) -> Array:
    """Convert numbers from one unit to another.

    Args:
        values: The numbers, in `unit`.
        unit: Their unit. It may hold a factor, h or a logarithm: '1e14 Msun', 'kpc/h', 'log10(Msun/h)'.
        target: The unit that is wanted.
        h: The Hubble parameter, for when only one of the two units is per h.

    Returns:
        The numbers in `target`.
    """
    if logarithm := _LOGARITHM.fullmatch(unit.strip()):
        with np.errstate(over="ignore"):
            return convert(10.0**values, logarithm[1] or logarithm[2] or target, target, h)
    try:
        given, given_per_h = _parse("hourangle" if target == "deg" and is_hours(unit) else unit)
        wanted, wanted_per_h = _parse(target)
        return values * given.to(wanted) * h ** (wanted_per_h - given_per_h)
    except ValueError:
        raise InputError(f"its unit '{unit}' cannot be converted to {target}") from None


def is_hours(unit: str) -> bool:
    """Whether an angle's unit is the hour, of 15 degrees."""
    return bool(_HOURS.fullmatch(unit.strip()))


def _parse(unit: str) -> tuple[units.UnitBase, int]:
    """The unit without its h, and the power of h that it was divided by."""
    text, per_h = _PER_H.subn(" ", unit)
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text, flags=re.IGNORECASE)
    return units.Unit(text.strip(" .*").replace(" .", " ")), per_h
