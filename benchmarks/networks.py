"""Training the paper's CNN."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pytorch_lightning import Callback, Trainer

import ksznet
from benchmarks.timing import Line, random_box
from ksznet.models.nn.cnn3d import Cnn3d
from ksznet.models.nn.data import ShardData, shard_volume
from ksznet.models.nn.hardware import Hardware


class Clock(Callback):
    """Cubes a second, and the share of the time that passes between steps, after a warm-up."""

    def __init__(self) -> None:
        self.starts: list[float] = []
        self.ends: list[float] = []

    def on_train_batch_start(self, *_: Any) -> None:
        self.starts.append(time.perf_counter())

    def on_train_batch_end(self, *_: Any) -> None:
        self.ends.append(time.perf_counter())

    def rates(self, batch_size: int) -> tuple[float, float]:
        starts, ends = np.array(self.starts[10:]), np.array(self.ends[10:])
        total = ends[-1] - starts[0]
        return batch_size * len(starts) / total, (starts[1:] - ends[:-1]).sum() / total


def train_rate(hardware: Hardware, cubes: int, batch_size: int, workers: int = 0) -> tuple[float, float]:
    """Through Lightning, from a shard on disk."""
    with TemporaryDirectory() as folder:
        network, clock, shard = Cnn3d(), Clock(), Path(folder) / "shard.h5"
        shard_volume(shard, network, ksznet.box_volume(random_box(1000, cubes), True), np.random.default_rng(0))
        trainer = Trainer(
            **hardware.arguments(), max_epochs=1, limit_val_batches=0, logger=False, callbacks=[clock],
            enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False,
        )  # fmt: skip
        trainer.fit(network, datamodule=ShardData([shard], [shard], batch_size, workers))
        return clock.rates(batch_size)


def training() -> Iterator[Line]:
    """KERAS_PYTHON names a Python that has TensorFlow."""
    script = Path(__file__).with_name("keras_cnn.py")
    done = subprocess.run(
        [os.environ.get("KERAS_PYTHON", sys.executable), script], capture_output=True, text=True, check=False
    )
    keras = json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else None
    for precision in ("bf16", "32"):
        rate, waiting = train_rate(Hardware(precision=precision), 12_000, 32)
        peer = f"Keras, data in memory: {keras:,.0f} cubes/s" if keras else "Keras is not installed"
        ours = f"{rate:,.0f} cubes/s, {waiting:.0%} waiting for data"
        yield Line(f"training the CNN, precision {precision}", ours, peer, f"{rate / keras:.1f}×" if keras else "")
