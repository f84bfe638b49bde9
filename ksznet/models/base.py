"""The one interface of all velocity models, and the range of data that a trained one is valid for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ksznet.catalog import Provenance
from ksznet.errors import InputError
from ksznet.physics.constants import Array
from ksznet.velocity.linear import LinearField
from ksznet.velocity.volume import Volume


@dataclass(frozen=True)
class Prediction:
    """Line-of-sight velocities [km/s], with their 68% errors if the model gives them.

    A model that reads a map also gives the `temperature` [µK] that it measured, and the optical depth that it expects.
    """

    v_los: Array
    v_los_err: Array | None = None
    temperature: Array | None = None
    tau: Array | None = None


class VelocityModel(Protocol):
    """The context is a `Volume` if the provenance's source is "galaxies", and a `Scene` if it is "map"."""

    @property
    def provenance(self) -> Provenance: ...

    def predict(self, context: Any) -> Prediction: ...


def describe(volume: Volume) -> dict[str, float]:
    """The properties of a volume that a learned mapping from galaxies to velocities depends on."""
    return {
        "tracer density": volume.density, "1 + redshift": 1 + volume.redshift, "omega_m": volume.cosmology.omega_m,
        "tracer bias": LinearField(volume).bias,
    }  # fmt: skip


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
    def of(cls, volumes: Sequence[dict[str, Any]], split: dict[str, Any] | None = None) -> "Domain":
        """The range of some volumes' `summary`."""
        ranges = {name: [min(v[name] for v in volumes), max(v[name] for v in volumes)] for name in _TOLERANCE}
        return cls(volumes[0]["redshift_space"], ranges, any(v["survey"] for v in volumes), split)

    def check(self, volume: Volume) -> None:
        """Refuse data that the model would get wrong."""
        if volume.redshift_space != self.redshift_space:
            spaces = {True: "redshift space (data=rsd, or a survey)", False: "real space (data=no_rsd)"}
            raise InputError(
                f"the checkpoint was trained in {spaces[self.redshift_space]}, but these data are in "
                f"{spaces[volume.redshift_space]}; use a checkpoint for that space"
            )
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
