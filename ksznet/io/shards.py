"""Shards: named per-object arrays in compressed HDF5, written and read in bounded memory."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np

from ksznet.io.files import FORMAT_VERSION, atomic, check_version, reading
from ksznet.physics.constants import Array

CHUNK = 8  # the fewest objects that are compressed, and so read, together
_CHUNK_BYTES = 2**14


def write_shard(path: Path, batches: Iterable[dict[str, Array]]) -> None:
    """Append each batch's arrays along their first axis."""
    with atomic(path) as scratch, _DeferredErrors(scratch, "w+") as raw, h5py.File(raw, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        for batch in batches:
            for name, values in batch.items():
                shape = values.shape[1:]
                if name not in file:
                    chunks = (max(CHUNK, 2 ** int(np.log2(_CHUNK_BYTES / values[0].nbytes))), *shape)
                    file.create_dataset(
                        name, (0, *shape), values.dtype, maxshape=(None, *shape), chunks=chunks, **hdf5plugin.LZ4()
                    )
                dataset = file[name]
                dataset.resize(len(dataset) + len(values), axis=0)
                dataset[-len(values) :] = values
            if raw.error:
                break


class _DeferredErrors(io.FileIO):
    """A file that reports a failed write only on leaving its block. HDF5 crashes if one fails under it."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        with self._deferring():
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        return len(data)

    def truncate(self, size: int | None = None) -> int:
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


@dataclass
class Shard:
    """A shard that opens its file on first use, so that each loader process has its own handle."""

    path: Path

    def __post_init__(self) -> None:
        with reading(self.path, "shard"), h5py.File(self.path, locking=False) as file:
            check_version(file.attrs["format_version"])
            self.n_objects = min(len(dataset) for dataset in file.values())

    def read(self, first: int, stop: int) -> dict[str, Array]:
        with reading(self.path, "shard"):
            return {name: dataset[first:stop] for name, dataset in self._datasets.items()}

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path, "n_objects": self.n_objects}

    @cached_property
    def _datasets(self) -> dict[str, h5py.Dataset]:
        return dict(h5py.File(self.path, locking=False))
