"""Small mocks and finished runs that many tests share."""

import gc
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import ksznet
from ksznet.catalog import Catalog, Provenance
from ksznet.mocks.box import BoxRecipe, observe_box, simulate_halos

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("KSZNET_DATA", ROOT.parent / "shared" / "data"))

settings.register_profile("quick", max_examples=20, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to one of the parallel workers, so that it is made once.

    The slow folders come first, so that both workers end on quick tests, and at the same time.
    """
    slow = ["demo", "analysis", "workflows", "tests", "models"]

    def turn(item):
        place = "demo" if "demo" in item.fixturenames else item.path.parent.name
        return slow.index(place) if place in slow else len(slow)

    items.sort(key=turn)
    for item in items:
        group = "demo" if "demo" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_collection_finish():
    """The libraries' millions of objects live to the end, so the garbage collector need not search them again."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_unconfigure():
    """Otherwise triton reports its frozen objects as leaks."""
    gc.unfreeze()


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test touches the user's cache, their W&B account or the network."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("KSZNET_CACHE", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "WANDB_CONFIG_DIR", "NETRC"):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("WANDB_MODE", "disabled")
        patch.setenv("MASTER_ADDR", "127.0.0.1")
        patch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
        patch.delenv("WANDB_API_KEY", raising=False)
        patch.setattr("ksznet.analysis.evaluation._T21_ON_A_SURVEY", 300)  # else that baseline takes seconds a survey
        yield


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public data sets are not here")
    return SHARED


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def box():
    rng, recipe, cosmology = np.random.default_rng(11), BoxRecipe(500.0, 128), ksznet.Cosmology()
    return observe_box(simulate_halos(recipe, cosmology, rng), recipe, cosmology, rng)


@pytest.fixture(scope="session")
def blurred():
    """Gives a `share` of a box's tracers or targets Gaussian errors [Mpc/h] along the line of sight."""

    def blur(volume, tracers=0.0, targets=0.0, share=1.0):
        rng = np.random.default_rng(5)
        for points, errors, size in (("tracers", "tracer_sigma", tracers), ("clusters", "sigma", targets)):
            if size:
                positions = getattr(volume, points)
                sigma = size * (rng.random(len(positions)) < share)
                moved = (positions + np.outer(rng.normal(0, sigma), [0, 0, 1])) % volume.mesh.lengths
                volume = replace(volume, **{points: moved, errors: sigma})
        return volume

    return blur


@pytest.fixture(scope="session")
def scattered():
    """Makes catalogues of unclustered, massive, nearby clusters, which coarse maps can resolve."""

    def make(n, seed=0, ra=(0, 360), dec=(-90, 90), z=(0.05, 0.15)):
        rng = np.random.default_rng(seed)
        latitude = np.degrees(np.arcsin(rng.uniform(*np.sin(np.radians(dec)), n)))
        catalog = Catalog(rng.uniform(*ra, n), latitude, rng.uniform(*z, n), m500=10 ** rng.uniform(14, 14.6, n))
        velocities = rng.normal(0, 300, n)
        return replace(
            catalog, v_los=velocities, v_true=velocities, provenance=Provenance("truth", None, "posterior", 1.0)
        )

    return make


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    return ksznet.run


@pytest.fixture
def three_clusters(tmp_path):
    """The option for a catalogue that `pairwise` finishes at once."""
    (tmp_path / "v.csv").write_text("ra,dec,z,v_los\n10,0,0.100,50\n10,0,0.101,-50\n10,0,0.103,-10\n")
    return "catalog.path=v.csv"


@pytest.fixture
def refused(tmp_path, monkeypatch, capsys):
    """Runs a command that must fail, and returns its one line of error."""
    from ksznet.cli import main

    monkeypatch.chdir(tmp_path)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["ksznet", *map(str, words)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        (line,) = capsys.readouterr().err.splitlines()
        assert stop.value.code == 2 and line.startswith("ksznet: error: ")
        return line

    return call


@pytest.fixture(scope="session")
def shell():
    """Runs Python in a new process."""

    def call(*words, cwd, **environment):
        done = subprocess.run(
            [sys.executable, *map(str, words)],
            cwd=cwd,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
            timeout=400,
        )
        assert done.returncode == 0, done.stdout[-1500:] + done.stderr[-1500:]
        return done.stdout

    return call


@pytest.fixture(scope="session")
def demo_options():
    """The smoke size, with a sky quiet enough for its few clusters to show their gas."""
    return ["experiment=smoke", "mock.sky.cmb=false", "mock.sky.noise=0.1"]


@pytest.fixture(scope="session")
def small_cnn():
    """Options for a CNN that still learns, at a fiftieth of the default one's cost."""
    return ["model.cube_cells=9", "model.cell_size=16", "model.filters=[8,16]"]


@pytest.fixture(scope="session")
def demo(tmp_path_factory, isolated, demo_options, small_cnn):
    """The folder of a smoke-sized demo."""
    folder = tmp_path_factory.mktemp("demo")
    ksznet.run("demo", *demo_options, *small_cnn, f"out={folder}")
    return folder


@pytest.fixture(scope="session")
def trees(tmp_path_factory, isolated):
    """The result of smoke-sized trees."""
    return ksznet.run(
        "train", "model=lightgbm", "data=pairwise", "experiment=smoke", f"out={tmp_path_factory.mktemp('trees')}"
    )
