"""The inputs of a wide flow network, which also takes galaxies as targets, photometric redshifts and dense samples.

A spectroscopic target among spectroscopic tracers is described by `Flow`, and any other by its line of sight. Each
target has a row in the arrays of both, of which those that do not apply to it hold zeros.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ksznet.physics.constants import Array
from ksznet.velocity import flow_names as names
from ksznet.velocity.flow import BATCH, Flow
from ksznet.velocity.flow_names import Columns, stacked
from ksznet.velocity.line_features import LineFeatures
from ksznet.velocity.linear import LinearField
from ksznet.velocity.photometric import SEGMENTS
from ksznet.velocity.volume import Volume, on_a_surveys_mesh

# (h/Mpc)³. A flux-limited survey thins out with distance, but maps the large scales well for as long as it is denser.
_DENSE_ENOUGH = 5e-4


def wide_features(volume: Volume, neighbours: int) -> Iterator[Columns]:
    """The inputs for the volume's targets, in order and in batches.

    Yields:
        The arrays of `flow_features` and of `LineFeatures.arrays`, and `on_line`, which says which ones apply.
    """
    volume = _faded_late(on_a_surveys_mesh(volume))
    field = LinearField(volume)
    lines = LineFeatures(field)
    sharp, is_sharp = _sharp_part(field)
    flow = Flow(_faded_late(sharp), neighbours, wide=True) if sharp is not None and len(sharp) else None

    done = 0  # of the sharp targets
    for start in range(0, len(volume), BATCH):
        targets = volume.select(slice(start, start + BATCH))
        on_line = ~is_sharp[start : start + BATCH]
        batch = _blank(len(targets), neighbours)
        if on_line.any():
            _fill(batch, on_line, lines.arrays(targets.select(on_line)))
        if flow and not on_line.all():
            rows = slice(done, done + int(np.count_nonzero(~on_line)))
            _fill(batch, ~on_line, _sharp_arrays(flow, rows, lines, targets.select(~on_line)))
            done = rows.stop
        yield batch | {"on_line": on_line, "unit": np.full(len(targets), field.velocity_unit, np.float32)}


def _sharp_part(field: LinearField) -> tuple[Volume | None, Array]:
    """The volume without anything photometric, and which of the targets it holds: those that spectroscopy surrounds."""
    volume = field.volume
    if field.spectroscopic is None:
        return None, np.zeros(len(volume), bool)
    part = field.spectroscopic.volume
    is_sharp = ~volume.photometric_targets
    if part is not volume:
        is_sharp &= part.observed

    kept = ~volume.with_all_targets().photometric_targets
    has_masses = volume.mass is not None and not volume.galaxy_targets
    sharp = replace(
        part,
        clusters=volume.clusters[kept],
        rows=np.cumsum(kept)[volume.rows[is_sharp]] - 1,
        mass=np.asarray(volume.mass)[kept] if has_masses else None,
        velocities=None,
        sigma=None,
    )
    return sharp, is_sharp


def _sharp_arrays(flow: Flow, rows: slice, lines: LineFeatures, targets: Volume) -> Columns:
    """The arrays of the `rows` of `flow`, which are these `targets`."""
    columns = flow.per_target(rows) | lines.sample_columns(targets)
    columns["photometric_flow"] = lines.photometric_flow(targets)
    columns["wiener_flow"] = columns["wiener_flow"] + columns["photometric_flow"]
    return flow.per_neighbour(rows) | {
        "odd": stacked(columns, names.WIDE_ODD, np.float32),
        "even": stacked(columns, names.WIDE_EVEN, np.float32),
    }


def _faded_late(volume: Volume) -> Volume:
    return replace(volume, fade=min(volume.fade, _DENSE_ENOUGH / volume.shot_density))


def _blank(count: int, neighbours: int) -> Columns:
    return {
        "odd": np.zeros((count, len(names.WIDE_ODD)), np.float32),
        "even": np.zeros((count, len(names.WIDE_EVEN)), np.float32),
        "near_odd": np.zeros((count, neighbours, len(names.NEIGHBOUR_ODD)), np.float16),
        "near_even": np.zeros((count, neighbours, len(names.NEIGHBOUR_EVEN)), np.float16),
        "line_odd": np.zeros((count, len(names.LINE_ODD)), np.float16),
        "line_even": np.zeros((count, len(names.LINE_EVEN)), np.float16),
        "segment_odd": np.zeros((count, SEGMENTS, len(names.SEGMENT_ODD)), np.float16),
        "segment_even": np.zeros((count, SEGMENTS, len(names.SEGMENT_EVEN)), np.float16),
    }


def _fill(batch: Columns, rows: Array, arrays: Columns) -> None:
    for name, values in arrays.items():
        batch[name][rows] = values
