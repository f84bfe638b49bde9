"""What the checks share: their rows, their test seeds, and the trained models."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import ksznet
from ksznet.workflows import config
from ksznet.workflows.folder import Folder
from ksznet.workflows.session import Run

OUTPUT = Path(os.environ.get("VALIDATION_OUT", "outputs/validation"))
SEEDS = (101, 102, 103)  # training and tuning used seed 0
# Public data that some checks read if they are there; docs/validation.md lists the files.
DATA = Path(os.environ.get("KSZNET_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
BOSS_MASKS = [DATA / "maps" / f"DR12v5_CMASS_{cap}_mask.fits" for cap in ("North", "South")]
HAS_BOSS = all(mask.exists() for mask in BOSS_MASKS)
SURVEY = ["data=survey", *([f"mock.survey.footprint=[{','.join(map(str, BOSS_MASKS))}]"] if HAS_BOSS else [])]


class Row(NamedTuple):
    """One line of a check. `passed` is None for a figure that has no target."""

    label: str
    text: str
    passed: bool | None = None


Check = Callable[[], Iterator[Row]]


def within(label: str, values: float | Sequence[float], low: float, high: float) -> Row:
    return Row(label, f"{spread(values)} (target {low:g} to {high:g})", bool(low <= np.mean(values) <= high))


def spread(values: float | Sequence[float], digits: int = 3) -> str:
    """The mean, with its standard error if there are several values."""
    error = f" ± {np.std(values, ddof=1) / np.sqrt(np.size(values)):.{digits}f}" if np.size(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{error}"


def session(seed: int, *overrides: str) -> Run:
    """A run that gives access to the cached mocks, and writes nothing."""
    cfg = config.load("evaluate", [f"seed={seed}", *overrides])
    return Run("evaluate", cfg, overrides, Folder.open("evaluate", cfg))


def command(name: str, *words: str) -> dict[str, Any]:
    """Run a command, or reuse its result."""
    return ksznet.run(*words, f"out={OUTPUT / name}", "wandb.mode=disabled")


def survey_checkpoint(model: str) -> str:
    """`model` trained on survey mocks, as a user would train it for a survey."""
    sizes = ["trainer.boxes=2", "trainer.max_epochs=2"] if model == "cnn3d" else ["trainer.boxes=2", "trainer.views=1"]
    return command(f"survey-{model}", "train", f"model={model}", *SURVEY, *sizes)["checkpoint"]
