"""Column names, compared without case, punctuation or a unit in brackets."""

import re

_WITH_UNIT = re.compile(r"(.+?)\s*[\[(]([^\[\]()]*)[\])]\s*")

ALIASES: dict[str, tuple[str, ...]] = {
    "ra": ("ra", "raj2000", "radeg", "raicrs", "rightascension", "alphaj2000"),
    "dec": ("dec", "dej2000", "decj2000", "dedeg", "decdeg", "deicrs", "declination", "deltaj2000"),
    "z": ("z", "redshift", "zspec", "zsp"),
    "m500": ("m500", "m500c"),
    "v_los": ("vlos",),
    "v_los_err": ("vloserr",),
    "v_true": ("vtrue",),
    "weight": ("weight",),
    "temperature": ("temperature",),
    "mass": ("mass", "m500", "m500c"),
    **{name: (name,) for name in ("x", "y", "vx", "vy", "vz")},
}
KNOWN = frozenset(alias for aliases in ALIASES.values() for alias in aliases)


def split_unit(name: str) -> tuple[str, str | None]:
    """'x[kpc/h]' → ('x', 'kpc/h'). The brackets of a function, as in 'log10(M500)', stay in the name."""
    match = _WITH_UNIT.fullmatch(name)
    if match is None or re.fullmatch(r"(log|ln|lg)\d*", match[1], re.IGNORECASE):
        return name, None
    return match[1], None if match[2].upper() in ("J2000", "ICRS", "FK5") else match[2]


def key(name: str) -> str:
    """'RL*500', 'RL_500' and 'rl500 [L*]' share one key."""
    return re.sub(r"[\W_]", "", split_unit(name)[0]).casefold()
