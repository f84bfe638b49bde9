"""Streaming batches from shards, in an order that the seed and the epoch decide."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ksznet.io.shards import Shard
from ksznet.models.nn.module import Batch
from ksznet.physics.constants import Array


class Chunks:
    """The shards' rows, numbered in chunks of `size`. A `pinned` batch goes to a GPU while that is still at work."""

    def __init__(self, paths: Sequence[Path], size: int, pinned: bool) -> None:
        self.shards = [Shard(path) for path in paths]
        self.size = size
        self.pinned = pinned
        # The number of each shard's first chunk, and then the total.
        self.starts = np.cumsum([0, *(ceil(shard.n_objects / size) for shard in self.shards)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def batch(self, chunks: Array) -> Batch:
        """The rows of the chunks with these numbers, read straight into the batch's memory."""
        parts = []
        n_rows = 0
        for chunk, index in zip(chunks, np.searchsorted(self.starts, chunks, side="right") - 1, strict=True):
            shard = self.shards[index]
            first = int(chunk - self.starts[index]) * self.size
            count = min(self.size, shard.n_objects - first)
            parts.append((shard, first, slice(n_rows, n_rows + count)))
            n_rows += count
        batch = {
            name: torch.empty((n_rows, *row.shape), dtype=torch.from_numpy(row).dtype, pin_memory=self.pinned)
            for name, row in self.shards[0].blank.items()
        }
        for shard, first, rows in parts:
            shard.read_into({name: values.numpy()[rows] for name, values in batch.items()}, first)
        return batch


class Batches:
    """One rank's batches. Over all ranks each chunk comes once an epoch, and every rank takes equally many steps.

    The order depends on the seed and the epoch alone, so the number of workers cannot change a run. Without a seed,
    the chunks come as they are stored.
    """

    def __init__(self, n_chunks: int, per_batch: int, rank: int, ranks: int, seed: int | None) -> None:
        self.n_chunks = n_chunks
        self.rank = rank
        self.ranks = ranks
        self.seed = seed
        self.epoch = 0
        wanted = ceil(n_chunks / (per_batch * ranks))
        self.steps = max(1, min(wanted, n_chunks // ranks))  # no rank's batch may be empty

    def set_epoch(self, epoch: int) -> None:
        """Lightning calls this before each epoch."""
        self.epoch = epoch

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Array]:
        order = np.arange(self.n_chunks)
        if self.seed is not None:
            np.random.default_rng([self.seed, self.epoch]).shuffle(order)
        return iter(np.array_split(order[self.rank :: self.ranks], self.steps))


@dataclass(frozen=True)
class Loader:
    """The sampler's batches, read ahead by `workers` threads. Unlike processes, they hand a batch over uncopied.

    `batches_done` says how far the epoch has come, so that a run which was resumed within one goes on from there.
    """

    chunks: Chunks
    sampler: Batches
    workers: int
    batches_done: Callable[[], int] = int
    batch_sampler = None  # Lightning looks for one wherever there is a sampler

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[Batch]:
        remaining = islice(self.sampler, self.batches_done(), None)
        if not self.workers:
            yield from map(self.chunks.batch, remaining)
            return
        with ThreadPoolExecutor(self.workers) as pool:
            ahead: deque[Future[Batch]] = deque()
            for chunks in remaining:
                ahead.append(pool.submit(self.chunks.batch, chunks))
                if len(ahead) > self.workers:
                    yield ahead.popleft().result()
            yield from (batch.result() for batch in ahead)

    def state_dict(self) -> dict[str, Any]:
        """By this method Lightning knows a loader that can resume. The Trainer's own counters are all its state."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """There is nothing to restore."""
