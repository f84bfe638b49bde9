"""Run the checks that are named, or all of them, and exit with 1 if any figure is outside its range."""

import logging
import sys
import time

from validation import (
    bands,
    gas,
    momentum,
    nearby,
    pairwise,
    posterior,
    published,
    real_sky,
    skies,
    trees,
    twin,
    velocities,
)
from validation.common import OUTPUT, Check

_MARKS = {True: "pass", False: "MISS", None: "    "}
CHECKS: dict[str, Check] = {
    check.__name__: check
    for check in (
        velocities.box,
        velocities.selection,
        velocities.accuracy,
        velocities.footprint,
        velocities.transfer,
        twin.twin,
        nearby.nearby,
        gas.closure,
        gas.contaminants,
        gas.sensitivity,
        skies.coverage,
        skies.gain,
        bands.apertures,
        bands.thermal,
        momentum.momentum,
        momentum.momentum_wide,
        momentum.momentum_model,
        momentum.flender,
        trees.trees,
        trees.trees_range,
        pairwise.pairwise,
        pairwise.studies,
        pairwise.identities,
        pairwise.slow_tests,
        posterior.posterior,
        published.published,
        real_sky.real_sky,
    )
}


def main(names: list[str]) -> int:
    if unknown := set(names) - CHECKS.keys():
        sys.exit(f"there is no check {', '.join(unknown)}; choose from {', '.join(CHECKS)}")
    logging.basicConfig(level=logging.WARNING)
    OUTPUT.mkdir(parents=True, exist_ok=True)
    missed = 0
    for name in names or CHECKS:
        start, lines = time.monotonic(), []
        print(f"\n== {name}: {CHECKS[name].__doc__}", flush=True)
        for row in CHECKS[name]():
            lines.append(f"{_MARKS[row.passed]}  {row.label}: {row.text}")
            missed += row.passed is False
            print(lines[-1], flush=True)
        (OUTPUT / f"{name}.txt").write_text("\n".join(lines) + "\n")
        print(f"      ({time.monotonic() - start:.0f} s)")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
