"""`ksznet evaluate`: predict velocities, and score them beside the baselines where the truth is known."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from ksznet.catalog import Catalog
from ksznet.errors import InputError, blaming
from ksznet.io.boxes import write_points
from ksznet.io.catalogs import header_cards, write_catalog
from ksznet.io.checkpoints import load_checkpoint
from ksznet.io.resources import checkpoint_path
from ksznet.models.base import Prediction, VelocityModel
from ksznet.models.linear import CubeLinearModel, LinearModel
from ksznet.models.registry import MAP_MODELS, NETWORKS, load_model, model_class
from ksznet.models.trees.features import Scene
from ksznet.models.trees.model import MapModel
from ksznet.physics.constants import Array
from ksznet.report import velocities as figures
from ksznet.stats.scores import scores
from ksznet.velocity.clusters import can_trace
from ksznet.velocity.split import shares_objects, split_box
from ksznet.velocity.volume import survey_volume
from ksznet.workflows import highres, inputs
from ksznet.workflows.config import plain
from ksznet.workflows.datasets import Targets, mock_part, refuse_sky_options, user_box
from ksznet.workflows.session import Run

log = logging.getLogger(__name__)
Baselines = dict[str, tuple[slice, Array]]  # the rows that each other model predicts, and its velocities for them
_T21_ON_A_SURVEY = 4000  # targets; its fine cubes are slow to cut there


def main(run: Run) -> dict[str, Any]:
    cfg = run.cfg
    if cfg.checkpoint is None and cfg.model.name in (*NETWORKS, *MAP_MODELS):
        raise InputError(f"model={cfg.model.name} needs trained weights; give checkpoint=FILE, or use model=linear")
    if cfg.catalog.path and cfg.data.get("path"):
        raise InputError("give either a sky catalogue (catalog.path) or a periodic box (data.path), not both")
    model = _stored_model(run) if cfg.checkpoint else configured_model(run)
    if isinstance(model, MapModel):
        targets = scene_targets(run, model, _scene(run))
    elif cfg.catalog.path or (cfg.galaxies.path and cfg.data.kind == "box"):
        run.refuse(["map"], "this model predicts from galaxies")
        targets = _sky_targets(run)
    else:
        refuse_sky_options(run)
        targets = _unseen(run, model, user_box(run)) if cfg.data.get("path") else mock_part(run, "test").load()
    return predict_and_score(run, model, targets, {})


def configured_model(run: Run) -> Any:
    settings = plain(run.cfg.model)
    return model_class(settings.pop("name"))(**settings)


def predict_and_score(run: Run, model: VelocityModel, targets: Targets, more: dict[str, Any]) -> dict[str, Any]:
    """Write velocities.fits and the result. `more` joins the result's keys."""
    context, name = targets.context, str(model.provenance.model)
    log.info("Predicting %d velocities with %s", len(context), name)
    with blaming(run.cfg.get("checkpoint") or f"model={name}"):
        prediction = model.predict(context)
        if not np.isfinite(prediction.v_los).all():
            raise InputError("its velocities are not finite, so its training diverged; lower model.learning_rate")
    if not run.is_main:
        return {}
    if name == "flownet" and not can_trace(context):
        run.note("The galaxies alone were used: the clusters lack masses, are few, or cover only part of the volume.")
    true = context.v_true
    _write(run, model, targets, prediction)
    result: dict[str, Any] = {"model": name, "n_objects": len(context), "provenance": model.provenance}
    others = _baselines(context, model, scored=true is not None)

    if true is None:
        summary = (
            f"Predicted the velocities of {len(context):,} objects, with an rms of {prediction.v_los.std():.0f} km/s."
        )
    else:
        result |= _score(run, name, prediction, others, true)
        beside = ", ".join(f"{key} {value['r']:.3f}" for key, value in result["baselines"].items())
        summary = (
            f"{name} reaches r = {result['r']:.3f}, with a residual of {result['residual_kms']:.0f} km/s, "
            f"on {result['n_scored']:,} objects (baselines: {beside})."
        )
    if isinstance(targets.objects, Catalog) and "linear_t21" in others:
        rows, v = others["linear_t21"]
        run.figure("against_t21", figures.against_model("linear_t21", v, name, prediction.v_los[rows]))
    return run.finish(summary, result | more)


