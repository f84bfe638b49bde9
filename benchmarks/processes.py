"""The time and the peak memory of a whole process."""

import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.timing import Line


def measured(job: str, *words: str, cwd: str | Path = ".", **environment: str) -> Line:
    """Run Python with `words`."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *words], cwd=cwd, env=os.environ | environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{job} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Line(job, f"{time.perf_counter() - start:.3g} s", "", f"{peak / 1e9:.1f} GB")
