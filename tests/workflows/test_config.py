import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ksznet
from ksznet.config.compose import load, presets
from ksznet.config.jobs import JOBS
from ksznet.config.request import Request

PRESETS = [(group, name) for group, names in presets(Request("train")).items() for name in names]


@pytest.mark.parametrize(("group", "name"), PRESETS)
def test_every_preset_composes(group, name):
    commands = [command for command, job in JOBS.items() if group in (*job.model_fields, "experiment")]
    if name == "gong2024":
        commands.remove("demo")  # the demo is the other paper's analysis
    for command in commands if group == "experiment" else commands[:1]:
        assert load(command, [f"{group}={name}"]).seed == 0


@given(
    st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]) | st.sampled_from("\\'\"${}=, "), min_size=1).map(
        "a{}".format
    )
)
def test_any_path_survives_hydras_grammar(path):
    assert load("pairwise", [f"catalog.path={path}"]).catalog.path == path


def test_ordinary_awkward_values():
    words = [
        "data.path=~/halos (1).csv",
        "data.columns.x=x[kpc/h]",
        "checkpoint=epoch=3-step=10.ckpt",
        "out=2024",
        "map.mask=[josé.fits,b c.fits]",
    ]
    cfg = load("evaluate", words)
    values = [cfg.data.path, cfg.data.columns["x"], cfg.checkpoint, cfg.out, list(cfg.map.mask)]
    assert values == ["~/halos (1).csv", "x[kpc/h]", "epoch=3-step=10.ckpt", "2024", ["josé.fits", "b c.fits"]]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["stak"], "no command 'stak'"),
        (["stack", "stack.wieghts=paper"], "did you mean 'stack.weights'"),
        (["stack", "model=cnn3d"], "stack has no option 'model'"),
        (["stack", "+stack.colour=red"], "no option 'stack.colour'"),
        (["stack", "map=plank"], "no map 'plank'; choose from"),
        (["stack", "stack.bins=[3,1]"], "rising numbers"),
        (["stack", "stack.bins=[0,1"], "cannot read the options"),
        (["stack", "seed=1,2"], "add -m"),
        (["stack", "catalog.fits"], "option=value"),
        (["stack", "catalog.path=absent.csv"], "absent.csv: no such file"),
        (["train", "trainer.max_epochs=many"], "whole number"),
        (["train", "model=lightgbm"], "add data=pairwise"),
        (["train", "data=pairwise"], "model=lightgbm"),
        (["train", "model.cube_cells=5"], "at least 8"),
        (["train", "galaxies=boss"], "data=survey"),
        (["evaluate"], "give checkpoint=FILE"),
        (["evaluate", "checkpoint=cnn3d_rsd", "model.cube_cells=21"], "trained with model.cube_cells=25"),
        (["evaluate", "checkpoint=cnn3d_rsd", "data=no_rsd", "experiment=smoke"], "trained in redshift space"),
        (["simulate", "mock.box.mesh=2048"], "needs about"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(refused, tmp_path, words, cause):
    assert cause in refused(*words)
    assert not list(tmp_path.iterdir())


def test_help_and_config_errors_load_no_heavy_library(shell, tmp_path):
    script = "import sys, ksznet.cli as c; sys.argv[1:] = ['stack', '--help']; c.main()"
    script += "; print({'torch', 'numpy'} & set(sys.modules))"
    output = shell("-c", script, cwd=tmp_path)
    assert "stack.weights=smooth" in output and output.endswith("set()\n")


@pytest.fixture
def table(tmp_path):
    (tmp_path / "v.csv").write_text("ra,dec,z,v_los\n10,0,0.100,50\n10,0,0.101,-50\n10,0,0.103,-10\n")
    return "catalog.path=v.csv"


def test_a_folder_is_reused_refused_or_overwritten(run, refused, tmp_path, table):
    first, result = run("pairwise", table, "out=o"), tmp_path / "o/result.json"
    written = result.stat().st_mtime_ns
    assert run("pairwise", table, "out=o") == first
    assert "holds a run with seed=0" in refused("pairwise", table, "out=o", "seed=1")
    assert "no column" in refused("pairwise", table, "out=o", "catalog.columns.z=redshift", "overwrite=true")
    (tmp_path / "v.csv").write_text("ra,dec,z,v_los\n10,0,0.100,70\n10,0,0.101,-50\n")
    assert "input files that have changed" in refused("pairwise", table, "out=o")
    assert result.stat().st_mtime_ns == written

    (tmp_path / "o/notes.txt").write_text("mine")
    assert run("pairwise", table, "out=o", "overwrite=true")["v12_kms"][0] == pytest.approx(-120)
    assert (tmp_path / "o/notes.txt").read_text() == "mine"


def test_overwriting_spares_checkpoints_and_other_files(run, tmp_path, table, demo):
    (mine := tmp_path / "o/checkpoints/mine.ckpt").parent.mkdir(parents=True)
    mine.write_text("mine")
    for _ in range(2):
        trained = run("train", "model=linear", "experiment=smoke", "out=o", "overwrite=true")
    run("pairwise", table, "out=o", "overwrite=true")
    assert mine.read_text() == "mine" and ksznet.load_model(trained["checkpoint"]).gain == pytest.approx(1, abs=0.2)
    assert not (tmp_path / "o/velocities.fits").exists()


def test_a_strangers_file_is_never_overwritten(refused, tmp_path, table):
    (tmp_path / "result.json").write_text("mine")
    assert "not from this run" in refused("pairwise", table, "out=.")
    assert (tmp_path / "result.json").read_text() == "mine"


@pytest.mark.parametrize("launcher", [[], ["hydra/launcher=submitit_local"]])
def test_each_job_of_a_sweep_gets_its_own_folder(shell, tmp_path, table, launcher):
    shell(
        "-m", "ksznet", "pairwise", "-m", table, "pairwise.edges=[0,5],[0,5,20]", "out=sweep", *launcher, cwd=tmp_path
    )
    results = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("sweep/*/result.json"))]
    assert [result["r_mpc_h"] for result in results] == [[2.5], [2.5, 12.5]]
