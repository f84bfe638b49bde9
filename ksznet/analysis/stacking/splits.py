"""Dividing a catalogue by the ranges of one column."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ksznet.catalog import Catalog
from ksznet.errors import InputError
from ksznet.io.names import key
from ksznet.physics.constants import Array

_PARTS = 3


@dataclass(frozen=True)
class Split:
    """Ranges of a column, each of which is stacked on its own.

    Args:
        column: The name of a numeric column, in any case.
        edges: The ranges' edges. By default the column's thirds, or each of its values if it has three or fewer.
    """

    column: str
    edges: Sequence[float] | None = None

    def values(self, catalog: Catalog) -> Array:
        """The column."""
        columns = {name: values for name, values in vars(catalog).items() if isinstance(values, np.ndarray)}
        columns |= catalog.extra
        for name, values in columns.items():
            if key(name) == key(self.column) and values.ndim == 1 and values.dtype.kind in "fiub":
                return values.astype(float)
        raise InputError(f"stack.split: there is no numeric column '{self.column}' among {', '.join(columns)}")

    def ranges(self, catalog: Catalog) -> list[tuple[float, float, Array]]:
        """The lower edge, the upper edge and the rows of each range. The last range includes its upper edge."""
        values = self.values(catalog)
        levels = np.unique(values[np.isfinite(values)])
        if self.edges is not None:
            edges = np.unique(self.edges)
        elif len(levels) <= _PARTS:
            edges = np.append(levels, np.inf)
        else:
            edges = np.unique(np.nanquantile(values, np.arange(_PARTS + 1) / _PARTS))

        ranges = []
        for low, high in pairwise(edges):
            below = values <= high if high == edges[-1] else values < high
            ranges.append((float(low), float(high), np.flatnonzero((values >= low) & below)))
        return ranges
