"""How the learning rate changes during training."""

import inspect
import math
from collections.abc import Callable
from typing import Any

from pytorch_lightning import Trainer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

MONITOR = "validation/residual_kms"  # the score that picks the best epoch
_WARM_UP = 0.03  # of the steps: enough for an adaptive optimiser to learn the size of its gradients


def linear(optimizer: Optimizer, total_steps: float, warm_up: float = _WARM_UP) -> LambdaLR:
    """A warm-up, and then a straight fall to zero: lr ∝ 1 − t, where t is the share of the steps that are done.

    Args:
        optimizer: Its learning rate is the peak.
        total_steps: The length of the whole run.
        warm_up: The share of the steps over which the rate first rises.
    """
    return _warmed_up(optimizer, total_steps, warm_up, lambda done: 1 - done)


def cosine(optimizer: Optimizer, total_steps: float, warm_up: float = _WARM_UP) -> LambdaLR:
    """A warm-up, and then lr ∝ (1 + cos πt) / 2. The arguments and t are those of `linear`."""
    return _warmed_up(optimizer, total_steps, warm_up, lambda done: (1 + math.cos(math.pi * done)) / 2)


def constant(optimizer: Optimizer) -> LambdaLR:
    """The optimiser's own learning rate throughout."""
    return LambdaLR(optimizer, lambda _: 1.0)


def _warmed_up(optimizer: Optimizer, total_steps: float, warm_up: float, fall: Callable[[float], float]) -> LambdaLR:
    if math.isinf(total_steps):  # a run with max_epochs=-1 has no end to aim at
        return constant(optimizer)

    def factor(step: int) -> float:
        rise = (step + 1) / (warm_up * total_steps + 1)
        done = min(step / max(total_steps, 1), 1)
        return min(rise, fall(done))

    return LambdaLR(optimizer, factor)


def scheduler_config(make: Callable[..., LRScheduler], optimizer: Optimizer, trainer: Trainer) -> dict[str, Any]:
    """Lightning's description of a scheduler, which says when it moves.

    One that takes `total_steps` moves at every step, `ReduceLROnPlateau` after every validation, and any other after
    every epoch.
    """
    total_steps = trainer.estimated_stepping_batches
    if "total_steps" in inspect.signature(make).parameters:
        return {"scheduler": make(optimizer, total_steps=total_steps), "interval": "step"}
    scheduler = make(optimizer)
    if not isinstance(scheduler, ReduceLROnPlateau):
        return {"scheduler": scheduler, "interval": "epoch"}
    # With the interval "epoch" it would move only after the epoch's checkpoint, and a resumed run would miss that.
    frequency = trainer.val_check_batch or trainer.num_training_batches
    return {"scheduler": scheduler, "interval": "step", "frequency": frequency, "monitor": MONITOR, "strict": False}


def rejoin_schedule(trainer: Trainer) -> None:
    """Take the rate that this run's schedule has at this step. A shorter run that it continues has left it at zero."""
    for config in trainer.lr_scheduler_configs:
        scheduler = config.scheduler
        if isinstance(scheduler, LambdaLR):
            groups = scheduler.optimizer.param_groups
            for group, peak, factor in zip(groups, scheduler.base_lrs, scheduler.lr_lambdas, strict=True):
                group["lr"] = peak * factor(scheduler.last_epoch)
