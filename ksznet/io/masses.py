"""A table's cluster masses, of whichever definition the column's name or the user states, as M500c."""

import re
from dataclasses import replace

from ksznet.errors import InputError
from ksznet.io import checks
from ksznet.io.columns import Layout, Table
from ksznet.io.names import key, split_unit
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import MAX_REDSHIFT, Cosmology

# The definitions that can be converted, in order of preference, and the keys of the columns that are found unasked.
DEFINITIONS = {
    "500c": ("m500", "m500c", "m500crit"),
    "200c": ("m200c", "m200crit"),
    "200m": ("m200m", "m200mean", "m200b"),
    "vir": ("mvir",),
}
_OVERDENSITY = re.compile(r"(?<![\d.])(\d{3,4})(?!\d)(?:([cmb])(?!sun|sol)|_([cmb])(?![a-z]))?")


def with_mass_column(table: Table, layout: Layout, definition: str | None, needed: bool) -> Layout:
    """The layout with the column of masses named, if there is one: of the `definition` given, or else the best.

    A column that is not M500, and is not `needed`, is passed over if its unit would have to be asked for.
    """
    if layout.columns.get("m500"):
        return layout
    stated = (*DEFINITIONS[definition], f"m{definition.rstrip('cm')}") if definition else ()
    usual = [spelling for spellings in DEFINITIONS.values() for spelling in spellings]
    keys = {key(name) for name in table.names}
    best = next((spelling for spelling in (*stated, *usual) if spelling in keys), None)
    if best is None:
        return layout
    found = replace(layout, columns={**layout.columns, "m500": best})
    if not (needed or definition or best in DEFINITIONS["500c"]):
        try:
            checks.check_masses(table.required("m500", found, "Msun/h"), found, "m500")
        except InputError:
            return layout
    return found


def mass_definition(name: str, stated: str | None, option: str) -> str:
    """The definition of the masses in the column called `name`, given the one that the user `stated`."""
    named = _named_definition(name)
    remedy = f"{option}.mass_definition="
    if named is None or (stated and stated.startswith(named)):
        return stated or "500c"
    if named == "200" and not stated:
        raise InputError(f"column {name} could be M200c or M200m; say which with {remedy}200c or {remedy}200m")
    if named not in (*DEFINITIONS, "200"):
        raise InputError(
            f"column {name} holds M{named}, and ksznet converts only M200c, M200m and Mvir to M500; "
            f"name another with {option}.columns.m500=COLUMN"
        )
    if stated:
        raise InputError(f"column {name} holds M{named}, but {remedy}{stated}; drop that, or name another column")
    return named


def as_m500(mass: Array, z: Array, definition: str, cosmology: Cosmology) -> Array:
    """Masses [Msun/h] of a `definition` as M500c. Those that are missing, or have no redshift, stay as they are."""
    if definition == "500c":
        return mass
    from ksznet.physics.theory import to_m500  # colossus is slow to load

    known = (mass > 0) & (z > 0) & (z < MAX_REDSHIFT)
    m500 = mass.copy()
    m500[known] = to_m500(mass[known], z[known], cosmology, definition)
    return m500


def _named_definition(name: str) -> str | None:
    """'M200c' and 'Group_M_Crit200' → '200c'; 'M200' → '200'. A plain 'm500' is our own name, and says nothing."""
    text = split_unit(name)[0].lower()
    if "vir" in text or "tophat" in text:
        return "vir"
    match = _OVERDENSITY.search(text)
    if match is None or key(name) == "m500" or re.match(r"col\d", text):
        return None
    overdensity = match[1]
    letter = match[2] or match[3]
    if letter == "c" or "crit" in text:
        return f"{overdensity}c"
    if letter or "mean" in text:
        return f"{overdensity}m"
    if overdensity == "200":
        return "200"
    return f"{overdensity}c" if int(overdensity) % 500 == 0 else None  # another number may be a year
