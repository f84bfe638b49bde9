"""The steps of a demo: the commands that users run, each in a folder of its own."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from ksznet.commands.launch import execute
from ksznet.config.compose import derive
from ksznet.config.jobs import DemoJob
from ksznet.config.overrides import as_override
from ksznet.config.request import option_name
from ksznet.runs.folder import CONFIG
from ksznet.runs.session import Run
from ksznet.stats.rounding import with_error

log = logging.getLogger(__name__)
Result = dict[str, Any]  # the contents of a step's result.json

_PROFILE_KEYS = ("n_objects", "radii", "radii_unit", "profile_unit", "profile_uk", "covariance")
_DETECTION_KEYS = ("chi2", "dof", "p_value", "snr", "snr_template", "nulls")
STACK_KEYS = (*_PROFILE_KEYS, *_DETECTION_KEYS, "f_gas", "f_gas_err", "withheld")


def step(run: Run[DemoJob], name: str, command: str, changes: dict[str, Any], *presets: str) -> Result:
    """Run a command in the folder `name`, with the demo's settings, other `presets` and some `changes`."""
    log.info("\n== %s: ksznet %s ==", name, command)
    changes = changes | {"out": str(folder(run, name))}
    request = replace(run.request, command=command, overrides=presets, config_name=None)
    settings = derive(run.settings, request, changes)

    # The step's result records the command line that would repeat it.
    shared = [word for word in run.request.overrides if option_name(word) in ("experiment", "seed")]
    changed = [f"{option}={as_override(value)}" for option, value in changes.items()]
    return execute(replace(request, overrides=(*shared, *presets, *changed)), settings)


def folder(run: Run[DemoJob], name: str) -> Path:
    """A step's folder. Each step keeps track of its own files."""
    return run.output(CONFIG).parent / name


def pick(result: Result, *names: str) -> Result:
    """Some keys of a result."""
    return {name: result[name] for name in names}


def estimate(stack: Result, true_f_gas: float) -> Result:
    """What a stack, or one of its splits, found, beside the truth."""
    return pick(stack, "f_gas", "f_gas_err", "snr", "withheld") | {"injected_f_gas": true_f_gas}


def found(stack: Result) -> str:
    """A stack's f_gas in words."""
    if stack["f_gas"] is None:
        return f"no f_gas, because {stack['withheld']}"
    return with_error(stack["f_gas"], stack["f_gas_err"])
