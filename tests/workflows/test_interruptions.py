"""Killed processes and full disks."""

import os
import resource
import signal
import subprocess
import sys
import time

import pytest
import torch

from ksznet.io.checkpoints import load_checkpoint

TRAIN = ["-m", "ksznet", "train", "experiment=smoke", "model.cube_cells=13", "trainer.max_epochs=1"]


def start(words, folder, **options):
    environment = os.environ | {"KSZNET_CACHE": str(folder / "cache")}
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *words, "out=o"], cwd=folder, env=environment, **pipes, **options)


SIGNALLER = """
import os, signal
from pytorch_lightning import Callback

class Signaller(Callback):
    def on_after_backward(self, trainer, network):
        if str(trainer.global_step) == os.environ.get("STEP"):
            signal.raise_signal(getattr(signal, os.environ["SIGNAL"]))
"""


def test_a_run_that_is_terminated_and_killed_ends_with_the_same_weights(run, tmp_path, monkeypatch):
    """It is killed while sharding, terminated within the first epoch of 10 steps, and killed within the second."""
    (tmp_path / "signaller.py").write_text(SIGNALLER)
    options = ["trainer.max_epochs=2", "trainer.limit_train_batches=10", "callbacks.stop._target_=signaller.Signaller"]
    with start([*TRAIN, *options], tmp_path) as process:
        while not list(tmp_path.glob("cache/.partial-*shard")) and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    for step, name, status, saved_step in [(3, "SIGTERM", 130, 4), (15, "SIGKILL", -signal.SIGKILL, 10)]:
        with monkeypatch.context() as patch:
            patch.setenv("STEP", str(step))
            patch.setenv("SIGNAL", name)
            with start([*TRAIN, *options], tmp_path) as process:
                assert process.wait() == status, process.stderr.read()
        assert load_checkpoint("o/checkpoints/last.ckpt")["global_step"] == saved_step
        assert not (tmp_path / "o/result.json").exists()

    resumed, whole = (run(*TRAIN[2:], *options, "cache=cache", f"out={out}") for out in ("o", "whole"))
    weights = [load_checkpoint(f"{out}/checkpoints/last.ckpt")["state_dict"] for out in ("o", "whole")]
    torch.testing.assert_close(*weights, rtol=0, atol=0, equal_nan=True)
    assert resumed["r"] == whole["r"]
    assert not list(tmp_path.glob("cache/.partial-*"))


@pytest.mark.parametrize(
    ("command", "limit"), [(TRAIN, 2_500_000), (["-m", "ksznet", "simulate", "experiment=smoke"], 5_000_000)]
)
def test_a_full_disk_is_one_line_and_leaves_no_half_file(tmp_path, demo, command, limit):
    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    with start(command, tmp_path, preexec_fn=fill) as process:
        error = process.communicate()[1]
    assert process.returncode == 2 and error.startswith("ksznet: error:") and error.count("\n") == 1, error
    assert all(path.stat().st_size < limit for path in tmp_path.rglob("*")) and not list(tmp_path.rglob(".partial-*"))
