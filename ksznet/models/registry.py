"""The fixed list of models. A checkpoint names one of these, and can never name other code."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ksznet.errors import InputError
from ksznet.io.checkpoints import load_checkpoint
from ksznet.io.files import reading
from ksznet.io.resources import checkpoint_path
from ksznet.models.base import VelocityModel

if TYPE_CHECKING:
    from ksznet.models.nn.hardware import Hardware

# Imported on demand: Lightning alone takes seconds to load.
NETWORKS = {"cnn3d": "nn.cnn3d.Cnn3d", "flownet": "nn.flownet.FlowNet"}
_MODELS = NETWORKS | {
    "linear": "linear.LinearModel",
    "linear_t21": "linear.CubeLinearModel",
    "lightgbm": "trees.model.MapModel",
    "tau": "trees.model.MapModel",
}


def model_class(name: str) -> Any:
    """The class of the built-in model of that name."""
    if name not in _MODELS:
        raise InputError(
            f"there is no model '{name}' among ksznet's ({', '.join(_MODELS)}). If it is your own network, give the "
            "model= and --config-dir that trained it, or use its class's load_from_checkpoint; else upgrade ksznet"
        )
    module, _, attribute = _MODELS[name].rpartition(".")
    return getattr(import_module(f"ksznet.models.{module}"), attribute)


def load_model(checkpoint: str | Path, hardware: "Hardware | None" = None) -> VelocityModel:
    """The built-in model that a checkpoint holds, of any kind.

    Args:
        checkpoint: A file, or the name of a reference checkpoint such as "best_rsd".
        hardware: Where a network runs; by default on the CPU.

    Returns:
        A model with `predict(context)` and `provenance`. For a network, its `network` is the Lightning module.
    """
    path = checkpoint_path(checkpoint)
    contents = load_checkpoint(path)
    with reading(path, "checkpoint"):
        name = contents["ksznet"]["model"]
        model = model_class(name).from_checkpoint(contents)
    if name not in NETWORKS:
        return model
    from ksznet.models.nn.prediction import NetworkModel

    return NetworkModel(model, hardware) if hardware else NetworkModel(model)
