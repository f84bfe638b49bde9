"""`ksznet compare`: several finished stacks on one plot."""

from pathlib import Path
from typing import Any

from ksznet.config.jobs import CompareJob
from ksznet.config.section import as_list
from ksznet.errors import InputError
from ksznet.io.results import read_json
from ksznet.report.stacks import several
from ksznet.runs.identity import RESULT
from ksznet.runs.session import Run


def main(run: Run[CompareJob]) -> dict[str, Any]:
    results = {folder: read_json(Path(folder).expanduser() / RESULT) for folder in as_list(run.settings.runs)}
    if not results:
        raise InputError("name the folders of finished stacks with 'runs=[DIR1,DIR2]'")
    for folder, result in results.items():
        if "profile_uk" not in result:
            raise InputError(f"{folder} holds no stack; give the folder that ksznet stack or ksznet demo wrote")
    if len({(result["radii_unit"], result["profile_unit"]) for result in results.values()}) > 1:
        raise InputError("these stacks differ in stack.unit or stack.probe, so they cannot share axes")
    run.figure("profiles", several(results))
    table = {
        folder: {name: result[name] for name in ("snr", "f_gas", "f_gas_err")} for folder, result in results.items()
    }
    return run.finish(
        " ".join(f"{folder}: S/N = {row['snr']:.1f}." for folder, row in table.items()), {"stacks": table}
    )
