"""Starting one run of a command."""

import atexit
import gc
import logging
import os
import sys
import warnings
from importlib import import_module
from types import ModuleType
from typing import Any

from ksznet.config.common import Job
from ksznet.config.compose import config_folders, settings_of
from ksznet.config.request import Request
from ksznet.errors import InputError
from ksznet.runs.folder import Folder

log = logging.getLogger(__name__)
_THREAD_COUNTS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS")  # read when the libraries load


def run(command: str, *words: str) -> dict[str, Any]:
    """Do what `ksznet COMMAND WORDS…` does in a shell.

    Args:
        command: Such as "train" or "stack".
        words: Overrides such as "seed=1", and flags such as "--config-dir=conf".

    Returns:
        The contents of the run's result.json.
    """
    request = Request.parse(command, words)
    if request.multirun or request.wants_help or request.wants_config:
        raise InputError("ksznet.run starts one run; -m, --help and --cfg are for the shell, so loop in Python instead")
    return execute(request, settings_of(request))


def execute(request: Request, settings: Job) -> dict[str, Any]:
    """Run a command, unless its folder already holds the result."""
    _, *own_folders = map(str, config_folders(request))  # a `_target_` may name a module that lies in one
    sys.path.extend(folder for folder in own_folders if folder not in sys.path)
    folder = Folder.open(request.command, settings)
    if folder.is_finished:
        result = folder.result()
        log.info("%s\nThis result was already in %s; overwrite=true computes it again.", result["summary"], folder.path)
        return result
    if settings.threads:
        os.environ.update(dict.fromkeys(_THREAD_COUNTS, str(settings.threads)))
    from ksznet.runs.session import Run

    with warnings.catch_warnings(), Run(request, settings, folder) as session:
        # Lightning's warnings are advice for those who build a Trainer, which a command's user does not.
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric|torchmetrics")
        return _load(f"ksznet.commands.{request.command}").main(session)


def _load(name: str) -> ModuleType:
    """Import a command with its libraries. Their objects live on, and searching them for garbage costs a second."""
    if name in sys.modules or not gc.isenabled():
        return import_module(name)
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
        if "triton" in sys.modules:  # CUDA builds of torch load it, and it reports its frozen objects as leaks
            atexit.register(gc.unfreeze)
