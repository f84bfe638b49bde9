"""A network's training as the settings describe it: the optimiser, its schedule, the callbacks and the loggers."""

import inspect
from importlib.util import find_spec
from typing import Any

from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from ksznet.config.jobs import TrainJob
from ksznet.errors import InputError
from ksznet.models.nn.learner import NetworkLearner
from ksznet.models.nn.module import VelocityNetwork
from ksznet.runs.inputs.networks import hardware_of, starting_network
from ksznet.runs.inputs.targets import build, factory
from ksznet.runs.session import Run


def network_learner(run: Run[TrainJob]) -> NetworkLearner:
    """The training that the settings ask for. Whatever is wrong in them shows here, before any data are made."""
    settings = run.settings
    network = starting_network(run)
    network.to_checkpoint()  # it refuses arguments that could not be stored
    _set_optimizer(network, settings)
    _set_scheduler(network, settings)
    local_loggers = _local_loggers(run)
    return NetworkLearner(
        network=network,
        hardware=hardware_of(run),
        arguments=settings.trainer.lightning_arguments,
        callbacks=_callbacks(settings),
        loggers=lambda: [*local_loggers, *_wandb_logger(run)],
        batch_size=settings.trainer.batch_size,
        workers=settings.trainer.workers,
        seed=settings.seed,
        cache=run.cache,
        resume=run.folder.resumes,  # on another node, the checkpoint of an overwritten run may still be there
        is_main=run.is_main,
    )


def _set_optimizer(network: VelocityNetwork, settings: TrainJob) -> None:
    if not settings.optimizer:
        return
    config = {"lr": network.learning_rate} | settings.optimizer
    build(config, Optimizer, "optimizer", params=network.parameters())  # a trial
    network.make_optimizer = factory(config, "optimizer")


def _set_scheduler(network: VelocityNetwork, settings: TrainJob) -> None:
    if not settings.scheduler:
        return
    network.make_scheduler = factory(settings.scheduler, "scheduler")
    trial: dict[str, Any] = {"optimizer": network.build_optimizer()}
    if _takes(network.make_scheduler, "total_steps"):
        trial["total_steps"] = 100
    build(settings.scheduler, LRScheduler, "scheduler", **trial)


def _callbacks(settings: TrainJob) -> list[Callback]:
    callbacks = []
    for name, config in settings.callbacks.items():
        if config is None:
            continue
        defaults = {"patience": settings.trainer.patience} if name == "early_stopping" else {}
        callbacks.append(build(defaults | config, Callback, f"callbacks.{name}"))
    return callbacks


def _local_loggers(run: Run[TrainJob]) -> list[Logger]:
    """All but W&B's. By default they write in the run's folder."""
    loggers = []
    for name, config in run.settings.logger.items():
        if config is None or name == "wandb":
            continue
        if name == "tensorboard" and not find_spec("tensorboard"):
            raise InputError(
                "logger=tensorboard needs TensorBoard; pip install 'ksznet[tensorboard]', or use logger=csv"
            )
        option = f"logger.{name}"
        defaults = {"save_dir": str(run.folder.path)} if _takes(factory(config, option), "save_dir") else {}
        loggers.append(build(defaults | config, Logger, option))  # type: ignore[type-abstract]
    return loggers


def _wandb_logger(run: Run[TrainJob]) -> list[Logger]:
    """The logger for the W&B run, if there is one. Asking for that run starts it."""
    config = run.settings.logger.get("wandb")
    if config is None or run.tracker is None:
        return []
    return [build(config, Logger, "logger.wandb", experiment=run.tracker)]  # type: ignore[type-abstract]


def _takes(make: Any, argument: str) -> bool:
    return argument in inspect.signature(make.func).parameters
