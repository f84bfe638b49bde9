"""Starting one run, or a sweep of them through a Hydra launcher."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from ksznet.errors import InputError
from ksznet.io.resources import bundled
from ksznet.workflows import config
from ksznet.workflows.commands import COMMANDS
from ksznet.workflows.folder import Folder

log = logging.getLogger(__name__)


def run(command: str, *overrides: str) -> dict[str, Any]:
    """Do what `ksznet COMMAND OVERRIDES…` does, and return the contents of its result.json."""
    if command not in COMMANDS:
        raise InputError(f"there is no command '{command}'; choose from {', '.join(COMMANDS)}")
    return execute(command, config.load(command, overrides), overrides)


def execute(command: str, cfg: DictConfig, overrides: Sequence[str]) -> dict[str, Any]:
    """Run a command, unless its folder already holds the result."""
    folder = Folder.open(command, cfg)
    if (result := folder.finished()) is not None:
        log.info("%s\nThis result was already in %s; overwrite=true computes it again.", result["summary"], folder.path)
        return result
    if cfg.threads:  # read when the numerical libraries load
        os.environ.update(
            dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(cfg.threads))
        )
    from ksznet.workflows.session import Run

    with warnings.catch_warnings(), Run(command, cfg, overrides, folder) as session:
        warnings.filterwarnings(
            "ignore", module="pytorch_lightning|lightning_fabric|torchmetrics"
        )  # advice for developers
        return import_module(f"ksznet.workflows.{command}").main(session)


def sweep(command: str, *overrides: str) -> None:
    """One run for each combination of the comma-separated values, each in its own folder under `out`."""
    import hydra

    launcher = [override for override in overrides if config.option_name(override).startswith("hydra")]
    out = next((o.partition("=")[2] for o in overrides if config.option_name(o) == "out"), f"outputs/{command}-sweep")
    axes = [config.sweep_values(o) for o in overrides if o not in launcher and config.option_name(o) != "out"]
    jobs = []
    for number, words in enumerate(product(*axes)):
        varied = ",".join(word for word, axis in zip(words, axes, strict=True) if len(axis) > 1)
        name = f"{number}-" + re.sub(r"[^\w.,=+-]+", "_", varied)[-100:]
        jobs.append([*words, f"out={Path(out) / name}"])
        Folder.open(command, config.load(command, jobs[-1]))  # every mistake shows before the first job starts

    def job(cfg: DictConfig) -> None:
        try:
            run(command, *jobs[cfg.job])
        except InputError as error:
            raise SystemExit(f"ksznet: error: {error}") from None

    scratch = config.quote(f"out={Path(out).expanduser() / '.sweep'}").replace("out=", "hydra.sweep.dir=", 1)
    arguments, sys.argv = sys.argv, [sys.argv[0], "-m", f"job=range({len(jobs)})", scratch, *launcher]
    try:
        hydra.main(str(bundled("conf")), "sweep", version_base="1.3")(job)()
    finally:
        sys.argv = arguments
