"""`ksznet demo`: Tanimura et al. (2022) from end to end on the mock, through the same commands that users run."""

import logging
from typing import Any

from ksznet.workflows.config import derive
from ksznet.workflows.launch import execute
from ksznet.workflows.session import Run

log = logging.getLogger(__name__)
_STACK_KEYS = (
    "radii", "radii_unit", "profile_unit", "profile_uk", "covariance", "chi2", "dof", "p_value", "snr", "snr_template",
    "f_gas", "f_gas_err", "injected_f_gas", "injected_profile_uk", "nulls",
)  # fmt: skip


def main(run: Run) -> dict[str, Any]:
    def step(name: str, command: str, changes: dict[str, Any], *presets: str) -> dict[str, Any]:
        log.info("\n== %s: ksznet %s ==", name, command)
        changes = changes | {"out": str(run.output(name)), "overwrite": False}
        words = [f"{key}={'[' + ','.join(v) + ']' if isinstance(v, list) else v}" for key, v in changes.items() if v]
        shared = [word for word in run.overrides if word.startswith(("experiment=", "seed="))]
        result = execute(command, derive(run.cfg, command, changes, presets), [*shared, *presets, *words])
        if name in ("box", "stack"):
            run.figures.extend(sorted(run.output(name).glob("*.png")))
        return result

    files = step("mock", "simulate", {})["files"]
    trained = step("train", "train", {})
    box = step("box", "evaluate", {"checkpoint": trained["checkpoint"]}, "data=rsd")
    survey = {
        "catalog.path": files["clusters"],
        "galaxies.path": files["galaxies"],
        "galaxies.randoms": files["randoms"],
    }
    step("survey", "evaluate", {"checkpoint": trained["checkpoint"]} | survey, "data=rsd")
    maps = {
        "catalog.path": str(run.output("survey") / "velocities.fits"), "map.path": files["maps"][0],
        "map.mask": files["mask"], "map.halves": files["halves"] or None, "gas.injected": run.cfg.mock.sky.f_gas,
    }  # fmt: skip
    stack = step("stack", "stack", maps)

    summary = (
        f"On a mock box that it never saw, the CNN reaches r = {box['r']:.3f} "
        f"(linear theory: {box['baselines']['linear']['r']:.3f}). {stack['summary']}"
    )
    result = {name: box[name] for name in ("r", "residual_kms", "baselines")} | {
        name: stack[name] for name in _STACK_KEYS
    }
    return run.finish(summary, result | {"n_objects": stack["n_objects"], "checkpoint": trained["checkpoint"]})
