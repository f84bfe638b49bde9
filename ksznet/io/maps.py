"""Maps and masks: HEALPix tables and CAR images in FITS."""

import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import healpy as hp
import numpy as np
from astropy.io import fits

from ksznet.errors import InputError, blaming
from ksznet.io.files import FORMAT_VERSION, atomic, reading
from ksznet.limits import BATCH_ELEMENTS
from ksznet.physics.constants import Array
from ksznet.sky.geometry import Frame, Geometry, car, healpix
from ksznet.sky.maps import Beam, SkyMap, resample
from ksznet.sky.ordering import to_nested, to_ring

_TO_MICROKELVIN = {"k": 1e6, "mk": 1e3, "uk": 1.0, "y": 1.0}
_FRAMES: dict[str, Frame] = {
    "G": "galactic",
    "C": "equatorial",
    "Q": "equatorial",
    "EQ": "equatorial",
    "I": "equatorial",
}
_SAMPLE = 100_000  # pixels
_CMB_LIKE_UK = 20.0
_PLAUSIBLE_UK = (1e-3, 5e4)  # the rms of any CMB, noise or SZ map that is not mostly empty


@dataclass(frozen=True)
class MapFile:
    """One map of a file. `field` is a HEALPix column's name or index; the rest supplies what the header lacks.

    A value that contradicts the header is refused, unless its name is in `yielding`, as a preset's are.
    """

    path: str | Path
    field: str | int | None = None
    frame: Frame | None = None
    ordering: str | None = None
    unit: str | None = None
    option: str = "map."
    yielding: frozenset[str] = frozenset()

    def read(self, like: Geometry | None = None) -> tuple[Geometry, Array, Mapping[str, Any]]:
        """The geometry, the float32 values with NaN where one is missing, and the header with the unit as BUNIT.

        A map that states no frame has that of `like`, if it has the same nside.
        """
        with reading(self.path, "map") as path, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with fits.open(path) as file:
                if file[0].header.get("NAXIS", 0) >= 2:
                    return self._read_car(file[0])
                if len(file) < 2 or not isinstance(file[1], fits.BinTableHDU):
                    raise InputError("holds neither a HEALPix table nor a CAR image, or is truncated")
                return self._read_healpix(file[1], like)

    def _read_healpix(self, hdu: fits.BinTableHDU, like: Geometry | None) -> tuple[Geometry, Array, dict[str, Any]]:
        header = dict(hdu.header)
        explicit = str(header.get("INDXSCHM", "")).upper().startswith("EXPLICIT")
        names = hdu.columns.names[explicit:]
        column = hdu.columns[self._choose(names)]
        values = _clean(hdu.data[column.name], header.get("BAD_DATA", hp.UNSEEN))
        if explicit:
            listed, values = values, np.full(12 * header["NSIDE"] ** 2, np.nan, np.float32)
            values[hdu.data.field(0).ravel()] = listed
        if not hp.isnpixok(len(values)):
            raise InputError(f"its {len(values):,} values are no HEALPix map (12 nside² of them); is it a catalogue?")

        stated = str(header.get("ORDERING", "")).strip().lower()[:4]
        ordering = self.settle("ordering", {"nest": "nested", "ring": "ring"}.get(stated), self.ordering, "ring|nested")
        system = str(header.get("COORDSYS", "")).strip().upper()
        stated_frame = _FRAMES.get(system[:2]) or _FRAMES.get(system[:1])
        if system[:1] == "E" and not stated_frame:
            raise InputError("it is in ecliptic coordinates; rotate it to Galactic or equatorial ones")
        inherited = like.frame if like and like.n_pixels == len(values) and not stated_frame else None
        frame = self.settle("frame", stated_frame, self.frame or inherited, "galactic|equatorial")
        values = to_ring(values) if ordering == "nested" else values
        return (
            healpix(hp.npix2nside(len(values)), frame),
            values,
            header | {"BUNIT": column.unit or header.get("BUNIT")},
        )

    def _read_car(self, hdu: fits.PrimaryHDU) -> tuple[Geometry, Array, dict[str, Any]]:
        header = dict(hdu.header)
        step_x, step_y = (
            header.get(f"CDELT{i}", 1) * header.get(f"PC{i}_{i}", header.get(f"CD{i}_{i}", 1)) for i in (1, 2)
        )
        is_car = header.get("CTYPE1") in ("RA---CAR", "GLON-CAR") and header.get("CRVAL2", 0) == 0
        if (
            not is_car
            or not np.isclose(abs(step_x), abs(step_y))
            or abs(360 / abs(step_x) - round(360 / abs(step_x))) > 1e-3
        ):
            raise InputError(
                "an image must be equatorial or Galactic CAR, with CRVAL2 = 0 and square pixels that divide 360°"
            )
        plane = hdu.data[(0,) * (hdu.data.ndim - 2)][:, : round(360 / abs(step_x))]
        lon = header["CRVAL1"] + step_x * (np.array([1, plane.shape[1]]) - header["CRPIX1"])
        lat = step_y * (np.array([1, plane.shape[0]]) - header["CRPIX2"])
        plane = plane[:: -1 if step_y > 0 else 1, :: 1 if step_x > 0 else -1]
        frame = self.settle(
            "frame", "galactic" if header["CTYPE1"].startswith("GLON") else "equatorial", self.frame, ""
        )
        return car(plane.shape, abs(step_x), lat.max(), lon.min(), frame), _clean(plane, hp.UNSEEN), header

    def _choose(self, names: list[str]) -> str:
        if isinstance(self.field, str):
            chosen = [name for name in names if name.lower() == self.field.lower()]
        elif self.field is None and len(names) > 1 and "mask" in self.option and not names[0].startswith(("I_", "T")):
            raise InputError(f"it holds several masks ({', '.join(names)}); choose one with {self.option}field=")
        else:
            chosen = names[self.field or 0 :]
        if not chosen:
            raise InputError(f"it has no field {self.field}, only {', '.join(names)}")
        return chosen[0]

    def settle(self, name: str, stated: Any, given: Any, choices: str) -> Any:
        """What the header states or the user gives. They may not disagree, and nothing is guessed."""
        if stated and given and stated != given and name not in self.yielding:
            raise InputError(f"its header says {stated}, but {self.option}{name}={given}; set {self.option}{name}=null")
        if not (stated or given):
            raise InputError(f"its header states no {name}; give {self.option}{name}={choices}")
        return stated or given


