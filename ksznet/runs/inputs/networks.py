"""A network, its hardware and its training, as the settings describe them."""

from typing import TYPE_CHECKING, Any

import torch

from ksznet.config.jobs import EvaluateJob, ModelJob, TrainJob
from ksznet.errors import InputError
from ksznet.io.checkpoints import load_checkpoint
from ksznet.io.resources import checkpoint_path
from ksznet.models.base import Learner, VelocityModel
from ksznet.models.registry import NETWORKS, load_model, model_class
from ksznet.runs.session import Run

if TYPE_CHECKING:
    from ksznet.models.nn.hardware import Hardware


def stored_model(run: Run[EvaluateJob], checkpoint: str) -> VelocityModel:
    """The checkpoint's model, of any kind. It fixes its own settings, so options that contradict them are refused."""
    stored = load_checkpoint(checkpoint_path(checkpoint))["ksznet"]
    trained_with = {"name": stored["model"], **stored["settings"]}
    for option, value in run.settings.model.model_dump().items():
        is_given = run.request.given(f"model.{option}") or (option == "name" and run.request.value("model"))
        if is_given and value != trained_with.get(option):
            raise InputError(
                f"{checkpoint} was trained with model.{option}={trained_with.get(option)}, not {value}; "
                "drop that option"
            )
    return load_model(checkpoint, _hardware(run) if stored["model"] in NETWORKS else None)


def network_learner(run: Run[TrainJob]) -> Learner:
    """The training of the network that `model=` names."""
    from pytorch_lightning.loggers import WandbLogger

    from ksznet.models.nn.learner import NetworkLearner

    def logger() -> Any:
        return WandbLogger(experiment=run.tracker) if run.tracker else None

    settings = run.settings
    torch.manual_seed(int(run.rng("weights").integers(2**63)))
    return NetworkLearner(
        network=model_class(settings.model.name)(**settings.model.arguments),
        hardware=_hardware(run),
        max_epochs=settings.trainer.max_epochs,
        patience=settings.trainer.patience,
        batch_size=settings.trainer.batch_size,
        workers=settings.trainer.workers,
        seed=settings.seed,
        cache=run.cache,
        logger=logger,
        resume=run.folder.resumes,  # on another node, the checkpoint of an overwritten run may still be there
        is_main=run.is_main,
    )


def _hardware(run: Run[ModelJob]) -> "Hardware":
    from ksznet.models.nn.hardware import Hardware

    trainer = run.settings.trainer
    return Hardware(run.device.type, trainer.devices, trainer.nodes, str(trainer.precision))
