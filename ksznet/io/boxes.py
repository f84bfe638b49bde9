"""Tables of objects in a periodic box."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ksznet.catalog import Cuts, Points
from ksznet.errors import InputError, blaming
from ksznet.io.catalogs import write_table
from ksznet.io.checks import blank_markers, check_masses, check_ranges, first_occurrence
from ksznet.io.tables import Layout, Table
from ksznet.physics.constants import Array


def box_points(table: Table, path: str | Path, size: float, h: float, layout: Layout, cuts: Cuts) -> Points:
    """The rows `x y z` [`vx vy vz`] [`mass`] of a table read from `path`, wrapped into a box of `size` Mpc/h."""
    with blaming(path):
        positions = np.column_stack([table.required(name, layout, "Mpc/h", h) for name in "xyz"])
        given = [table.numbers(name, layout, "km/s") for name in ("vx", "vy", "vz")]
        velocities = np.column_stack([np.full(len(table), np.nan) if v is None else v for v in given])
        check_ranges({"vz": velocities[:, 2]}, layout)
        points = Points(positions, blank_markers(velocities), table.numbers("mass", layout, "Msun/h", h))

        name = Path(path).name
        points = points.select(cuts.record(name, "no position", np.isfinite(positions).all(1)))
        if given[2] is not None:
            points = points.select(cuts.record(name, "no vz", np.isfinite(points.velocities[:, 2])))
        points = points.select(cuts.record(name, "duplicate", first_occurrence(points.positions, 0.0)))
        _check_extent(points.positions, size, layout.option)
        if points.mass is not None:
            check_masses(points.mass, layout, "mass")
        return Points(points.positions % size, points.velocities, points.mass)


def write_points(path: Path, points: Points, more: Mapping[str, Array], cards: Mapping[str, Any]) -> None:
    """Write a box table, with `more` columns of velocities beside the points' own."""
    known = {name: v for name, v in zip(("vx", "vy", "vz"), points.velocities.T, strict=True) if np.isfinite(v).any()}
    columns = dict(zip("xyz", points.positions.T, strict=True)) | known | dict(more)
    units = {name: "Mpc/h" if name in "xyz" else "km/s" for name in columns}
    if points.mass is not None:
        columns["mass"], units["mass"] = points.mass, "Msun/h"
    write_table(path, columns, units, cards)


def _check_extent(positions: Array, size: float, option: str) -> None:
    """The points must fill the box once, wherever its corner lies."""
    spans = np.ptp(positions, axis=0)
    slack = max(0.03, 20 / len(positions))
    if spans.max() > 1.05 * size or spans.min() < (1 - slack) * size:
        raise InputError(
            f"positions span {' × '.join(f'{span:.6g}' for span in spans)} Mpc/h, which does not fit "
            f"{option}.box={size:g}; correct that, or state their unit ({option}.units.x=kpc/h, and y and z)"
        )
