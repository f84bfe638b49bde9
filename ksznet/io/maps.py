"""Reading maps, masks and depth maps, and writing them as FITS."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from ksznet.catalog import Cuts
from ksznet.errors import InputError, blaming
from ksznet.io.beams import as_beam
from ksznet.io.files import FORMAT_VERSION, atomic
from ksznet.io.mapfile import MapFile, as_map_file
from ksznet.io.stored_maps import StoredMap
from ksznet.physics.constants import Array
from ksznet.sky.convert import map_unit, observed_map
from ksznet.sky.geometry import Frame, Geometry, healpix
from ksznet.sky.images import to_image
from ksznet.sky.maps import KEPT, Beam, SkyMap, resample, resample_mask
from ksznet.sky.ordering import can_nest, to_nested
from ksznet.sky.scrambling import check_mask_ordering

_FINEST_COMPLETENESS = 512  # nside: 7′, far below the mesh on which a survey's density is measured
_MASK_RANGE = (-0.01, 1.5)  # an apodised mask rings a little below 0, and a completeness may exceed 1
_VARIANCE_NAME = re.compile(r"(.*_)?(COV|VAR|VARIANCE)", re.IGNORECASE)
_INVERSE_NAME = re.compile(r"(I|INV|INVERSE)_(COV|VAR|VARIANCE)", re.IGNORECASE)
_COORDSYS: dict[Frame, str] = {"equatorial": "C", "galactic": "G", "ecliptic": "E", "fk4": "FK4"}


def read_map(
    file: MapFile | str | Path,
    beam: Beam | float | str | Path | None = None,
    *,
    field: str | int | None = None,
    frame: Frame | None = None,
    ordering: str | None = None,
    unit: str | None = None,
    cuts: Cuts | None = None,
) -> SkyMap:
    """A temperature map or a Compton-y map. Missing pixels are masked, and a wrong unit is refused where it shows.

    Args:
        file: A path, or a `MapFile`, which describes the next four options. They supply what the header lacks.
        beam: A `Beam`, a Gaussian's FWHM [arcmin] or a beam file. By default the header's BEAMFWHM, if it has one.
        field: Which of the file's maps to read.
        frame: "equatorial", "galactic", "ecliptic" or "fk4".
        ordering: "ring" or "nested".
        unit: "K", "mK", "uK" or "y".
        cuts: A ledger, which notes each value of a preset that the header did not confirm.

    Returns:
        The map, in µK or in y.
    """
    file = as_map_file(file, field=field, frame=frame, ordering=ordering, unit=unit)
    known_beam = as_beam(beam)
    geometry, values, stored = file.read(cuts=cuts)
    return to_sky_map(file, geometry, values, stored, beam=known_beam, cuts=cuts)


def to_sky_map(
    file: MapFile,
    geometry: Geometry,
    values: Array,
    stored: StoredMap,
    beam: Beam | None = None,
    cuts: Cuts | None = None,
) -> SkyMap:
    """The map of what `file.read()` returned, with its unit settled and checked."""
    with blaming(f"{file.option}unit"):
        given = map_unit(file.unit)
    with blaming(file.path):
        stated = map_unit(stored.unit)
        unit = replace(file, unit=given).settle("unit", stated, cuts)
        remedy = "correct the unit in its header (TUNIT or BUNIT)" if stated else unit_remedy(file.option)
        if beam is None and stored.header.get("BEAMFWHM") is not None:
            beam = Beam(float(stored.header["BEAMFWHM"]))
        return observed_map(geometry, values, unit, beam, remedy)


def unit_remedy(option: str) -> str:
    """How to correct a map's unit, with `option` before the option's name."""
    return f"give its true unit with {option}unit=K|mK|uK|y"


def read_mask(
    file: MapFile | str | Path,
    geometry: Geometry,
    *,
    field: str | int | None = None,
    frame: Frame | None = None,
    ordering: str | None = None,
    cuts: Cuts | None = None,
) -> Array:
    """The pixels that a mask keeps, whatever its own pixels, frame and ordering.

    Args:
        file: A path or a `MapFile`, with values from 0 to 1. It keeps the sky where it is above ½.
        geometry: The pixels of the map that it is for. A mask of the same nside that states no frame has theirs.
        field: Which of the file's masks to read.
        frame: "equatorial", "galactic", "ecliptic" or "fk4", if the header does not say.
        ordering: "ring" or "nested", if the header does not say.
        cuts: A ledger, which notes each value of a preset that the header did not confirm.

    Returns:
        True for each pixel of `geometry` that is kept, as `SkyMap.masked` takes it.
    """
    file = as_map_file(file, field=field, frame=frame, ordering=ordering)
    own, fractions = _read_fractions(file, geometry, cuts)
    return resample_mask(fractions > KEPT, own, geometry)


def read_completeness(file: MapFile | str | Path, cuts: Cuts | None = None) -> Array:
    """A survey's completeness as an equatorial RING map, whose nside is a power of 2."""
    own, fractions = _read_fractions(as_map_file(file), None, cuts)
    nside = min(own.nside, _FINEST_COMPLETENESS) if own.nside and can_nest(own.nside) else _FINEST_COMPLETENESS
    return resample(fractions, own, healpix(nside)).astype(float)


