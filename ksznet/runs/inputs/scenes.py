"""Scenes for the models that read a map: the high-resolution mock, a user's simulation, or a user's observation."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from ksznet.catalog import Catalog
from ksznet.config.data import MapData
from ksznet.config.jobs import PredictionJob
from ksznet.config.models import TreeOptions
from ksznet.errors import InputError
from ksznet.io.catalogs import read_catalog, write_catalog
from ksznet.io.maps import MapFile, read_map, write_map
from ksznet.limits import require_memory
from ksznet.mocks.highres import GAS_MODELS, Telescope, halo_cone
from ksznet.mocks.planck import BANDS
from ksznet.mocks.sky import ClusterGas
from ksznet.models.datasets import Dataset, Part, Targets
from ksznet.models.trees.features import Scene
from ksznet.models.trees.learner import MapLearner
from ksznet.models.trees.regressors import TreeSettings
from ksznet.physics.constants import Array
from ksznet.runs.inputs import tables
from ksznet.runs.inputs.maps import MapInputs
from ksznet.runs.inputs.mocks import mock_of
from ksznet.runs.session import Run
from ksznet.sky.footprint import equal_regions
from ksznet.sky.geometry import Geometry, equatorial_band
from ksznet.sky.maps import Beam, SkyMap

log = logging.getLogger(__name__)
_HALF_WIDTH = 8.5  # degrees
_TEST_SHARE, _VALIDATION_SHARE = 0.3, 0.15  # of a user's simulation; the validation part comes out of the paper's 70%


@dataclass
class HighresSky:
    """One mock universe. The gas model is part of its seed, so the two models are independent simulations."""

    run: Run[PredictionJob]
    name: str
    gas: str

    @cached_property
    def geometry(self) -> Geometry:
        options = self.run.settings.mock.highres
        area = options.area_deg2 if self.name == "test" else options.training_area_deg2
        half_width = max(min(_HALF_WIDTH, np.sqrt(area) / 2), area / 720)
        geometry = equatorial_band(half_width, options.pixel_arcmin, area / (2 * half_width))
        require_memory(50 * geometry.n_pixels, f"a sky of {area:g} deg²", "lower mock.highres.area_deg2")
        return geometry

    @cached_property
    def halos(self) -> Catalog:
        return replace(read_catalog(self._folder / "halos.fits", mock_of(self.run.settings).cosmology), extra={})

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
        run, mock, options = self.run, mock_of(self.run.settings), self.run.settings.mock.highres

        def make(folder: Path) -> None:
            box = mock.halos(self.name if self.gas == "fiducial" else f"{self.name} {self.gas}")
            rng, like = run.rng("cone", self.name, self.gas), SkyMap.blank(self.geometry, Beam(0.0))
            halos = halo_cone(box, mock.recipe, mock.cosmology, self.geometry, options.z_max, options.min_m500, rng)
            log.info("Painting %d halos on the sky '%s'", len(halos), self.name)
            values = self._cluster_gas(halos).ksz(like) + GAS_MODELS[self.gas].diffuse(halos, like, rng)
            write_catalog(folder / "halos.fits", halos)
            write_map(folder / "ksz.fits", self.geometry, {"ksz": values}, "uK", like.beam)

        sky = {
            name: value
            for name, value in options.model_dump().items()
            if name not in ("gas", "tsz") and "area" not in name
        }
        key = [
            run.settings.seed,
            self.name,
            asdict(GAS_MODELS[self.gas]),
            sky,
            self.geometry.n_pixels,
            asdict(mock.recipe),
            asdict(mock.cosmology),
        ]
        return run.cache.entry("highres", key, make)


def map_data(run: Run[PredictionJob]) -> MapData:
    """The `data` section of a model that reads a map."""
    if not isinstance(run.settings.data, MapData):
        raise InputError(f"model={run.settings.model.name} reads a CMB map, not galaxies; add data=pairwise")
    return run.settings.data


def tree_settings(run: Run[PredictionJob]) -> TreeSettings | None:
    """None for the baseline, which has no trees."""
    options = run.settings.model
    if not isinstance(options, TreeOptions):
        return None
    return TreeSettings(**options.arguments, rounds=run.settings.trainer.rounds)


def map_learner(run: Run[PredictionJob]) -> MapLearner:
    """What fits `model=lightgbm` or `model=tau`."""

    def track(numbers: dict[str, float]) -> None:
        if run.tracker:
            run.tracker.log(numbers)

    return MapLearner(tree_settings(run), telescope(run), run.settings.seed, track)


def training_set(run: Run[PredictionJob]) -> Dataset:
    """Pure scenes to train and to calibrate on, and observed clusters to score."""
    train, validation, test = pure_scenes(run)

    def test_targets() -> Targets:
        scene = observed(run, test)
        return Targets(scene, scene.catalog)

    return Dataset([Part("train", lambda: train)], Part("validation", lambda: validation), test_targets)


def telescope(run: Run[PredictionJob]) -> Telescope:
    return Telescope(map_data(run).beam_arcmin, map_data(run).noise_uk_arcmin)


def pure_scenes(run: Run[PredictionJob], gas: str | None = None) -> Iterator[Scene]:
    """Training, validation and test halos on pure kSZ maps, each made when it is asked for."""
    map_data(run)
    scenes = _user_parts(run) if run.settings.catalog.path or run.settings.map.path else _mock_parts(run, gas)
    yield _sample(run, next(scenes), map_data(run).n_train)
    yield _sample(run, next(scenes), map_data(run).n_validation)
    yield clusters_of(run, next(scenes))


def _user_parts(run: Run[PredictionJob]) -> Iterator[Scene]:
    whole = user_scene(run, needs=("m500", "v_los"))
    whole = replace(whole, catalog=replace(whole.catalog, v_true=whole.catalog.v_los))
    place = run.rng("split").permutation(20)[equal_regions(whole.catalog, 20)] / 20
    for high, low in pairwise((1, _TEST_SHARE + _VALIDATION_SHARE, _TEST_SHARE, 0)):
        yield whole.select((place < high - 1e-9) & (place > low - 1e-9))


def _mock_parts(run: Run[PredictionJob], gas: str | None) -> Iterator[Scene]:
    for name in ("train 0", "validation", "test"):
        sky = HighresSky(run, name, gas or run.settings.mock.highres.gas)
        yield Scene(sky.halos, sky.pure, run.device)


def clusters_of(run: Run[PredictionJob], scene: Scene) -> Scene:
    """The test sample: halos above `data.test_min_mass`, clear of the map's edges."""
    scene = scene.select(scene.catalog.require("m500") > map_data(run).test_min_mass)
    return scene.select(scene.clear)


