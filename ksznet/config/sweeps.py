"""From a sweep's overrides to those of each of its jobs, by Hydra's own parser."""

import re
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob
from hydra.errors import HydraException

from ksznet.config.compose import presets
from ksznet.config.jobs import JOBS
from ksznet.config.request import Request, option_name
from ksznet.config.schema import find_option
from ksznet.errors import InputError

MOST_JOBS = 1000
_TEXT_VALUE = re.compile(r"""(?:\[[^\]]*\]|'[^']*'|"[^"]*"|[^,])+""")  # up to a comma outside brackets and quotes
_SWEEP_FUNCTIONS = ("choice(", "range(", "glob(", "sort(", "shuffle(")
_LONGEST_NAME = 100


@dataclass(frozen=True)
class SweepJob:
    """One combination: the `request` that runs it in its `folder`, and the overrides that `varied` to make it."""

    request: Request
    varied: tuple[str, ...]
    folder: Path


def sweep_jobs(request: Request, folder: Path) -> list[SweepJob]:
    """Every combination of the swept values, each with its own folder inside `folder`."""
    own = [word for word in request.overrides if option_name(word) != "out" and not is_for_launcher(word)]
    axes = [sweep_values(override, request) for override in own]
    jobs = []
    for number, words in enumerate(product(*axes)):
        _check_count(number + 1)
        varied = tuple(word for word, axis in zip(words, axes, strict=True) if len(axis) > 1)
        name = re.sub(r"[^\w.,=+-]+", "_", ",".join(varied))[-_LONGEST_NAME:]
        place = folder / f"{number}-{name}"
        single = replace(request, overrides=(*words, f"out={place}"), multirun=False)
        jobs.append(SweepJob(single, varied, place))
    if not jobs:
        raise InputError("this sweep has no job; check its ranges and globs")
    return jobs


def is_for_launcher(override: str) -> bool:
    """Whether an override configures Hydra itself, as hydra/launcher=slurm does."""
    return option_name(override).startswith("hydra")


def sweep_values(override: str, request: Request) -> list[str]:
    """The single overrides that one such as `seed=range(1,4)` or `model=cnn3d,flownet` stands for."""
    key, equals, value = override.partition("=")
    option = find_option(JOBS[request.command], option_name(override))
    if not equals:
        return [override]
    if option and option.is_text and not value.startswith(_SWEEP_FUNCTIONS):  # paths are outside Hydra's grammar
        return [f"{key}={text}" for text in _TEXT_VALUE.findall(value)]
    try:
        parsed = OverridesParser.create().parse_overrides([override])[0]
        if not parsed.is_sweep_override():
            return [override]
        if isinstance(glob := parsed.value(), Glob):
            return [f"{key}={name}" for name in glob.filter(presets(request).get(option_name(override), []))]
        values = []
        for text in parsed.sweep_string_iterator():
            values.append(f"{key}={text}")
            _check_count(len(values))
        return values
    except HydraException as error:
        raise InputError(f"cannot sweep over {override}: {str(error).splitlines()[0]}") from None


def _check_count(count: int) -> None:
    if count > MOST_JOBS:
        raise InputError(f"a sweep may have at most {MOST_JOBS:,} jobs; sweep over fewer values")
