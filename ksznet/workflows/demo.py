"""`ksznet demo`: Tanimura et al. (2022) from end to end on the mock, through the same commands that users run."""

import logging
from pathlib import Path
from typing import Any

from ksznet.report.stacks import gas_fractions
from ksznet.workflows.config import as_override, derive
from ksznet.workflows.folder import CONFIG
from ksznet.workflows.launch import execute
from ksznet.workflows.session import Run

log = logging.getLogger(__name__)
_FROM_THE_STACK = (
    "n_objects", "radii", "radii_unit", "profile_unit", "profile_uk", "covariance", "chi2", "dof", "p_value", "snr",
    "snr_template", "f_gas", "f_gas_err", "injected_f_gas", "injected_profile_uk", "nulls",
)  # fmt: skip
_BRIEF = {"nulls.random_positions": 0, "nulls.shuffles": 0, "nulls.simulated_cmb": False, "stack.image": False}
_PAPER = {"stack.bins": [0, 2, 4, 6, 8, 10], "stack.weights": "paper", "stack.estimator": "profile"}


def main(run: Run) -> dict[str, Any]:
    files = _step(run, "mock", "simulate", {})["files"]
    trained = _step(run, "train", "train", {})
    box = _step(run, "box", "evaluate", {"checkpoint": trained["checkpoint"]}, "data=rsd")
    survey = {
        "catalog.path": files["clusters"],
        "galaxies.path": files["galaxies"],
        "galaxies.randoms": files["randoms"],
    }
    if run.cfg.data.kind == "survey":  # then the training's test part is the mock survey, and is already predicted
        cnn = _folder(run, "train")
    else:
        _step(run, "cnn", "evaluate", {"checkpoint": trained["checkpoint"]} | survey, "data=rsd")
        cnn = _folder(run, "cnn")
    best = _step(run, "best", "evaluate", {"checkpoint": "best_rsd"} | survey, "data=rsd")

    sky = {"map.path": files["maps"][0], "map.mask": files["mask"], "catalog.path": str(cnn / "velocities.fits")}
    checks = {"map.halves": files["halves"] or None, "gas.injected": run.cfg.mock.sky.f_gas}
    more = {"catalog.path": str(_folder(run, "best") / "velocities.fits"), "map.other_paths": files["maps"][1:]}
    stacks = {
        "the paper's method": _step(run, "stack-paper", "stack", sky | _BRIEF | _PAPER),
        "CNN, matched filter": (stack := _step(run, "stack", "stack", sky | checks)),
        "best model, all bands": _step(run, "stack-best", "stack", sky | _BRIEF | more),
    }
    estimates = {name: {key: result[key] for key in ("f_gas", "f_gas_err", "snr")} for name, result in stacks.items()}
    run.figure("f_gas", gas_fractions(estimates, run.cfg.mock.sky.f_gas))
    run.figures += [_folder(run, "box") / "velocities.png", *sorted(_folder(run, "stack").glob("*.png"), reverse=True)]

    summary = (
        f"On a mock box that it never saw, the CNN reaches r = {box['r']:.3f}; on the mock survey, the best model "
        f"reaches {best['r']:.3f}. The sky was given f_gas = {run.cfg.mock.sky.f_gas:g}, and the stacks find "
        + "; ".join(f"{row['f_gas']:.3f} ± {row['f_gas_err']:.3f} ({name})" for name, row in estimates.items())
        + "."
    )
    result = {name: box[name] for name in ("r", "residual_kms", "baselines")} | {"checkpoint": trained["checkpoint"]}
    return run.finish(summary, result | {name: stack[name] for name in _FROM_THE_STACK} | {"estimates": estimates})


def _step(run: Run, name: str, command: str, changes: dict[str, Any], *presets: str) -> dict[str, Any]:
    """Run a command in the folder `name`, with the demo's config and some `changes`."""
    log.info("\n== %s: ksznet %s ==", name, command)
    changes = changes | {"out": str(_folder(run, name))}
    shared = [word for word in run.overrides if word.startswith(("experiment=", "seed="))]
    words = [f"{key}={as_override(value)}" for key, value in changes.items()]
    return execute(command, derive(run.cfg, command, changes, presets), [*shared, *presets, *words])


def _folder(run: Run, name: str) -> Path:
    """A step's folder. Each step keeps track of its own files."""
    return run.output(CONFIG).parent / name
