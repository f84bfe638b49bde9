"""The small types that travel between the layers. Units: comoving Mpc/h, Msun/h, km/s, degrees."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from ksznet.cards import UNITS_CARD, header_cards, stored_table
from ksznet.errors import InputError
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology

if TYPE_CHECKING:
    import pandas as pd
    from astropy.table import Table

Source = Literal["truth", "galaxies", "map", "unknown"]


@dataclass(frozen=True)
class Points:
    """Objects in a periodic box.

    Attributes:
        positions: Comoving positions [Mpc/h], (n, 3).
        velocities: Peculiar velocities [km/s], (n, 3). A component that is not known is NaN.
        mass: Masses [Msun/h], if they are known.
    """

    positions: Array
    velocities: Array
    mass: Array | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def select(self, rows: Array | slice) -> Self:
        """Only the objects in `rows`: indices, a mask or a slice."""
        mass = None if self.mass is None else self.mass[rows]
        return replace(self, positions=self.positions[rows], velocities=self.velocities[rows], mass=mass)


@dataclass(frozen=True)
class Box:
    """A periodic snapshot of a simulation.

    Attributes:
        size: The length of a side [Mpc/h].
        redshift: The snapshot's redshift.
        cosmology: The simulation's cosmology.
        tracers: The objects that map the density.
        clusters: The objects whose velocities are wanted.
    """

    size: float
    redshift: float
    cosmology: Cosmology
    tracers: Points
    clusters: Points


@dataclass(frozen=True)
class Provenance:
    """Where a catalogue's `v_los` came from.

    Attributes:
        source: The simulation's "truth", the "galaxies" around each object, the CMB "map", or "unknown".
        model: The name of the model that predicted it.
        calibration: "posterior" if truth on prediction has slope 1 (what a stack needs), "unbiased" if prediction on
            truth has (what the pairwise estimator needs), "theory" if it should have the former by theory alone,
            "unknown" if that record was lost, and "none" otherwise.
        r: Its correlation with the truth.
        v_rms: The rms of the true velocities [km/s], if a twin measured it.
        error: The relative error of the calibration, if a twin measured it.
    """

    source: Source = "unknown"
    model: str | None = None
    calibration: str = "none"
    r: float | None = None
    v_rms: float | None = None
    error: float | None = None


TRUTH = Provenance(source="truth", calibration="posterior", r=1.0)


@dataclass(frozen=True)
class Catalog:
    """Objects on the sky. `read_catalog` makes one of a file, an astropy table or a data frame.

    A field with a "unit" is a column that ksznet knows: finding, converting, selecting and writing it follow from
    that one line. Any other column travels in `extra`.

    Attributes:
        ra: Right ascension [degrees, ICRS].
        dec: Declination [degrees, ICRS].
        z: Observed redshift, in the CMB's frame.
        cosmology: The cosmology that turns redshifts into distances.
        m500: Mass inside 500 times the critical density [Msun/h].
        v_los: Peculiar velocity along the line of sight [km/s], positive when receding.
        v_los_err: Its error [km/s].
        v_true: The true velocity [km/s], in a simulation.
        weight: The object's weight.
        temperature: The CMB's temperature at the object [µK].
        z_err: The error σ_z of a photometric redshift; 0 for a spectroscopic one.
        provenance: Where `v_los` came from.
        extra: Any other columns, by name. Each may hold a number, text or a vector in a row.
        extra_units: The units of those that have one.
    """

    ra: Array = field(metadata={"unit": "deg"})
    dec: Array = field(metadata={"unit": "deg"})
    z: Array = field(metadata={"unit": None})
    cosmology: Cosmology = field(default_factory=Cosmology)
    m500: Array | None = field(default=None, metadata={"unit": "Msun/h"})
    v_los: Array | None = field(default=None, metadata={"unit": "km/s"})
    v_los_err: Array | None = field(default=None, metadata={"unit": "km/s"})
    v_true: Array | None = field(default=None, metadata={"unit": "km/s"})
    weight: Array | None = field(default=None, metadata={"unit": None})
    temperature: Array | None = field(default=None, metadata={"unit": "uK"})
    provenance: Provenance = field(default_factory=Provenance)
    extra: dict[str, Array] = field(default_factory=dict)
    extra_units: dict[str, str] = field(default_factory=dict)
    z_err: Array | None = field(default=None, metadata={"unit": None})

    def __post_init__(self) -> None:
        for name, values in self._known_columns().items():
            object.__setattr__(self, name, _plain_numbers(values, COLUMNS[name], self.cosmology.h))

    def __len__(self) -> int:
        return len(self.ra)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    @property
    def columns(self) -> dict[str, Array]:
        """Every column that the catalogue has, by name."""
        return self._known_columns() | self.extra

    @property
    def units(self) -> dict[str, str]:
        """The unit of each column that has one."""
        units = self.extra_units | COLUMNS
        return {name: unit for name in self.columns if (unit := units.get(name))}

    def select(self, rows: Array | slice) -> Self:
        """Only the objects in `rows`: indices, a mask or a slice."""
        known: dict[str, Any] = {name: values[rows] for name, values in self._known_columns().items()}
        extra = {name: values[rows] for name, values in self.extra.items()}
        return replace(self, extra=extra, **known)

    def require(self, name: str) -> Array:
        """An optional column that the caller cannot do without."""
        if (values := getattr(self, name)) is None:
            raise InputError(f"the catalogue has no {name}; name its column with catalog.columns.{name}=COLUMN")
        return values

    def with_columns(self, columns: Mapping[str, Array], units: Mapping[str, str] | None = None) -> Self:
        """The catalogue with more `extra` columns, in `units`. A user's own of the same name become input_NAME."""
        taken = {name.lower() for name in columns}
        renamed = {name: f"input_{name}" if name.lower() in taken else name for name in self.extra}
        kept = {renamed[name]: values for name, values in self.extra.items()}
        kept_units = {renamed[name]: unit for name, unit in self.extra_units.items() if name in renamed}
        return replace(self, extra={**kept, **columns}, extra_units={**kept_units, **(units or {})})

    def with_velocities(self, v_los: Array, provenance: Provenance, v_los_err: Array | None = None) -> Self:
        """The same objects with other velocities."""
        return replace(self, v_los=v_los, v_los_err=v_los_err, provenance=provenance)

    def to_table(self) -> "Table":
        """An astropy table with units, and with the cosmology and the provenance in its `meta`."""
        columns = {name: np.array(values) for name, values in self.columns.items()}
        if self.provenance.source in ("galaxies", "map"):  # a column outlives an export that drops the header
            columns["v_source"] = np.full(len(self), self.provenance.source)
        return stored_table(columns, self.units, header_cards(self.cosmology, self.provenance))

    def to_pandas(self) -> "pd.DataFrame":
        """A data frame with the units, the cosmology and the provenance in its `attrs`."""
        import pandas as pd

        table = self.to_table()
        arrays = {name: np.asarray(table[name]) for name in table.colnames}
        frame = pd.DataFrame({name: list(values) if values.ndim > 1 else values for name, values in arrays.items()})
        frame.attrs = {**table.meta, UNITS_CARD: json.dumps(self.units)}
        return frame

    @property
    def weights(self) -> Array:
        """Each object's weight; 1 if the catalogue has none."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def directions(self) -> Array:
        """Unit vectors, (n, 3)."""
        return unit_vectors(self.ra, self.dec)

    @property
    def positions(self) -> Array:
        """Comoving positions [Mpc/h] at the observed redshifts, (n, 3), with the observer at the origin."""
        return self.directions * self.cosmology.distance(self.z)[:, None]

    @property
    def theta500(self) -> Array:
        """The angle [radians] of each cluster's R500."""
        return self.cosmology.theta500(self.require("m500"), self.z)

    def _known_columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in COLUMNS if getattr(self, name) is not None}


