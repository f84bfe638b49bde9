"""Websky's halos.pksc, streamed: the whole file is 34 GB."""

from pathlib import Path

import numpy as np
from tqdm import trange

from ksznet.catalog import Cuts, sky_angles
from ksznet.errors import InputError
from ksznet.io.files import reading
from ksznet.io.tables import Table
from ksznet.physics.constants import RHO_CRIT
from ksznet.physics.cosmology import Cosmology

_HEADER_BYTES, _FIELDS, _ROWS_PER_READ = 12, 10, 2**21


def read_websky(
    path: str | Path, cosmology: Cosmology, min_m500: float | None, z_range: tuple[float, float] | None, cuts: Cuts
) -> Table:
    """The columns ra, dec, z, m200m and v_los. Halos that cannot pass the cuts are dropped as they are read."""
    with reading(path, "Websky catalogue") as path, path.open("rb") as file:
        count = int(np.fromfile(file, "<i4", 3)[0])  # a Python int: 10 × count overflows 32 bits
        if path.stat().st_size != _HEADER_BYTES + 4 * _FIELDS * count:
            raise InputError(
                f"its header promises {count:,} halos, which its size belies; it is truncated, so fetch it again"
            )
        if min_m500 is None:
            raise InputError("the whole catalogue would not fit in memory; give catalog.min_mass")
        far = cosmology.distance(z_range[1]) + 50 if z_range else np.inf
        parts = []
        for _ in trange(0, count, _ROWS_PER_READ, desc="Reading halos", leave=False, disable=None):
            rows = np.fromfile(file, "<f4", _FIELDS * _ROWS_PER_READ).reshape(-1, _FIELDS)
            # Lengths are in Mpc, and the seventh field is the Lagrangian radius. M200m always exceeds M500.
            mass = 4 * np.pi / 3 * RHO_CRIT * cosmology.omega_m * (cosmology.h * rows[:, 6].astype(float)) ** 3
            rows, mass = rows[mass > min_m500].astype(float), mass[mass > min_m500]
            distance = np.linalg.norm(rows[:, :3], axis=1)
            v_los = np.einsum("ij,ij->i", rows[:, :3], rows[:, 3:6]) / distance
            distance *= cosmology.h
            z = cosmology.redshift(distance + v_los / cosmology.conformal_hubble(cosmology.redshift(distance)))
            parts.append(np.column_stack([*sky_angles(rows[:, :3]), z, mass, v_los])[distance < far])
        columns = np.concatenate(parts).T
        cuts.count(path.name, "far too light or too distant", count, columns.shape[1])
        return Table(["ra", "dec", "z", "m200m", "v_los"], list(columns), [None] * 5, {"VSOURCE": "truth"})
