"""Lightning's habits on the command line, and the recipes of docs/training.md."""

import csv
import inspect
import json
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback, Trainer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ksznet
from ksznet.config.compose import load, presets, settings_of
from ksznet.config.request import Request
from ksznet.config.trainer import TrainerSettings
from ksznet.io.boxes import write_points
from ksznet.io.checkpoints import load_checkpoint
from ksznet.models.datasets import Dataset, Part
from ksznet.runs.folder import Folder
from ksznet.runs.inputs.training import network_learner
from ksznet.runs.session import Run

pytestmark = pytest.mark.filterwarnings("ignore:::(pytorch_lightning|lightning_fabric).*")
PAGE = (Path(__file__).resolve().parents[2] / "docs/training.md").read_text()
PRESETS = presets(Request("train"))
CNN = ["model.cube_cells=5", "model.filters=[2]", "model.dense=8", "model.cell_size=25"]
FLOW = ["model=flownet", "model.neighbours=2", "model.width=8", "model.pair_width=4"]


class Watch(Callback):
    """Records each batch's first velocity, and each step's learning rate and the size of its gradient."""

    def __init__(self):
        self.batches, self.rates, self.gradients, self.validations = [], [], [], 0

    def on_fit_start(self, trainer, network):
        self.trainer = trainer

    def on_train_batch_start(self, trainer, network, batch, index):
        self.batches.append(float(batch["v_los"][0]))

    def on_before_optimizer_step(self, trainer, network, optimizer):
        self.rates.append(optimizer.param_groups[0]["lr"])

    def on_train_batch_end(self, trainer, network, *_):
        self.gradients.append(float(torch.nn.utils.get_total_norm([p.grad for p in network.parameters()])))

    def on_validation_end(self, *_):
        self.validations += 1


@pytest.fixture(scope="module")
def volume(box):
    return ksznet.box_volume(box, True).select(slice(0, 1280, 10))


@pytest.fixture
def learn(volume, tmp_path, monkeypatch):
    """Trains as the command does, for 2 epochs of 4 batches, but on one tiny volume and with no scoring."""
    monkeypatch.chdir(tmp_path)
    part = Part("the tests' tiny volume", lambda: volume)

    def call(*words):
        request = Request.parse("train", ["trainer.max_epochs=2", "trainer.batch_size=32", "out=o", *words])
        settings, watch = settings_of(request), Watch()
        with Run(request, settings, Folder.open("train", settings)) as run:
            learner = network_learner(run)
            learner = replace(learner, callbacks=[watch, *learner.callbacks])
            watch.fit = learner.fit(Dataset([part], part, None), run.output)
        return watch

    yield call
    torch.use_deterministic_algorithms(False)


def test_every_argument_of_the_trainer_is_an_option():
    arguments = set(inspect.signature(Trainer).parameters)
    assert arguments - set(TrainerSettings.model_fields) <= {"callbacks", "plugins", "num_nodes", "model_registry"}
    assert load("train", ["+trainer.num_nodes=3"]).trainer.nodes == 3