# The columns that ksznet knows, and their units.
COLUMNS: dict[str, str | None] = {entry.name: entry.metadata["unit"] for entry in fields(Catalog) if entry.metadata}


def joined(catalogs: Sequence[Catalog]) -> Catalog:
    """Several catalogues as one, with the columns that all have. A sample without `z_err` is spectroscopic."""
    first = catalogs[0]
    if any(catalog.z_err is not None for catalog in catalogs):
        catalogs = [replace(c, z_err=np.zeros(len(c))) if c.z_err is None else c for c in catalogs]
    columns = {}
    for name, values in catalogs[0].columns.items():
        parts = [catalog.columns.get(name) for catalog in catalogs]
        if all(part is not None and part.shape[1:] == values.shape[1:] for part in parts):
            columns[name] = np.concatenate([catalog[name] for catalog in catalogs])
    known: dict[str, Any] = {name: columns.pop(name, None) for name in COLUMNS}
    return replace(first, extra=columns, **known)


@dataclass
class Cuts:
    """A ledger of what the readers dropped and assumed. Hand one to `read_catalog` to see them.

    Attributes:
        entries: For each cut that removed rows: the `table`, the `cut`, and the numbers `removed` and `left`.
        assumptions: A short line for each unit or frame that a file did not state.
    """

    entries: list[dict[str, Any]] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)

    def assume(self, table: str, column: str, unit: str) -> None:
        """Note that `column` of `table` states no unit or frame, and was taken to be in `unit`."""
        assumption = f"{table}: {column} in {unit}"
        if assumption not in self.assumptions:
            self.assumptions.append(assumption)

    def assumed(self) -> str:
        """The assumptions as one sentence that names each file once; empty if there are none."""
        by_file: dict[str, list[str]] = {}
        for line in self.assumptions:
            file, _, assumption = line.rpartition(": ")
            by_file.setdefault(file, []).append(assumption)
        files_by_text: dict[str, list[str]] = {}
        for file, assumptions in by_file.items():
            files_by_text.setdefault(", ".join(assumptions), []).append(file)
        parts = [f"{text} ({', '.join(files)})" for text, files in files_by_text.items()]
        return f"Assumed, because the files do not say: {'; '.join(parts)}." if parts else ""

    def record(self, table: str, reason: str, keep: Array) -> Array:
        """Note the cut that keeps the mask `keep`, and return that mask."""
        self.count(table, reason, len(keep), int(np.count_nonzero(keep)))
        return keep

    def count(self, table: str, reason: str, before: int, kept: int) -> None:
        """Note a cut by its counts. A cut may not remove everything."""
        if kept == 0:
            raise InputError(f"all {before:,} rows of {table} fall to the cut '{reason}'; check it and the input")
        if kept < before:
            self.entries.append({"table": table, "cut": reason, "removed": before - kept, "left": kept})


