"""The callbacks of a run: early stopping, the best epoch, and the last state, from which it resumes."""

import signal
import sys
import threading
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, EarlyStopping, ModelCheckpoint, TQDMProgressBar

from ksznet.models.nn.schedules import MONITOR

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class EarlyStop(EarlyStopping):
    """Lightning's `EarlyStopping`, by default on the validation residual. It allows a run without validation."""

    def __init__(self, monitor: str = MONITOR, **options: Any) -> None:
        options.setdefault("strict", monitor != MONITOR)
        super().__init__(monitor=monitor, **options)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """A continued run may have more patience than the stored one."""
        super().load_state_dict(state | {"patience": self.patience})


class BestCheckpoint(ModelCheckpoint):
    """Lightning's `ModelCheckpoint`, which by default keeps the best epoch's weights as best.ckpt.

    It remembers the best score also after the run's folder has been moved, so a worse epoch never replaces that file.
    """

    def __init__(self, monitor: str = MONITOR, save_top_k: int = 1, **options: Any) -> None:
        defaults: dict[str, Any] = {"filename": "best" if save_top_k == 1 else None, "save_weights_only": True}
        fixed: dict[str, Any] = {"save_last": False, "enable_version_counter": False}  # last.ckpt is `LastCheckpoint`'s
        super().__init__(monitor=monitor, save_top_k=save_top_k, **defaults | options | fixed)

    def on_load_checkpoint(self, trainer: Trainer, network: LightningModule, checkpoint: dict[str, Any]) -> None:
        """A last.ckpt of release 0.1 holds this callback's state under the name of Lightning's class."""
        states = checkpoint.get("callbacks", {})
        plain_key = self.state_key.replace(type(self).__qualname__, "ModelCheckpoint")
        if self.state_key not in states and plain_key in states:
            self.load_state_dict(states[plain_key])

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Look for the stored checkpoints where this run keeps its own."""

        def moved(path: str) -> str:
            return path and str(Path(str(self.dirpath)) / Path(path).name)

        paths = {name: moved(state[name]) for name in ("best_model_path", "kth_best_model_path")}
        scores = {moved(path): score for path, score in state["best_k_models"].items()}
        super().load_state_dict(state | paths | {"best_k_models": scores, "dirpath": self.dirpath})


class ProgressBar(TQDMProgressBar):
    """Lightning's bar. In a log file it is drawn seldom."""

    def __init__(self, refresh_rate: int | None = None, **options: Any) -> None:
        usual_rate = 20 if sys.stdout.isatty() else 1000
        super().__init__(refresh_rate=usual_rate if refresh_rate is None else refresh_rate, **options)


class LastCheckpoint(Checkpoint):
    """Saves a run only at moments from which it goes on exactly as if it had never stopped.

    Those are the end of each epoch and, after Ctrl-C or SIGTERM, the end of the optimiser's next step. That signal
    again stops at once. That, like a crash or a kill, loses the steps since the last save.
    """

    def __init__(self, path: Path, seed: int) -> None:
        self.path = path
        self.seed = seed
        self._signals: set[int] = set()  # those that have come
        self._stopped_under: list[int | None] | None = None  # the run's `_limits`, if it stopped early

    def state_dict(self) -> dict[str, Any]:
        """Lightning does not store that a run has stopped early."""
        return {"stopped_under": self._stopped_under}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The reverse of `state_dict`."""
        self._stopped_under = state["stopped_under"]

    def on_save_checkpoint(self, trainer: Trainer, network: LightningModule, checkpoint: dict[str, Any]) -> None:
        """Store an epoch that is ending as over. Under `max_steps`, Lightning would resume it and count it twice."""
        loop = checkpoint["loops"]["fit_loop"]
        epochs = loop["epoch_progress"]
        if epochs["total"]["processed"] == epochs["total"]["completed"]:
            return
        for counter in epochs.values():
            counter["completed"] = counter["processed"]
        batches = loop["epoch_loop.batch_progress"]
        batches["current"] = dict.fromkeys(batches["current"], 0)
        batches["is_last_batch"] = False

    def on_train_start(self, trainer: Trainer, network: LightningModule) -> None:
        """Catch the signals; Lightning puts the earlier handlers back. Continue after an early stop only if asked."""
        if threading.current_thread() is threading.main_thread():
            for number in _STOP_SIGNALS:
                signal.signal(number, self._on_signal)
        if self._stopped_under == _limits(trainer):
            trainer.should_stop = True
        elif self._stopped_under is not None:
            self._stopped_under = None
            for stopper in trainer.early_stopping_callbacks:
                stopper.wait_count = 0

    def on_train_batch_start(self, trainer: Trainer, network: LightningModule, batch: Any, index: int) -> None:
        """Seed torch for each batch, so that a resumed run repeats the draws of layers such as dropout."""
        seed = hash((self.seed, trainer.current_epoch, index, trainer.global_rank)) % 2**32
        torch.default_generator.manual_seed(seed)
        if network.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def on_train_batch_end(self, trainer: Trainer, network: LightningModule, out: Any, batch: Any, index: int) -> None:
        """Stop if a signal came, unless gradients are half summed or a validation or the epoch's end is due."""
        done = index + 1
        has_stepped = done % trainer.accumulate_grad_batches == 0
        counted = done if trainer.check_val_every_n_epoch else trainer.fit_loop.total_batch_idx + 1
        validates = bool(trainer.val_check_batch) and counted % trainer.val_check_batch == 0  # type: ignore[operator]
        ends = trainer.is_last_batch or trainer.should_stop or trainer.global_step == trainer.max_steps
        if has_stepped and not validates and not ends and self._any_rank_signalled(trainer):
            trainer.save_checkpoint(self.path, weights_only=False)
            self._exit()

    def on_train_epoch_end(self, trainer: Trainer, network: LightningModule) -> None:
        """Save, and stop if a signal came."""
        self._stopped_under = _limits(trainer) if trainer.should_stop else None
        trainer.save_checkpoint(self.path, weights_only=False)
        if self._any_rank_signalled(trainer):
            self._exit()

    def _on_signal(self, number: int, frame: object) -> None:
        if number in self._signals:  # a spawned process may get both kinds at once, which is no impatience
            self._exit()
        self._signals.add(number)

    def _any_rank_signalled(self, trainer: Trainer) -> bool:
        return trainer.strategy.reduce_boolean_decision(bool(self._signals), all=False)

    def _exit(self) -> None:
        """Not KeyboardInterrupt: a spawned process would end on that as if it had finished."""
        sys.exit(128 + signal.SIGINT)


def _limits(trainer: Trainer) -> list[int | None]:
    """What a user raises to make a run go on."""
    return [trainer.max_epochs, *(stopper.patience for stopper in trainer.early_stopping_callbacks)]
