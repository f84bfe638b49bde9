"""Telling whether a file holds a map or a beam, and how it would be read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ksznet.errors import InputError
from ksznet.io.beams import beam_columns, read_beam
from ksznet.io.files import reading
from ksznet.io.mapfile import MapFile, listing, stated_frame, stated_ordering
from ksznet.io.maps import holds_fractions, to_sky_map
from ksznet.io.stored_maps import StoredMap, open_maps
from ksznet.physics.constants import ARCMIN
from ksznet.sky.maps import KEPT
from ksznet.sky.sampling import robust_rms, sample_pixels

_MAP_SUFFIXES = (".fits", ".fit", ".fts", ".fz", ".npy", ".npz")
_CATALOGUE_COLUMNS = {"ra", "dec", "z", "x", "redshift"}
_LARGEST_BEAM_BYTES = 2**22  # a larger file is not searched for a beam unless its name announces one
_GLANCE = 10_000  # pixels
_SMALLEST_BARE_MAP = 12 * 16**2  # pixels; a shorter array without a header is more likely a column


def describe_map(file: MapFile) -> list[str] | None:
    """Lines on what a map file holds and on how it would be read or why refused; None if it holds no map."""
    path = Path(file.path)
    if not any(suffix.lower() in _MAP_SUFFIXES for suffix in path.suffixes):
        return None
    try:
        with open_maps(path) as maps:
            if not maps or not (maps[0].is_declared or _is_bare_map(maps)):
                return None
            is_mask = _looks_like_mask(maps[0])
            if is_mask and file.option == "map.":
                file = replace(file, option="map.mask_")
            lines = list(_contents(maps, file, is_mask))
    except InputError as error:
        return [_refusal(error, path)] if "not supported" in str(error) else None
    try:
        lines.append(_mask_reading(file) if is_mask else _map_reading(file))
    except InputError as error:
        lines.append(_refusal(error, path))
    return lines


def describe_beam(path: Path) -> list[str] | None:
    """A line on a beam file's width, or on why it would be refused; None if the file is no beam."""
    announced = "beam" in path.name.lower() or path.name.startswith(("Bl_", "Wl_"))
    if not announced and path.stat().st_size > _LARGEST_BEAM_BYTES:
        return None
    try:
        with reading(path, "beam file"):
            if _CATALOGUE_COLUMNS & {name for name, _ in beam_columns(path)}:
                return None
        beam = read_beam(path)
    except InputError as error:
        return [f"as a beam, {_refusal(error, path)}"] if announced else None
    return [f"a beam of FWHM {beam.fwhm_arcmin:.2f}′; give it as map.beam_file"]


def _is_bare_map(maps: list[StoredMap]) -> bool:
    """Whether arrays that no header describes are taken for HEALPix maps, and not for the columns of a table."""
    is_table = "TFIELDS" in maps[0].header or any(stored.name.lower() in _CATALOGUE_COLUMNS for stored in maps)
    return not is_table and len(maps) <= 3 and maps[0].fetch().size >= _SMALLEST_BARE_MAP


def _looks_like_mask(stored: StoredMap) -> bool:
    """Whether some pixels from all over it lie between 0 and 1, with some near 1."""
    numbers = stored.fetch().ravel()
    values = stored.values(numbers[:: len(numbers) // _GLANCE + 1])
    return holds_fractions(values) and bool(np.any(values > KEPT))


def _contents(maps: list[StoredMap], file: MapFile, is_mask: bool) -> Iterator[str]:
    """What the headers say."""
    first = maps[0]
    header = first.header
    stated: dict[str, object] = {}
    if first.is_image:
        yield f"a {header['CTYPE1']} image of {header['NAXIS2']}×{header['NAXIS1']} pixels"
    else:
        yield f"a HEALPix map of nside {header.get('NSIDE') or round(np.sqrt(first.fetch().size / 12))}"
        stated = {"ordering": stated_ordering(header), "frame": stated_frame(header)}
    yield f"fields: {listing(maps)}; {file.option}field chooses one"
    if is_mask:
        yield "its values lie from 0 to 1, so it is for map.mask, or for galaxies.mask with the galaxies.mask_ options"
    else:
        stated["unit"] = first.unit
    for name, value in stated.items():
        yield f"{name}: {f'not stated; give {file.option}{name}' if value is None else value}"
    if not is_mask:
        yield f"beam_arcmin: {header.get('BEAMFWHM', 'not stated; give map.beam_file, or map.beam_arcmin')}"


def _mask_reading(file: MapFile) -> str:
    geometry, values, _ = file.read(is_mask=True)
    return f"it keeps {np.count_nonzero(values > KEPT):,} of its {geometry.n_pixels:,} {geometry.frame} pixels"


def _map_reading(file: MapFile) -> str:
    sky = to_sky_map(file, *file.read())
    geometry = sky.geometry
    n_good = geometry.n_pixels if sky.good is None else np.count_nonzero(sky.good)
    sample = sky.values[sample_pixels(sky)]
    rms = f", with an rms of {robust_rms(sample):.3g} {sky.unit}" if len(sample) else ""
    return f"it would be read as {n_good:,} good {geometry.frame} pixels of {geometry.resolution / ARCMIN:.3g}′{rms}"


def _refusal(error: InputError, path: Path) -> str:
    return f"it would be refused: {str(error).removeprefix(f'{path}: ')}"
