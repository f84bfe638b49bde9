"""`ksznet study`: the tests of Gong & Bean (2024), on the high-resolution mock."""

from typing import Any

from ksznet.analysis.studies.bench import Bench
from ksznet.analysis.studies.registry import run_study
from ksznet.config.jobs import StudyJob
from ksznet.errors import InputError
from ksznet.models.registry import load_model
from ksznet.models.trees.model import MapModel
from ksznet.report.studies import figures
from ksznet.runs.inputs import scenes
from ksznet.runs.session import Run


def main(run: Run[StudyJob]) -> dict[str, Any]:
    """Write one study's numbers and figures."""
    study = run.settings.study
    result = run_study(study.name, _bench(run), realisations=study.realisations, sigma=study.sigma)
    for name, figure in figures(result).items():
        run.figure(name, figure)
    return run.finish(result.summary, result)


def _bench(run: Run[StudyJob]) -> Bench:
    settings = run.settings
    run.request.refuse(["catalog", "map"], "the studies run on the mock")
    model = load_model(settings.checkpoint or "lightgbm")
    if not isinstance(model, MapModel):
        raise InputError(f"{settings.checkpoint} predicts from galaxies; the studies need a model=lightgbm checkpoint")
    return Bench(
        model=model,
        sky=scenes.halo_sky(run),
        recipe=scenes.scene_recipe(settings),
        edges=settings.pairwise.edges,
        trees=scenes.tree_settings(settings),
    )