def read_map(file: MapFile, beam: Beam | None = None) -> SkyMap:
    """A temperature map in µK. Missing pixels are masked. Without `beam`, the header's FWHM is used if it has one."""
    geometry, values, header = file.read()
    with blaming(file.path):
        stated = _temperature_unit(header.get("BUNIT"))
        unit = file.settle("unit", stated, _temperature_unit(file.unit), "K|mK|uK|y")
        values *= np.float32(_TO_MICROKELVIN[unit.lower()])
        good = np.isfinite(values)
        if not good.any():
            raise InputError("every pixel is missing")
        sample = values[:: len(values) // _SAMPLE + 1]
        seen = sample[np.isfinite(sample) & (sample != 0)]
        spread = 0.0 if unit == "y" else _checked_spread(seen, unit, file.option)
    if spread > _CMB_LIKE_UK and np.mean(sample == 0) > 1e-4 and _is_rough(values):
        good &= values != 0  # in a real sky, exact zeros are unobserved or masked pixels
    if beam is None and header.get("BEAMFWHM") is not None:
        beam = Beam(float(header["BEAMFWHM"]))
    values[~good] = 0
    return SkyMap(geometry, values, None if good.all() else good, beam, "y" if unit == "y" else "uK")


def _checked_spread(sample: Array, unit: str, option: str) -> float:
    """A robust rms [µK]. It is refused if it shows the unit to be wrong."""
    spread = float(1.48 * np.median(np.abs(sample - np.median(sample)))) if len(sample) else 0.0
    # A simulated signal may be faint nearly everywhere, but not at its peaks too.
    faint = 0 < spread < _PLAUSIBLE_UK[0] and np.quantile(np.abs(sample), 0.999) < 0.05
    if faint or spread > _PLAUSIBLE_UK[1]:
        raise InputError(
            f"read in {unit}, its pixels scatter by {spread:.2g} µK, which no microwave sky does; "
            f"correct the unit in the header or in {option}unit"
        )
    return spread


def _is_rough(values: Array) -> bool:
    """Whether neighbouring pixels differ, as they do in an observation and not in painted discs."""
    stride = len(values) // _SAMPLE + 1
    first, second = values[:-1:stride], values[1::stride]
    return bool(np.mean((first == second)[first != 0]) < 0.3)


def read_mask(file: MapFile, geometry: Geometry) -> Array:
    """The pixels of `geometry` that a mask keeps (value above ½), whatever its own nside, frame or ordering."""
    own, values = _read_fractions(file, geometry)
    nsides = [own.nside or 0, geometry.nside or 0]
    if nsides[0] > nsides[1] and hp.isnsideok(nsides, nest=True).all():
        values = to_ring(to_nested(values).reshape(geometry.n_pixels, -1).min(1))  # no hole may vanish
        own = healpix(nsides[1], own.frame)
    return resample(values > 0.5, own, geometry)


def read_completeness(file: MapFile) -> Array:
    """A survey's completeness as an equatorial RING map."""
    own, values = _read_fractions(file, None)
    return resample(values, own, healpix(min(own.nside or 512, 512))).astype(float)


def _read_fractions(file: MapFile, like: Geometry | None) -> tuple[Geometry, Array]:
    geometry, values, _ = file.read(like)
    values[np.isnan(values)] = 0
    if values.min() < -0.01 or not 0 < values.max() < 1.5:
        raise InputError(f"{file.path}: a mask holds values from 0 (drop) to 1 (keep), and this file does not")
    return geometry, values


def write_map(
    path: Path,
    geometry: Geometry,
    fields: Mapping[str, Array],
    unit: str | None = None,
    beam: Beam | None = None,
    nested: bool = False,
) -> None:
    """Write HEALPix `fields` as a table, or one CAR field as an image, with everything that a reader needs."""
    cards: dict[str, Any] = {"KSZFMT": FORMAT_VERSION} | ({"BEAMFWHM": beam.fwhm_arcmin} if beam else {})
    if geometry.nside:
        stored = {name: to_nested(values) if nested else values for name, values in fields.items()}
        columns = [fits.Column(name, "B" if v.dtype == bool else "E", unit, array=v) for name, v in stored.items()]
        hdu = fits.BinTableHDU.from_columns(columns)
        cards |= {
            "PIXTYPE": "HEALPIX", "ORDERING": "NESTED" if nested else "RING", "NSIDE": geometry.nside,
            "INDXSCHM": "IMPLICIT", "COORDSYS": "G" if geometry.frame == "galactic" else "C",
        }  # fmt: skip
    else:
        (values,), step = fields.values(), 360 / geometry.circle[0]
        hdu = fits.PrimaryHDU(values.astype(np.float32).reshape(len(geometry.theta), -1)[::-1, ::-1])
        centre = (geometry.length[0] + 1) / 2
        cards |= {
            "CTYPE1": "RA---CAR", "CTYPE2": "DEC--CAR", "CDELT1": -step, "CDELT2": step, "CRPIX1": centre,
            "CRPIX2": 1 - (90 - np.degrees(geometry.theta[-1])) / step, "CRVAL2": 0.0, "RADESYS": "ICRS",
            "CRVAL1": np.degrees(geometry.phi0[0]) + (centre - 1) * step, "BUNIT": unit or "",
        }  # fmt: skip
    hdu.header.update(cards)
    with atomic(path) as scratch:
        hdu.writeto(scratch)


def _clean(stored: Array, marker: float) -> Array:
    values = np.empty(stored.shape, np.float32)
    rows = max(1, BATCH_ELEMENTS["cpu"] // math.prod(stored.shape[1:]))
    for first in range(0, len(stored), rows):
        block = values[first : first + rows]
        block[:] = stored[first : first + rows]
        block[(block < -1e29) | (block == np.float32(marker))] = np.nan
    return values.ravel()


def _temperature_unit(text: str | None) -> str | None:
    """'K_CMB', 'Kcmb' and 'kelvin' → 'K'; 'µK' and 'muK' → 'uK'."""
    name = re.sub(r"[^a-zµμ]|cmb|thermodynamic|elvin", "", str(text or "").lower())
    name = re.sub(r"^(µ|μ|mu|micro)", "u", name).replace("milli", "m")
    if name in ("", "unknown", "none", "na"):
        return None
    if "compton" in name or name == "ysz":
        return "y"
    if name not in _TO_MICROKELVIN:
        raise InputError(
            f"its unit '{text}' is not a CMB temperature (K, mK or uK) or Compton y; convert the map first"
        )
    return name.replace("k", "K")
