"""The one interface of all velocity models, and the range of data that a trained one is valid for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ksznet.catalog import Provenance
from ksznet.errors import InputError
from ksznet.physics.constants import Array
from ksznet.velocity.linear import LinearField
from ksznet.velocity.volume import Volume

if TYPE_CHECKING:
    from ksznet.models.datasets import Dataset

BEST = "checkpoints/best.ckpt"
FLOW_REACH = 125.0  # Mpc/h: half of the cube of Tanimura et al., over which neighbours share their bulk flow
Place = Callable[[str], Path]  # from a file's name to the path that it is written at, such as `Path("out").joinpath`


@dataclass(frozen=True)
class Prediction:
    """What a model says about each target.

    Args:
        v_los: Line-of-sight velocities [km/s], positive when receding.
        v_los_err: Their 68% errors [km/s], if the model gives them.
        temperature: For a model that reads a map, the temperature that it measured [µK].
        tau: For such a model, the optical depth that it expects.
        notes: What a user should know about these predictions.
        weight: For a model that reads a map, each target's weight in a pairwise sum.
    """

    v_los: Array
    v_los_err: Array | None = None
    temperature: Array | None = None
    tau: Array | None = None
    notes: tuple[str, ...] = ()
    weight: Array | None = None


class VelocityModel(Protocol):
    """The context is a `Volume` if the provenance's source is "galaxies", and a `Scene` if it is "map"."""

    @property
    def provenance(self) -> Provenance:
        """Where its velocities come from, and how they are calibrated."""

    def predict(self, context: Any) -> Prediction:
        """The velocities of the context's targets, in their order."""


@dataclass(frozen=True)
class Fit:
    """A fitted model, and the checkpoint that holds it.

    `report` has what else the training found, as keys for the result, and `importance` each feature's share.
    """

    model: VelocityModel
    checkpoint: Path
    report: dict[str, Any] = field(default_factory=dict)
    importance: dict[str, float] | None = None


class Learner(Protocol):
    """Whatever turns a data set into a model: linear theory's gain, a network's training, or boosting."""

    @property
    def buffer(self) -> float:
        """The gap [Mpc/h] that the model needs between the regions of a user's box, lest the split leak."""

    def fit(self, dataset: "Dataset", place: Place) -> Fit:
        """Fit the model, and write its checkpoint at `place(BEST)`."""


def describe(volume: Volume) -> dict[str, float]:
    """The properties of a volume that a learned mapping from galaxies to velocities depends on."""
    return {
        "tracer density": volume.density,
        "1 + redshift": 1 + volume.redshift,
        "omega_m": volume.cosmology.omega_m,
        "tracer bias": LinearField(volume).bias,
    }


# The factor by which each may lie outside the training range.
_TOLERANCE = {"tracer density": 1.5, "1 + redshift": 1.17, "omega_m": 1.18, "tracer bias": 1.4}


@dataclass(frozen=True)
class Domain:
    """What a model was trained on. `split` names a user's box and the buffer that split it, if it was one."""

    redshift_space: bool
    ranges: dict[str, list[float]]
    survey: bool = False
    split: dict[str, Any] | None = None

    @classmethod
    def of(cls, volumes: Sequence[dict[str, Any]], split: dict[str, Any] | None = None) -> Domain:
        """The range of some volumes' `summary`."""
        ranges = {name: [min(v[name] for v in volumes), max(v[name] for v in volumes)] for name in _TOLERANCE}
        survey = any(v["survey"] for v in volumes)
        return cls(volumes[0]["redshift_space"], ranges, survey, split)

    def check(self, volume: Volume) -> None:
        """Refuse data that the model would get wrong."""
        if volume.redshift_space != self.redshift_space:
            spaces = {True: "redshift space (data=rsd, or a survey)", False: "real space (data=no_rsd)"}
            raise InputError(
                f"the checkpoint was trained in {spaces[self.redshift_space]}, but these data are in "
                f"{spaces[volume.redshift_space]}; use a checkpoint for that space"
            )
        if not volume.checked:
            return
        for name, value in describe(volume).items():
            low, high = np.array(self.ranges[name]) * [1 / _TOLERANCE[name], _TOLERANCE[name]]
            if not low <= value <= high:
                raise InputError(
                    f"the checkpoint holds for {name} from {low:.3g} to {high:.3g}, but these data have {value:.3g}; "
                    "train on data like them, or use model=linear"
                )


def summary(volume: Volume) -> dict[str, Any]:
    """What `Domain.of` needs of a volume, as plain values."""
    return describe(volume) | {"redshift_space": volume.redshift_space, "survey": volume.observer is not None}
