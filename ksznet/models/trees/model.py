"""What the two kinds of model that read a CMB map share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ksznet.catalog import Provenance
from ksznet.errors import InputError
from ksznet.io.catalogs import CatalogLike, as_catalog
from ksznet.models.base import Prediction
from ksznet.models.trees.features import Scene
from ksznet.physics.constants import Array

# The factors by which a cluster may lie outside the training sample, which thins out towards high mass and low z.
_MASS_MARGINS = (0.9, 2.0)
_Z_MARGINS = (0.5, 1.05)


@dataclass(frozen=True)
class MapModel(ABC):
    """Velocities from the kSZ in a map: a `ProfileModel`, or the `DiskModel` of Gong & Bean (2024).

    Args:
        name: What predicts: "lightgbm" for the trees, or "tau" for their baseline.
        mass_range: The least and the greatest M500 [Msun/h] that it was trained on.
        z_range: The same for the redshift.
    """

    name: str
    mass_range: list[float]
    z_range: list[float]

    @property
    def provenance(self) -> Provenance:
        """Its velocities come from a map, and prediction on truth has slope 1."""
        return Provenance("map", self.name, "unbiased")

    @property
    def baseline(self) -> Self:
        """The model without learning, v = −c T / (T₀ τ(M, z))."""
        return replace(self, name="tau")

    def covers(self, catalog: CatalogLike) -> Array:
        """Which clusters lie in the range of the training sample. Trees cannot extrapolate."""
        catalog = as_catalog(catalog)
        mass = catalog.require("m500")
        light, heavy = np.multiply(self.mass_range, _MASS_MARGINS)
        near, far = np.multiply(self.z_range, _Z_MARGINS)
        return (mass > light) & (mass < heavy) & (catalog.z > near) & (catalog.z < far)

    def predict(self, context: Scene) -> Prediction:
        """The velocities of the scene's clusters, with their errors, temperatures and optical depths."""
        self.check(context)
        if not self.covers(context.catalog).all():
            raise InputError(
                "some clusters lie outside the masses and redshifts that it was trained on; select with covers()"
            )
        return self._read(context)

    @abstractmethod
    def check(self, scene: Scene) -> None:
        """Refuse maps that the model would read wrongly."""

    @abstractmethod
    def to_checkpoint(self) -> dict[str, Any]:
        """The model as tensors and plain containers."""

    @classmethod
    def from_checkpoint(cls, contents: dict[str, Any]) -> MapModel:
        """The model of either kind that `to_checkpoint` stored."""
        from ksznet.models.trees.disk_model import DiskModel  # both of them import this module
        from ksznet.models.trees.profiles.model import ProfileModel

        kind = ProfileModel if "profile" in contents else DiskModel
        return kind.from_checkpoint(contents)

    @abstractmethod
    def _read(self, scene: Scene) -> Prediction:
        """The prediction for a scene that has passed the checks."""


def span(values: Array) -> list[float]:
    """The least and the greatest value."""
    return [float(values.min()), float(values.max())]
