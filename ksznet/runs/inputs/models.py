"""The model that `train` fits, and the one that `evaluate` runs."""

from ksznet.config.jobs import SurveyJob, TrainJob
from ksznet.config.models import LinearOptions, MapModelOptions, NetworkOptions
from ksznet.errors import InputError
from ksznet.models.base import Learner, VelocityModel
from ksznet.models.linear import LinearModel
from ksznet.models.registry import model_class
from ksznet.runs.inputs import networks, scenes
from ksznet.runs.session import Run


def learner_of(run: Run[TrainJob]) -> Learner:
    """What fits the model of `model=`, or goes on from the one in `checkpoint=`."""
    options = run.settings.model
    if isinstance(options, NetworkOptions):
        from ksznet.runs.inputs.training import network_learner  # it loads Lightning

        return network_learner(run)
    run.request.refuse(["callbacks", "optimizer", "scheduler"], f"model={options.name} is not a network")
    if run.settings.checkpoint:
        raise InputError(f"model={options.name} is always fitted afresh; drop checkpoint=, which only a network takes")
    if isinstance(options, MapModelOptions):
        return scenes.map_learner(run)
    if isinstance(options, LinearOptions):
        return LinearModel(**options.arguments)
    raise InputError(f"model={options.name} has nothing to train; score it with ksznet evaluate")


def model_of(run: Run[SurveyJob]) -> VelocityModel:
    """The model in `checkpoint=`, or else one that needs no training."""
    options = run.settings.model
    if run.settings.checkpoint:
        return networks.stored_model(run, run.settings.checkpoint)
    if isinstance(options, NetworkOptions | MapModelOptions):
        raise InputError(f"model={options.name} needs trained weights; give checkpoint=FILE, or use model=linear")
    return model_class(options.name)(**options.arguments)
