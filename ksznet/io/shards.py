"""Shards: named per-object arrays in compressed HDF5, written and read in bounded memory.

HDF5 lays out the file, but it runs its filters on one thread. So the chunks are packed and unpacked here.
"""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

import h5py
import numba
import numpy as np
from imagecodecs import lz4h5_decode, lz4h5_encode

from ksznet.io.files import FORMAT_VERSION, atomic, check_version, reading
from ksznet.physics.constants import Array

CHUNK = 8  # the fewest objects that are compressed, and so read, together
_CHUNK_BYTES = 2**14  # small rows share a larger chunk, or the calls would cost more than the unpacking
_LZ4 = 32004  # the filter's number in HDF5's registry


def write_shard(path: Path, batches: Iterable[dict[str, Array]]) -> None:
    """Append each batch's arrays along their first axis."""
    with (
        atomic(path) as scratch,
        _DeferredErrors(scratch, "w+") as raw,
        h5py.File(raw, "w") as file,
        ThreadPoolExecutor(numba.get_num_threads()) as pool,
    ):
        file.attrs["format_version"] = FORMAT_VERSION
        left: dict[str, Array] = {}  # rows that do not yet fill a chunk
        for batch in batches:
            for name, values in batch.items():
                dataset = file[name] if name in left else _create(file, name, values)
                rows = np.concatenate([left.get(name, values[:0]), values])
                n_whole = len(rows) - len(rows) % dataset.chunks[0]
                _append(dataset, rows[:n_whole], pool)
                left[name] = rows[n_whole:]
            if raw.error:
                return
        for name, rows in left.items():
            _append(file[name], rows, pool)


def _create(file: h5py.File, name: str, like: Array) -> h5py.Dataset:
    shape = like.shape[1:]
    rows_that_fit = 2 ** int(np.log2(_CHUNK_BYTES / like[0].nbytes))
    return file.create_dataset(
        name,
        shape=(0, *shape),
        dtype=like.dtype,
        maxshape=(None, *shape),
        chunks=(max(CHUNK, rows_that_fit), *shape),
        compression=_LZ4,
        allow_unknown_filter=True,
    )


def _append(dataset: h5py.Dataset, rows: Array, pool: Executor) -> None:
    first = len(dataset)
    size = dataset.chunks[0]
    dataset.resize(first + len(rows), axis=0)
    starts = range(0, len(rows), size)
    zeros = (0,) * (rows.ndim - 1)  # a chunk's corner along the other axes

    def pack(start: int) -> bytes | bytearray | memoryview:
        """HDF5 stores the last chunk whole too."""
        return lz4h5_encode(rows[start : start + size].tobytes().ljust(size * rows[0].nbytes, b"\0"))

    for start, packed in zip(starts, pool.map(pack, starts), strict=True):
        dataset.id.write_direct_chunk((first + start, *zeros), packed)


class _DeferredErrors(io.FileIO):
    """A file that reports a failed write only on leaving its block. HDF5 crashes if one fails under it."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        """Write all of `data`, or remember why not."""
        rest = memoryview(data).cast("B")
        with self._deferring():
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        """Set the file's size, or remember why not."""
        with self._deferring():
            super().truncate(size)
        return size or 0

    def __exit__(self, *details: Any) -> None:
        self.close()
        if self.error:
            raise self.error

    @contextmanager
    def _deferring(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = OSError(error.errno, error.strerror, self.name)


class Shard:
    """A shard's index. It holds no open file, so any thread or process can read through it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "shard"), h5py.File(path, locking=False) as file:
            check_version(file.attrs["format_version"])
            self.n_objects = min(len(dataset) for dataset in file.values())
            self._arrays = {name: _StoredArray.of(dataset) for name, dataset in file.items()}

    def read(self, first: int, stop: int) -> dict[str, Array]:
        """Each array's rows from `first` up to `stop`."""
        count = min(stop, self.n_objects) - first
        arrays = {name: np.empty((count, *row.shape), row.dtype) for name, row in self.blank.items()}
        self.read_into(arrays, first)
        return arrays

    def read_into(self, arrays: Mapping[str, Array], first: int) -> None:
        """Fill contiguous `arrays` with the rows from `first` on."""
        with reading(self.path, "shard"), self.path.open("rb", buffering=0) as file:
            for name, rows in arrays.items():
                self._arrays[name].read_into(rows, first, file)

    @property
    def blank(self) -> dict[str, Array]:
        """A row of each array, for its shape and type."""
        return {name: stored.blank for name, stored in self._arrays.items()}


@dataclass(frozen=True)
class _StoredArray:
    blank: Array
    size: int  # rows in a chunk
    places: Array  # each chunk's offset and length in the file

    @classmethod
    def of(cls, dataset: h5py.Dataset) -> Self:
        """Where a dataset's chunks lie."""
        places: list[tuple[int, int, int]] = []
        dataset.id.chunk_iter(lambda chunk: places.append((chunk.chunk_offset[0], chunk.byte_offset, chunk.size)))
        in_row_order = np.array(sorted(places))
        return cls(blank=np.zeros(dataset.shape[1:], dataset.dtype), size=dataset.chunks[0], places=in_row_order[:, 1:])

    def read_into(self, rows: Array, first: int, file: BinaryIO) -> None:
        """Unpack the rows from `first` on. A whole chunk goes straight into `rows`, and a part goes through a copy."""
        for start in range(-(first % self.size), len(rows), self.size):
            offset, length = self.places[(first + start) // self.size]
            packed = os.pread(file.fileno(), length, offset)
            wanted = rows[max(start, 0) : start + self.size]
            chunk = wanted if len(wanted) == self.size else np.empty((self.size, *rows.shape[1:]), rows.dtype)
            if len(lz4h5_decode(packed, out=chunk.data.cast("B"))) != chunk.nbytes:
                raise ValueError("a chunk is too short")
            if chunk is not wanted:
                wanted[:] = chunk[max(-start, 0) :][: len(wanted)]
