"""Each step through Python, on a small and a large input."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import ksznet
from benchmarks.timing import Line, timed
from ksznet.analysis.evaluation import Evaluation
from ksznet.io.results import serialise
from ksznet.mocks.cluster_sky import SkyRecipe
from ksznet.mocks.components import KineticSz
from ksznet.mocks.gas import GAS_MODELS
from ksznet.mocks.halo_sky import PERFECT_BAND, HaloSkyRecipe, halo_cone
from ksznet.mocks.instruments import PLANCK, SIMONS_OBSERVATORY
from ksznet.models.trees import training
from ksznet.models.trees.regressors import TreeSettings
from ksznet.models.trees.scenes import through_beam
from ksznet.report.page import render
from ksznet.report.style import save
from ksznet.report.velocities import evaluation_figures

_SIZES = {  # the box, the survey's area, the sky's nside, and the length in degrees of a high-resolution strip
    "small": (ksznet.BoxRecipe(400, 96), 900, 512, 10),
    "large": (ksznet.BoxRecipe(1000, 256), 9000, 2048, 100),
}


def steps() -> Iterator[Line]:
    """The time of each step, at each size."""
    for size, arguments in _SIZES.items():
        yield from (line._replace(job=f"{line.job} ({size})") for line in _steps(*arguments))


def _steps(recipe: ksznet.BoxRecipe, area: float, nside: int, strip: float) -> list[Line]:
    lines = []
    cosmology = ksznet.Cosmology()
    rng = np.random.default_rng(0)

    def step(job: str, compute: Callable[[], Any], repeats: int = 2) -> Any:
        seconds, result = timed(compute, repeats)
        lines.append(Line(job, f"{seconds:.3g} s"))
        return result

    halos = step(f"a box of {recipe.mesh}³ particles", lambda: ksznet.simulate_halos(recipe, cosmology, rng))
    box = ksznet.observe_box(halos, recipe, cosmology, rng)
    selection = ksznet.Selection.from_table(ksznet.cap(area), np.array([[0.18, 3e-4], [0.6, 3e-4]]), cosmology)
    galaxies, clusters = step(
        f"a survey of {area} deg²", lambda: ksznet.observe_survey(box, [selection], (0.25, 0.55), rng)
    )
    geometry = ksznet.healpix(nside)
    planck = PLANCK.with_bands([217])
    step(f"its sky, nside {nside}", lambda: list(SkyRecipe().observe(clusters, planck, geometry, rng)))

    volume = step("the survey's mesh", lambda: ksznet.survey_volume(galaxies, [selection], clusters))
    step(f"{len(volume):,} velocities, linear theory", lambda: ksznet.linear_velocities(replace(volume)))
    for name in ("cnn3d_rsd", "best_rsd"):
        step(f"the same, `{name}`", lambda name=name: ksznet.load_model(name).predict(replace(volume)))
    evaluation = ksznet.evaluate(ksznet.LinearModel(), ksznet.Targets(volume, clusters))
    step("their figure and report", lambda: _report(replace(evaluation, baselines=None, others={})))

    pure = _pure_scene(halos, recipe, strip, rng)
    band = SIMONS_OBSERVATORY.band(145)
    train = pure.select(slice(0, 140_000, 2))
    validation = pure.select(slice(1, 60_000, 2))
    model, _ = step(
        f"LightGBM: training on {len(train):,} halos, and calibration",
        lambda: training.fit(train, validation, band=band, settings=TreeSettings(), rng=rng),
        repeats=1,
    )
    catalog = pure.catalog.select(model.covers(pure.catalog)).select(slice(90_000))
    sky = through_beam(pure, band).sky
    step(f"LightGBM: {len(catalog):,} velocities from the map", lambda: model.predict(ksznet.Scene(catalog, sky)))
    return lines


def _pure_scene(
    halos: ksznet.Points, recipe: ksznet.BoxRecipe, length: float, rng: np.random.Generator
) -> ksznet.Scene:
    geometry = ksznet.equatorial_band(7.5, 0.5, length)
    sky = HaloSkyRecipe(z_max=1.0, min_m500=7e12)
    cone = halo_cone(halos, box=recipe, cosmology=ksznet.Cosmology(), geometry=geometry, recipe=sky, rng=rng)
    gas = GAS_MODELS["fiducial"]
    components = [KineticSz(gas.halo_gas(cone, rng)), gas.diffuse_gas(cone, geometry, rng)]
    scene = ksznet.Scene(cone, PERFECT_BAND.see(components, geometry))
    return scene.select(rng.permutation(np.flatnonzero(scene.clear)))


def _report(evaluation: Evaluation) -> str:
    result = {"summary": "", "command": "", "cuts": [], "notes": [], "inputs": {}, "versions": {}, "seed": 0}
    ((name, figure),) = evaluation_figures(evaluation)
    with TemporaryDirectory() as folder:
        image = Path(folder) / f"{name}.png"
        save(figure, image, image.with_suffix(".pdf"))
        return render("evaluate", result, serialise(evaluation.score), [image])
