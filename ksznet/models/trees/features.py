"""What the trees see of each cluster: its mass, its redshift, and the temperatures in two disks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch

from ksznet.catalog import Catalog
from ksznet.errors import InputError
from ksznet.io.catalogs import as_catalog
from ksznet.physics.constants import ARCMIN, Array
from ksznet.sky.convert import as_sky_map
from ksznet.sky.device import CPU
from ksznet.sky.maps import SkyMap
from ksznet.sky.measure import Annuli, measure_annuli

Features = dict[str, Array]

RADII = {"inner": 1.3, "outer": 2.1}  # arcmin, as in Gong & Bean (2024)
PAPER_FEATURES = ("m500", "z", "mean_inner", "mean_outer", "std_inner", "std_outer")
_CLEARANCE = 6.0  # arcmin, twice the widest aperture: the filter rings this far from a mask or from the map's edge
_CLEARANCE_IN_BEAMS = 3.0  # FWHM, if that is more
_ROUNDING = 1e-6  # a smaller masked share of a disk is none


@dataclass(frozen=True)
class Scene:
    """Clusters and the map behind them: what a model that reads a map predicts from.

    Args:
        catalog: The clusters, with `m500` [Msun/h]: a `Catalog`, an astropy table, a data frame or a path.
        sky: The map [µK]: a `SkyMap` or a pixell `enmap`. To predict, it needs a beam: `as_sky_map(sky, beam=1.4)`.
        device: Where the profiles around the objects are measured.
        memo: The filtered maps, which a model shares with its baseline.
        other_bands: Maps at other frequencies on the same pixels, each with its beam. All share all their masks.
    """

    catalog: Catalog
    sky: SkyMap
    device: torch.device = CPU
    memo: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)
    other_bands: Sequence[SkyMap] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "catalog", as_catalog(self.catalog))  # the way to set a frozen field
        if not isinstance(self.sky, SkyMap):
            object.__setattr__(self, "sky", as_sky_map(self.sky))
        others = [band if isinstance(band, SkyMap) else as_sky_map(band) for band in self.other_bands]
        object.__setattr__(self, "other_bands", others)
        for band in self.bands:
            band.require_temperature("a model that reads velocities from a map")
        for band in self.other_bands:
            if not band.geometry.same_as(self.sky.geometry):
                raise InputError("the other bands need the pixels and the frame of the map; resample them to match")
            if band.good is not None:
                object.__setattr__(self, "sky", self.sky.masked(band.good))

    def __len__(self) -> int:
        return len(self.catalog)

    def select(self, rows: Array | slice) -> Self:
        """Some of the clusters, on the same map."""
        return replace(self, catalog=self.catalog.select(rows))

    def with_sky(self, sky: SkyMap, *other_bands: SkyMap) -> Self:
        """The same clusters on another map, or on several."""
        return replace(self, sky=sky, other_bands=other_bands, memo={})

    @property
    def bands(self) -> list[SkyMap]:
        """All the maps."""
        return [self.sky, *self.other_bands]

    @property
    def beams_arcmin(self) -> list[float]:
        """Each band's FWHM [arcmin]."""
        widths = [band.beam.fwhm_arcmin for band in self.bands if band.beam is not None]
        if len(widths) < len(self.bands):
            raise InputError("the map's beam is not known; give map.beam_file, or map.beam_arcmin if it is Gaussian")
        return widths

    @property
    def sharpest(self) -> SkyMap:
        """The band with the narrowest beam."""
        return self.bands[int(np.argmin(self.beams_arcmin))]

    @property
    def v_true(self) -> Array | None:
        """The clusters' true velocities [km/s], if they are known."""
        return self.catalog.v_true

    @property
    def clearance(self) -> float:
        """How far [arcmin] a cluster must lie from the mask and the map's edge."""
        beam = self.sky.beam.fwhm_arcmin if self.sky.beam else 0.0
        return max(_CLEARANCE, _CLEARANCE_IN_BEAMS * beam)

    @property
    def clear(self) -> Array:
        """Which clusters lie well away from the mask and the map's edge."""
        blank = np.zeros(self.sky.geometry.n_pixels, np.float32)  # only the mask matters
        return self.annuli([blank], [0, self.clearance]).masked < _ROUNDING

    def annuli(self, maps: list[Array], edges_arcmin: list[float] | Array) -> Annuli:
        """The means of `maps`, which share the scene's pixels and mask, in rings around each cluster."""
        geometry = self.sky.geometry
        directions = geometry.locate(self.catalog)
        scale = np.full(len(self), ARCMIN)
        edges = np.array(edges_arcmin, float)
        return measure_annuli(geometry, maps, self.sky.good, directions, scale, edges)


@dataclass(frozen=True)
class Filtered:
    """A map through the matched filter, and through the high-pass filter alone if apertures are wanted.

    The filters are linear, so a filtered signal and a filtered noise can be added and negated.
    """

    matched: Array
    high_passed: Array | None

    def __add__(self, other: Filtered) -> Filtered:
        high_passed = None if self.high_passed is None else self.high_passed + other.high_passed
        return Filtered(self.matched + other.matched, high_passed)

    def __neg__(self) -> Filtered:
        high_passed = None if self.high_passed is None else -self.high_passed
        return Filtered(-self.matched, high_passed)


def needs_apertures(names: Iterable[str]) -> bool:
    """Whether any of these features is an aperture, which takes a second filtered map."""
    return any(name.startswith("aperture") for name in names)


def measure(scene: Scene, maps: Filtered) -> Features:
    """The features. For training `maps.matched` is the pure kSZ map; for prediction it is the matched-filtered one."""
    radii = np.array(list(RADII.values()))
    rings = scene.annuli([maps.matched, np.square(maps.matched)], [0, *radii])
    mean, mean_square = rings.mean_between(0, np.arange(1, len(radii) + 1))
    by_kind = {"mean": mean, "std": np.sqrt(np.maximum(mean_square - mean**2, 0))}
    if maps.high_passed is not None:
        edges = np.unique([0, *radii, *(np.sqrt(2) * radii)])  # a ring out to √2 radii has its disk's area
        by_kind["aperture"] = scene.annuli([maps.high_passed], edges).compensated(edges, radii)[0]

    features = {"m500": scene.catalog.require("m500"), "z": scene.catalog.z}
    for kind, values in by_kind.items():
        for column, disk in enumerate(RADII):
            features[f"{kind}_{disk}"] = values[:, column]
    return features
