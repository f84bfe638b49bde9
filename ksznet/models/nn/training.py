"""Fitting a network with Lightning: early stopping, best and last checkpoints, and resuming."""

import sys
from pathlib import Path
from typing import Any

from lightning_fabric.plugins import TorchCheckpointIO
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint, TQDMProgressBar
from pytorch_lightning.loggers import Logger

from ksznet.io.checkpoints import load_checkpoint, save_checkpoint
from ksznet.models.nn.data import ShardData
from ksznet.models.nn.hardware import Hardware
from ksznet.models.nn.module import LOG_EVERY, VelocityNetwork

_MONITOR = "validation/residual_kms"


class _AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        if "ksznet" in checkpoint:
            save_checkpoint(Path(path), checkpoint)
        else:  # bare weights, which Lightning hands back from spawned processes
            super().save_checkpoint(checkpoint, path)


def fit(
    network: VelocityNetwork,
    data: ShardData,
    folder: Path,
    hardware: Hardware,
    max_epochs: int,
    patience: int,
    logger: Logger | None = None,
    resume: bool = True,
) -> Path:
    """Train, and return the checkpoint of the best epoch. To `resume` is to start from any `folder`/last.ckpt."""
    shared: dict[str, Any] = {"dirpath": folder, "enable_version_counter": False}
    trainer = Trainer(
        **hardware.arguments(_AtomicCheckpoints()), max_epochs=max_epochs, logger=logger or False,
        callbacks=[
            EarlyStopping(_MONITOR, patience=patience),
            ModelCheckpoint(filename="best", monitor=_MONITOR, save_weights_only=True, **shared),
            ModelCheckpoint(filename="last", save_on_exception=True, **shared),
            TQDMProgressBar(refresh_rate=20 if sys.stdout.isatty() else 1000),
        ],
        use_distributed_sampler=False, num_sanity_val_steps=0, enable_model_summary=False, default_root_dir=folder,
        log_every_n_steps=LOG_EVERY,
    )  # fmt: skip
    best, last = folder / "best.ckpt", folder / "last.ckpt"
    if resume := resume and last.exists():
        load_checkpoint(last)  # a damaged one is named here, not by a traceback from Lightning
    trainer.fit(network, datamodule=data, ckpt_path=last if resume else None, weights_only=True)
    return best if best.exists() else last