@pytest.mark.parametrize(
    ("words", "steps", "validations", "files"),
    [
        ("", 8, 2, "best last"),
        ("+trainer.fast_dev_run=true", 1, 1, "best"),
        ("+trainer.limit_train_batches=3", 6, 2, "best last"),
        ("+trainer.max_steps=6", 6, 2, "best last"),
        ("+trainer.accumulate_grad_batches=2 +trainer.val_check_interval=0.5", 4, 4, "best last"),
        ("+trainer.limit_val_batches=0", 8, 0, "best last"),
        ("+trainer.check_val_every_n_epoch=3 +trainer.num_sanity_val_steps=1", 8, 1, "best last"),
        ("+trainer.enable_checkpointing=false +trainer.enable_progress_bar=false", 8, 2, "best"),
        ("+trainer.barebones=true", 8, 2, "best"),
        ("+trainer.deterministic=true +trainer.accelerator=cpu +trainer.strategy=ddp", 8, 2, "best last"),
        ("+trainer.profiler=simple +trainer.max_time=00:01:00:00 trainer.precision=bf16-mixed", 8, 2, "best last"),
        ("callbacks.early_stopping.min_delta=1000 trainer.patience=1 trainer.max_epochs=9", 8, 2, "best last"),
    ],
)
def test_trainer_arguments_take_effect(learn, volume, words, steps, validations, files):
    """Whatever they are, a checkpoint comes out that is calibrated for its own weights."""
    watch = learn(*CNN, "model.learning_rate=0.02", "trainer.precision=32", *words.split())
    assert (len(watch.rates), watch.validations) == (steps, validations)
    assert sorted(path.stem for path in Path("o/checkpoints").iterdir()) == files.split()
    model = ksznet.load_model(watch.fit.checkpoint)
    scores = ksznet.scores(model.predict(volume).v_los, volume.v_true)
    if scores["r"] > 0:
        assert scores["slope_truth_on_prediction"] == pytest.approx(1, abs=0.02)
        assert model.provenance.r == pytest.approx(scores["r"], abs=0.01)
    else:
        assert model.provenance.calibration == "none"


@pytest.mark.parametrize("precision", ["bf16", "32"])
def test_the_flow_networks_gradients_are_clipped(learn, precision):
    watch = learn(*FLOW, "+trainer.gradient_clip_val=0.001", f"trainer.precision={precision}", "trainer.max_epochs=1")
    assert watch.gradients == pytest.approx([0.001] * 4, rel=1e-3)


def test_overfitting_repeats_the_same_batches(learn):
    first, second, *again = learn(*CNN, "+trainer.overfit_batches=2").batches
    assert [first, second] == again and first != second


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("+trainer.gradient_clip=1", "did you mean 'trainer.gradient_clip_val'"),
        ("+trainer.limit_val_batches=1.5", "trainer.limit_val_batches must"),
        ("trainer.callbacks=[]", "with callbacks="),
        ("callbacks.early_stoping.patience=2", "callbacks.early_stoping: names no class"),
        ("callbacks.early_stopping.patince=2", "refuses its options"),
        ("optimizer.weight_decay=0.1", "optimizer: names no class"),
        ("optimizer=sgd optimizer.betas=0.1", "refuses its options"),
        ("scheduler.warmup=0.1", "refuses its options"),
        ("logger.wandb.offline=true", "set wandb.mode"),
        ("model._target_=absent.Net", "cannot be loaded"),
        ("model._target_=torch.nn.Linear", "not a ksznet.VelocityNetwork"),
        ("model=linear optimizer=sgd", "not a network"),
        ("checkpoint=lightgbm", "always fitted afresh"),
        ("checkpoint=best_rsd model=cnn3d", "trained with model.name=flownet"),
        ("checkpoint=best_rsd model=flownet model.width=8", "trained with model.width=192"),
    ],
)
def test_mistakes_are_refused_before_any_work(refused, tmp_path, words, cause):
    assert cause in refused("train", "cache=cache", *words.split())
    assert not list(tmp_path.iterdir())


def test_what_only_lightning_can_judge_is_refused_in_one_line(learn):
    with pytest.raises(ksznet.InputError, match="val_check_interval"):
        learn(*CNN, "+trainer.val_check_interval=500")


def test_a_wrong_name_is_refused_without_lightning(shell, tmp_path):
    script = "import sys, ksznet\ntry: ksznet.run('train', '+trainer.clip=1')\nexcept ksznet.InputError as e: print(e)"
    printed = shell("-c", script + "\nprint('torch' in sys.modules)", cwd=tmp_path)
    assert "trainer.clip" in printed and printed.endswith("False\n")


