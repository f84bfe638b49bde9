"""Finding the maps in a file: the columns of HEALPix tables, the planes of images, and NumPy arrays."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import healpy as hp
import numpy as np
from astropy.io import fits

from ksznet.errors import InputError
from ksznet.io.files import reading
from ksznet.limits import require_memory
from ksznet.physics.constants import Array
from ksznet.sky.pixels import clean

_FILL_VALUES = (-999, -9999, -32768)  # what people write for a missing pixel without declaring it
_INDEX_NAME = re.compile(r"(I|HP_?|HPX_?|HEAL)?PIX(EL)?S?|HEALPIX_?(ID|INDEX)", re.IGNORECASE)
_NUMBER_FORMATS = "LBIJKED"  # of FITS columns


@dataclass(frozen=True)
class StoredMap:
    """One map of an open file, not yet read.

    Args:
        name: What a `field` option calls it: a column's or an extension's name, or "" for a plane of a cube.
        part: The extension that holds it. The maps of one part belong together, as I, Q and U do.
        fetch: Returns the numbers as they are stored, memory-mapped where the file allows.
        header: The header of its extension.
        unit: The unit that the file states.
        scale: The factor from stored numbers to values.
        offset: What is added after that.
        null: The stored integer that stands for a missing pixel.
        indices: Returns the pixel numbers of a partial HEALPix map.
    """

    name: str
    part: str
    fetch: Callable[[], Array]
    header: Mapping[str, Any] = field(default_factory=dict)
    unit: str | None = None
    scale: float = 1.0
    offset: float = 0.0
    null: int | None = None
    indices: Callable[[], Array] | None = None

    @property
    def is_image(self) -> bool:
        """Whether it is an image with sky coordinates, and not HEALPix."""
        return _has_coordinates(self.header)

    @property
    def is_declared(self) -> bool:
        """Whether the header says that it is a map. Any table or array of the right length might be one."""
        return self.is_image or "NSIDE" in self.header or "ORDERING" in self.header

    def values(self, stored: Array) -> Array:
        """What `fetch` returned, or a view of it, as flat float32 with NaN where a pixel is missing."""
        declared = [marker for marker in (self.null, self.header.get("BAD_DATA")) if isinstance(marker, int | float)]
        undeclared = _FILL_VALUES if (self.scale, self.offset) == (1, 0) else ()
        return clean(stored, markers=[*declared, *undeclared], scale=self.scale, offset=self.offset)

    def whole_sky(self) -> Array:
        """A HEALPix map's values for every pixel, in the file's order, with NaN for those that it leaves out."""
        listed = self.values(self.fetch())
        if not self.header.get("NSIDE"):
            if self.indices:
                raise InputError("it lists some pixels, but its header states no NSIDE; add that")
            return listed
        n_pixels = 12 * int(self.header["NSIDE"]) ** 2
        if self.indices is None and len(listed) == n_pixels:
            return listed
        first = self.header.get("FIRSTPIX", 0)
        if self.indices is None and self.header.get("LASTPIX") != first + len(listed) - 1:
            raise InputError(f"it has {len(listed):,} values, not the {n_pixels:,} of its NSIDE; correct the header")
        pixels = self.indices().ravel() if self.indices else first + np.arange(len(listed))
        if len(pixels) != len(listed) or pixels.min() < 0 or pixels.max() >= n_pixels or np.any(pixels % 1):
            raise InputError(f"its pixel numbers do not fit its NSIDE of {self.header['NSIDE']}; correct the header")
        require_memory(4 * n_pixels, "its whole sky", "lower its nside")
        values = np.full(n_pixels, np.nan, np.float32)
        values[pixels.astype(np.int64)] = listed
        return values


@contextmanager
def open_maps(path: str | Path) -> Iterator[list[StoredMap]]:
    """The maps of a FITS, .npy or .npz file, in order. Every error inside the block names the file."""
    with reading(path, "map") as path, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # astropy remarks on every header that it had to mend
        if path.suffix.lower() == ".npy":
            yield _array_maps(np.load(path, mmap_mode="r"), name="")
        elif path.suffix.lower() == ".npz":
            with np.load(path) as archive:
                yield [found for name, array in archive.items() for found in _array_maps(array, name)]
        else:
            with open_fits(path, "maps are read from FITS, .npy and .npz files") as file:
                found = [stored for number, hdu in enumerate(file) for stored in _hdu_maps(hdu, _part(file, number))]
                yield [stored for stored in found if stored.is_declared] or found


def open_fits(path: Path, remedy: str) -> fits.HDUList:
    """A FITS file, memory-mapped if it is not compressed, with its images unscaled."""
    try:
        return fits.open(path, do_not_scale_image_data=True, decompress_in_memory=True)
    except OSError as error:
        if error.errno:  # the system's complaint, not astropy's
            raise
        raise InputError(f"it does not open as FITS; {remedy}") from None


def _part(file: fits.HDUList, number: int) -> str:
    """An extension's name, or its number if that name is not its own."""
    names = [hdu.name for hdu in file]
    return names[number] if names[number] and names.count(names[number]) == 1 else f"extension {number}"