def observed(run: Run[PredictionJob], scene: Scene, tsz: Array | None = None) -> Scene:
    """A pure scene as the telescope sees it, with the contaminants of `data.contaminants`."""
    instrument = telescope(run)
    sky = instrument.smooth(scene.sky if tsz is None else scene.sky.with_values(scene.sky.values + tsz))
    if names := list(map_data(run).contaminants):
        drawn = instrument.contaminants(sky, scene.catalog.cosmology, run.rng("test noise"))
        sky = sky.with_values(sum((drawn[name] for name in names), sky.values))
    return Scene(scene.catalog, sky, scene.device)


def mock_observation(run: Run[PredictionJob]) -> Scene:
    """The mock's test clusters on their observed map."""
    options = run.settings.mock.highres
    sky = HighresSky(run, "test", options.gas)
    tsz = np.float32(options.tsz * BANDS[143].tsz_uk) * sky.compton_y(sky.pure) if options.tsz else None
    return observed(run, clusters_of(run, Scene(sky.halos, sky.pure, run.device)), tsz)


def user_scene(run: Run[PredictionJob], needs: tuple[str, ...] = ("m500",)) -> Scene:
    settings = run.settings
    clusters = tables.clusters(settings.catalog, settings.cosmology, run.cuts, needs)
    scene = Scene(clusters, MapInputs(settings.map, run.request.given, run.cuts).sky(), run.device)
    return scene.select(run.cuts.record("the catalogue", "near the mask or off the map", scene.clear))


def _sample(run: Run[PredictionJob], scene: Scene, count: int) -> Scene:
    """Up to `count` halos. Clusters are rare and matter most, so they may take up to half of the places."""
    heavy, order = (
        scene.catalog.require("m500") > map_data(run).test_min_mass,
        run.rng("sample").permutation(len(scene)),
    )
    clusters = order[heavy[order]][: count // 2]
    scene = scene.select(np.concatenate([clusters, order[~heavy[order]][: count - len(clusters)]]))
    scene = scene.select(scene.clear)
    if len(scene) < 500:
        raise InputError(f"only {len(scene)} halos are left for one part of the training; give more, or a larger map")
    return scene
