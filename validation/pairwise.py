"""The studies of Gong & Bean (2024) with the reference trees, and some of the tests."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from validation.common import Row, command, within
from validation.trees import SEEDS

_AREA = 2000  # deg² of the test sky
_TESTS = Path(__file__).resolve().parents[1] / "tests"


def pairwise() -> Iterator[Row]:
    """predicted over true v12, in the studies of Gong & Bean (2024)"""
    disks = _study("correlation")["lightest_disk_correlation"]
    yield within("noise-free correlation of the filtered 2.1′ disk at 10¹³ Msun", disks["ksz"], 0.5, 0.7)
    yield Row("the same without the filter", f"{disks['unfiltered kSZ']:.3f}")
    result = _study("noise", "study.realisations=3")
    clean = result["ksz"]
    noisy = result["cmb+noise"]
    yield Row("clusters", f"{result['n_objects']:,}")
    yield within("without noise", clean["ratio"], 0.97, 1.03)
    yield Row("χ² against the true v12", f"{clean['chi2']:.1f} for {clean['dof']} bins (Gong & Bean: 1.6 for 19)")
    yield within("with CMB and noise, below 200 Mpc", noisy["lightgbm"]["ratio"], 0.95, 1.05)
    yield within("its error", noisy["lightgbm"]["ratio_err"], 0, 0.015)
    yield within("p-value of the null test", result["null"]["p_value"], 0.01, 1)
    for name, row in noisy.items():
        yield Row(name, f"ratio {row['ratio']:.3f}, S/N {row['snr_paper']:.1f} (Gong & Bean's trees: 11)")


def studies() -> Iterator[Row]:
    """the shift of v12 from errors in the catalogue and in the gas model"""
    centres = _study("miscentring")
    masses = _study("mass_scatter")
    gas = _study("other_gas", "study.realisations=2")
    for label, row, paper in (
        ("miscentring", centres["miscentred"], 9),
        ("recentring", centres["recentred"], 3),
        ("mass scatter", masses["scattered"], 3),
    ):
        yield Row(label, f"{row['shift']:+.1%} (Gong & Bean: −{paper}%)")
    for name in ("the checkpoint", "trained on rich"):
        yield Row(f"the other gas model's sky, {name}", f"{gas[name]['ratio'] - 1:+.1%}")


def identities() -> Iterator[Row]:
    """brute-force pair sums, the sign of infall, and one sky in two frames"""
    for name in ("stats/test_pairwise.py", "analysis/test_stack.py::test_frame_ordering_and_unit_do_not_matter"):
        yield _tests(name, str(_TESTS / name))


def slow_tests() -> Iterator[Row]:
    """the tests that take too long for `make test`"""
    yield _tests("those marked slow", "-m", "slow", str(_TESTS))


def _tests(label: str, *words: str) -> Row:
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", *words], capture_output=True, text=True, check=False)
    return Row(label, done.stdout.strip().splitlines()[-1], done.returncode == 0)


def _study(name: str, *words: str) -> dict[str, Any]:
    sky = [f"seed={SEEDS[0]}", f"mock.highres.area_deg2={_AREA}"]
    return command(f"study-{name}", "study", f"study={name}", *sky, *words)
