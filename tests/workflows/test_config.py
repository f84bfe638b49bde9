import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import ksznet
from ksznet.cli import main
from ksznet.config.compose import OWN_CONFIGS, load, presets
from ksznet.config.jobs import JOBS
from ksznet.config.request import Request
from ksznet.config.schema import options_of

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
        (["train", "+model.neighbours=4"], "no option 'model.neighbours'"),
        (["train", "seed=true"], "whole number"),
        (["train", "--cfg", "hydra"], "invalid choice"),
        (["train", "--config-dir", "absent"], "no such folder"),
        (["stack", "stack.filter=5"], "stack.filter must be a list, or must be 'auto'"),
        (["stack", "catalog.columns.mas=M"], "no option 'catalog.columns.mas'"),
        (["stack", "wandb.mode=online"], "without an account"),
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


def test_help_ends_quietly_if_nobody_reads_it():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "ksznet", "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("mode", ["", "off"])
def test_a_wandb_mode_that_does_not_exist_is_refused_before_the_work(refused, monkeypatch, tmp_path, mode):
    monkeypatch.setenv("WANDB_MODE", mode)
    assert f"WANDB_MODE is '{mode}'" in refused("simulate", "experiment=smoke")
    assert not list(tmp_path.iterdir())


def test_a_script_that_has_loaded_triton_ends_quietly(tmp_path, three_clusters):
    pytest.importorskip("triton")
    script = f"import triton, ksznet; ksznet.run('pairwise', '{three_clusters}')"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def printed(monkeypatch, capsys, *words):
    monkeypatch.setattr(sys, "argv", ["ksznet", *words])
    main()
    return capsys.readouterr().out


@pytest.mark.parametrize("command", JOBS)
def test_printed_settings_give_the_same_settings_again(monkeypatch, capsys, tmp_path, command):
    words = ["seed=3", "out=a${b}"]
    (tmp_path / "saved.yaml").write_text(printed(monkeypatch, capsys, command, "--cfg", "job", *words))
    again = load(command, ["--config-dir", str(tmp_path), "--config-name", "saved"])
    assert again.model_dump() == load(command, words).model_dump() and again.out == "a${b}"


def test_one_section_is_printed_with_its_defaults(monkeypatch, capsys):
    text = printed(monkeypatch, capsys, "train", "model=flownet", "model.width=8", "-c", "job", "-p", "model")
    assert yaml.safe_load(text).items() >= {"name": "flownet", "width": 8, "neighbours": 24}.items()


@pytest.mark.parametrize("command", sorted(JOBS.keys() - OWN_CONFIGS))
def test_help_shows_the_defaults_that_a_run_gets(command):
    assert JOBS[command]().model_dump() == load(command).model_dump()


def test_a_users_own_config_folder(refused, tmp_path):
    files = {
        "catalog/mine.yaml": "defaults: [whl]\npath: ${oc.env:HOME}/c.csv\n",
        "experiment/mine.yaml": "# @package _global_\ndefaults:\n  - override /catalog: mine\n"
        "nulls: {shuffles: '${stack.bootstraps}'}\ntrainer: {max_epochs: 2}\n",
        "experiment/typo.yaml": "# @package _global_\nsed: 1\n",
        "experiment/broken.yaml": "stack: [1,\n",
    }
    for name, text in files.items():
        (path := tmp_path / "my conf" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    settings = load("stack", ["-cd", "my conf", "+experiment=mine"])
    assert settings.catalog.path == f"{os.environ['HOME']}/c.csv" and settings.catalog.z_range == [0.25, 0.55]
    assert settings.nulls.shuffles == settings.stack.bootstraps
    assert "did you mean 'seed'" in refused("stack", "-cd", "my conf", "experiment=typo")
    assert "broken.yaml" in refused("stack", "-cd", "my conf", "experiment=broken")


def test_settings_are_frozen():
    with pytest.raises(ValueError, match="frozen"):
        load("stack").stack.bootstraps = 5


def test_every_option_has_help():
    assert {option.name for job in JOBS.values() for option in options_of(job) if not option.help} == set()


def test_every_option_that_a_message_names_exists():
    """Any dotted name in the package's text that starts with a section must be an option, or a group of them."""
    options = {option.name for job in JOBS.values() for option in options_of(job)}
    sections = "|".join({name.partition(".")[0] for name in options if "." in name})
    dotted = re.compile(rf"(?<![\w./-])(?:{sections})(?:\.[a-z_0-9]+)+\b(?![(/])")
    texts = [
        (path.name, node.value)
        for path in Path(ksznet.__file__).parent.rglob("*.py")
        for raised in ast.walk(ast.parse(path.read_text()))
        if isinstance(raised, ast.Raise | ast.Return | ast.Assign | ast.Yield | ast.Call)
        for node in ast.walk(raised)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value
    ]
    named = {(file, name) for file, text in texts for name in dotted.findall(text)}

    def exists(name):
        is_entry = name.rpartition(".")[0] + ".*" in options
        is_start = any(option.startswith(name if name.endswith("_") else f"{name}.") for option in options)
        return name in options or is_entry or is_start

    assert len(named) > 40 and {(file, name) for file, name in named if not exists(name)} == set()
