"""What the studies share: a model, a mock test sky, and ways to compare pairwise velocities."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ksznet.analysis.pairwise import Pairwise, PairwiseCurve
from ksznet.catalog import Catalog
from ksznet.commands.pairwise import edges
from ksznet.config.jobs import StudyJob
from ksznet.errors import InputError
from ksznet.models.base import Prediction
from ksznet.models.trees.features import Filtered, Scene
from ksznet.models.trees.model import MapModel
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.report.pairwise import SEPARATION, series
from ksznet.runs.inputs import scenes
from ksznet.runs.session import Run

log = logging.getLogger(__name__)
Result = dict[str, Any]
NOISY = "cmb+noise"
_KINDS = (", kSZ alone", ", with noise")
_REACH_MPC = 200.0  # the paper fits amplitudes below this separation
FRACTION = r"$\Delta v_{12} / v_{12}^\mathrm{true}$"


@dataclass
class Bench:
    """A model and a mock test sky, with the filtered signal and the filtered noise kept apart."""

    run: Run[StudyJob]
    model: MapModel
    sky: scenes.HighresSky

    @property
    def cosmology(self) -> Cosmology:
        return self.sky.halos.cosmology

    @cached_property
    def halos(self) -> Scene:
        return Scene(self.sky.halos, scenes.telescope(self.run).smooth(self.sky.pure), self.run.device)

    @cached_property
    def clusters(self) -> Scene:
        return self.sample(self.halos.catalog)

    @cached_property
    def signal(self) -> Filtered:
        return self.model.filter.apply(self.halos.sky, self.model.needs_apertures)[0]

    def sample(self, catalog: Catalog) -> Scene:
        scene = scenes.clusters_of(self.run, replace(self.halos, catalog=catalog))
        return scene.select(self.model.covers(scene.catalog))

    def noises(self, count: int) -> Iterator[Filtered]:
        """Filtered draws of the CMB and the noise together."""
        for number in range(count):
            log.info("Noise realisation %d of %d", number + 1, count)
            drawn = scenes.telescope(self.run).contaminants(
                self.halos.sky, self.cosmology, self.run.rng("study", number)
            )
            yield self.model.filter.apply(
                self.halos.sky.with_values(drawn["cmb"] + drawn["noise"]), self.model.needs_apertures
            )[0]

    def predict(self, scene: Scene, noise: Filtered | None = None, model: MapModel | None = None) -> Prediction:
        maps, condition = (self.signal, "ksz") if noise is None else (self.signal + noise, NOISY)
        return (model or self.model).from_maps(scene, maps, condition)

    def pairs(self, scene: Scene) -> Pairwise:
        return Pairwise(scene.catalog, edges(self.run.settings.pairwise, self.cosmology.h), np.asarray(scene.v_true), 1)

    def compare(self, curve: PairwiseCurve, true: Array, reach_mpc: float = _REACH_MPC) -> Result:
        """A curve's amplitude over the true one, its χ² against that, and the paper's S/N: √χ² against zero."""
        within = (0, reach_mpc * self.cosmology.h)
        fit, difference = curve.test(true, within), replace(curve, values=curve.values - true).test(None, within)
        if fit is None or difference is None:
            raise InputError("the test sample has too few pairs for these bins; raise mock.highres.area_deg2")
        return {
            "ratio": fit.amplitude, "ratio_err": fit.amplitude_err, "chi2": difference.chi2, "dof": fit.dof,
            "snr_paper": np.sqrt(fit.chi2), "v12_kms": curve.values, "errors_kms": curve.errors,
        }  # fmt: skip

    def variants(self, samples: dict[str, Scene]) -> Result:
        """Each variant of the sample without noise, and with one draw of it: Figures 7 to 10."""
        (noise,) = self.noises(1)
        result: Result = {}
        panels: tuple[Result, Result] = ({}, {})
        for name, scene in samples.items():
            estimate = self.pairs(scene)
            true = estimate.curve().values
            curves = [estimate.curve(self.predict(scene, draw).v_los) for draw in (None, noise)]
            result[name] = dict(zip(("ksz", NOISY), (self.compare(curve, true) for curve in curves), strict=True))
            result[name]["n_objects"] = len(scene)
            for panel, curve in zip(panels, curves, strict=True):
                panel[name] = self.fraction(curve, true)
        reference = next(iter(result.values()))["ksz"]["ratio"]
        for row in result.values():
            row["shift"] = row["ksz"]["ratio"] / reference - 1
        clean, noisy = ((lines, SEPARATION, FRACTION + kind) for lines, kind in zip(panels, _KINDS, strict=True))
        self.run.figure("shifts", series(clean, noisy))
        return result

    def fraction(self, curve: PairwiseCurve, true: Array) -> tuple[Array, Array, Array]:
        """The fractional error of a curve, out to 100 Mpc, where the true v12 is well away from zero."""
        near = curve.radii < 100 * self.cosmology.h
        return curve.radii[near], (curve.values / true - 1)[near], np.abs(curve.errors / true)[near]


def mean_curve(curves: list[PairwiseCurve]) -> PairwiseCurve:
    """The mean curve, with the covariance of one."""
    return replace(
        curves[0], values=np.mean([c.values for c in curves], 0), covariance=np.mean([c.covariance for c in curves], 0)
    )


def over_realisations(bench: Bench, curves: list[PairwiseCurve], true: Array) -> Result:
    """`curves` alternate between + noise and − noise. The ratio's error is that of the mean over those pairs."""
    ratios = [bench.compare(mean_curve(curves[i : i + 2]), true)["ratio"] for i in range(0, len(curves), 2)]
    single = [bench.compare(curve, true) for curve in curves]
    return {
        "ratio": np.mean(ratios), "ratio_err": np.std(ratios, ddof=1) / np.sqrt(len(ratios)),
        "snr": np.mean([row["ratio"] / row["ratio_err"] for row in single]),
        "snr_paper": np.mean([row["snr_paper"] for row in single]), "v12_kms": mean_curve(curves).values,
    }  # fmt: skip
