"""`ksznet evaluate`: predict velocities, and score them beside the baselines where the truth is known."""

from functools import partial
from pathlib import Path
from typing import Any

from ksznet.analysis.evaluation import Evaluation, evaluate
from ksznet.cards import header_cards
from ksznet.catalog import Catalog
from ksznet.config.jobs import EvaluateJob, SurveyJob
from ksznet.errors import blaming
from ksznet.io.boxes import write_points
from ksznet.io.catalogs import write_catalog
from ksznet.report.velocities import evaluation_figures
from ksznet.runs.inputs.datasets import galaxy_targets, map_targets
from ksznet.runs.inputs.models import model_of
from ksznet.runs.inputs.twins import twin_of
from ksznet.runs.session import Run


def main(run: Run[EvaluateJob]) -> dict[str, Any]:
    """Write velocities.fits, and the scores if there are any."""
    model = model_of(run)
    targets = map_targets(run) if model.provenance.source == "map" else galaxy_targets(run)
    if targets.survey is None:
        run.request.refuse(["twin"], "only a galaxy survey from files gets a twin")
    twin = partial(twin_of, run) if run.settings.twin.enabled and run.is_main else None
    with blaming(run.settings.checkpoint or f"model={model.provenance.model}"):
        evaluation = evaluate(model, targets, run.cuts, twin)
    return publish(run, evaluation, findings=evaluation)


def publish(run: Run[SurveyJob], evaluation: Evaluation, findings: Any) -> dict[str, Any]:
    """Write an evaluation's velocities and figures, and finish the run with `findings` as its result."""
    if not run.is_main:
        return {}
    for note in evaluation.prediction.notes:
        run.note(note)
    _write_velocities(run.output("velocities.fits"), evaluation)
    for name, figure in evaluation_figures(evaluation):
        run.figure(name, figure)
    return run.finish(evaluation.summary, findings, evaluation.cosmology)


def _write_velocities(path: Path, evaluation: Evaluation) -> None:
    objects = evaluation.objects
    if isinstance(objects, Catalog):
        write_catalog(path, objects)
        return
    columns = {
        "v_los": evaluation.prediction.v_los,
        "v_los_err": evaluation.prediction.v_los_err,
        "v_true": evaluation.targets.context.v_true,
    }
    known = {name: values for name, values in columns.items() if values is not None}
    write_points(path, objects, known, header_cards(evaluation.cosmology, evaluation.provenance))
