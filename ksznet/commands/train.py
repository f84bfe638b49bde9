"""`ksznet train`: fit a model, then score it on a part that it never saw."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ksznet.analysis.evaluation import Evaluation, evaluate
from ksznet.commands.evaluate import publish
from ksznet.config.jobs import TrainJob
from ksznet.errors import blaming
from ksznet.io.results import INLINE
from ksznet.report.pairwise import importance
from ksznet.runs.inputs.datasets import training_set
from ksznet.runs.inputs.models import learner_of
from ksznet.runs.session import Run


@dataclass(frozen=True)
class Training:
    """The scores on the test part, the `report` of the fit, its `checkpoint`, and how a user's box was `split`."""

    evaluation: Evaluation = field(metadata=INLINE)
    report: dict[str, Any] = field(metadata=INLINE)
    checkpoint: Path
    split: dict[str, Any] | None


def main(run: Run[TrainJob]) -> dict[str, Any]:
    """Write the checkpoint, and the velocities and scores of the test part."""
    learner = learner_of(run)
    dataset = training_set(run, learner.buffer)
    if most := run.settings.trainer.validation_targets:
        dataset = dataset.with_validation_of(most)
    fit = learner.fit(dataset, run.output)
    test = dataset.test()
    with blaming(fit.checkpoint):
        evaluation = evaluate(fit.model, test, run.cuts)

    if fit.importance:
        run.figure("importance", importance(fit.importance))
    split = dataset.split and {name: value for name, value in dataset.split.items() if name != "fingerprint"}
    return publish(run, evaluation, Training(evaluation, fit.report, fit.checkpoint.resolve(), split))
