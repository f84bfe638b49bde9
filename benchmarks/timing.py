"""Timing, and the inputs that the benchmarks share."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import ksznet
from ksznet.catalog import Box, Catalog, Points


class Line(NamedTuple):
    job: str
    ours: str
    peer: str = ""
    result: str = ""

    def markdown(self) -> str:
        return "| " + " | ".join(self) + " |"


def timed[Result](job: Callable[[], Result], repeats: int = 3) -> tuple[float, Result]:
    """The best of several runs, so that compiling and first-use costs do not count for either side."""
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        best = min(best, time.perf_counter() - start)
    return best, result


def versus(job: str, ours: float, peer_name: str, peer: float) -> Line:
    return Line(job, f"{ours:.3g} s", f"{peer_name}: {peer:.3g} s", f"{peer / ours:.3g}×")


def clusters(n: int, ra: tuple[float, float] = (110, 260), dec: tuple[float, float] = (-5, 60)) -> Catalog:
    """An unclustered WHL-like sample."""
    rng = np.random.default_rng(n)
    latitude = np.degrees(np.arcsin(rng.uniform(*np.sin(np.radians(dec)), n)))
    z, mass = np.cbrt(rng.uniform(0.25**3, 0.55**3, n)), 5e13 * (1 + rng.pareto(2.2, n)).clip(max=30)
    return Catalog(rng.uniform(*ra, n), latitude, z, m500=mass, v_los=rng.normal(0, 300, n))


def random_box(size: float, targets: int) -> Box:
    """Unclustered tracers at BOSS's density."""
    rng = np.random.default_rng(0)
    tracers, centres = (
        Points(rng.uniform(0, size, (n, 3)), rng.normal(0, 300, (n, 3))) for n in (int(3e-4 * size**3), targets)
    )
    return Box(size, 0.47, ksznet.Cosmology(), tracers, centres)
