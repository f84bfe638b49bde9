"""`ksznet study`: the tests of Gong & Bean (2024), on the high-resolution mock."""

import logging
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from ksznet.analysis.pairwise import PairwiseCurve, momentum_values
from ksznet.analysis.recentring import recentre
from ksznet.commands.testbench import FRACTION, NOISY, Bench, Result, mean_curve, over_realisations
from ksznet.config.jobs import StudyJob
from ksznet.errors import InputError
from ksznet.mocks.highres import GAS_MODELS
from ksznet.mocks.systematics import miscentre, scatter_masses
from ksznet.models.registry import load_model
from ksznet.models.trees import training
from ksznet.models.trees.features import Filtered, measure
from ksznet.models.trees.model import MapModel
from ksznet.physics.gas import ksz_temperature
from ksznet.report.pairwise import SEPARATION, V12, series
from ksznet.runs.inputs import scenes
from ksznet.runs.session import Run
from ksznet.stats.profiles import binned_correlation, binned_mean

log = logging.getLogger(__name__)
_MASS = r"$M_{500}$ [$M_\odot/h$]"


def main(run: Run[StudyJob]) -> Result:
    model = load_model(run.settings.checkpoint or "lightgbm")
    if not isinstance(model, MapModel):
        raise InputError(
            f"{run.settings.checkpoint} predicts from galaxies; the studies need a model=lightgbm checkpoint"
        )
    bench = Bench(run, model, scenes.HighresSky(run, "test", run.settings.mock.highres.gas))
    model.check(bench.halos)
    summary, result = _STUDIES[run.settings.study.name](bench)
    return run.finish(summary, {"study": run.settings.study.name, "n_objects": len(bench.clusters)} | result)


def correlation(bench: Bench) -> tuple[str, Result]:
    """Figures 2 to 4: how the features and the predictions follow the true velocity, by mass and kind of noise."""
    run, model, mass = bench.run, bench.model, bench.halos.catalog.require("m500")
    chance = np.minimum(1, (mass / 1e14) ** 1.5 * 3)  # thins the many light halos
    scene = bench.halos.select(run.rng("thin").random(len(mass)) < chance)
    scene = scene.select(scene.clear & model.covers(scene.catalog))
    mass, true = scene.catalog.require("m500"), np.asarray(scene.v_true)
    bins, heavy = np.geomspace(mass.min(), 5e14, 11), mass > scenes.map_data(run).test_min_mass
    pure = measure(replace(scene, sky=bench.sky.pure), Filtered(bench.sky.pure.values, None))["mean_outer"]
    lines: dict[str, dict[str, Any]] = {name: {} for name in ("mean_outer", "aperture_outer", "predicted", "velocity")}
    observed = training.observations(model, scene, scenes.telescope(run), run.rng("study", 0), apertures=True)
    for kind, _, (features, *_) in observed:
        predicted = model.conditions[kind].calibrations[model.name].apply(model.raw(features), mass)[0]
        for name in ("mean_outer", "aperture_outer"):
            lines[name][kind] = binned_correlation(mass, -features[name], true, bins)
        lines["predicted"][kind] = binned_correlation(mass, predicted, true, bins)
        lines["velocity"][kind] = binned_mean(true[heavy], predicted[heavy], np.linspace(-750, 750, 11))
    lines["mean_outer"]["unfiltered kSZ"] = binned_correlation(mass, -pure, true, bins)
    names = {"mean_outer": "the 2.1′ disk", "aperture_outer": "the 2.1′ aperture", "predicted": "the prediction"}
    disk, aperture, prediction = ((lines[key], _MASS, f"correlation of $v$ with {name}") for key, name in names.items())
    run.figure("features", series(disk, aperture, log_x=True))
    run.figure("predictions", series(prediction, log_x=True))
    run.figure("velocities", series((lines["velocity"], r"true $v$ [km/s]", r"mean predicted $v$ [km/s]")))
    lightest = {kind: values[1][0] for kind, values in lines["mean_outer"].items()}
    summary = (
        f"For the lightest halos, the noise-free filtered disk and the velocity correlate at {lightest['ksz']:.2f}."
    )
    return summary, {"lightest_disk_correlation": lightest, "curves": lines}


def noise(bench: Bench) -> tuple[str, Result]:
    """Figure 5: v12 without noise, over realisations of it, and the null test. Also the baseline and the momentum."""
    scene, count = bench.clusters, bench.run.settings.study.realisations
    estimate, z = bench.pairs(scene), scene.catalog.z
    true, clean = estimate.curve(), estimate.curve(bench.predict(scene).v_los)
    curves: dict[str, list[PairwiseCurve]] = {name: [] for name in (bench.model.name, "tau", "momentum over tau")}
    nulls = []
    for draw in bench.noises(count):
        for signed in (draw, -draw):
            prediction, baseline = (bench.predict(scene, signed, m) for m in (bench.model, bench.model.baseline))
            per_kms = -ksz_temperature(np.mean(np.asarray(prediction.tau)), 1.0)
            momentum = momentum_values(np.asarray(prediction.temperature), z) / per_kms
            estimates = {"tau": baseline.v_los, "momentum over tau": momentum, bench.model.name: prediction.v_los}
            for name, values in estimates.items():
                curves[name].append(estimate.curve(values))
        nulls.append(estimate.curve(bench.model.from_maps(scene, draw, NOISY).v_los))

    result: Result = {
        "r_mpc_h": true.radii,
        "true_v12_kms": true.values,
        "ksz": bench.compare(clean, true.values, np.inf),
    }
    result[NOISY] = {name: over_realisations(bench, own, true.values) for name, own in curves.items()}
    null = replace(mean_curve(nulls), covariance=mean_curve(nulls).covariance / count).test()
    result["null"] = null and {"chi2": null.chi2, "dof": null.dof, "p_value": null.p_value}
    shown = {
        "true": true,
        "kSZ alone": clean,
        f"mean of {count} noisy skies": mean_curve(curves[bench.model.name][::2]),
        "null test": mean_curve(nulls),
    }
    pulls = {
        name: (c.radii, (c.values - (name != "null test") * true.values) / c.errors, None) for name, c in shown.items()
    }
    points = {name: (c.radii, c.values, c.errors) for name, c in shown.items()}
    bench.run.figure("v12", series((points, SEPARATION, V12), (pulls, SEPARATION, r"offset from expected [$\sigma$]")))
    best = result[NOISY][bench.model.name]
    summary = (
        f"Predicted over true v12 is {result['ksz']['ratio']:.3f} without noise, and {best['ratio']:.3f} ± "
        f"{best['ratio_err']:.3f} with it, where one sky has S/N = {best['snr_paper']:.1f}."
    )
    return summary, result


