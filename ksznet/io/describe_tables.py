"""What a table holds, and what the real readers make of it, in lines of text."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from ksznet.catalog import COLUMNS, Box, Cuts
from ksznet.errors import InputError
from ksznet.io.boxes import BOX_COLUMNS, with_components
from ksznet.io.columns import Layout, Table
from ksznet.io.recipes import Recipe, make_catalog, settle
from ksznet.io.stored import cosmology_of
from ksznet.physics.constants import Array


def sky_catalog(
    table: Table, path: Path, layout: Layout, recipe: Recipe, cosmology: Mapping[str, float] | None
) -> Iterator[str]:
    """Describe a table as a sky catalogue: each column's source and converted range, or why it would be refused."""
    yield f"a table of {len(table):,} rows, which would be read as a sky catalogue"
    yield f"columns: {', '.join(table.names)}"
    cuts = Cuts()
    settled_table, settled_layout = settle(table, layout, recipe)
    try:
        catalog = make_catalog(
            table,
            label=path.name,
            cosmology=cosmology_of(table.header, cosmology),
            layout=layout,
            recipe=recipe,
            cuts=cuts,
            uses=("temperature",) if table.find("v_los", layout) is None else (),
            tracers=layout.option == "galaxies",
        )
    except InputError as error:
        yield from _refusal(settled_table, settled_layout, COLUMNS, error)
        return
    for name, unit in COLUMNS.items():
        if name in catalog:
            source = _source(settled_table, settled_layout, name) or "other columns"
            yield f"{name} ← {source}: {_span(catalog[name], unit)}"
    if catalog.provenance.source != "unknown":
        yield f"velocities from: {catalog.provenance.source} ({catalog.provenance.model or 'no model'})"
    yield from _ledger(cuts, len(catalog))


def box(table: Table, layout: Layout, read: Callable[[Cuts], Box]) -> Iterator[str]:
    """The same for a periodic box, which `read` makes of the table's file."""
    yield f"a table of {len(table):,} rows, which would be read as a periodic box (data.path)"
    yield f"columns: {', '.join(table.names)}"
    table, layout = with_components(table, layout)
    cuts = Cuts()
    try:
        points = read(cuts).tracers
    except InputError as error:
        yield from _refusal(table, layout, BOX_COLUMNS, error)
        return
    columns = [*points.positions.T, *points.velocities.T, points.mass]
    for (name, unit), values in zip(BOX_COLUMNS.items(), columns, strict=True):
        if values is not None and (source := _source(table, layout, name)):
            yield f"{name} ← {source}: {_span(values, unit)}"
    yield from _ledger(cuts, len(points))


def _refusal(table: Table, layout: Layout, quantities: Mapping[str, str | None], error: InputError) -> Iterator[str]:
    """The columns as they are stored, which often shows the cause, and the reader's own message."""
    for name in quantities:
        with suppress(InputError):
            values = table.required(name, layout)
            yield f"{name} ← {table.name(name, layout)}: {_span(values, table.unit(name, layout))}"
    yield f"it would be refused: {error}"


def _source(table: Table, layout: Layout, name: str) -> str | None:
    return None if table.find(name, layout) is None else table.name(name, layout)


def _span(values: Array, unit: str | None) -> str:
    known = values[np.isfinite(values)]
    if len(known) == 0:
        return "no values"
    span = f"{known.min():.5g} to {known.max():.5g} {unit or ''}".strip()
    return span if len(known) == len(values) else f"{span}, {len(values) - len(known):,} missing"


def _ledger(cuts: Cuts, kept: int) -> Iterator[str]:
    for assumption in cuts.assumptions:
        yield f"assumed: {assumption.rpartition(': ')[2]}"
    for entry in cuts.entries:
        yield f"dropped: {entry['removed']:,} rows ({entry['cut']})"
    yield f"{kept:,} rows would be read"
