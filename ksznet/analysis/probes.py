"""What a stack measures around each object: a radial profile, or compensated apertures."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from ksznet.catalog import Catalog
from ksznet.errors import InputError
from ksznet.limits import require_memory
from ksznet.physics.constants import ARCMIN, Array
from ksznet.sky.maps import SkyMap
from ksznet.sky.measure import Annuli, measure_annuli

_RADIANS = {"arcmin": ARCMIN, "deg": 60 * ARCMIN}


@dataclass(frozen=True)
class Measurement:
    """`values` is (maps, objects, bins), with NaN where a bin has no good pixel. `annuli` are the sums behind them."""

    values: Array
    annuli: Annuli


@dataclass(frozen=True)
class Probe(ABC):
    """`bins` are radii in `unit`: "theta500", "arcmin" or "deg"."""

    bins: tuple[float, ...]
    unit: str
    value_unit: ClassVar[str]

    @property
    @abstractmethod
    def radii(self) -> Array:
        """The radius that stands for each bin."""

    @property
    @abstractmethod
    def edges(self) -> Array:
        """The edges of the annuli that are summed."""

    @abstractmethod
    def _reduce(self, annuli: Annuli, scale: Array) -> Array: ...

    @property
    @abstractmethod
    def _finest(self) -> float:
        """The width that the pixels have to resolve."""

    def scale(self, catalog: Catalog) -> Array:
        """Each object's radians per `unit`."""
        return catalog.theta500 if self.unit == "theta500" else np.full(len(catalog), _RADIANS[self.unit])

    def measure(self, like: SkyMap, maps: list[Array], catalog: Catalog, device: torch.device) -> Measurement:
        """Measure `maps`, which share the pixels and the mask of `like`."""
        scale, geometry = self.scale(catalog), like.geometry
        width = self._finest * np.median(scale)
        if width < geometry.resolution / 4:
            raise InputError(
                f"bins {width / ARCMIN:.2g}′ wide are too fine for this map's {geometry.resolution / ARCMIN:.3g}′ "
                "pixels; widen stack.bins (their unit is stack.unit)"
            )
        require_memory(80 * len(catalog) * len(self.edges) * (len(maps) + 1), "this stack", "use fewer stack.bins")
        annuli = measure_annuli(geometry, maps, like.good, geometry.locate(catalog), scale, self.edges, device)
        return Measurement(self._reduce(annuli, scale), annuli)


@dataclass(frozen=True)
class Profile(Probe):
    """The mean temperature between consecutive `bins`."""

    bins: tuple[float, ...] = tuple(range(11))
    unit: str = "theta500"
    value_unit = "µK"

    @property
    def edges(self) -> Array:
        return np.array(self.bins, float)

    @property
    def radii(self) -> Array:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def _finest(self) -> float:
        return float(np.median(np.diff(self.edges)))

    def _reduce(self, annuli: Annuli, scale: Array) -> Array:
        return annuli.means


@dataclass(frozen=True)
class Apertures(Probe):
    """Compensated aperture photometry: the flux in a disc of each radius, less that in a ring of equal area."""

    bins: tuple[float, ...] = tuple(np.linspace(1, 6, 9))
    unit: str = "arcmin"
    value_unit = "µK arcmin²"

    @property
    def radii(self) -> Array:
        return np.array(self.bins, float)

    @property
    def edges(self) -> Array:
        return np.unique([0, *self.radii, *(np.sqrt(2) * self.radii)])

    @property
    def _finest(self) -> float:
        return float(self.radii[0] * (np.sqrt(2) - 1))

    def _reduce(self, annuli: Annuli, scale: Array) -> Array:
        return annuli.compensated(self.edges, self.radii) * np.pi * (self.radii * scale[:, None] / ARCMIN) ** 2
