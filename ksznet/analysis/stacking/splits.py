"""Dividing a catalogue by the ranges of one column, or of two together."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ksznet.catalog import Catalog
from ksznet.errors import InputError
from ksznet.io.names import key
from ksznet.physics.constants import Array

_PARTS = 3
_BLIND_TO_MASS = ("z", "ra", "dec")  # the hosts' mean mass changes only slowly along these


@dataclass(frozen=True)
class Range:
    """The objects with `low` ≤ `column` < `high`. An open end is infinite, or None once stored."""

    column: str
    low: float | None
    high: float | None

    def __str__(self) -> str:
        lower = f"{self.low:.4g} ≤ {self.column}"
        return f"{lower} < {self.high:.4g}" if self.high is not None and np.isfinite(self.high) else lower


class Part(NamedTuple):
    """The `rows` in a `range`, and in another that it lies `within`; and their hosts' mean mass, if that is given."""

    range: Range
    within: Range | None
    rows: Array
    mean_m500: float | None

    @property
    def label(self) -> str:
        """Its ranges in words."""
        return f"{self.within}, {self.range}" if self.within else str(self.range)


@dataclass(frozen=True)
class Split:
    """Ranges of a column, each of which is stacked and fitted on its own.

    Args:
        column: The name of a numeric column, in any case.
        edges: The ranges' edges. By default the column's thirds, or each of its values if it has three or fewer.
        mean_m500: For objects without masses of their own, the hosts' mean M500 [Msun/h] in each part.
        within: A split by another column, each of whose ranges is divided in turn.
    """

    column: str
    edges: Sequence[float] | None = None
    mean_m500: Sequence[float] | None = None
    within: Split | None = None

    @property
    def may_follow_mass(self) -> bool:
        """Whether the parts may have hosts of quite other masses than the whole sample."""
        return key(self.column) not in _BLIND_TO_MASS or bool(self.within and self.within.may_follow_mass)

    def values(self, catalog: Catalog) -> Array:
        """The column."""
        columns = catalog.columns
        for name, values in columns.items():
            if key(name) == key(self.column) and values.ndim == 1 and values.dtype.kind in "fiub":
                return values.astype(float)
        raise InputError(f"stack.split: there is no numeric column '{self.column}' among {', '.join(columns)}")

    def parts(self, catalog: Catalog) -> list[Part]:
        """Each part of the catalogue. The last range of a column includes its upper edge."""
        outer = self.within._ranges(catalog) if self.within else [(None, np.True_)]
        inner = self._ranges(catalog)
        cells = [(own, other, np.flatnonzero(inside & in_other)) for other, in_other in outer for own, inside in inner]
        masses: Sequence[float | None] = self.mean_m500 or [None] * len(cells)
        if len(masses) != len(cells):
            raise InputError(
                f"stack.split_mean_m500 lists {len(masses)} masses for {len(cells)} parts; give one for each"
            )
        return [Part(*cell, mass) for cell, mass in zip(cells, masses, strict=True)]

    def _ranges(self, catalog: Catalog) -> list[tuple[Range, Array]]:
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
            ranges.append((Range(self.column, float(low), float(high)), (values >= low) & below))
        return ranges