def _hdu_maps(hdu: Any, part: str) -> list[StoredMap]:
    if hdu.header.get("PIXTYPE") == "HEALSPARSE" or hdu.header.get("ORDERING") == "NUNIQ":
        raise InputError("HealSparse and multi-order maps are not supported; write it as a HEALPix map of one nside")
    if hdu.is_image:
        return _image_maps(hdu, part)
    return _table_maps(hdu, part) if isinstance(hdu, fits.BinTableHDU) else []


def _image_maps(hdu: Any, part: str) -> list[StoredMap]:
    """Each plane of an image; or each row, if the rows are HEALPix maps."""
    shape = hdu.shape
    map_axes = 2 if _has_coordinates(hdu.header) else 1
    if len(shape) < map_axes or (map_axes == 1 and not _is_whole_sky(shape[-1])):
        return []
    planes = list(np.ndindex(shape[:-map_axes]))
    return [
        StoredMap(
            name=hdu.name if len(planes) == 1 else "",
            part=part,
            fetch=partial(hdu.section.__getitem__, (*plane, ...)),  # reads or decompresses that plane alone
            header=hdu.header,
            unit=hdu.header.get("BUNIT"),
            scale=hdu.header.get("BSCALE", 1.0),
            offset=hdu.header.get("BZERO", 0.0),
            null=hdu.header.get("BLANK"),
        )
        for plane in planes
    ]


def _table_maps(hdu: fits.BinTableHDU, part: str) -> list[StoredMap]:
    """Each column of a HEALPix table, except the pixel numbers of a partial one."""
    header = hdu.header
    columns = [column for column in hdu.columns if column.format.format in _NUMBER_FORMATS]
    index = next((column for column in columns if _INDEX_NAME.fullmatch(column.name)), None)
    scheme = str(header.get("INDXSCHM", "")).upper()
    is_partial = str(header.get("OBJECT", "")).upper() == "PARTIAL" and scheme != "IMPLICIT"
    if index is None and len(columns) > 1 and (scheme == "EXPLICIT" or is_partial):
        index = columns[0]
    part_of_sky = "NSIDE" in header and (index is not None or "LASTPIX" in header)
    return [
        StoredMap(
            name=column.name,
            part=part,
            fetch=partial(_stored_column, hdu, column),
            header=header,
            unit=column.unit or header.get("BUNIT"),
            scale=column.bscale or 1.0,
            offset=column.bzero or 0.0,
            null=column.null,
            indices=None if index is None else partial(_column, hdu, index),
        )
        for column in columns
        if column is not index and header["NAXIS2"] > 0
        if part_of_sky or scheme == "EXPLICIT" or _is_whole_sky(header["NAXIS2"] * column.format.repeat)
    ]


def _column(hdu: fits.BinTableHDU, column: fits.Column) -> Array:
    return hdu.data[column.name]


def _stored_column(hdu: fits.BinTableHDU, column: fits.Column) -> Array:
    """A column before its scaling, which is the form that TNULL refers to."""
    if column.format.format == "L":
        return _column(hdu, column)
    return np.asarray(hdu.data)[column.name]


def _array_maps(array: Array, name: str) -> list[StoredMap]:
    """A whole HEALPix map, or one in each row."""
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2) or not _is_whole_sky(array.shape[-1]):
        return []
    rows = np.atleast_2d(array)
    return [StoredMap(name if len(rows) == 1 else "", part=name, fetch=row.view) for row in rows]


def _has_coordinates(header: Mapping[str, Any]) -> bool:
    return header.get("NAXIS", 0) >= 2 and "CTYPE1" in header and "TFIELDS" not in header


def _is_whole_sky(length: int) -> bool:
    return length > 0 and bool(hp.isnpixok(length))
