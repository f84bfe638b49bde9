"""Killed processes and full disks."""

import json
import os
import resource
import signal
import subprocess
import sys
import time

import pytest

TRAIN = ["-m", "ksznet", "train", "experiment=smoke", "model.cube_cells=13", "trainer.max_epochs=1"]


def start(words, folder, **options):
    environment = os.environ | {"KSZNET_CACHE": str(folder / "cache")}
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *words, "out=o"], cwd=folder, env=environment, **pipes, **options)


def test_a_killed_run_resumes_to_the_same_result(run, tmp_path, demo):
    for moment in ("cache/.partial-*shard", "o/checkpoints/last.ckpt"):
        with start(TRAIN, tmp_path) as process:
            while not list(tmp_path.glob(moment)) and process.poll() is None:
                time.sleep(0.002)
            process.kill()
        assert not (tmp_path / "o/result.json").exists()
    with start(TRAIN, tmp_path) as process:
        assert process.wait() == 0, process.stderr.read()
    resumed = json.loads((tmp_path / "o/result.json").read_text())
    assert resumed["r"] == pytest.approx(run(*TRAIN[2:], "out=fresh")["r"], abs=1e-6)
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
