"""Writing mock data in the layouts of the surveys' own files, so that a user's commands can be tried on them."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

from ksznet.catalog import Box, Catalog, Points
from ksznet.io.files import atomic
from ksznet.io.stored import write_table

_POSITION = ["x[kpc/h]", "y[kpc/h]", "z[kpc/h]"]
_VELOCITY = ["vx[km/s]", "vy[km/s]", "vz[km/s]"]
_PLACE = ["UID", *_POSITION, "x_pix", "y_pix", "i_sector"]
_CLUSTER_PROPERTIES = "m500c[Msol/h] r500c[kpc/h] gas_frac star_frac T[kev] Lx[1e44erg/s] Y500c M_sat/M_cD cshift[kpc]"
_GALAXY_PROPERTIES = "m[Msol/h] sfr[Msol/year] host dist[kpc/h] log10(m_cD/m) m_gas[Msol/h]"
_MAGNETICUM_CLUSTERS = [*_PLACE, *_CLUSTER_PROPERTIES.split(), *_VELOCITY]
_MAGNETICUM_GALAXIES = [*_PLACE, *_GALAXY_PROPERTIES.split(), *_VELOCITY, "dv[km/s]", "vr[km/s]", "vt[km/s]"]
_WHL_H = 0.7  # the Hubble parameter of Wen & Han's masses


def write_magneticum(clusters: Path, galaxies: Path, box: Box) -> None:
    """Magneticum's gzipped text tables. Columns that the mock does not model hold 0, and stellar masses 10¹¹ Msun/h."""
    _write_snapshot(clusters, _MAGNETICUM_CLUSTERS, box.clusters, {"m500c[Msol/h]": box.clusters.mass})
    _write_snapshot(galaxies, _MAGNETICUM_GALAXIES, box.tracers, {"m[Msol/h]": 1e11})


def write_whl(path: Path, clusters: Catalog) -> None:
    """VizieR's export of Wen & Han (2015). Its richness gives log₁₀(M500 / 10¹⁴ Msun) = 1.08 log₁₀ RL*500 − 1.37."""
    mass = clusters.require("m500") / _WHL_H / 1e14
    richness = (mass * 10**1.37) ** (1 / 1.08)
    columns = {
        "WHL": [f"J{i:06d}" for i in range(len(clusters))],
        "RAJ2000": clusters.ra,
        "DEJ2000": clusters.dec,
        "zph": clusters.z.round(2),
        "zsp": clusters.z,
        "RL*": 0.8 * richness,  # a decoy: the survey has two richnesses, with nearly the same name
        "RL*500": richness,
    }
    with atomic(path) as scratch:
        pd.DataFrame(columns).to_csv(scratch, sep="\t", index=False, float_format="%.7f")


def write_boss(path: Path, catalog: Catalog) -> None:
    """The columns of BOSS DR12 that an analysis uses. A file named "random…" has no weight but FKP's."""
    weights = ["WEIGHT_FKP"]
    if not path.name.startswith("random"):
        weights += ["WEIGHT_CP", "WEIGHT_NOZ", "WEIGHT_SYSTOT"]
    columns = {"RA": catalog.ra, "DEC": catalog.dec, "Z": catalog.z.astype(np.float32)}
    columns |= dict.fromkeys(weights, np.ones(len(catalog), np.float32))
    write_table(path, columns, units={}, cards={})


def _write_snapshot(path: Path, names: list[str], points: Points, masses: dict[str, object]) -> None:
    frame = pd.DataFrame(dict.fromkeys(names, 0) | {"UID": np.arange(len(points))} | masses)
    frame[_POSITION] = 1000 * points.positions
    frame[_VELOCITY] = points.velocities
    with atomic(path) as scratch, gzip.open(scratch, "wt", compresslevel=1) as file:
        file.write("# ")
        frame.to_csv(file, sep=" ", index=False, float_format="%.8g")