def _score(run: Run, name: str, prediction: Prediction, others: Baselines, true: Array) -> dict[str, Any]:
    """Scores on the objects whose true velocity is known, and their figure."""
    panels = {}
    for key, (rows, velocities) in ({name: (slice(None), prediction.v_los)} | others).items():
        known = np.isfinite(true[rows])
        panels[key] = (true[rows][known], velocities[known])
    run.figure("velocities", figures.against_truth(panels))
    table = {key: {"n_scored": len(t), **scores(v, t)} for key, (t, v) in panels.items()}
    result: dict[str, Any] = table.pop(name)
    if prediction.v_los_err is not None:
        result["coverage_68"] = np.sum(np.abs(prediction.v_los - true) < prediction.v_los_err) / result["n_scored"]
    return result | {"baselines": table}


def _baselines(context: Any, asked: VelocityModel, scored: bool) -> Baselines:
    models: dict[str, tuple[VelocityModel, slice]] = {}
    if isinstance(asked, MapModel):
        models["tau"] = (asked.baseline, slice(None))
    else:
        if scored:
            models["linear"] = (LinearModel(), slice(None))
        stride = 1 if context.observer is None else -(-len(context) // _T21_ON_A_SURVEY)
        models["linear_t21"] = (CubeLinearModel(), slice(None, None, stride))
    name = asked.provenance.model
    return {
        key: (rows, model.predict(context.select(rows)).v_los) for key, (model, rows) in models.items() if key != name
    }


def _write(run: Run, model: VelocityModel, targets: Targets, prediction: Prediction) -> None:
    path, objects, true = run.output("velocities.fits"), targets.objects, targets.context.v_true
    if isinstance(objects, Catalog):
        if prediction.tau is not None:
            objects = replace(objects, temperature=prediction.temperature).with_columns({"tau": prediction.tau})
        write_catalog(path, objects.with_velocities(prediction.v_los, model.provenance, prediction.v_los_err))
    else:
        columns = {"v_los": prediction.v_los, "v_los_err": prediction.v_los_err, "v_true": true}
        known = {name: values for name, values in columns.items() if values is not None}
        write_points(path, objects, known, header_cards(run.cosmology, model.provenance))


def _stored_model(run: Run) -> VelocityModel:
    """The checkpoint's model. It fixes its own settings, so options that contradict them are refused."""
    stored = load_checkpoint(checkpoint_path(run.cfg.checkpoint))["ksznet"]
    for option, value in plain(run.cfg.model).items():
        given = run.given(f"model.{option}") or (
            option == "name" and any(o.startswith("model=") for o in run.overrides)
        )
        if given and value != (own := stored["model"] if option == "name" else stored["settings"].get(option)):
            raise InputError(
                f"{run.cfg.checkpoint} was trained with model.{option}={own}, not {value}; drop that option"
            )
    return load_model(run.cfg.checkpoint, run.hardware if stored["model"] in NETWORKS else None)


def scene_targets(run: Run, model: MapModel, scene: Scene) -> Targets:
    scene = scene.select(
        run.cuts.record("the catalogue", "outside the model's masses and redshifts", model.covers(scene.catalog))
    )
    return Targets(scene, scene.catalog)


def _scene(run: Run) -> Scene:
    run.refuse(["galaxies"], "this model predicts from a map")
    if run.cfg.catalog.path or run.cfg.map.path:
        scene = highres.user_scene(run)
        return replace(scene, catalog=_with_truth(scene.catalog))
    if run.cfg.data.kind != "map":
        raise InputError(
            "this checkpoint reads a CMB map; give catalog.path and map.path, or data=pairwise for the mock"
        )
    return highres.mock_observation(run)


def _sky_targets(run: Run) -> Targets:
    clusters = _with_truth(inputs.catalog(run))
    volume = survey_volume(*inputs.survey(run), clusters)
    return Targets(volume, clusters).select(
        run.cuts.record("the catalogue", "outside the galaxy survey", volume.observed)
    )


def _with_truth(clusters: Catalog) -> Catalog:
    """Velocities that a user's catalogue already holds are the truth, unless ksznet predicted them."""
    own = clusters.v_true is None and clusters.provenance.source in ("truth", "unknown")
    true = clusters.v_los if own else clusters.v_true
    return replace(clusters, v_true=true if true is not None and np.isfinite(true).sum() > 2 else None)


def _unseen(run: Run, model: VelocityModel, targets: Targets) -> Targets:
    """Only the test part, if this is the box that the model was trained on."""
    domain, positions = getattr(model, "domain", None), targets.context.targets
    if not (domain and domain.split and shares_objects(domain.split["fingerprint"], targets.context.clusters)):
        return targets
    test = split_box(positions, targets.context.mesh.lengths[0], domain.split["buffer_mpc_h"])["test"]
    keep = np.isin(np.arange(len(positions)), test)
    return targets.select(
        run.cuts.record("the box", "not in the test part of the box that trained the checkpoint", keep)
    )
