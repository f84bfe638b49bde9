"""`ksznet study`: the tests of Gong & Bean (2024), on the high-resolution mock."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ksznet.analysis.pairwise import Pairwise, PairwiseCurve, momentum_values
from ksznet.analysis.recentring import recentre
from ksznet.catalog import Catalog
from ksznet.errors import InputError
from ksznet.mocks.highres import GAS_MODELS
from ksznet.mocks.systematics import miscentre, scatter_masses
from ksznet.models.base import Prediction
from ksznet.models.registry import load_model
from ksznet.models.trees import training
from ksznet.models.trees.features import Filtered, Scene, measure
from ksznet.models.trees.model import MapModel
from ksznet.physics.constants import Array
from ksznet.physics.gas import ksz_temperature
from ksznet.report.pairwise import SEPARATION, V12, series
from ksznet.stats.profiles import binned_correlation, binned_mean
from ksznet.workflows import highres
from ksznet.workflows.pairwise import edges
from ksznet.workflows.session import Run
from ksznet.workflows.train import tree_settings

log = logging.getLogger(__name__)
Result = dict[str, Any]
_NOISY = "cmb+noise"
_REACH_MPC = 200.0  # the paper fits amplitudes below this separation
_MASS, _FRACTION = r"$M_{500}$ [$M_\odot/h$]", r"$\Delta v_{12} / v_{12}^\mathrm{true}$"


@dataclass
class Bench:
    """A model and a mock test sky, with the filtered signal and the filtered noise kept apart."""

    run: Run
    model: MapModel
    sky: highres.HighresSky

    @cached_property
    def halos(self) -> Scene:
        return Scene(self.sky.halos, highres.telescope(self.run).smooth(self.sky.pure), self.run.device)

    @cached_property
    def clusters(self) -> Scene:
        return self.sample(self.halos.catalog)

    @cached_property
    def signal(self) -> Filtered:
        return self.model.filter.apply(self.halos.sky, self.model.needs_apertures)[0]

    def sample(self, catalog: Catalog) -> Scene:
        scene = highres.clusters_of(self.run, replace(self.halos, catalog=catalog))
        return scene.select(self.model.covers(scene.catalog))

    def noises(self, count: int) -> Iterator[Filtered]:
        """Filtered draws of the CMB and the noise together."""
        for number in range(count):
            log.info("Noise realisation %d of %d", number + 1, count)
            drawn = highres.telescope(self.run).contaminants(self.halos.sky, self.run.cosmology, self.run.rng("study", number))
            yield self.model.filter.apply(self.halos.sky.with_values(drawn["cmb"] + drawn["noise"]), self.model.needs_apertures)[0]

    def predict(self, scene: Scene, noise: Filtered | None = None, model: MapModel | None = None) -> Prediction:
        maps, condition = (self.signal, "ksz") if noise is None else (self.signal + noise, _NOISY)
        return (model or self.model).from_maps(scene, maps, condition)

    def pairs(self, scene: Scene) -> Pairwise:
        return Pairwise(scene.catalog, edges(self.run), np.asarray(scene.v_true), 1)

    def compare(self, curve: PairwiseCurve, true: Array, reach_mpc: float = _REACH_MPC) -> Result:
        """A predicted curve's amplitude over the true one, its χ² against that, and the paper's S/N, √χ² against zero."""
        within = (0, reach_mpc * self.run.cosmology.h)
        fit, difference = curve.test(true, within), replace(curve, values=curve.values - true).test(None, within)
        if fit is None or difference is None:
            raise InputError("the test sample has too few pairs for these bins; raise mock.highres.area_deg2")
        return {
            "ratio": fit.amplitude, "ratio_err": fit.amplitude_err, "chi2": difference.chi2, "dof": fit.dof,
            "snr_paper": np.sqrt(fit.chi2), "v12_kms": curve.values, "errors_kms": curve.errors,
        }  # fmt: skip

    def variants(self, scenes: dict[str, Scene]) -> Result:
        """Each variant of the sample without noise, and with one draw of it: Figures 7 to 10."""
        (noise,) = self.noises(1)
        result: Result = {}
        panels: tuple[Result, Result] = ({}, {})
        for name, scene in scenes.items():
            estimate = self.pairs(scene)
            true = estimate.curve().values
            curves = [estimate.curve(self.predict(scene, draw).v_los) for draw in (None, noise)]
            result[name] = dict(zip(("ksz", _NOISY), (self.compare(curve, true) for curve in curves), strict=True))
            result[name]["n_objects"] = len(scene)
            for panel, curve in zip(panels, curves, strict=True):
                panel[name] = self.fraction(curve, true)
        reference = next(iter(result.values()))["ksz"]["ratio"]
        for row in result.values():
            row["shift"] = row["ksz"]["ratio"] / reference - 1
        self.run.figure("shifts", series(panels[0], SEPARATION, _FRACTION + ", kSZ alone", panels[1], SEPARATION, _FRACTION + ", with noise"))
        return result

    def fraction(self, curve: PairwiseCurve, true: Array) -> tuple[Array, Array, Array]:
        """The fractional error of a curve, out to 100 Mpc, where the true v12 is well away from zero."""
        near = curve.radii < 100 * self.run.cosmology.h
        return curve.radii[near], (curve.values / true - 1)[near], np.abs(curve.errors / true)[near]


def main(run: Run) -> Result:
    model = load_model(run.cfg.checkpoint or "lightgbm")
    if not isinstance(model, MapModel):
        raise InputError(f"{run.cfg.checkpoint} predicts from galaxies; the studies need a model=lightgbm checkpoint")
    bench = Bench(run, model, highres.HighresSky(run, "test", run.cfg.mock.highres.gas))
    model.check(bench.halos)
    summary, result = _STUDIES[run.cfg.study.name](bench)
    return run.finish(summary, {"study": run.cfg.study.name, "n_objects": len(bench.clusters)} | result)


def correlation(bench: Bench) -> tuple[str, Result]:
    """Figures 2 to 4: how the features and the predictions follow the true velocity, by mass and kind of noise."""
    run, model, mass = bench.run, bench.model, bench.halos.catalog.require("m500")
    chance = np.minimum(1, (mass / 1e14) ** 1.5 * 3)  # thins the many light halos
    scene = bench.halos.select(run.rng("thin").random(len(mass)) < chance)
    scene = scene.select(scene.clear & model.covers(scene.catalog))
    mass, true = scene.catalog.require("m500"), np.asarray(scene.v_true)
    bins, heavy = np.geomspace(mass.min(), 5e14, 11), mass > run.cfg.data.test_min_mass
    pure = measure(replace(scene, sky=bench.sky.pure), Filtered(bench.sky.pure.values, None))["mean_outer"]
    lines: dict[str, dict[str, Any]] = {"mean_outer": {"unfiltered kSZ": binned_correlation(mass, -pure, true, bins)}}
    lines |= {name: {} for name in ("aperture_outer", "predicted", "velocity")}
    for kind, _, (features, *_) in training.observations(model, scene, highres.telescope(run), run.rng("study", 0), True):
        predicted = model.conditions[kind].calibrations[model.name].apply(model.raw(features), mass)[0]
        for name in ("mean_outer", "aperture_outer"):
            lines[name][kind] = binned_correlation(mass, -features[name], true, bins)
        lines["predicted"][kind] = binned_correlation(mass, predicted, true, bins)
        lines["velocity"][kind] = binned_mean(true[heavy], predicted[heavy], np.linspace(-750, 750, 11))
    label = "correlation of $v$ with "
    run.figure("features", series(lines["mean_outer"], _MASS, label + "the 2.1′ disk", lines["aperture_outer"], _MASS, label + "the 2.1′ aperture", log_x=True))
    run.figure("predictions", series(lines["predicted"], _MASS, label + "the prediction", log_x=True))
    run.figure("velocities", series(lines["velocity"], r"true $v$ [km/s]", r"mean predicted $v$ [km/s]"))
    lightest = {kind: values[1][0] for kind, values in lines["mean_outer"].items()}
    summary = f"For the lightest halos, the noise-free disk temperature and the velocity correlate at {lightest['unfiltered kSZ']:.2f}."
    return summary, {"lightest_disk_correlation": lightest, "curves": lines}


def noise(bench: Bench) -> tuple[str, Result]:
    """Figure 5: v12 without noise, over realisations of it, and the null test. Also the baseline and the momentum."""
    scene, count = bench.clusters, bench.run.cfg.study.realisations
    estimate, z = bench.pairs(scene), scene.catalog.z
    true, clean = estimate.curve(), estimate.curve(bench.predict(scene).v_los)
    curves: dict[str, list[PairwiseCurve]] = {name: [] for name in (bench.model.name, "tau", "momentum over tau")}
    nulls = []
    for draw in bench.noises(count):
        for signed in (draw, -draw):
            prediction = bench.predict(scene, signed)
            momentum = momentum_values(np.asarray(prediction.temperature), z) / -ksz_temperature(np.mean(np.asarray(prediction.tau)), 1.0)
            baseline = bench.predict(scene, signed, bench.model.baseline).v_los
            for name, values in {"tau": baseline, "momentum over tau": momentum, bench.model.name: prediction.v_los}.items():
                curves[name].append(estimate.curve(values))
        nulls.append(estimate.curve(bench.model.from_maps(scene, draw, _NOISY).v_los))

    result: Result = {"r_mpc_h": true.radii, "true_v12_kms": true.values, "ksz": bench.compare(clean, true.values, np.inf)}
    result[_NOISY] = {name: _over_realisations(bench, own, true.values) for name, own in curves.items()}
    null = replace(_mean(nulls), covariance=_mean(nulls).covariance / count).test()
    result["null"] = null and {"chi2": null.chi2, "dof": null.dof, "p_value": null.p_value}
    shown = {"true": true, "kSZ alone": clean, f"mean of {count} noisy skies": _mean(curves[bench.model.name][::2]), "null test": _mean(nulls)}
    pulls = {name: (c.radii, (c.values - (name != "null test") * true.values) / c.errors, None) for name, c in shown.items()}
    bench.run.figure("v12", series({n: (c.radii, c.values, c.errors) for n, c in shown.items()}, SEPARATION, V12, pulls, SEPARATION, r"difference from the truth [$\sigma$]"))
    best = result[_NOISY][bench.model.name]
    summary = (
        f"Predicted over true v12 is {result['ksz']['ratio']:.3f} without noise, and {best['ratio']:.3f} ± "
        f"{best['ratio_err']:.3f} with it, where one sky has S/N = {best['snr_paper']:.1f}."
    )
    return summary, result


def features(bench: Bench) -> tuple[str, Result]:
    """Figure 6: the errors of v12 when the trees are trained again without each feature."""
    run, scene = bench.run, bench.clusters
    settings, (train, validation, _) = tree_settings(run), highres.pure_scenes(run)
    if settings is None:
        raise InputError("study=features leaves features out of trees; use model=lightgbm")
    estimate, (draw,), result, lines = bench.pairs(scene), bench.noises(1), {}, {}
    for left_out in ("nothing", *settings.features):
        log.info("Training without %s", left_out)
        fewer = replace(settings, features=[name for name in settings.features if name != left_out])
        model, _ = training.fit(train, validation, highres.telescope(run), fewer, run.rng("trees"), [_NOISY], bench.model.filter)
        curve = estimate.curve(bench.predict(scene, draw, model).v_los)
        shown = (curve.radii > 40 * run.cosmology.h) & (curve.radii < 80 * run.cosmology.h)
        lines[f"without {left_out}"], result[left_out] = (curve.radii[shown], curve.errors[shown], None), curve.errors[shown].mean()
    run.figure("errors", series(lines, SEPARATION, r"error of $v_{12}$ [km/s]"))
    return f"Leaving out {max(result, key=lambda name: result[name])} gives the largest errors.", {"error_kms_without": result}


def miscentring(bench: Bench) -> tuple[str, Result]:
    """Figures 7 and 8: centres from the brightest galaxy, and from the thermal SZ peak near it."""
    moved = miscentre(bench.clusters.catalog, bench.run.rng("centres"))
    y_map = bench.halos.sky.with_values(bench.sky.compton_y(bench.halos.sky))
    catalogs = {"true centres": bench.clusters.catalog, "miscentred": moved, "recentred": recentre(moved, y_map)}
    result = bench.variants({name: bench.sample(catalog) for name, catalog in catalogs.items()})
    return f"Miscentring moves v12 by {result['miscentred']['shift']:+.1%}, or {result['recentred']['shift']:+.1%} after recentring.", result


def mass_scatter(bench: Bench) -> tuple[str, Result]:
    """Figures 9 and 10: masses with errors, and the sample selected again on them."""
    scattered = scatter_masses(bench.halos.catalog, bench.run.cfg.study.sigma, bench.run.rng("masses"))
    result = bench.variants({"true masses": bench.clusters, "scattered": bench.sample(scattered)})
    return f"Mass scatter moves v12 by {result['scattered']['shift']:+.1%}.", result


def other_gas(bench: Bench) -> tuple[str, Result]:
    """Figure 11: the other gas model's sky, read by the checkpoint and by trees trained on that gas."""
    run = bench.run
    gas = next(name for name in GAS_MODELS if name != run.cfg.mock.highres.gas)
    other = Bench(run, bench.model, highres.HighresSky(run, "test", gas))
    train, validation, _ = highres.pure_scenes(run, gas)
    own, _ = training.fit(train, validation, highres.telescope(run), tree_settings(run), run.rng("trees"), [_NOISY], bench.model.filter)
    models = {"the checkpoint": bench.model, f"trained on {gas}": own}
    estimate, curves = other.pairs(other.clusters), {name: list[PairwiseCurve]() for name in models}
    for draw in other.noises(run.cfg.study.realisations):
        for name, model in models.items():
            curves[name] += [estimate.curve(other.predict(other.clusters, signed, model).v_los) for signed in (draw, -draw)]
    true = estimate.curve().values
    result = {name: _over_realisations(other, own_curves, true) for name, own_curves in curves.items()}
    run.figure("shifts", series({name: other.fraction(_mean(c), true) for name, c in curves.items()}, SEPARATION, _FRACTION))
    ratios = " and ".join(f"{row['ratio']:.2f} ({name})" for name, row in result.items())
    return f"On the {gas} gas model's sky, predicted over true v12 is {ratios}.", result


def _mean(curves: list[PairwiseCurve]) -> PairwiseCurve:
    """The mean curve, with the covariance of one."""
    return replace(curves[0], values=np.mean([c.values for c in curves], 0), covariance=np.mean([c.covariance for c in curves], 0))


def _over_realisations(bench: Bench, curves: list[PairwiseCurve], true: Array) -> Result:
    """`curves` alternate between + noise and − noise. The ratio's error is that of the mean over those pairs."""
    ratios = [bench.compare(_mean(curves[i : i + 2]), true)["ratio"] for i in range(0, len(curves), 2)]
    single = [bench.compare(curve, true) for curve in curves]
    return {
        "ratio": np.mean(ratios), "ratio_err": np.std(ratios, ddof=1) / np.sqrt(len(ratios)),
        "snr": np.mean([row["ratio"] / row["ratio_err"] for row in single]),
        "snr_paper": np.mean([row["snr_paper"] for row in single]), "v12_kms": _mean(curves).values,
    }  # fmt: skip


_STUDIES: dict[str, Callable[[Bench], tuple[str, Result]]] = {
    study.__name__: study for study in (correlation, noise, features, miscentring, mass_scatter, other_gas)
}
