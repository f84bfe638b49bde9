"""Converting a column from the unit that a file or a user states to the project's."""

import re

import numpy as np
from astropy import units

from ksznet.errors import InputError
from ksznet.physics.constants import Array

TARGETS = {
    **dict.fromkeys(("ra", "dec"), "deg"),
    **dict.fromkeys(("v_los", "v_los_err", "v_true"), "km/s"),
    "m500": "Msun/h",
    "temperature": "uK",
}

_PER_H = re.compile(r"/\s*h\b|[\s.*]?\bh\s*(\^|\*\*)?\{?\(?-1\)?\}?|h⁻¹", re.IGNORECASE)
_LOG = re.compile(r"(?:log(?:10)?|dex)\s*\(?(.*?)\)?|\[(.*)\]", re.IGNORECASE)
_SPELLINGS = {
    r"m_?(sun|sol|odot|☉|⊙)|solmass": "solMass", r"deg(rees?)?|°": "deg", r"rad(ians?)?": "rad", "mpc": "Mpc",
    "kpc": "kpc", "_?cmb": "", "µ|μ|mu(?=k)": "u", "km": "km", r"(?<=/)s(ec)?": "s",
    r"10(\^|\*\*|\+)\{?\+?(\d+)\}?": r"1e\2 ",
}  # fmt: skip


def convert(values: Array, unit: str, target: str, h: float) -> Array:
    """`values` in `target`. A unit may hold a factor, h or a logarithm: '1e14 Msun', 'kpc/h', 'log10(Msun/h)'."""
    if logarithm := _LOG.fullmatch(unit.strip()):
        with np.errstate(over="ignore"):
            return convert(10.0**values, logarithm[1] or logarithm[2] or target, target, h)
    try:
        (given, given_per_h), (wanted, wanted_per_h) = _parse(unit), _parse(target)
        return values * given.to(wanted) * h ** (wanted_per_h - given_per_h)
    except ValueError:
        raise InputError(f"its unit '{unit}' cannot be converted to {target}") from None


def _parse(unit: str) -> tuple[units.UnitBase, int]:
    text, per_h = _PER_H.subn(" ", unit)
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text, flags=re.IGNORECASE)
    return units.Unit(text.strip(" .*").replace(" .", " ")), per_h
