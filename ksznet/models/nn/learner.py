"""A network behind the interface that fits models: its shards, its training and the calibration of its errors."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from pytorch_lightning.loggers import Logger

from ksznet.io.cache import Cache
from ksznet.io.checkpoints import save_checkpoint
from ksznet.io.results import read_json, write_json
from ksznet.mocks.seeds import stream
from ksznet.models.base import BEST, FLOW_REACH, Domain, Fit, Place, summary
from ksznet.models.datasets import Dataset, Part
from ksznet.models.nn import training
from ksznet.models.nn.data import ShardData, shard_volume
from ksznet.models.nn.hardware import Hardware
from ksznet.models.nn.module import VelocityNetwork
from ksznet.models.nn.prediction import NetworkModel
from ksznet.models.registry import load_model

log = logging.getLogger(__name__)
LAST = "checkpoints/last.ckpt"


@dataclass(frozen=True)
class NetworkLearner:
    """Trains `network`. `logger` is called only once the data are ready, and `is_main` is False on further ranks."""

    network: VelocityNetwork
    hardware: Hardware = field(default_factory=Hardware)
    max_epochs: int = 4
    patience: int = 3
    batch_size: int = 32
    workers: int | None = None
    seed: int = 0
    cache: Cache = field(default_factory=Cache)
    logger: Callable[[], Logger | None] = lambda: None
    resume: bool = False
    is_main: bool = True

    @property
    def buffer(self) -> float:
        """Half of the network's cube, if it has one."""
        cube = getattr(self.network, "cube", None)
        return cube.side / 2 if cube else FLOW_REACH

    def fit(self, dataset: Dataset, place: Place) -> Fit:
        """Train, and keep the best epoch."""
        train = [self._shard(part) for part in dataset.train]
        validation = self._shard(dataset.validation)
        self.network.domain = Domain.of([read_json(folder / "volume.json") for folder in train], dataset.split)
        shards = [folder / "shard.h5" for folder in train]
        data = ShardData(shards, [validation / "shard.h5"], self.batch_size, self.workers, self.seed)
        place(LAST)
        checkpoint = training.fit(
            self.network,
            data,
            folder=place(BEST).parent,
            hardware=self.hardware,
            max_epochs=self.max_epochs,
            patience=self.patience,
            logger=self.logger(),
            resume=self.resume,
        )
        if self.network.gives_errors and self.is_main:
            _calibrate_errors(checkpoint, dataset)
        return Fit(load_model(checkpoint, self.hardware), checkpoint)

    def _shard(self, part: Part) -> Path:
        def make(folder: Path) -> None:
            volume = part.load()
            log.info("Writing a shard of %d targets", len(volume))
            shard_volume(folder / "shard.h5", self.network, volume, stream(self.seed, "shard"))
            write_json(folder / "volume.json", summary(volume))

        key = [part.key, self.seed, self.network.feature_settings]
        return self.cache.entry(f"{self.network.name}-shard", key, make)


def _calibrate_errors(checkpoint: Path, dataset: Dataset) -> None:
    model = load_model(checkpoint)
    assert isinstance(model, NetworkModel)
    log.info("Calibrating the errors")
    model.calibrate_errors(dataset.validation.load(), (part.load() for part in dataset.surveys))
    save_checkpoint(checkpoint, model.network.to_checkpoint())
