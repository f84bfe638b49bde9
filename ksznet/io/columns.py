"""A table in memory: finding the column that holds a quantity, and reading it as numbers in the project's units."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ksznet.cards import UNITS_CARD
from ksznet.errors import InputError
from ksznet.io.cells import to_float
from ksznet.io.names import ALIASES, PLAIN_REDSHIFTS, VECTORS, key, last_key, unit_of
from ksznet.physics.constants import Array

_LISTED = 25  # names in a message


@dataclass(frozen=True)
class Layout:
    """What a user says about a table, where the file does not say it or says it wrongly.

    Attributes:
        option: The config section that remedies name.
        columns: For a quantity such as "m500", the column that holds it. Alternatives are separated by |.
        units: For a quantity, its unit in the file, such as "1e14 Msun".
        optional: Quantities that may be absent even though `columns` names them.
        frame: The frame of the positions: "icrs", "fk5", "fk4", "galactic", "ecliptic", "supergalactic", or an
            equinox such as "J1975" or "B1900".
        redshift_frame: "cmb" or "heliocentric".
        table: Which of a file's tables to read, by its name or its number.
        table_option: The option of the section that sets `table`.
    """

    option: str = "catalog"
    columns: Mapping[str, str | None] = field(default_factory=dict)
    units: Mapping[str, str | None] = field(default_factory=dict)
    optional: frozenset[str] = frozenset()
    frame: str | None = None
    redshift_frame: str | None = None
    table: str | int | None = None
    table_option: str = "table"

    def spellings(self, name: str) -> list[str]:
        """The keys of the columns that could hold the quantity `name`, best first."""
        if chosen := self.columns.get(name):
            return [key(alternative) for alternative in chosen.split("|")]
        if (self.option, name) == ("data", "z"):  # in a box, z is a coordinate and has no other name
            return ["z"]
        return list(ALIASES.get(name, [key(name)]))

    def has_positions(self, names: Iterable[str]) -> bool:
        """Whether a table with these columns could be a sky catalogue, or a box if that is what is read."""
        keys = {spelling for name in names for spelling in (key(name), last_key(name))}
        if self.option == "data":
            return not keys.isdisjoint([*self.spellings("x"), *VECTORS["x"]])
        return not keys.isdisjoint(self.spellings("ra")) and not keys.isdisjoint(self.spellings("dec"))

    def choose_table(self, tables: Mapping[str, Sequence[str]]) -> str:
        """Which of a file's `tables`, each given by its columns' names, to read. They are numbered from 1."""
        labels = list(tables)
        remedy = f"pick one with {self.option}.{self.table_option}=NAME"
        if self.table is not None:
            wanted = str(self.table).strip("/").casefold()
            named = [label for label in labels if label.strip("/").casefold() == wanted]
            numbered = [label for number, label in enumerate(labels, 1) if str(number) == wanted]
            if not (named or numbered):
                raise InputError(f"it has no table '{self.table}', only {listed(labels)}; {remedy}")
            return (named or numbered)[0]
        candidates = [label for label in labels if self.has_positions(tables[label])] or labels
        if len(candidates) > 1:
            raise InputError(f"it holds several tables ({listed(candidates)}); {remedy}")
        return candidates[0]


@dataclass(frozen=True)
class Table:
    """Columns as stored, with the units, the header and any columns' `frames` that the file gives."""

    names: list[str]
    columns: list[Any]
    units: list[str | None]
    header: dict[str, Any]
    frames: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0])

    def find(self, name: str, layout: Layout) -> int | None:
        """The index of the column that holds `name`: the one that the layout names, or else one that is called so."""
        chosen = layout.columns.get(name)
        if chosen and self.names.count(chosen) == 1:
            return self.names.index(chosen)
        found = self._called(name, layout)
        if len(found) > 1:
            raise InputError(f"columns {found} could each be {name}; pick one with {layout.option}.columns.{name}=")
        if found:
            return self.names.index(found[0])
        if chosen and name not in layout.optional:
            raise self.missing(name, layout)
        return None

    def index(self, name: str, layout: Layout) -> int:
        """The index of the column that must hold `name`."""
        if (index := self.find(name, layout)) is None:
            raise self.missing(name, layout)
        return index

    def name(self, name: str, layout: Layout) -> str:
        """What the file calls the column that must hold `name`."""
        return self.names[self.index(name, layout)]

    def unit(self, name: str, layout: Layout) -> str | None:
        """The unit that the user or the file states for `name`."""
        index = self.find(name, layout)
        return layout.units.get(name) or (None if index is None else self.units[index])

    def missing(self, name: str, layout: Layout) -> InputError:
        """The error for a quantity that no column holds."""
        return InputError(
            f"no column '{layout.columns.get(name) or name}' among {listed(self.names)}; "
            f"name the one that holds {name} with {layout.option}.columns.{name}=COLUMN"
        )

    def numbers(self, name: str, layout: Layout, target: str | None = None, h: float = 1.0) -> Array | None:
        """The same as `required`, or None if there is no such column."""
        return None if self.find(name, layout) is None else self.required(name, layout, target, h)

    def required(self, name: str, layout: Layout, target: str | None = None, h: float = 1.0) -> Array:
        """The column for `name` as float64 in the unit `target`, with NaN where a value is missing."""
        index = self.index(name, layout)
        values = to_float(self.columns[index], self.names[index])
        unit = self.unit(name, layout)
        if not (unit and target) or unit == target:
            return values
        from ksznet.io.units import convert  # astropy's units are slow to load

        try:
            return convert(values, unit, target, h)
        except InputError as error:
            remedy = f"state it with {layout.option}.units.{name}="
            raise InputError(f"column {self.names[index]}: {error}; {remedy}") from None

    def named_by(self, option: str, column: str, layout: Layout) -> Array:
        """The numbers of a `column` that another option of the section names, such as "flags"."""
        self.check_named(option, column, layout)
        return self.required(column, layout)

    def check_named(self, option: str, column: str, layout: Layout) -> None:
        """Refuse such a name if the table has no column of that name."""
        if self.find(column, layout) is None:
            raise InputError(f"no column '{column}' among {listed(self.names)}; correct {layout.option}.{option}")

    def _called(self, name: str, layout: Layout) -> list[str]:
        """The columns that have the best of the spellings of `name`."""
        spellings = layout.spellings(name)
        usual_redshift = name == "z" and not layout.columns.get("z") and layout.option != "data"
        for key_of in (key, last_key) if name in ("ra", "dec") else (key,):
            keys = {column: key_of(column) for column in self.names}
            best = next((spelling for spelling in spellings if spelling in keys.values()), None)
            if best is None:
                continue
            rivals = PLAIN_REDSHIFTS if usual_redshift and best in PLAIN_REDSHIFTS else (best,)
            found = [column for column in self.names if keys[column] in rivals]
            computed = [column for column in found if column.startswith("_")]  # VizieR's decimal coordinates
            return computed or found
        return []


def make_table(
    columns: Iterable[tuple[Any, Any, Any]], header: Mapping[Any, Any], frames: Mapping[str, str] | None = None
) -> Table:
    """A table of each column's name, values and unit. A column without a unit may have one in its name."""
    cards = {str(card).upper(): as_text(value) if isinstance(value, bytes) else value for card, value in header.items()}
    stored_units = json.loads(cards.get(UNITS_CARD, "{}"))
    table = Table(names=[], columns=[], units=[], header=cards, frames=frames or {})
    for name, values, unit in columns:
        table.names.append(str(name))
        table.columns.append(values[:, 0] if values.shape[1:] == (1,) else values)
        table.units.append(as_text(unit) or stored_units.get(name) or unit_of(str(name)))
    return table


def as_text(value: Any) -> str:
    """A unit or a header's value as text, also where HDF5 stores it as bytes or in an array of one."""
    if getattr(value, "size", None) == 1:
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "" if value is None else str(value).strip()


def listed(names: Sequence[str]) -> str:
    """Names for a message, cut short if they are many."""
    return ", ".join(names[:_LISTED]) + (", …" if len(names) > _LISTED else "")
