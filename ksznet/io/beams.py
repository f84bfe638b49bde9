"""Beam files."""

from pathlib import Path

import numpy as np
from astropy.io import fits

from ksznet.errors import InputError
from ksznet.io.files import reading
from ksznet.sky.maps import Beam


def read_beam(path: str | Path) -> Beam:
    """b_ℓ from the first column of a FITS table (Planck), or from text with the columns ℓ and b_ℓ (ACT)."""
    with reading(path, "beam file") as path:
        if ".fits" in path.name.lower():
            table = fits.getdata(path, 1)
            squared = path.name.startswith("Wl_") or table.names[0].startswith("TT_2_")  # Planck's window functions
            return Beam.from_table(np.abs(np.asarray(table.field(0), float).ravel()) ** (0.5 if squared else 1))
        rows = np.loadtxt(path.read_text(encoding="utf-8-sig").replace(",", " ").splitlines(), ndmin=2)
        ell, daytime = rows[:, 0], rows.shape[1] == 6 or path.name.startswith("beam_full")
        if daytime or rows.shape[1] < 2 or np.any(np.diff(ell) <= 0) or np.any(ell % 1) or ell[-1] < 100:
            raise InputError("its first two columns are not ℓ and a plain b_ℓ; give such a file, or map.beam_arcmin")
        return Beam.from_table(np.interp(np.arange(ell[-1] + 1), ell, rows[:, 1]))
