"""Weights & Biases: online for a user who is logged in or asks for it, and otherwise offline with no prompt."""

import netrc
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from ksznet.errors import InputError


def start(config: dict[str, Any], command: str, folder: Path) -> Any:
    """A W&B run, or None if logging is disabled."""
    options = config["wandb"]
    mode = options["mode"]
    if mode == "auto":
        mode = os.environ.get("WANDB_MODE") or ("online" if _logged_in() else "offline")
    if mode == "disabled":
        return None
    if mode == "online" and not _logged_in():
        raise InputError("W&B cannot go online without an account; run `wandb login`, or set wandb.mode=offline")
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    import wandb

    settings = wandb.Settings(
        quiet=True, silent=mode != "online", console="off", save_code=False, disable_git=True,
        x_disable_stats=True, x_disable_meta=True, x_disable_machine_info=True,
    )  # fmt: skip
    return wandb.init(
        project=options["project"], entity=options["entity"], job_type=command, name=folder.resolve().name, dir=folder,
        mode=mode, config=config, settings=settings, reinit="create_new",
    )  # fmt: skip


def record(tracker: Any, numbers: dict[str, Any], figures: list[Path], checkpoint: str | None) -> None:
    """Log a finished run's numbers, figures and checkpoint."""
    import wandb

    tracker.log(numbers | {f"figures/{path.stem}": wandb.Image(str(path)) for path in figures})
    if checkpoint:
        artifact = wandb.Artifact(f"model-{tracker.id}", type="model")
        artifact.add_file(checkpoint, policy="immutable", skip_cache=True)
        tracker.log_artifact(artifact)


def _logged_in() -> bool:
    host = urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    try:
        return bool(os.environ.get("WANDB_API_KEY")) or host in netrc.netrc(os.environ.get("NETRC")).hosts
    except (OSError, netrc.NetrcParseError):
        return False
