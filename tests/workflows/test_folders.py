"""Output folders: what is reused, what is refused, and what is never lost."""

import json
import os
from pathlib import Path

import pytest

import ksznet
from ksznet.config.compose import load
from ksznet.runs import identity
from ksznet.runs.folder import Folder


def test_a_folder_is_reused_refused_or_overwritten(run, refused, tmp_path, three_clusters):
    first, result = run("pairwise", three_clusters, "out=o"), tmp_path / "o/result.json"
    written = result.stat().st_mtime_ns
    assert run("pairwise", three_clusters, "out=o") == first
    assert "holds a run with seed=0" in refused("pairwise", three_clusters, "out=o", "seed=1")
    assert "no column" in refused("pairwise", three_clusters, "out=o", "catalog.columns.z=redshift", "overwrite=true")
    (tmp_path / "v.csv").write_text("ra,dec,z,v_los\n10,0,0.100,70\n10,0,0.101,-50\n")
    message = refused("pairwise", three_clusters, "out=o")
    assert "input files that have changed" in message and "v.csv" in message
    assert result.stat().st_mtime_ns == written

    (tmp_path / "o/notes.txt").write_text("mine")
    assert run("pairwise", three_clusters, "out=o", "overwrite=true")["v12_kms"][0] == pytest.approx(-120)
    assert (tmp_path / "o/notes.txt").read_text() == "mine"


def test_overwriting_spares_checkpoints_and_other_files(run, tmp_path, three_clusters):
    (mine := tmp_path / "o/checkpoints/mine.ckpt").parent.mkdir(parents=True)
    mine.write_text("mine")
    for _ in range(2):
        trained = run("train", "model=linear", "experiment=smoke", "out=o", "overwrite=true")
    run("pairwise", three_clusters, "out=o", "overwrite=true")
    assert mine.read_text() == "mine" and ksznet.load_model(trained["checkpoint"]).gain == pytest.approx(1, abs=0.2)
    assert not (tmp_path / "o/velocities.fits").exists()


@pytest.mark.parametrize("overwrite", ["false", "true"])
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("stack", "objects.fits"),
        ("stack", "profile.pdf"),
        ("stack", "report.html"),
        ("pairwise", "result.json"),
        ("pairwise", "config.yaml"),
        ("simulate", "map_217.fits"),
        ("train", "checkpoints/best.ckpt"),
    ],
)
def test_a_users_own_file_is_never_replaced(refused, tmp_path, command, name, overwrite):
    """These are full-size runs, so the test also shows that the refusal comes before the work."""
    (mine := tmp_path / name).parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    assert f"{name} is not from this run" in refused(command, "out=.", f"overwrite={overwrite}")
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_a_folder_that_cannot_be_written_is_refused_before_the_work(refused, tmp_path):
    (tmp_path / "file").write_text("mine")
    assert "file is a file; name a folder" in refused("simulate", "out=file/run")
    (tmp_path / "locked").mkdir(mode=0o500)
    locked = "locked" if not os.access(tmp_path / "locked", os.W_OK) else "/proc"  # root writes anywhere else
    assert "cannot write in" in refused("simulate", f"out={locked}/run")


def test_a_result_of_other_code_is_neither_reused_nor_replaced(run, refused, monkeypatch, tmp_path, three_clusters):
    run("pairwise", three_clusters, "out=o")
    before = Folder.open("pairwise", load("pairwise", [three_clusters])).path
    monkeypatch.setattr(identity, "code_digest", lambda: "edited")
    assert "another version of ksznet" in refused("pairwise", three_clusters, "out=o")
    assert Folder.open("pairwise", load("pairwise", [three_clusters])).path != before
    assert (tmp_path / "o/result.json").exists()


def test_an_unfinished_run_of_the_first_release_resumes(run):
    """Its manifest has no `code`, and lacks the options that came later."""
    options = {"seed": 0, "model.name": "cnn3d", "trainer.max_epochs": 4, "data.columns.x": None}
    manifest = {"format_version": 1, "identity": {"command": "train", "options": options, "inputs": {}}, "files": []}
    Path("o").mkdir()
    Path("o/.ksznet.json").write_text(json.dumps(manifest))
    assert Folder.open("train", load("train", ["out=o"])).resumes
    with pytest.raises(ksznet.InputError, match="holds a run with model.name=cnn3d"):
        Folder.open("train", load("train", ["out=o", "model=flownet"]))


def test_only_more_epochs_continue_a_training(run):
    folder = Folder.open("train", load("train", ["out=o"]))
    folder.claim("checkpoints/last.ckpt").parent.mkdir()
    for name in ("checkpoints/last.ckpt", "result.json"):
        folder.claim(name).write_text("stored")
    for words in (["trainer.max_epochs=3"], ["trainer.max_epochs=5", "seed=1"]):
        with pytest.raises(ksznet.InputError, match="holds a run with"):
            Folder.open("train", load("train", ["out=o", *words]))

    longer = Folder.open("train", load("train", ["out=o", "trainer.max_epochs=5"]))
    assert longer.resumes and not longer.is_finished
    assert longer.claim("checkpoints/last.ckpt").read_text() == "stored" and not Path("o/result.json").exists()


def test_the_validation_keeps_its_results_by_the_state_of_the_code(monkeypatch):
    from validation import common

    assert common.CACHE.folder.is_relative_to(common.OUTPUT) and common.OUTPUT.name == common.state_of_the_code()
    monkeypatch.setattr(common, "code_digest", lambda: "edited")
    assert common.state_of_the_code() != common.OUTPUT.name
