"""Writing a network's inputs to shards, and streaming them back."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from tqdm import tqdm

from ksznet.io.shards import CHUNK, Shard, write_shard
from ksznet.models.nn.module import Batch, VelocityNetwork
from ksznet.physics.constants import Array
from ksznet.velocity.volume import Volume

_GPU_WORKERS = 8


def shard_volume(path: Path, network: VelocityNetwork, volume: Volume, rng: np.random.Generator) -> None:
    """Write the network's inputs and the true velocities in random order, so that every chunk is a fair sample."""
    volume = volume.select(rng.permutation(len(volume)))
    true = np.asarray(volume.v_true, np.float32)

    def batches() -> Iterator[dict[str, Array]]:
        done = 0
        with tqdm(total=len(volume), desc="Sharding", unit=" targets", leave=False, disable=None) as progress:
            for features in network.features(volume):
                count = len(next(iter(features.values())))
                yield features | {"v_los": true[done : done + count]}
                done += count
                progress.update(count)

    write_shard(path, batches())


class Chunks:
    """The shards' rows, numbered in chunks of `size`. A `pinned` batch goes to a GPU while that is still at work."""

    def __init__(self, paths: Sequence[Path], size: int, pinned: bool) -> None:
        self.shards, self.size, self.pinned = [Shard(path) for path in paths], size, pinned
        self.ends = np.cumsum([-(-shard.n_objects // size) for shard in self.shards])

    def __len__(self) -> int:
        return int(self.ends[-1])

    def batch(self, chunks: Array) -> Batch:
        parts, count = [], 0
        for chunk, index in zip(chunks, np.searchsorted(self.ends, chunks, side="right"), strict=True):
            shard, first = self.shards[index], int(chunk - (self.ends[index - 1] if index else 0)) * self.size
            parts.append((shard, first, slice(count, count := count + min(self.size, shard.n_objects - first))))
        batch = {
            name: torch.empty((count, *row.shape), dtype=torch.from_numpy(row).dtype, pin_memory=self.pinned)
            for name, row in self.shards[0].blank.items()
        }
        for shard, first, rows in parts:
            shard.read_into({name: values.numpy()[rows] for name, values in batch.items()}, first)
        return batch


class Batches:
    """One rank's batches. Over all ranks each chunk comes once an epoch, and every rank takes equally many steps.

    The order depends on the seed and the epoch alone, so the number of workers cannot change a run.
    """

    def __init__(self, n_chunks: int, per_batch: int, rank: int, ranks: int, seed: int | None) -> None:
        self.n_chunks, self.rank, self.ranks, self.seed, self.epoch = n_chunks, rank, ranks, seed, 0
        self.steps = max(1, min(-(-n_chunks // (per_batch * ranks)), n_chunks // ranks))

    def set_epoch(self, epoch: int) -> None:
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
    """The sampler's batches, read ahead by `workers` threads. Unlike processes, they hand a batch over uncopied."""

    chunks: Chunks
    sampler: Batches  # Lightning tells it the epoch
    workers: int
    batch_sampler = None  # Lightning looks for one wherever there is a sampler

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[Batch]:
        if not self.workers:
            yield from map(self.chunks.batch, self.sampler)
            return
        with ThreadPoolExecutor(self.workers) as pool:
            ahead: deque[Future[Batch]] = deque()
            for chunks in self.sampler:
                ahead.append(pool.submit(self.chunks.batch, chunks))
                if len(ahead) > self.workers:
                    yield ahead.popleft().result()
            yield from (batch.result() for batch in ahead)


class ShardData(LightningDataModule):
    """Shuffled, augmented batches from shards. Memory holds a few batches, however large the shards are."""

    def __init__(
        self,
        train: Sequence[Path],
        validation: Sequence[Path],
        batch_size: int = 32,
        workers: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.paths = {"train": list(train), "validation": list(validation)}
        self.batch_size, self.workers, self.seed = batch_size, workers, seed

    def train_dataloader(self) -> Loader:
        return self._loader("train", self.seed)

    def val_dataloader(self) -> Loader:
        return self._loader("validation", None)

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        if self.trainer is None or not self.trainer.training:
            return batch
        rng = np.random.default_rng([self.seed, self.trainer.global_step, self.trainer.global_rank])
        return self.trainer.lightning_module.augment(batch, rng)  # type: ignore[operator]

    def _loader(self, part: str, seed: int | None) -> Loader:
        size = CHUNK * max(1, self.batch_size // (8 * CHUNK))  # a batch mixes up to eight chunks
        gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        workers = (_GPU_WORKERS if gpu else 1) if self.workers is None else self.workers
        chunks = Chunks(self.paths[part], size, pinned=gpu)
        rank, ranks = (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
        return Loader(chunks, Batches(len(chunks), -(-self.batch_size // size), rank, ranks, seed), workers)
