"""`ksznet compare`: several finished stacks on one plot."""

from pathlib import Path
from typing import Any

from ksznet.analysis.stacking.comparison import compare_stacks
from ksznet.analysis.stacking.result import StackResult
from ksznet.config.jobs import CompareJob
from ksznet.config.section import as_list
from ksznet.errors import InputError
from ksznet.io.results import read_json
from ksznet.report.stack_summary import comparison_summary
from ksznet.report.stacks import comparison
from ksznet.runs.identity import RESULT
from ksznet.runs.session import Run


def main(run: Run[CompareJob]) -> dict[str, Any]:
    """Draw the stacks in the folders of `runs` together, and list their S/N and f_gas."""
    results = {folder: _read(folder) for folder in as_list(run.settings.runs)}
    if not results:
        raise InputError("name the folders of finished stacks with 'runs=[DIR1,DIR2]'")
    compared = compare_stacks(results)
    run.figure("profiles", comparison(results, plain=compared.plain))
    return run.finish(comparison_summary(compared), compared)


def _read(folder: str) -> StackResult:
    stored = read_json(Path(folder).expanduser() / RESULT)
    try:
        return StackResult.from_stored(stored)
    except TypeError, ValueError:
        raise InputError(f"{folder} holds no stack; give the folder that ksznet stack or ksznet demo wrote") from None
