"""Writing a network's inputs to shards, and streaming them back."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset, Sampler
from tqdm import tqdm

from ksznet.io.shards import CHUNK, Shard, write_shard
from ksznet.models.nn.module import Batch, VelocityNetwork
from ksznet.physics.constants import Array
from ksznet.velocity.volume import Volume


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


class Chunks(Dataset[Batch]):
    """An item is a batch, and its key is the list of the chunks that make it up."""

    def __init__(self, paths: Sequence[Path], size: int) -> None:
        self.shards, self.size = [Shard(path) for path in paths], size
        self.ends = np.cumsum([-(-shard.n_objects // size) for shard in self.shards])

    def __len__(self) -> int:
        return int(self.ends[-1])

    def __getitem__(self, chunks: Array) -> Batch:
        parts = []
        for chunk, index in zip(chunks, np.searchsorted(self.ends, chunks, side="right"), strict=True):
            first = int(chunk - (self.ends[index - 1] if index else 0)) * self.size
            parts.append(self.shards[index].read(first, first + self.size))
        return {name: torch.from_numpy(np.concatenate([part[name] for part in parts])) for name in parts[0]}


class Batches(Sampler[Array]):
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


class ShardData(LightningDataModule):
    """Shuffled, augmented batches from shards. Memory holds a few batches, however large the shards are."""

    def __init__(
        self, train: Sequence[Path], validation: Sequence[Path], batch_size: int = 32, workers: int = 0, seed: int = 0
    ) -> None:
        super().__init__()
        self.paths = {"train": list(train), "validation": list(validation)}
        self.batch_size, self.workers, self.seed = batch_size, workers, seed

    def train_dataloader(self) -> DataLoader[Batch]:
        return self._loader("train", self.seed)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._loader("validation", None)

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        if self.trainer is None or not self.trainer.training:
            return batch
        rng = np.random.default_rng([self.seed, self.trainer.global_step, self.trainer.global_rank])
        return self.trainer.lightning_module.augment(batch, rng)  # type: ignore[operator]

    def _loader(self, part: str, seed: int | None) -> DataLoader[Batch]:
        size = CHUNK * max(1, self.batch_size // (8 * CHUNK))  # a batch mixes up to eight chunks
        chunks = Chunks(self.paths[part], size)
        rank, ranks = (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
        return DataLoader(
            chunks, batch_size=None, sampler=Batches(len(chunks), -(-self.batch_size // size), rank, ranks, seed),
            num_workers=self.workers, persistent_workers=self.workers > 0, pin_memory=torch.cuda.is_available(),
        )  # fmt: skip
