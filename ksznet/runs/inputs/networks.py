"""A network and its hardware, as the settings or a checkpoint describe them."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import torch

from ksznet.config.jobs import ModelJob, SurveyJob
from ksznet.config.models import FlowNetOptions, OwnNetworkOptions
from ksznet.errors import InputError, blaming
from ksznet.io.checkpoints import load_checkpoint
from ksznet.io.resources import checkpoint_path
from ksznet.models.base import VelocityModel
from ksznet.models.registry import NETWORKS, load_model, model_class
from ksznet.runs.session import Run

if TYPE_CHECKING:
    from ksznet.models.nn.flownet import FlowNet
    from ksznet.models.nn.hardware import Hardware
    from ksznet.models.nn.module import VelocityNetwork


def stored_model(run: Run[SurveyJob], checkpoint: str) -> VelocityModel:
    """The checkpoint's model, of any kind."""
    stored = load_checkpoint(checkpoint_path(checkpoint))["ksznet"]
    _refuse_contradictions(run, checkpoint, stored)
    is_built_in = stored["model"] in NETWORKS
    # The demo runs a reference checkpoint beside the user's network, whose settings all its steps share.
    wants_own = isinstance(run.settings.model, OwnNetworkOptions) and (run.request.given("model") or not is_built_in)
    if not wants_own:
        return load_model(checkpoint, hardware_of(run) if is_built_in else None)
    from ksznet.models.nn.prediction import NetworkModel

    return NetworkModel(_own_class(run).load_from_checkpoint(checkpoint), hardware_of(run))


def starting_network(run: Run[SurveyJob]) -> "VelocityNetwork":
    """The network that training starts from: that of `checkpoint=`, or else `model=` with random weights."""
    options = run.settings.model
    torch.manual_seed(int(run.rng("weights").integers(2**63)))
    if run.settings.checkpoint:
        return _network_to_fine_tune(run, run.settings.checkpoint)
    if not isinstance(options, OwnNetworkOptions):
        return model_class(options.name)(**options.arguments)
    from ksznet.runs.inputs.targets import build

    return build(options.arguments, _own_class(run), "model")


def hardware_of(run: Run[ModelJob]) -> "Hardware":
    """The devices and the precision that the settings ask for."""
    from ksznet.models.nn.hardware import Hardware

    trainer = run.settings.trainer
    accelerator = {"auto": run.device.type, "gpu": "cuda"}.get(trainer.accelerator, trainer.accelerator)
    if accelerator == "cuda" and not torch.cuda.is_available():
        raise InputError(f"trainer.accelerator={trainer.accelerator}, but torch finds no GPU; drop that option")
    return Hardware(
        accelerator=accelerator,
        devices=trainer.devices,
        nodes=trainer.nodes,
        precision=str(trainer.precision),
        find_unused_parameters="find_unused" in trainer.strategy,
    )


def on_one_device(model: VelocityModel) -> VelocityModel:
    """The model, for a process that runs it alone."""
    from ksznet.models.nn.prediction import NetworkModel

    if not isinstance(model, NetworkModel):
        return model
    return replace(model, hardware=replace(model.hardware, devices=1, nodes=1))


def _network_to_fine_tune(run: Run[SurveyJob], checkpoint: str) -> "VelocityNetwork":
    """The checkpoint's network, with this run's learning rate."""
    from ksznet.models.nn.module import VelocityNetwork

    options = run.settings.model
    stored = load_checkpoint(checkpoint_path(checkpoint))["ksznet"]
    widens = isinstance(options, FlowNetOptions) and options.wide and not stored["settings"].get("wide")
    _refuse_contradictions(run, checkpoint, stored, free=("learning_rate", "wide") if widens else ("learning_rate",))
    with blaming(checkpoint):
        kind = _own_class(run) if isinstance(options, OwnNetworkOptions) else model_class(stored["model"])
    if not issubclass(kind, VelocityNetwork):
        raise InputError(f"{checkpoint} holds model={stored['model']}, which is always fitted afresh; drop checkpoint=")
    network = kind.load_from_checkpoint(checkpoint)
    if widens:
        network = cast("FlowNet", network).widened()
    network.learning_rate = network.hparams["learning_rate"] = options.arguments["learning_rate"]
    return network


def _own_class(run: Run[SurveyJob]) -> type["VelocityNetwork"]:
    """The class that the user's config names. A checkpoint never has a say in this."""
    from ksznet.models.nn.module import VelocityNetwork
    from ksznet.runs.inputs.targets import factory

    target = run.settings.model.arguments["_target_"]
    kind = factory({"_target_": target}, "model").func
    if not (isinstance(kind, type) and issubclass(kind, VelocityNetwork)):
        raise InputError(f"model._target_={target} is not a ksznet.VelocityNetwork; make it a subclass of that")
    return kind


def _refuse_contradictions(
    run: Run[SurveyJob], checkpoint: str, stored: dict[str, Any], free: tuple[str, ...] = ()
) -> None:
    """A checkpoint fixes its model's settings, so the command line must not give others, except the `free` ones."""
    options = run.settings.model
    trained_with = {"name": stored["model"], "wide": False, **stored["settings"]}
    # A user's class is compared with the checkpoint as it loads.
    unchecked = {*free, "_target_", "name"} if isinstance(options, OwnNetworkOptions) else set(free)
    for option, value in options.model_dump().items():
        is_given = run.request.given(f"model.{option}") or (option == "name" and run.request.value("model"))
        if is_given and option not in unchecked and value != trained_with.get(option):
            raise InputError(
                f"{checkpoint} was trained with model.{option}={trained_with.get(option)}, not {value}; "
                "drop that option"
            )
