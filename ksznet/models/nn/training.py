"""Running Lightning's Trainer for a run that has a folder: its defaults, its checkpoints, and resuming."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lightning_fabric.plugins import TorchCheckpointIO
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint, ModelCheckpoint, ModelSummary, ProgressBar
from pytorch_lightning.loggers import Logger

from ksznet.errors import InputError
from ksznet.io.checkpoints import load_checkpoint, save_checkpoint
from ksznet.models.nn.callbacks import LastCheckpoint
from ksznet.models.nn.data import ShardData
from ksznet.models.nn.hardware import Hardware
from ksznet.models.nn.module import VelocityNetwork

# Lightning refuses a callback of a kind that its switch has turned off.
_SWITCHES = {
    "enable_checkpointing": Checkpoint,
    "enable_progress_bar": ProgressBar,
    "enable_model_summary": ModelSummary,
}


class _AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        if "ksznet" in checkpoint:
            save_checkpoint(Path(path), checkpoint)
        else:  # bare weights, which Lightning hands back from spawned processes
            super().save_checkpoint(checkpoint, path)


def fit(
    network: VelocityNetwork,
    data: ShardData,
    last: Path,
    hardware: Hardware = Hardware(),
    arguments: Mapping[str, Any] | None = None,
    callbacks: Sequence[Callback] = (),
    loggers: Sequence[Logger] = (),
    resume: bool = True,
) -> None:
    """Train the network, and leave it with the weights of its best epoch, or of its last if no callback chose one.

    Args:
        network: The network, with the weights to start from.
        data: Its batches.
        last: The file in which the state of the run is kept. Other checkpoints go beside it.
        hardware: The devices and the precision.
        arguments: Any other arguments of the Trainer.
        callbacks: Those to run beside the one that writes `last`.
        loggers: Where the losses and the scores go.
        resume: Whether to go on from `last`, if that exists.
    """
    options = _options(arguments or {}, callbacks, loggers, last, data.seed)
    resume = resume and last.exists()
    if resume:
        load_checkpoint(last)  # a damaged one is named here, not by a traceback from Lightning
    trainer = None
    try:
        trainer = Trainer(**hardware.arguments(_AtomicCheckpoints()), **options)
        trainer.fit(network, datamodule=data, ckpt_path=last if resume else None, weights_only=True)
    except (MisconfigurationException, ValueError) as error:
        is_about_options = isinstance(error, MisconfigurationException) or "val_check_interval" in str(error)
        if trainer is not None and not is_about_options:
            raise
        raise InputError(f"Lightning refuses these trainer or callbacks options: {error}") from None
    except SystemExit:  # how Lightning and `LastCheckpoint` answer a signal
        raise KeyboardInterrupt from None

    chooser: Any = trainer.checkpoint_callback
    if _chooses_best(chooser) and chooser.best_model_path:
        network.load_state_dict(load_checkpoint(chooser.best_model_path)["state_dict"])


def _chooses_best(callback: Callback | None) -> bool:
    return isinstance(callback, ModelCheckpoint) and callback.monitor is not None


def _options(
    arguments: Mapping[str, Any], callbacks: Sequence[Callback], loggers: Sequence[Logger], last: Path, seed: int
) -> dict[str, Any]:
    """The user's arguments over ksznet's defaults, with the callbacks and the loggers that they allow."""
    defaults: dict[str, Any] = {
        "default_root_dir": last.parent.parent,
        "logger": list(loggers) or False,
        "use_distributed_sampler": False,  # the loader shares the batches out itself
        "num_sanity_val_steps": 0,
        "enable_progress_bar": any(isinstance(callback, ProgressBar) for callback in callbacks),
        "enable_model_summary": any(isinstance(callback, ModelSummary) for callback in callbacks),
    }
    if arguments.get("barebones"):
        defaults |= dict.fromkeys(["logger", *_SWITCHES], False)
    options = defaults | dict(arguments)

    for callback in callbacks:
        if isinstance(callback, ModelCheckpoint) and callback.dirpath is None:
            callback.dirpath = str(last.parent.resolve())
    unwanted: tuple[type, ...] = tuple(kind for switch, kind in _SWITCHES.items() if options.get(switch) is False)
    if options.get("fast_dev_run"):
        unwanted += (LastCheckpoint,)
    # Of several checkpoint callbacks, Lightning reports the first one's best.
    ordered = sorted(callbacks, key=_chooses_best, reverse=True)
    everything = [*ordered, LastCheckpoint(last, seed)]
    return options | {"callbacks": [callback for callback in everything if not isinstance(callback, unwanted)]}
