"""Scenes for the models that read a map: the high-resolution mock, a user's simulation, or a user's observation."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from ksznet.catalog import Catalog
from ksznet.errors import InputError
from ksznet.io.catalogs import read_catalog, write_catalog
from ksznet.io.maps import MapFile, read_map, write_map
from ksznet.limits import require_memory
from ksznet.mocks.highres import GAS_MODELS, Telescope, halo_cone
from ksznet.mocks.planck import BANDS
from ksznet.mocks.sky import ClusterGas
from ksznet.models.trees.features import Scene
from ksznet.physics.constants import Array
from ksznet.sky.footprint import equal_regions
from ksznet.sky.geometry import Geometry, equatorial_band
from ksznet.sky.maps import Beam, SkyMap
from ksznet.workflows import inputs
from ksznet.workflows.config import plain
from ksznet.workflows.mock import Mock
from ksznet.workflows.session import Run

log = logging.getLogger(__name__)
_HALF_WIDTH = 8.5  # degrees
_TEST_SHARE, _VALIDATION_SHARE = 0.3, 0.15  # of a user's simulation; the validation part comes out of the paper's 70%


@dataclass
class HighresSky:
    """One mock universe. The gas model is part of its seed, so the two models are independent simulations."""

    run: Run
    name: str
    gas: str

    @cached_property
    def geometry(self) -> Geometry:
        options = self.run.cfg.mock.highres
        area = options.area_deg2 if self.name == "test" else options.training_area_deg2
        half_width = max(min(_HALF_WIDTH, np.sqrt(area) / 2), area / 720)
        geometry = equatorial_band(half_width, options.pixel_arcmin, area / (2 * half_width))
        require_memory(50 * geometry.n_pixels, f"a sky of {area:g} deg²", "lower mock.highres.area_deg2")
        return geometry

    @cached_property
    def halos(self) -> Catalog:
        return replace(read_catalog(self._folder / "halos.fits", self.run.cosmology), extra={})

    @cached_property
    def pure(self) -> SkyMap:
        """The kSZ map, with no beam."""
        return read_map(MapFile(self._folder / "ksz.fits"))

    def compton_y(self, like: SkyMap) -> Array:
        return self._cluster_gas(self.halos).compton_y(like)

    def _cluster_gas(self, halos: Catalog) -> ClusterGas:
        return replace(
            GAS_MODELS[self.gas].draw(halos, self.run.rng("gas", self.name, self.gas)), device=self.run.device
        )

    @cached_property
    def _folder(self) -> Path:
        run, mock, options = self.run, Mock(self.run), self.run.cfg.mock.highres

        def make(folder: Path) -> None:
            box = mock.halos(
                self.name if self.gas == "fiducial" else f"{self.name} {self.gas}", mock.recipe, run.cosmology
            )
            rng, like = run.rng("cone", self.name, self.gas), SkyMap.blank(self.geometry, Beam(0.0))
            halos = halo_cone(box, mock.recipe, run.cosmology, self.geometry, options.z_max, options.min_m500, rng)
            log.info("Painting %d halos on the sky '%s'", len(halos), self.name)
            values = self._cluster_gas(halos).ksz(like) + GAS_MODELS[self.gas].diffuse(halos, like, rng)
            write_catalog(folder / "halos.fits", halos)
            write_map(folder / "ksz.fits", self.geometry, {"ksz": values}, "uK", like.beam)

        sky = {
            name: value for name, value in plain(options).items() if name not in ("gas", "tsz") and "area" not in name
        }
        key = [
            run.cfg.seed,
            self.name,
            asdict(GAS_MODELS[self.gas]),
            sky,
            self.geometry.n_pixels,
            asdict(mock.recipe),
            asdict(run.cosmology),
        ]
        return run.cache.entry("highres", key, make)


def telescope(run: Run) -> Telescope:
    return Telescope(run.cfg.data.beam_arcmin, run.cfg.data.noise_uk_arcmin)


def pure_scenes(run: Run, gas: str | None = None) -> Iterator[Scene]:
    """Training, validation and test halos on pure kSZ maps, each made when it is asked for."""
    if run.cfg.data.kind != "map":
        raise InputError(f"model={run.cfg.model.name} reads a CMB map, not galaxies; add data=pairwise")
    scenes = _user_parts(run) if run.cfg.catalog.path or run.cfg.map.path else _mock_parts(run, gas)
    yield _sample(run, next(scenes), run.cfg.data.n_train)
    yield _sample(run, next(scenes), run.cfg.data.n_validation)
    yield clusters_of(run, next(scenes))


def _user_parts(run: Run) -> Iterator[Scene]:
    whole = user_scene(run, needs=("m500", "v_los"))
    whole = replace(whole, catalog=replace(whole.catalog, v_true=whole.catalog.v_los))
    place = run.rng("split").permutation(20)[equal_regions(whole.catalog, 20)] / 20
    for high, low in pairwise((1, _TEST_SHARE + _VALIDATION_SHARE, _TEST_SHARE, 0)):
        yield whole.select((place < high - 1e-9) & (place > low - 1e-9))


def _mock_parts(run: Run, gas: str | None) -> Iterator[Scene]:
    for name in ("train 0", "validation", "test"):
        sky = HighresSky(run, name, gas or run.cfg.mock.highres.gas)
        yield Scene(sky.halos, sky.pure, run.device)


def clusters_of(run: Run, scene: Scene) -> Scene:
    """The test sample: halos above `data.test_min_mass`, clear of the map's edges."""
    scene = scene.select(scene.catalog.require("m500") > run.cfg.data.test_min_mass)
    return scene.select(scene.clear)


def observed(run: Run, scene: Scene, tsz: Array | None = None) -> Scene:
    """A pure scene as the telescope sees it, with the contaminants of `data.contaminants`."""
    instrument = telescope(run)
    sky = instrument.smooth(scene.sky if tsz is None else scene.sky.with_values(scene.sky.values + tsz))
    if names := list(run.cfg.data.contaminants):
        drawn = instrument.contaminants(sky, run.cosmology, run.rng("test noise"))
        sky = sky.with_values(sum((drawn[name] for name in names), sky.values))
    return Scene(scene.catalog, sky, scene.device)


def mock_observation(run: Run) -> Scene:
    """The mock's test clusters on their observed map."""
    options = run.cfg.mock.highres
    sky = HighresSky(run, "test", options.gas)
    tsz = np.float32(options.tsz * BANDS[143].tsz_uk) * sky.compton_y(sky.pure) if options.tsz else None
    return observed(run, clusters_of(run, Scene(sky.halos, sky.pure, run.device)), tsz)


def user_scene(run: Run, needs: tuple[str, ...] = ("m500",)) -> Scene:
    scene = Scene(inputs.catalog(run, needs), inputs.sky(run), run.device)
    return scene.select(run.cuts.record("the catalogue", "near the mask or off the map", scene.clear))


def _sample(run: Run, scene: Scene, count: int) -> Scene:
    """Up to `count` halos. Clusters are rare and matter most, so they may take up to half of the places."""
    heavy, order = scene.catalog.require("m500") > run.cfg.data.test_min_mass, run.rng("sample").permutation(len(scene))
    clusters = order[heavy[order]][: count // 2]
    scene = scene.select(np.concatenate([clusters, order[~heavy[order]][: count - len(clusters)]]))
    scene = scene.select(scene.clear)
    if len(scene) < 500:
        raise InputError(f"only {len(scene)} halos are left for one part of the training; give more, or a larger map")
    return scene
