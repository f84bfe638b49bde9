"""Sweeps, and what goes to Weights & Biases."""

import socket
import sys
from pathlib import Path

import pandas as pd
import pytest

from ksznet.cli import main
from ksznet.config.request import Request
from ksznet.config.sweeps import sweep_jobs, sweep_values


@pytest.mark.parametrize(
    ("override", "values"),
    [
        ("seed=range(1,4)", ["1", "2", "3"]),
        ("seed=choice(5,3)", ["5", "3"]),
        ("seed=7", ["7"]),
        ("model=glob(linear*)", ["linear", "linear_t21"]),
        ("model.filters=[16,32],[8]", ["[16,32]", "[8]"]),
        ("+trainer.max_steps=1,2", ["1", "2"]),
        ("data.path=halos (1).csv,é=2.csv", ["halos (1).csv", "é=2.csv"]),
        ("galaxies.path=[n.fits,s.fits],n.fits", ["[n.fits,s.fits]", "n.fits"]),
    ],
)
def test_sweeps_follow_hydras_grammar(override, values):
    key = override.partition("=")[0]
    assert sweep_values(override, Request("train")) == [f"{key}={value}" for value in values]


def test_jobs_are_the_product_in_numbered_folders():
    jobs = sweep_jobs(Request.parse("train", ["-m", "seed=1,2", "data=rsd", "model.dense=8,9"]), Path("s"))
    assert [job.folder.name for job in jobs][1:3] == ["1-seed=1,model.dense=9", "2-seed=2,model.dense=8"]


@pytest.mark.parametrize(
    ("override", "cause"),
    [("seed=range(0,10000000000)", "at most 1,000 jobs"), ("seed=1,-1", "seed must"), ("seed=range(1", "cannot sweep")],
)
def test_a_wrong_sweep_starts_no_job(refused, tmp_path, override, cause):
    assert cause in refused("pairwise", "-m", override)
    assert not list(tmp_path.iterdir())


def test_a_sweep_ends_with_a_table_of_scores(run, monkeypatch, capsys):
    words = ["-m", "model=linear", "experiment=smoke", "model.smoothing=8,40", "out=s"]
    monkeypatch.setattr(sys, "argv", ["ksznet", "evaluate", *words])
    main()
    table = pd.read_csv("s/sweep.csv")
    assert table["options"].tolist() == ["model.smoothing=8", "model.smoothing=40"]
    assert table["r"][0] > table["r"][1] + 0.1 and table["r_err"].between(0.005, 0.1).all()
    assert table["r"][0] == pytest.approx(run("evaluate", *words[1:3], "model.smoothing=8")["r"])
    assert "r_err" in capsys.readouterr().out

    monkeypatch.setattr(sys, "argv", ["ksznet", "evaluate", *words[:3], "out=s"])
    main()
    assert len(pd.read_csv("s/sweep.csv")) == 2 and len(pd.read_csv("s/sweep-2.csv")) == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["hydra/launcher=slurm"], "no Slurm"),
        (["hydra/launcher=submitit_local", "hydra.launcher.timeout=1"], "hydra.launcher.timeout"),
        (["hydra/launcher=none"], "hydra/launcher/none"),
    ],
)
def test_a_launcher_that_cannot_work_is_named(refused, three_clusters, monkeypatch, words, cause):
    monkeypatch.setenv("PATH", "")
    assert cause in refused("pairwise", "-m", three_clusters, "seed=1,2", *words)


def test_submitit_runs_each_job_in_its_own_folder(shell, tmp_path, three_clusters):
    words = [three_clusters, "pairwise.edges=[0,5],[0,5,20]", "out=sweep", "hydra/launcher=submitit_local"]
    shell("-m", "ksznet", "pairwise", "-m", *words, cwd=tmp_path)
    results = [pd.read_json(path, typ="series") for path in sorted(tmp_path.glob("sweep/*/result.json"))]
    assert [result["r_mpc_h"] for result in results] == [[2.5], [2.5, 12.5]]


def test_wandb_offline_is_obeyed_and_a_sweep_is_one_group(shell, tmp_path, three_clusters, monkeypatch):
    """The user is logged in, to a server that this test sets up and that nothing may call."""
    monkeypatch.delenv("WANDB_MODE")
    (tmp_path / "wandb").mkdir()
    (tmp_path / "wandb/settings").write_text("[default]\nmode = offline\n")  # what `wandb offline` writes
    with socket.create_server(("127.0.0.1", 0)) as server:
        account = {"WANDB_API_KEY": "0" * 40, "WANDB_BASE_URL": f"http://127.0.0.1:{server.getsockname()[1]}"}
        shell("-m", "ksznet", "pairwise", "-m", three_clusters, "seed=range(1,3)", "out=s", cwd=tmp_path, **account)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()

    records = [path.read_bytes() for path in tmp_path.glob("s/*/wandb/offline-run-*/*.wandb")]
    groups = {record[record.index(b"pairwise-sweep-") :][:23] for record in records}
    assert len(records) == 2 and len(groups) == 1
    assert not list(tmp_path.rglob("requirements.txt")) and b"requirements" not in records[0]
