"""Each job on a GPU, beside the same code on that machine's CPU."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch

import ksznet
from benchmarks.networks import cube_shard, train_rate
from benchmarks.sky import noise_map, resample
from benchmarks.timing import Line, clusters, random_box, timed, versus
from ksznet.models.nn.hardware import Hardware


def gpu() -> Iterator[Line]:
    """Training, prediction and the stack."""
    if not torch.cuda.is_available():
        yield Line("GPU", "there is none")
        return
    yield Line("GPU", torch.cuda.get_device_name())
    with cube_shard(200_000) as shard:
        for size, steps in ((32, 500), (96, 500), (256, None), (512, None), (1024, None)):
            yield Line(f"training the CNN, batches of {size}", train_rate(Hardware("cuda"), shard, size, steps)[1])

    volume = ksznet.box_volume(random_box(1000, 30_000), True)
    for name in ("cnn3d_rsd", "best_rsd"):
        yield _on_both(f"30,000 velocities, `{name}`", partial(_predict, name, volume))

    catalog = clusters(30_000)
    stack = ksznet.Stack.build(catalog, noise_map(ksznet.healpix(2048)))

    def stack_and_resample(device: torch.device) -> np.ndarray:
        moved = replace(stack, device=device)
        return resample(replace(moved, temperatures=moved.measure(moved.filtered))).values

    yield _on_both("the stack and 3 × 1000 resamples, after the filter", stack_and_resample)
    yield _on_both("the gas model for it", lambda device: _gas_template(replace(stack, device=device)))

    galaxies = clusters(200_000, ra=(1, 99), dec=(-9, 9))
    sky = noise_map(ksznet.equatorial_band(10, 0.5, 100))
    yield _on_both("200,000 apertures, `stack.probe=thumbstack`", partial(_interpolated_apertures, sky, galaxies))


def _interpolated_apertures(sky: ksznet.SkyMap, galaxies: ksznet.Catalog, device: torch.device) -> np.ndarray:
    return ksznet.InterpolatedApertures().measure(sky, [sky.values], galaxies, device).values


def _predict(name: str, volume: object, device: torch.device) -> np.ndarray:
    network = ksznet.load_model(name, Hardware(device.type))
    network.network.domain = None  # unclustered tracers lie outside every checkpoint's range
    return network.predict(volume).v_los


def _gas_template(stack: ksznet.Stack) -> np.ndarray:
    return ksznet.GasModel(stack, stack.catalog, ksznet.BetaProfile()).template()


def _on_both(job: str, compute: Callable[[torch.device], np.ndarray]) -> Line:
    (cpu, expected), (cuda, found) = (timed(partial(compute, torch.device(name)), 2) for name in ("cpu", "cuda"))
    difference = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    assert difference < 0.01, job
    line = versus(job, cuda, "the CPU", cpu)
    return line._replace(result=f"{line.result}, and they differ by {difference:.0e}")