def features(bench: Bench) -> tuple[str, Result]:
    """Figure 6: the errors of v12 when the trees are trained again without each feature."""
    run, scene = bench.run, bench.clusters
    settings, (train, validation) = scenes.tree_settings(run), islice(scenes.pure_scenes(run), 2)
    if settings is None:
        raise InputError("study=features leaves features out of trees; use model=lightgbm")
    estimate, (draw,), result, lines = bench.pairs(scene), bench.noises(1), {}, {}
    for left_out in ("nothing", *settings.features):
        log.info("Training without %s", left_out)
        fewer = replace(settings, features=[name for name in settings.features if name != left_out])
        model, _ = training.fit(
            train, validation, scenes.telescope(run), fewer, run.rng("trees"), [NOISY], bench.model.filter
        )
        curve = estimate.curve(bench.predict(scene, draw, model).v_los)
        shown = (curve.radii > 40 * bench.cosmology.h) & (curve.radii < 80 * bench.cosmology.h)
        lines[f"without {left_out}"] = (curve.radii[shown], curve.errors[shown], None)
        result[left_out] = curve.errors[shown].mean()
    run.figure("errors", series((lines, SEPARATION, r"error of $v_{12}$ [km/s]")))
    worst = max(result, key=lambda name: result[name])
    return f"Leaving out {worst} gives the largest errors.", {"error_kms_without": result}


def miscentring(bench: Bench) -> tuple[str, Result]:
    """Figures 7 and 8: centres from the brightest galaxy, and from the thermal SZ peak near it."""
    moved = miscentre(bench.clusters.catalog, bench.run.rng("centres"))
    y_map = bench.halos.sky.with_values(bench.sky.compton_y(bench.halos.sky))
    catalogs = {"true centres": bench.clusters.catalog, "miscentred": moved, "recentred": recentre(moved, y_map)}
    result = bench.variants({name: bench.sample(catalog) for name, catalog in catalogs.items()})
    before, after = (result[name]["shift"] for name in ("miscentred", "recentred"))
    return f"Miscentring moves v12 by {before:+.1%}, or by {after:+.1%} after recentring.", result


def mass_scatter(bench: Bench) -> tuple[str, Result]:
    """Figures 9 and 10: masses with errors, and the sample selected again on them."""
    scattered = scatter_masses(bench.halos.catalog, bench.run.settings.study.sigma, bench.run.rng("masses"))
    result = bench.variants({"true masses": bench.clusters, "scattered": bench.sample(scattered)})
    return f"Mass scatter moves v12 by {result['scattered']['shift']:+.1%}.", result


def other_gas(bench: Bench) -> tuple[str, Result]:
    """Figure 11: the other gas model's sky, read by the checkpoint and by trees trained on that gas."""
    run = bench.run
    gas = next(name for name in GAS_MODELS if name != run.settings.mock.highres.gas)
    other = Bench(run, bench.model, scenes.HighresSky(run, "test", gas))
    train, validation = islice(scenes.pure_scenes(run, gas), 2)
    own, _ = training.fit(
        train,
        validation,
        scenes.telescope(run),
        scenes.tree_settings(run),
        run.rng("trees"),
        [NOISY],
        bench.model.filter,
    )
    models = {"the checkpoint": bench.model, f"trained on {gas}": own}
    estimate, curves = other.pairs(other.clusters), {name: list[PairwiseCurve]() for name in models}
    for draw in other.noises(run.settings.study.realisations):
        for name, model in models.items():
            curves[name] += [
                estimate.curve(other.predict(other.clusters, signed, model).v_los) for signed in (draw, -draw)
            ]
    true = estimate.curve().values
    result = {name: over_realisations(other, own_curves, true) for name, own_curves in curves.items()}
    fractions = {name: other.fraction(mean_curve(own_curves), true) for name, own_curves in curves.items()}
    run.figure("shifts", series((fractions, SEPARATION, FRACTION)))
    ratios = " and ".join(f"{row['ratio']:.2f} ({name})" for name, row in result.items())
    return f"On the {gas} gas model's sky, predicted over true v12 is {ratios}.", result


_STUDIES: dict[str, Callable[[Bench], tuple[str, Result]]] = {
    study.__name__: study for study in (correlation, noise, features, miscentring, mass_scatter, other_gas)
}
