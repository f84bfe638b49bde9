"""`ksznet COMMAND -m`: a sweep of runs through a Hydra launcher, which ends with one table of their scores."""

import logging
import shutil
from itertools import count
from pathlib import Path
from typing import Any

from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig

from ksznet.commands.launch import execute
from ksznet.config.common import Job
from ksznet.config.compose import config_folders, settings_of
from ksznet.config.overrides import quoted
from ksznet.config.request import Request
from ksznet.config.sweeps import SweepJob, is_for_launcher, sweep_jobs
from ksznet.errors import InputError
from ksznet.io.cache import digest
from ksznet.io.files import write_text
from ksznet.io.resources import code_digest
from ksznet.io.results import read_json
from ksznet.runs.folder import Folder
from ksznet.runs.identity import RESULT

log = logging.getLogger(__name__)
_SCORES = ("n_objects", "r", "r_err", "residual_kms", "snr", "f_gas", "f_gas_err", "p_value")


def sweep(request: Request) -> None:
    """One run for each combination of the swept values, each in its own folder under `out`."""
    name = f"{request.command}-sweep-{digest([request.words, code_digest()])[:8]}"
    folder = Path(request.value("out") or f"outputs/{name}").expanduser()
    if request.value("hydra/launcher") in ("slurm", "submitit_slurm") and not shutil.which("srun"):
        raise InputError("this machine has no Slurm (srun); run this on your cluster, or drop hydra/launcher")
    jobs = sweep_jobs(request, folder)
    settings = [_in_group(settings_of(job.request), name) for job in jobs]
    for own in settings:  # every mistake shows before the first job starts
        Folder.open(request.command, own)

    def run_job(config: DictConfig) -> None:
        try:
            execute(jobs[config.job].request, settings[config.job])
        except InputError as error:
            raise SystemExit(f"ksznet: error: {error}") from None

    _launch(run_job, request, len(jobs), folder)
    _write_table(jobs, folder)


def _in_group(settings: Job, group: str) -> Job:
    """The settings with a W&B group, unless the user named one."""
    wandb = settings.wandb.model_copy(update={"group": settings.wandb.group or group})
    return settings.model_copy(update={"wandb": wandb})


def _launch(run_job: Any, request: Request, n_jobs: int, folder: Path) -> None:
    """Hand the jobs' numbers to Hydra's launcher. `hydra.main` cannot, because its parser fails on Python 3.14."""
    package, *own = config_folders(request)
    words = [f"job=range({n_jobs})", "hydra.mode=MULTIRUN", f"hydra.sweep.dir={quoted(str(folder / '.sweep'))}"]
    words += filter(is_for_launcher, request.overrides)
    if own:
        words.append(f"hydra.searchpath=[{','.join(quoted(f'file://{path}') for path in own)}]")
    with initialize_config_dir(str(package), job_name="sweep", version_base="1.3"):
        hydra: Any = GlobalHydra.instance().hydra
        try:
            hydra.multirun("sweep", run_job, words)
        except HydraException as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise InputError(f"Hydra cannot launch the sweep ({cause}); check the hydra.* options") from None


def _write_table(jobs: list[SweepJob], folder: Path) -> None:
    import pandas as pd

    rows = []
    for number, job in enumerate(jobs):
        result = read_json(job.folder / RESULT)
        scores = {name: result.get(name) for name in _SCORES}
        rows.append({"job": number, "options": " ".join(word.lstrip("+") for word in job.varied), **scores})
    table = pd.DataFrame(rows).dropna(axis="columns", how="all")
    text = table.to_csv(index=False)

    # The table of another sweep in the same folder is a result too, so it is never replaced.
    paths = (folder / ("sweep.csv" if number == 1 else f"sweep-{number}.csv") for number in count(1))
    path = next(path for path in paths if not path.exists() or path.read_bytes() == text.encode())
    write_text(path, text)
    log.info("\n%s\nThis table is in %s.", table.to_string(index=False, float_format="{:.4g}".format), path)