def read_depth(file: MapFile, geometry: Geometry, cuts: Cuts | None = None) -> Array:
    """An inverse variance on `geometry`, 0 where it is missing. A variance, such as Planck's II_COV, is inverted."""
    own, depth, stored = file.read(geometry, cuts=cuts)
    np.nan_to_num(depth, copy=False)
    if depth.max() <= 0 or depth.min() < _MASK_RANGE[0] * depth.max():
        raise InputError(
            f"{file.path}: an inverse variance is positive or 0, and this map is not; "
            f"give another file, or choose another of its maps with {file.option}field="
        )
    if _VARIANCE_NAME.fullmatch(stored.name) and not _INVERSE_NAME.fullmatch(stored.name):
        np.divide(1, depth, out=depth, where=depth > 0)
    return resample(depth, own, geometry)


def holds_fractions(values: Array) -> bool:
    """Whether a map's values, apart from its NaNs, are those of a mask."""
    return bool(np.fmin.reduce(values) >= _MASK_RANGE[0] and 0 < np.fmax.reduce(values) < _MASK_RANGE[1])


def _read_fractions(file: MapFile, like: Geometry | None, cuts: Cuts | None) -> tuple[Geometry, Array]:
    geometry, values, _ = file.read(like, is_mask=True, cuts=cuts)
    if not holds_fractions(values):
        raise InputError(
            f"{file.path}: a mask holds values from 0 (drop) to 1 (keep), and this map does not; "
            f"give another file, or choose another of its maps with {file.option}field="
        )
    values[np.isnan(values)] = 0
    with blaming(file.path):
        check_mask_ordering(geometry, values, file.option)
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
    hdu = _healpix_table(geometry, fields, unit, nested) if geometry.nside else _car_image(geometry, fields, unit)
    hdu.header["KSZFMT"] = FORMAT_VERSION
    if beam:
        hdu.header["BEAMFWHM"] = (beam.fwhm_arcmin, "[arcmin]")
    with atomic(Path(path)) as scratch:
        hdu.writeto(scratch)


def _healpix_table(geometry: Geometry, fields: Mapping[str, Array], unit: str | None, nested: bool) -> Any:
    # FITS knows neither Planck's K_CMB nor y as a unit, and astropy would warn of them in a TUNIT card.
    standard = map_unit(unit)
    columns = [
        fits.Column(
            name=name,
            format="B" if values.dtype == bool else "E",
            unit=None if standard == "y" else standard,
            array=to_nested(values) if nested else values,
        )
        for name, values in fields.items()
    ]
    hdu = fits.BinTableHDU.from_columns(columns)
    hdu.header["PIXTYPE"] = "HEALPIX"
    hdu.header["ORDERING"] = "NESTED" if nested else "RING"
    hdu.header["NSIDE"] = geometry.nside
    hdu.header["INDXSCHM"] = "IMPLICIT"
    hdu.header["COORDSYS"] = _COORDSYS[geometry.frame]
    if standard == "y":
        hdu.header["BUNIT"] = "y"
    return hdu


def _car_image(geometry: Geometry, fields: Mapping[str, Array], unit: str | None) -> Any:
    from astropy.wcs import WCSHDO_P17  # every digit of each number

    (values,) = fields.values()
    image, wcs = to_image(geometry, values.astype(np.float32))
    hdu = fits.PrimaryHDU(image, wcs.to_header(relax=WCSHDO_P17))
    hdu.header["BUNIT"] = map_unit(unit) or ""
    return hdu
