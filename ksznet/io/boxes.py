"""Tables of objects in a periodic box."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ksznet.catalog import Cuts, Points
from ksznet.errors import InputError, blaming
from ksznet.io.checks import blank_markers, check_masses, check_ranges, first_occurrence
from ksznet.io.columns import Layout, Table
from ksznet.io.names import VECTORS, key
from ksznet.io.stored import write_table
from ksznet.physics.constants import Array

_POSITION = ("x", "y", "z")
_VELOCITY = ("vx", "vy", "vz")
BOX_COLUMNS = {**dict.fromkeys(_POSITION, "Mpc/h"), **dict.fromkeys(_VELOCITY, "km/s"), "mass": "Msun/h"}

_OVERHANG = 0.05  # the share of the side by which points may spill over, as unwrapped positions do
_LEAST_SLACK = 0.03  # the share that they may leave empty
_EMPTY_SPACINGS = 20  # or this many mean spacings, for few points: chance leaves so much once in 10⁷ tables


def box_points(table: Table, path: str | Path, size: float, h: float, layout: Layout, cuts: Cuts) -> Points:
    """The rows `x y z` [`vx vy vz`] [`mass`] of a table read from `path`, wrapped into a box of `size` Mpc/h."""
    label = Path(path).name
    with blaming(path):
        table, layout = with_components(table, layout)
        positions = np.column_stack([table.required(name, layout, "Mpc/h", h) for name in _POSITION])
        velocities = np.full_like(positions, np.nan)
        for axis, name in enumerate(_VELOCITY):
            if (component := table.numbers(name, layout, "km/s")) is not None:
                velocities[:, axis] = component
        check_ranges({"vz": velocities[:, 2]}, layout)
        points = Points(positions, blank_markers(velocities), table.numbers("mass", layout, "Msun/h", h))

        points = points.select(cuts.record(label, "no position", np.isfinite(positions).all(1)))
        if table.find("vz", layout) is not None:
            points = points.select(cuts.record(label, "no vz", np.isfinite(points.velocities[:, 2])))
        points = points.select(cuts.record(label, "duplicate", first_occurrence(points.positions, 0.0)))
        _check_extent(points.positions, size, layout.option)
        if points.mass is not None:
            check_masses(points.mass, layout, "mass")
        for name, quantity in (("x", "positions"), ("vz", "velocities"), ("mass", "masses")):
            if table.find(name, layout) is not None and not table.unit(name, layout):
                cuts.assume(label, quantity, BOX_COLUMNS[name])
        return replace(points, positions=points.positions % size)


def with_components(table: Table, layout: Layout) -> tuple[Table, Layout]:
    """Split (n, 3) columns of positions and of velocities. The layout names them, and their units, as x and vx."""
    for axes in (_POSITION, _VELOCITY):
        first = axes[0]
        spellings = layout.spellings(first) if layout.columns.get(first) else VECTORS[first]
        vectors = {key(name): i for i, name in enumerate(table.names) if np.shape(table.columns[i])[1:] == (3,)}
        index = next((vectors[spelling] for spelling in spellings if spelling in vectors), None)
        has_scalars = set(axes) <= {key(name) for name in table.names} and not layout.columns.get(first)
        if index is None or has_scalars:
            continue
        names = [f"{table.names[index]}[{axis}]" for axis in range(3)]
        table = replace(
            table,
            names=[*table.names, *names],
            columns=[*table.columns, *table.columns[index].T],
            units=[*table.units, *[table.units[index]] * 3],
        )
        units = {axis: layout.units.get(axis) or layout.units.get(first) for axis in axes}
        columns = dict(zip(axes, names, strict=True))
        layout = replace(layout, columns={**layout.columns, **columns}, units={**layout.units, **units})
    return table, layout


def write_points(path: Path, points: Points, more: Mapping[str, Array], cards: Mapping[str, Any]) -> None:
    """Write a box table, with `more` columns of velocities beside the points' own."""
    columns = dict(zip(_POSITION, points.positions.T, strict=True))
    for name, component in zip(_VELOCITY, points.velocities.T, strict=True):
        if np.isfinite(component).any():
            columns[name] = component
    columns |= more
    if points.mass is not None:
        columns["mass"] = points.mass
    write_table(path, columns, {name: BOX_COLUMNS.get(name, "km/s") for name in columns}, cards)


def _check_extent(positions: Array, size: float, option: str) -> None:
    """The points must fill the box once, wherever its corner lies."""
    spans = np.ptp(positions, axis=0)
    slack = max(_LEAST_SLACK, _EMPTY_SPACINGS / len(positions))
    if spans.max() > (1 + _OVERHANG) * size or spans.min() < (1 - slack) * size:
        raise InputError(
            f"positions span {' × '.join(f'{span:.6g}' for span in spans)} Mpc/h, which does not fit "
            f"{option}.box={size:g}; correct that, or state their unit ({option}.units.x=kpc/h, and y and z)"
        )
