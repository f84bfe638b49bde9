"""Websky's halos.pksc, streamed: the whole file is 34 GB."""

from pathlib import Path

import numpy as np

from ksznet.cards import FORMAT_CARD, FORMAT_VERSION, header_cards
from ksznet.catalog import TRUTH, Cuts, sky_angles
from ksznet.errors import InputError
from ksznet.io.columns import Table
from ksznet.io.files import reading
from ksznet.physics.constants import RHO_CRIT, Array
from ksznet.physics.cosmology import Cosmology

_HEADER_BYTES = 12
_FIELDS = 10  # of 4 bytes: a position [Mpc], a velocity [km/s], the Lagrangian radius [Mpc], and three that are unused
_ROWS_PER_READ = 2**21
_MARGIN = 50  # Mpc/h; more than a peculiar velocity moves a halo in redshift space
_COLUMNS = {"ra": "deg", "dec": "deg", "z": None, "m200m": "Msun/h", "v_los": "km/s"}

# What the file would say if it had a header: the simulation's cosmology, and that its velocities are the true ones.
_COSMOLOGY = Cosmology(omega_m=0.31, h=0.68, omega_b=0.049, sigma8=0.81, n_s=0.965)
HEADER = {FORMAT_CARD: FORMAT_VERSION, **header_cards(_COSMOLOGY, TRUTH)}


def count_halos(path: Path) -> int:
    """The number of halos that the file's header promises, and that its size confirms."""
    count = int(np.fromfile(path, "<i4", 1)[0])  # a Python int: 10 × count overflows 32 bits
    if path.stat().st_size != _HEADER_BYTES + 4 * _FIELDS * count:
        raise InputError(f"its header promises {count:,} halos, but it is truncated or too long; fetch it again")
    return count


def read_websky(
    path: str | Path, cosmology: Cosmology, min_m500: float | None, z_range: tuple[float, float] | None, cuts: Cuts
) -> Table:
    """The columns ra, dec, z, m200m and v_los. Halos that cannot pass the cuts are dropped as they are read."""
    from tqdm import trange

    with reading(path, "Websky catalogue") as path, path.open("rb") as file:
        count = count_halos(path)
        if min_m500 is None:
            raise InputError("the whole catalogue would not fit in memory; give catalog.min_mass")
        farthest = float(cosmology.distance(z_range[1])) + _MARGIN if z_range else np.inf
        file.seek(_HEADER_BYTES)
        parts = []
        for _ in trange(0, count, _ROWS_PER_READ, desc="Reading halos", leave=False, disable=None):
            rows = np.fromfile(file, "<f4", _FIELDS * _ROWS_PER_READ).reshape(-1, _FIELDS)
            parts.append(_observe(rows, cosmology, min_m500, farthest))
        columns = np.concatenate(parts).T
        cuts.count(path.name, "far too light or too distant", count, columns.shape[1])
        return Table(names=list(_COLUMNS), columns=list(columns), units=list(_COLUMNS.values()), header=HEADER)


def _observe(rows: Array, cosmology: Cosmology, min_m500: float, farthest: float) -> Array:
    """The columns of those halos that might pass the cuts. M200m = 4π/3 ρ_m R³, for the Lagrangian radius R."""
    radius = cosmology.h * rows[:, 6].astype(float)
    m200m = 4 * np.pi / 3 * RHO_CRIT * cosmology.omega_m * radius**3
    heavy = m200m > min_m500  # M200m always exceeds M500
    position = cosmology.h * rows[heavy, :3].astype(float)
    velocity = rows[heavy, 3:6].astype(float)
    distance = np.linalg.norm(position, axis=1)
    v_los = np.einsum("ij,ij->i", position, velocity) / distance
    shift = v_los / cosmology.conformal_hubble(cosmology.redshift(distance))
    z = cosmology.redshift(distance + shift)
    return np.column_stack([*sky_angles(position), z, m200m[heavy], v_los])[distance < farthest]
