"""The header cards with which a stored table carries its format, its units, its cosmology and its provenance."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology

if TYPE_CHECKING:
    from astropy.table import Table

# FORMAT_CARD marks a table as ours, and holds the version of its layout.
FORMAT_CARD = "KSZFMT"
FORMAT_VERSION = 1
UNITS_CARD = "KSZUNITS"  # as JSON, the units for which FITS and astropy have no spelling, such as Msun/h
COSMOLOGY_CARDS = {"omega_m": "OMEGA_M", "h": "HUBBLE", "omega_b": "OMEGA_B", "sigma8": "SIGMA8", "n_s": "N_S"}
PROVENANCE_CARDS = {
    "source": "VSOURCE",
    "model": "VMODEL",
    "calibration": "VCALIB",
    "r": "VCORR",
    "v_rms": "VRMS",
    "error": "VCALERR",
}


def header_cards(cosmology: Cosmology, provenance: Any) -> dict[str, Any]:
    """The cards under which a table stores its cosmology, and the `Provenance` of its velocities."""
    cards = {COSMOLOGY_CARDS[name]: value for name, value in asdict(cosmology).items()}
    cards |= {PROVENANCE_CARDS[name]: value for name, value in asdict(provenance).items() if value is not None}
    return {card: value.item() if isinstance(value, np.generic) else value for card, value in cards.items()}


def stored_table(columns: Mapping[str, Array], units: Mapping[str, str | None], cards: Mapping[str, Any]) -> "Table":
    """An astropy table that carries the format's version and `cards`, and that astropy writes with no warning."""
    from astropy.table import Table

    arrays = {name: values.astype(str) if values.dtype.kind in "OMm" else values for name, values in columns.items()}
    table = Table(arrays, meta={FORMAT_CARD: FORMAT_VERSION, **cards}, copy=False)
    unspelled = {}
    for name, unit in units.items():
        if unit and _is_standard(unit):
            table[name].unit = unit
        elif unit:
            unspelled[name] = unit
    if unspelled:
        table.meta[UNITS_CARD] = json.dumps(unspelled)
    return table


def _is_standard(unit: str) -> bool:
    """Whether FITS can spell a unit. It would take Hubble's h for an hour."""
    from astropy.units import Unit

    try:
        parsed = Unit(unit)
        parsed.to_string("fits")
    except ValueError:
        return False
    return Unit("h") not in parsed.bases
