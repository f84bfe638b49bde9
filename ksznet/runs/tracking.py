"""Weights & Biases: online for a user who is logged in or asks for it, and otherwise offline with no prompt."""

import netrc
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from ksznet.config.common import Job, WandbSettings
from ksznet.errors import InputError

_MODES = ("online", "offline", "disabled", "shared", "dryrun", "run")  # all that W&B knows


def mode_of(options: WandbSettings) -> str | None:
    """The mode to run in. None leaves it to W&B, which is online unless the user has run `wandb offline`."""
    from_environment = os.environ.get("WANDB_MODE")
    if from_environment is not None and from_environment not in _MODES:  # W&B reads it too, and would raise
        raise InputError(f"WANDB_MODE is '{from_environment}'; unset it, or make it online, offline or disabled")
    mode = from_environment if options.mode == "auto" else options.mode
    if _logged_in():
        return mode
    if mode == "online":
        raise InputError("W&B cannot go online without an account; run `wandb login`, or set wandb.mode=offline")
    return mode or "offline"


def start(settings: Job, command: str, folder: Path) -> Any:
    """A W&B run, or None if logging is disabled. It sends only what it is given, and nothing about the machine."""
    mode: Any = mode_of(settings.wandb)
    if mode == "disabled":
        return None
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    import wandb

    private = wandb.Settings(
        quiet=True,
        silent=mode == "offline",
        console="off",
        host="",
        save_code=False,
        disable_git=True,
        disable_job_creation=True,
        x_save_requirements=False,
        x_disable_stats=True,
        x_disable_meta=True,
        x_disable_machine_info=True,
    )
    return wandb.init(
        project=settings.wandb.project,
        entity=settings.wandb.entity,
        group=settings.wandb.group,
        job_type=command,
        name=folder.resolve().name,
        dir=folder.resolve(),  # W&B's service keeps the working directory of the first run
        mode=mode,
        config=settings.model_dump(mode="json"),
        settings=private,
        reinit="create_new",
    )


def record(tracker: Any, numbers: dict[str, Any], figures: list[Path], checkpoint: str | None) -> None:
    """Log a finished run's numbers, figures and checkpoint."""
    import wandb

    images = {f"figures/{path.stem}": wandb.Image(str(path)) for path in figures}
    tracker.log(numbers | images)
    if checkpoint:
        artifact = wandb.Artifact(f"model-{tracker.id}", type="model")
        artifact.add_file(checkpoint, policy="immutable", skip_cache=True)
        tracker.log_artifact(artifact)


def _logged_in() -> bool:
    if os.environ.get("WANDB_API_KEY"):
        return True
    host = urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    try:
        return host in netrc.netrc(os.environ.get("NETRC")).hosts
    except OSError, netrc.NetrcParseError:
        return False