def unit_vectors(lon_deg: Array, lat_deg: Array) -> Array:
    """Unit vectors, (n, 3), of longitudes and latitudes."""
    lon = np.radians(lon_deg, dtype=float)
    lat = np.radians(lat_deg, dtype=float)
    cos_lat = np.cos(lat)
    return np.stack([cos_lat * np.cos(lon), cos_lat * np.sin(lon), np.sin(lat)], axis=-1)


def sky_angles(vectors: Array) -> tuple[Array, Array]:
    """Longitudes in [0, 360) and latitudes [degrees] of vectors, (n, 3)."""
    x, y, z = vectors.T
    lon = np.degrees(np.arctan2(y, x)) % 360
    lat = np.degrees(np.arctan2(z, np.hypot(x, y)))
    return lon, lat


def local_frames(directions: Array) -> Array:
    """Rows east, north and outward at each unit vector, (n, 3, 3): right-handed, also at the poles."""
    lon = np.arctan2(directions[:, 1], directions[:, 0])
    east = np.stack([-np.sin(lon), np.cos(lon), np.zeros_like(lon)], axis=-1)
    north = np.cross(directions, east)
    return np.stack([east, north, directions], axis=1)


def _plain_numbers(values: Any, unit: str | None, h: float) -> Array:
    """A list, a pandas series or an astropy column as a numpy array in `unit`, with NaN where it is masked."""
    if type(values) is np.ndarray and values.dtype.isnative:
        return values
    numbers: Array = np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    given = getattr(values, "unit", None)
    if unit and given is not None and str(given) != unit:
        numbers = numbers * given.to(unit.removesuffix("/h")) * (h if unit.endswith("/h") else 1)
    return np.array(numbers)
