"""A network's inputs for a volume: checked, in batches, in shards, and named for the cache."""

import hashlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from tqdm import tqdm

from ksznet.catalog import Box, Points
from ksznet.errors import InputError
from ksznet.io.shards import write_shard
from ksznet.limits import BATCH_ELEMENTS
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.velocity.volume import Volume, box_volume

if TYPE_CHECKING:
    from ksznet.models.nn.module import Batch, VelocityNetwork


def checked_features(network: "VelocityNetwork", volume: Volume) -> Iterator[dict[str, Array]]:
    """The network's features, with one row for each target, and float64 lowered to the weights' float32."""
    batches = network.features(volume)
    n_rows = 0
    for features in [batches] if isinstance(batches, dict) else batches:
        lengths = {len(values) for values in features.values()}
        if len(lengths) != 1 or "v_los" in features:
            raise InputError(f"{network.name}.features must yield arrays of equal length, and none named v_los")
        n_rows += lengths.pop()
        yield {name: _at_most_float32(np.asarray(values)) for name, values in features.items()}
    if n_rows != len(volume):
        raise InputError(f"{network.name}.features gave {n_rows} rows for {len(volume)} targets; yield one for each")


def _at_most_float32(values: Array) -> Array:
    return values.astype(np.float32) if values.dtype == np.float64 else values


def prediction_batches(network: "VelocityNetwork", volume: Volume, device: torch.device) -> Iterator["Batch"]:
    """The inputs for the volume's targets, in order, in batches of a size that suits the device."""
    for features in checked_features(network, volume):
        widest_row = max(values[0].size for values in features.values())
        size = max(1, BATCH_ELEMENTS[device.type] // widest_row)
        tensors = [torch.as_tensor(values, device=device).split(size) for values in features.values()]
        for parts in zip(*tensors, strict=True):
            yield dict(zip(features, parts, strict=True))


def shard_volume(path: Path, network: "VelocityNetwork", volume: Volume, rng: np.random.Generator) -> None:
    """Write the network's inputs and the true velocities in random order, so that every chunk is a fair sample."""
    volume = volume.select(rng.permutation(len(volume)))
    true = np.asarray(volume.v_true, np.float32)

    def batches() -> Iterator[dict[str, Array]]:
        done = 0
        with tqdm(total=len(volume), desc="Sharding", unit=" targets", leave=False, disable=None) as progress:
            for features in checked_features(network, volume):
                count = len(next(iter(features.values())))
                yield features | {"v_los": true[done : done + count]}
                done += count
                progress.update(count)

    write_shard(path, batches())


def features_key(network: "VelocityNetwork") -> Any:
    """All that the network's shards depend on, apart from the volume.

    The cache's own version covers ksznet's features. A user's are known by their text, and by what they give for a
    fixed box, which also shows an edit to a function or a constant that they use.
    """
    if network.features.__module__.startswith("ksznet."):
        return network.feature_settings
    fingerprint = hashlib.sha256()
    with suppress(OSError):  # code typed at Python's prompt has no text
        fingerprint.update(inspect.getsource(network.features).encode())
    for features in checked_features(network, _fixed_box()):
        for name, values in features.items():
            fingerprint.update(name.encode() + values.tobytes())
    return [network.feature_settings, fingerprint.hexdigest()]


def _fixed_box() -> Volume:
    """A few targets among random points of about BOSS's density."""
    rng = np.random.default_rng(0)
    size = 300.0
    count = 8000
    points = Points(
        positions=rng.uniform(0, size, (count, 3)),
        velocities=rng.normal(0, 300, (count, 3)),
        mass=10 ** rng.uniform(13, 15, count),
    )
    box = Box(size=size, redshift=0.5, cosmology=Cosmology(), tracers=points, clusters=points.select(slice(800)))
    return box_volume(box, redshift_space=True).select(slice(32))
