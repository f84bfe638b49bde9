"""The small types that travel between the layers. Units: comoving Mpc/h, Msun/h, km/s, degrees."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

import numpy as np

from ksznet.errors import InputError
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology

Source = Literal["truth", "galaxies", "map", "unknown"]


class _Rows:
    """A dataclass whose arrays share their first axis."""

    def select(self: Any, rows: Array | slice) -> Any:
        """The same type with only `rows` (indices, a mask or a slice)."""
        chosen: dict[str, Any] = {}
        for name, value in ((f.name, getattr(self, f.name)) for f in fields(self)):
            if isinstance(value, np.ndarray):
                chosen[name] = value[rows]
            elif isinstance(value, dict):
                chosen[name] = {key: column[rows] for key, column in value.items()}
        return replace(self, **chosen)


@dataclass(frozen=True)
class Points(_Rows):
    """Objects in a periodic box. A velocity component that is not known is NaN."""

    positions: Array
    velocities: Array
    mass: Array | None = None

    def __len__(self) -> int:
        return len(self.positions)


@dataclass(frozen=True)
class Box:
    """A periodic snapshot: `tracers` map the density, and the velocities of `clusters` are wanted."""

    size: float
    redshift: float
    cosmology: Cosmology
    tracers: Points
    clusters: Points


@dataclass(frozen=True)
class Provenance:
    """Where a catalogue's `v_los` came from.

    `calibration` is "posterior" if truth on prediction has slope 1 (what a stack needs), "unbiased" if prediction on
    truth has (what the pairwise estimator needs), "theory" if it should have the former by theory alone,
    "unknown" if that record was lost, and "none" otherwise. `r` is the correlation with the truth.
    """

    source: Source = "unknown"
    model: str | None = None
    calibration: str = "none"
    r: float | None = None


TRUTH = Provenance("truth", None, "posterior", 1.0)


@dataclass(frozen=True)
class Catalog(_Rows):
    """Objects on the sky, in equatorial coordinates. `extra` holds a user's other columns."""

    ra: Array
    dec: Array
    z: Array
    cosmology: Cosmology = field(default_factory=Cosmology)
    m500: Array | None = None
    v_los: Array | None = None
    v_los_err: Array | None = None
    v_true: Array | None = None
    weight: Array | None = None
    temperature: Array | None = None
    provenance: Provenance = field(default_factory=Provenance)
    extra: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ra)

    def require(self, name: str) -> Array:
        """An optional column that the caller cannot do without."""
        if (values := getattr(self, name)) is None:
            raise InputError(f"the catalogue has no {name}; name its column with catalog.columns.{name}=COLUMN")
        return values

    def with_columns(self, columns: dict[str, Array]) -> Self:
        """The catalogue with more `extra` columns. A user's own of the same name become input_NAME."""
        kept = {f"input_{name}" if name.lower() in columns else name: values for name, values in self.extra.items()}
        return replace(self, extra=kept | columns)

    def with_velocities(self, v_los: Array, provenance: Provenance, v_los_err: Array | None = None) -> Self:
        """The same objects with other velocities."""
        return replace(self, v_los=v_los, v_los_err=v_los_err, provenance=provenance)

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
        """Comoving positions at the observed redshifts, (n, 3), with the observer at the origin."""
        return self.directions * self.cosmology.distance(self.z)[:, None]

    @property
    def theta500(self) -> Array:
        """The angle [radians] of each cluster's R500."""
        return self.cosmology.theta500(self.require("m500"), self.z)


@dataclass
class Cuts:
    """A ledger of dropped rows: how many each cut removed from each table."""

    entries: list[dict[str, Any]] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)

    def assume(self, table: str, column: str, unit: str) -> None:
        """Note that `column` of `table` states no unit or frame, and was taken to be in `unit`."""
        assumption = f"{table}: {column} in {unit}"
        if assumption not in self.assumptions:
            self.assumptions.append(assumption)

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
    lon, lat = np.radians(lon_deg, dtype=float), np.radians(lat_deg, dtype=float)
    cos_lat = np.cos(lat)
    return np.stack([cos_lat * np.cos(lon), cos_lat * np.sin(lon), np.sin(lat)], axis=-1)


def sky_angles(vectors: Array) -> tuple[Array, Array]:
    """Longitudes in [0, 360) and latitudes of vectors, (n, 3)."""
    x, y, z = vectors.T
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def local_frames(directions: Array) -> Array:
    """Rows east, north and outward at each unit vector, (n, 3, 3): right-handed, also at the poles."""
    lon = np.arctan2(directions[:, 1], directions[:, 0])
    east = np.stack([-np.sin(lon), np.cos(lon), np.zeros_like(lon)], axis=-1)
    return np.stack([east, np.cross(directions, east), directions], axis=1)
