"""Training and stacking on a GPU."""

from collections.abc import Iterator
from dataclasses import replace

import torch

import ksznet
from benchmarks.networks import train_rate
from benchmarks.sky import noise_map, resample
from benchmarks.timing import Line, clusters, timed
from ksznet.models.nn.hardware import Hardware


def gpu() -> Iterator[Line]:
    if not torch.cuda.is_available():
        yield Line("GPU", "there is none")
        return
    rate, waiting = train_rate(Hardware("cuda"), 400_000, 2048, workers=min(12, torch.get_num_threads()))
    yield Line(f"training on {torch.cuda.get_device_name()}", f"{rate:,.0f} cubes/s, {waiting:.0%} between steps")
    stack = ksznet.Stack.build(clusters(30_000), noise_map(ksznet.healpix(2048)), device=torch.device("cuda"))
    seconds, _ = timed(lambda: resample(replace(stack, temperatures=stack.measure(stack.filtered))))
    yield Line("the stack and 3 × 1000 resamples, after the filter", f"{seconds:.2f} s")
