"""The high-resolution mock: every halo of a light cone, and the kSZ map of all their gas, on a strip of sky."""

import logging
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import healpy as hp
import numpy as np
import torch

from ksznet.catalog import Box, Catalog, Points
from ksznet.io.catalogs import read_catalog, write_catalog
from ksznet.io.maps import MapFile, read_map, write_map
from ksznet.limits import require_memory
from ksznet.mocks.band import Band
from ksznet.mocks.box import BoxRecipe, with_m500_above
from ksznet.mocks.components import KineticSz
from ksznet.mocks.gas import GAS_MODELS
from ksznet.mocks.lightcone import light_cone
from ksznet.mocks.sky import ClusterGas
from ksznet.mocks.universe import Mock
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.sky.device import CPU
from ksznet.sky.geometry import Geometry, equatorial_band
from ksznet.sky.maps import SkyMap

log = logging.getLogger(__name__)
PERFECT_BAND = Band.narrow(ghz=217, beam_arcmin=0.0, noise_uk_arcmin=0.0)  # sees the kSZ as a simulation gives it
_NEAREST_Z = 0.03  # closer halos would each fill degrees of sky
_HALF_WIDTH = 8.5  # degrees; this close to the equator, the pixels are square to 1%
_FOOTPRINT_NSIDE = 128  # of the rough footprint that the cone is cut to, before the map's own pixels trim it
_BYTES_PER_PIXEL = 50  # the signal, the noise, the CMB and their filtered copies


@dataclass(frozen=True)
class HaloSkyRecipe:
    """The extent and the gas of the high-resolution skies.

    Args:
        gas: The name of one of the `GAS_MODELS`.
        area_deg2: The area [deg²] of the sky "test".
        training_area_deg2: The area [deg²] of every other sky.
        pixel_arcmin: The side of a pixel [arcmin].
        z_max: The halos' highest redshift.
        min_m500: The halos' least mass [Msun/h].
    """

    gas: str = "fiducial"
    area_deg2: float = 6700.0
    training_area_deg2: float = 1500.0
    pixel_arcmin: float = 0.5
    z_max: float = 1.0
    min_m500: float = 7.04e12


@dataclass(frozen=True)
class HaloSky:
    """One high-resolution sky. It is painted when it is first used, and kept in the mock's cache.

    Args:
        mock: The boxes, their seed and their cosmology.
        recipe: The sky's extent and gas. The gas model is part of the seed, so two models are independent simulations.
        name: The universe, such as "train 0", "validation" or "test".
        device: Where the painting runs.
    """

    mock: Mock
    recipe: HaloSkyRecipe = field(default_factory=HaloSkyRecipe)
    name: str = "test"
    device: torch.device = CPU

    @cached_property
    def geometry(self) -> Geometry:
        """A strip along the equator. A small one is square, and a large one widens once it has gone all around."""
        area = self.recipe.area_deg2 if self.name == "test" else self.recipe.training_area_deg2
        half_width = max(min(_HALF_WIDTH, np.sqrt(area) / 2), area / (2 * 360))
        geometry = equatorial_band(half_width, self.recipe.pixel_arcmin, area / (2 * half_width))
        option = "area_deg2" if self.name == "test" else "training_area_deg2"
        require_memory(_BYTES_PER_PIXEL * geometry.n_pixels, f"a sky of {area:g} deg²", f"lower mock.highres.{option}")
        return geometry

    @cached_property
    def halos(self) -> Catalog:
        """The halos, with their true masses and velocities."""
        stored = read_catalog(self._folder / "halos.fits", self.mock.cosmology)
        return replace(stored, extra={})

    @cached_property
    def pure(self) -> SkyMap:
        """The kSZ map [µK] of the halos' gas and of the diffuse gas, with no beam."""
        return read_map(MapFile(self._folder / "ksz.fits"))

    @property
    def halo_gas(self) -> ClusterGas:
        """The gas that each halo has in that map."""
        return self._draw_gas(self.halos)

    def _draw_gas(self, halos: Catalog) -> ClusterGas:
        rng = self.mock.rng("gas", self.name, self.recipe.gas)
        return replace(GAS_MODELS[self.recipe.gas].halo_gas(halos, rng), device=self.device)

    @cached_property
    def _folder(self) -> Path:
        mock = self.mock
        recipe = self.recipe
        universe = [mock.seed, self.name, mock.recipe, mock.cosmology]
        sky = [GAS_MODELS[recipe.gas], recipe.pixel_arcmin, self.geometry.n_pixels, recipe.z_max, recipe.min_m500]
        return mock.cache.entry("highres", [universe, sky], self._paint)

    def _paint(self, folder: Path) -> None:
        gas = self.recipe.gas
        rng = self.mock.rng("cone", self.name, gas)
        halos = halo_cone(
            self.mock.halos(self.name if gas == "fiducial" else f"{self.name} {gas}"),
            box=self.mock.recipe,
            cosmology=self.mock.cosmology,
            geometry=self.geometry,
            recipe=self.recipe,
            rng=rng,
        )
        log.info("Painting %d halos on the sky '%s'", len(halos), self.name)
        diffuse = GAS_MODELS[gas].diffuse_gas(halos, self.geometry, rng)
        pure = PERFECT_BAND.see([KineticSz(self._draw_gas(halos)), diffuse], self.geometry)
        write_catalog(folder / "halos.fits", halos)
        write_map(folder / "ksz.fits", self.geometry, {"ksz": pure.values}, "uK", pure.beam)


def halo_cone(
    halos: Points,
    *,
    box: BoxRecipe,
    cosmology: Cosmology,
    geometry: Geometry,
    recipe: HaloSkyRecipe,
    rng: np.random.Generator,
) -> Catalog:
    """The `halos` of a `box` that are heavy and near enough for `recipe`, as a random observer sees them on a map."""
    heavy = with_m500_above(recipe.min_m500, halos, box.redshift, cosmology)
    near, far = cosmology.distance([_NEAREST_Z, recipe.z_max])
    snapshot = Box(box.size, box.redshift, cosmology, tracers=heavy, clusters=heavy)
    observer = rng.uniform(0, box.size, 3)
    cone = light_cone(snapshot, heavy, _rough_footprint(geometry), (near, far), observer)
    return cone.select(geometry.pixels(cone.directions) >= 0)


def _rough_footprint(geometry: Geometry) -> Array:
    """A HEALPix map that is 1 on `geometry`, and one pixel beyond it."""
    n_pixels = hp.nside2npix(_FOOTPRINT_NSIDE)
    centres = np.array(hp.pix2vec(_FOOTPRINT_NSIDE, np.arange(n_pixels))).T
    inside = np.flatnonzero(geometry.pixels(centres) >= 0)
    footprint = np.zeros(n_pixels)
    footprint[inside] = 1
    footprint[hp.get_all_neighbours(_FOOTPRINT_NSIDE, inside)] = 1
    return footprint
