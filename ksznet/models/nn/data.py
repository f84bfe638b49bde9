"""The data module that feeds a network from shards that are already written."""

from collections.abc import Callable, Sequence
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from pytorch_lightning import LightningDataModule

from ksznet.io.shards import CHUNK, Shard
from ksznet.models.base import Domain
from ksznet.models.nn.loading import Batches, Chunks, Loader
from ksznet.models.nn.module import Batch, VelocityNetwork

_GPU_WORKERS = 8  # a GPU takes batches several times faster than one thread unpacks them
_CHUNKS_IN_A_BATCH = 8  # more would mix the rows better, but read more slowly
_FEWEST_STEPS = 1600  # in an epoch. With batches of 512, the CNN is known to converge in four times as many.


def gpu_batch_size(network: VelocityNetwork | type[VelocityNetwork], n_targets: int) -> int:
    """The network's `batch_size`, grown towards its `gpu_batch_size` as far as an epoch keeps enough steps."""
    if network.gpu_batch_size is None:
        return network.batch_size
    multiple = max(n_targets // (_FEWEST_STEPS * network.batch_size), 1)
    return min(multiple * network.batch_size, network.gpu_batch_size)


class ShardData(LightningDataModule):
    """Shuffled, augmented batches from shards. Memory holds a few batches, however large the shards are.

    Args:
        train: The shards to learn from.
        validation: The shards that choose the best epoch and calibrate it.
        batch_size: Targets in a batch, on each device; by default one that suits the network and the device.
        workers: Threads that read ahead; by default 8 for a GPU, and 1 on a CPU.
        seed: It decides the order of the batches and their augmentation.
        domain: The range of the training data, which the network takes on.
    """

    def __init__(
        self,
        train: Sequence[Path],
        validation: Sequence[Path],
        batch_size: int | None = None,
        workers: int | None = None,
        seed: int = 0,
        domain: Domain | None = None,
    ) -> None:
        super().__init__()
        self.paths = {"train": list(train), "validation": list(validation)}
        self.batch_size = batch_size
        self.workers = workers
        self.seed = seed
        self.domain = domain

    def train_dataloader(self) -> Loader:
        """The training batches, in a new order each epoch."""
        if self.trainer is None:
            return self._loader("train", seed=self.seed)
        progress = self.trainer.fit_loop.epoch_loop.batch_progress
        seed = None if self._overfits else self.seed
        return self._loader("train", seed=seed, batches_done=lambda: progress.current.completed)

    def val_dataloader(self) -> Loader:
        """The validation batches, always in the same order."""
        return self._loader("validation")

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        """Augment a training batch. The draw depends on the step alone, so a resumed run repeats it."""
        if self.trainer is None or not self.trainer.training or self._overfits:
            return batch
        rng = np.random.default_rng([self.seed, self.trainer.global_step, self.trainer.global_rank])
        return self.trainer.lightning_module.augment(batch, rng)  # type: ignore[operator]

    @property
    def _overfits(self) -> bool:
        """Whether the Trainer is to see the very same batches in every epoch."""
        return bool(getattr(self.trainer, "overfit_batches", 0))

    def _shards(self, part: str) -> list[Path]:
        return self.paths[part]

    def _loader(self, part: str, seed: int | None = None, batches_done: Callable[[], int] = int) -> Loader:
        trainer = self.trainer
        paths = self._shards(part)
        network: Any = trainer.lightning_module if trainer else VelocityNetwork
        on_gpu = trainer is not None and trainer.strategy.root_device.type == "cuda"
        ranks = trainer.world_size if trainer else 1
        batch_size = self.batch_size or network.batch_size
        if on_gpu and not self.batch_size:
            n_targets = sum(Shard(path).n_objects for path in paths)
            batch_size = gpu_batch_size(network, n_targets // ranks)
        usual_workers = _GPU_WORKERS if on_gpu else 1

        chunk_size = CHUNK * max(1, batch_size // (_CHUNKS_IN_A_BATCH * CHUNK))
        chunks = Chunks(paths, chunk_size, pinned=on_gpu)
        sampler = Batches(
            n_chunks=len(chunks),
            per_batch=ceil(batch_size / chunk_size),
            rank=trainer.global_rank if trainer else 0,
            ranks=ranks,
            seed=seed,
        )
        return Loader(chunks, sampler, usual_workers if self.workers is None else self.workers, batches_done)
