"""Whole commands, with their start-up, figures and reports."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import measured
from benchmarks.timing import Line, clusters, timed
from ksznet.io.catalogs import write_catalog

_SURVEY = "catalog.path=m/clusters.fits galaxies.path=m/galaxies.fits galaxies.randoms=m/randoms.fits"
_COMMANDS = {
    "the mock: box, survey and sky": "simulate out=m",
    "velocities on the survey, linear theory, no twin": f"evaluate model=linear {_SURVEY} twin.enabled=false",
    "the same with its twin": f"evaluate model=linear {_SURVEY}",
    "velocities on the survey, `best_rsd`, no twin": f"evaluate checkpoint=best_rsd {_SURVEY} twin.enabled=false",
    "`best_rsd` with its twin": f"evaluate checkpoint=best_rsd {_SURVEY} out=v",
    "stack, gas fit, null tests": "stack catalog.path=v/velocities.fits map.path=m/map_217.fits map.mask=m/mask.fits",
    "LightGBM, with its mocks": "train model=lightgbm data=pairwise out=t",
    "LightGBM's prediction": "evaluate checkpoint=t/checkpoints/best.ckpt data=pairwise out=p",
    "pairwise": "pairwise catalog.path=p/velocities.fits",
}


def startup() -> Iterator[Line]:
    with TemporaryDirectory() as folder:
        write_catalog(Path(folder) / "c.fits", clusters(30_000))
        for words in ("--help", "stack --help", "inspect c.fits", "stack stack.wieghts=paper"):
            command = [sys.executable, "-m", "ksznet", *words.split()]
            seconds, _ = timed(partial(subprocess.run, command, cwd=folder, capture_output=True))
            yield Line(f"`ksznet {words}`", f"{seconds:.2f} s")


def commands() -> Iterator[Line]:
    for size, more in (("smoke", ["experiment=smoke"]), ("default", [])):
        with TemporaryDirectory() as folder:
            for job, words in _COMMANDS.items():
                arguments = ["-m", "ksznet", *words.split(), *more]
                yield measured(f"{job} ({size})", *arguments, cwd=folder, KSZNET_CACHE=folder, WANDB_MODE="offline")