@pytest.mark.parametrize("name", PRESETS["optimizer"])
def test_each_optimizer(learn, name):
    watch = learn(*CNN, f"optimizer={name}", "scheduler=constant", "model.learning_rate=0.002", "trainer.max_epochs=1")
    assert type(watch.trainer.optimizers[0]).__name__.lower() == name.replace("default", "rmsprop")
    assert watch.rates == [0.002] * 4


STEP = np.arange(8)
WARM_UP = (STEP + 1) / (0.03 * 8 + 1)
SCHEDULES = {
    "linear": np.minimum(WARM_UP, 1 - STEP / 8),
    "cosine": np.minimum(WARM_UP, np.cos(np.pi * STEP / 16) ** 2),
    "constant": np.ones(8),
    "none": np.ones(8),
    "plateau": 0.5 ** (STEP // 2),
}


@pytest.mark.parametrize("name", PRESETS["scheduler"])
def test_each_scheduler(learn, name):
    never_better = ["scheduler.threshold=2", "trainer.val_check_interval=2"] if name == "plateau" else []
    assert learn(*CNN, f"scheduler={name}", *never_better).rates == pytest.approx(1e-3 * SCHEDULES[name])


@pytest.mark.parametrize("name", PRESETS["callbacks"])
def test_each_set_of_callbacks(learn, name):
    kinds = {
        "early_stopping": "EarlyStop",
        "model_checkpoint": "BestCheckpoint",
        "progress_bar": "ProgressBar",
        "model_summary": "ModelSummary",
    }
    expected = {"default": list(kinds)[:3], "none": []}.get(name, [name])
    found = learn(*CNN, f"callbacks={name}", "trainer.max_epochs=1").trainer.callbacks
    assert {type(callback).__name__ for callback in found} == {"Watch", "LastCheckpoint", *map(kinds.get, expected)}


def test_the_result_is_the_best_of_several_kept_epochs(learn):
    watch = learn(*CNN, "callbacks.model_checkpoint.save_top_k=-1", "callbacks.model_checkpoint.mode=max")
    kept = watch.trainer.checkpoint_callback.best_k_models
    assert len(kept) == 2
    chosen = load_checkpoint(max(kept, key=kept.get))["state_dict"]["head.0.weight"]
    assert torch.equal(load_checkpoint(watch.fit.checkpoint)["state_dict"]["head.0.weight"], chosen)


def test_all_loggers_get_the_loss_and_the_rate_of_a_short_run(learn):
    watch = learn(*CNN, "logger=many_loggers", "wandb.mode=offline", "+trainer.log_every_n_steps=3")
    with Path("o/csv/version_0/metrics.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["train/loss"]]
    assert [int(row["step"]) for row in rows] == [2, 3, 5, 7]
    rates = [watch.rates[step] for step in (2, 3, 5, 7)]
    assert [float(row["train/learning_rate"]) for row in rows] == pytest.approx(rates)

    board = EventAccumulator("o/tensorboard/version_0").Reload()
    assert [event.value for event in board.Scalars("train/loss")] == pytest.approx(
        [float(r["train/loss"]) for r in rows]
    )
    (stream,) = Path("o/wandb").glob("offline-run-*/*.wandb")
    assert b"train/learning_rate" in stream.read_bytes()


@pytest.mark.parametrize("name", ["csv", "tensorboard", "none", "null"])
def test_wandb_starts_only_among_the_loggers(learn, monkeypatch, name):
    monkeypatch.setenv("WANDB_MODE", "offline")
    learn(*CNN, f"logger={name}", "trainer.max_epochs=1")
    assert {path.name for path in Path("o").iterdir() if path.is_dir()} == {"checkpoints", name} - {"none", "null"}


def test_a_missing_tensorboard_names_the_extra(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert "ksznet[tensorboard]" in refused("train", "logger=tensorboard")


def test_fine_tuning_on_ones_own_box_and_then_continuing(run, box):
    """The box is stated to lie at z = 0.9, outside the range of the checkpoint that the training starts from."""
    write_points(Path("galaxies.fits"), box.tracers, {}, {})
    write_points(Path("clusters.fits"), box.clusters, {}, {})
    files = ["data.path=galaxies.fits", "data.clusters=clusters.fits", "data.box=500", "data.redshift=0.9"]
    words = [*files, "data.buffer=60", "checkpoint=cnn3d_rsd", "+trainer.limit_train_batches=2", "logger=csv", "out=o"]
    first = run("train", *words, "trainer.max_epochs=1")
    start, tuned = (ksznet.Cnn3d.load_from_checkpoint(path) for path in ("cnn3d_rsd", first["checkpoint"]))
    assert 0 < (tuned.head[0].weight - start.head[0].weight).abs().max() < 0.005
    assert first["r"] > 0.65 and tuned.settings == start.settings | {"learning_rate": 3e-4}
    assert tuned.domain.ranges["1 + redshift"] == [1.9, 1.9] and tuned.domain.split["n_test"] == first["n_objects"]
    assert tuned.provenance.r != start.provenance.r

    second = run("train", *words, "trainer.max_epochs=2")
    assert load_checkpoint("o/checkpoints/last.ckpt")["global_step"] == 4
    with Path("o/csv/version_1/metrics.csv").open() as file:
        assert {row["epoch"] for row in csv.DictReader(file)} == {"1"}
    assert second["command"].endswith("max_epochs=2")


def test_a_fine_tuned_flow_network_has_new_errors_and_keeps_its_survey_term(learn, volume):
    tuned = learn("checkpoint=best_rsd", "trainer.max_epochs=1").fit.model
    prediction = tuned.predict(volume)
    assert np.mean(np.abs(prediction.v_los - volume.v_true) < prediction.v_los_err) == pytest.approx(0.683, abs=0.01)
    assert tuned.network.survey_error == ksznet.load_model("best_rsd").network.survey_error > 0


@pytest.fixture
def recipe(run, monkeypatch):
    """Does what a section of the page says: writes its files, runs its Python, and then its commands."""
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def follow(title):
        section = PAGE.split(f"## {title}\n")[1].split("\n## ")[0]
        names, results = {}, []
        for language, text in re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL):
            if text.startswith("# my/"):
                path = Path(text.split()[1])
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
            elif language == "python":
                exec(text, names)
            else:
                results += [run(*shlex.split(line)[1:]) for line in text.splitlines()]
        return names, results

    yield follow
    for module in ("my_networks", "my_callbacks"):
        sys.modules.pop(module, None)


def test_the_recipe_for_a_network(recipe, refused):
    _, (trained, scored) = recipe("Add a network")
    assert trained["model"] == "Scales" and trained["r"] > 0.75
    assert scored["r"] == trained["r"]
    assert sys.modules["my_networks"].Scales.load_from_checkpoint(trained["checkpoint"]).settings["width"] == 32
    assert b"my_networks" not in Path(trained["checkpoint"]).read_bytes()
    assert "your own network" in refused("evaluate", f"checkpoint={trained['checkpoint']}")

    source = Path("my/my_networks.py")
    source.write_text(source.read_text().replace("SiLU", "Tanh") + "\n")
    assert "changed" in refused(*shlex.split(trained["command"])[1:])


def test_the_recipe_for_a_callback(recipe):
    _, (result,) = recipe("Add a callback")
    history = json.loads(Path("watched/history.json").read_text())
    assert len(history) == 2 and min(abs(r - result["provenance"]["r"]) for r in history) < 1e-6


def test_the_recipe_for_a_notebook(recipe):
    names, (result,) = recipe("From Python")
    scores = ksznet.scores(names["v_los"], names["volume"].v_true)
    assert scores["r"] > 0.8 and scores["slope_truth_on_prediction"] == pytest.approx(1, abs=0.2)
    assert result["r"] > 0.8 and result["provenance"]["r"] == names["network"].provenance.r
