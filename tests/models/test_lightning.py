"""The networks as plain Lightning modules: their checkpoints, the data module, and a user's own subclass."""

import gc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer

import ksznet
from ksznet.io.checkpoints import load_checkpoint, save_checkpoint
from ksznet.models.nn.inputs import features_key
from ksznet.velocity import flow_names
from ksznet.velocity.flow import flow_features

pytestmark = pytest.mark.filterwarnings("ignore:::(pytorch_lightning|lightning_fabric).*")
V1 = Path(__file__).parents[1] / "formats/v1"
NOISE = {"kms": 100}  # a constant outside `features`


class Oracle(ksznet.VelocityNetwork):
    """It reads half of the true velocity, with noise. So it learns nothing, and its gain must be near 1.4."""

    def __init__(self, fraction=0.5, learning_rate=1e-6):
        super().__init__()
        self.fraction = fraction
        self.weight = torch.nn.Parameter(torch.ones(()))

    def features(self, volume):
        yield {"x": self.fraction * volume.v_true + NOISE["kms"] * np.sin(1e3 * volume.targets[:, 0])}

    def forward(self, batch):
        return self.weight * batch["x"], None


@pytest.fixture(scope="module")
def volume(box):
    return ksznet.box_volume(box, True).select(slice(0, 2560, 10))


@pytest.fixture
def trainer(tmp_path):
    def make(**options):
        defaults = {"max_epochs": 1, "logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        return Trainer(accelerator="cpu", default_root_dir=tmp_path, **defaults | options)

    return make


@pytest.mark.parametrize(
    ("kind", "checkpoint"),
    [
        ("FlowNet", "best_rsd"),
        ("FlowNet", Path(__file__).parents[2] / "checkpoints/best_no_rsd.ckpt"),
        ("FlowNet", V1 / "flownet.ckpt"),
        ("Cnn3d", "cnn3d_rsd"),
        ("Cnn3d", V1 / "cnn3d.ckpt"),
    ],
)
def test_stored_checkpoints_load_whole(kind, checkpoint):
    stored = load_checkpoint(ksznet.io.resources.checkpoint_path(checkpoint))
    network = getattr(ksznet, kind).load_from_checkpoint(checkpoint, map_location="cpu")
    torch.testing.assert_close(network.state_dict(), stored["state_dict"], rtol=0, atol=0, equal_nan=True)
    assert network.hparams.items() >= stored["ksznet"]["settings"].items()
    assert network.domain.ranges == stored["ksznet"]["domain"]["ranges"]


@pytest.mark.parametrize(
    ("checkpoint", "changes", "cause"),
    [
        ("cnn3d_rsd", {}, "cnn3d_rsd.ckpt: it holds the model 'cnn3d', not a FlowNet"),
        ("lightgbm", {}, "holds the model 'lightgbm'"),
        ("best_rsd", {"width": 8}, "weights do not fit"),
    ],
)
def test_the_wrong_class_or_size_is_refused(checkpoint, changes, cause):
    with pytest.raises(ksznet.InputError, match=cause):
        ksznet.FlowNet.load_from_checkpoint(checkpoint, **changes)


def test_a_checkpoint_cannot_choose_what_is_built(tmp_path):
    contents = load_checkpoint(V1 / "flownet.ckpt")
    names_of_code = {"_instantiator": "builtins.slice", "_target_": "builtins.slice", "_class_path": "builtins.slice"}
    contents["hyper_parameters"] = names_of_code
    contents["ksznet"]["settings"] |= names_of_code
    save_checkpoint(tmp_path / "a.ckpt", contents)
    assert type(ksznet.FlowNet.load_from_checkpoint(tmp_path / "a.ckpt")) is ksznet.FlowNet

    save_checkpoint(tmp_path / "b.ckpt", contents | {"extra": Path("an object")})
    with pytest.raises(ksznet.InputError, match="could run code"):
        ksznet.FlowNet.load_from_checkpoint(tmp_path / "b.ckpt", weights_only=False)


def test_a_subclass_may_start_from_its_parent_but_is_never_taken_for_it(tmp_path):
    class Doubled(ksznet.FlowNet):
        def __init__(self, factor=2):
            super().__init__(neighbours=24, wide=True)

    network = Doubled.load_from_checkpoint("best_rsd", factor=3)
    save_checkpoint(tmp_path / "a.ckpt", network.to_checkpoint())
    assert Doubled.load_from_checkpoint(tmp_path / "a.ckpt").settings == {"factor": 3}
    with pytest.raises(ksznet.InputError, match="no model 'Doubled'"):
        ksznet.load_model(tmp_path / "a.ckpt")


@pytest.mark.parametrize("kind", ["FlowNet", "Cnn3d"])
def test_a_plain_trainer_fits_saves_and_predicts(trainer, volume, kind):
    torch.manual_seed(0)
    sizes = {"FlowNet": {"width": 8, "pair_width": 4}, "Cnn3d": {"filters": (4,), "cube_cells": 5, "cell_size": 25}}
    network = getattr(ksznet, kind)(**sizes[kind], learning_rate=0.01)
    targets = volume.select(np.arange(len(volume))[::-1])
    data = ksznet.VelocityDataModule(volume, volume, predict=replace(targets, velocities=None), batch_size=16)
    fitted = trainer(max_epochs=2)
    fitted.fit(network, data)

    v_los = torch.cat(trainer(precision="bf16-mixed").predict(network, data)).numpy()
    assert ksznet.scores(v_los, targets.v_true)["slope_truth_on_prediction"] == pytest.approx(1, abs=1e-3)
    saved = fitted.checkpoint_callback.best_model_path
    assert getattr(ksznet, kind).load_from_checkpoint(saved).domain == network.domain == data.domain
    prediction = ksznet.load_model(saved).predict(targets)
    np.testing.assert_allclose(prediction.v_los, v_los, atol=0.01)
    if network.gives_errors:
        assert np.mean(np.abs(v_los - targets.v_true) < prediction.v_los_err) == pytest.approx(0.683, abs=0.01)


def test_only_validated_weights_count_as_calibrated(trainer, volume):
    network, data = Oracle(), ksznet.VelocityDataModule(volume, volume, volume)
    trainer().validate(network, data, verbose=False)
    assert network.provenance.calibration == "none"

    trainer(max_steps=3).fit(network, data)  # it ends within an epoch
    (inputs,) = network.features(volume)
    assert float(network.gain) == pytest.approx(np.polyfit(inputs["x"], volume.v_true, 1)[0], rel=1e-4)
    (tested,) = trainer().test(network, data, verbose=False)
    assert tested["test/slope_truth_on_prediction"] == pytest.approx(1, abs=1e-4)

    trainer(limit_val_batches=0).fit(network, data)
    assert (network.provenance.calibration, float(network.gain)) == ("none", 1)


def test_targets_without_a_true_velocity_are_not_trained_on(trainer, volume):
    velocities = volume.velocities.copy()
    velocities[volume.rows[::2]] = np.nan
    network, gappy = Oracle(), replace(volume, velocities=velocities)
    fitted = trainer()
    fitted.fit(network, ksznet.VelocityDataModule(gappy, gappy))
    assert fitted.global_step == len(volume) / 2 / 32 and network.provenance.r > 0.7


def test_the_data_modules_shards_follow_the_network_and_go_with_it(trainer, volume, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    data = ksznet.VelocityDataModule(volume, volume, scratch=scratch)
    networks = [Oracle(fraction) for fraction in (10, 20)]
    for network in networks:
        trainer(enable_checkpointing=False).fit(network, data)
    assert [float(network.gain) for network in networks] == pytest.approx([0.1, 0.05], rel=0.02)
    assert len(list(scratch.rglob("*.h5"))) == 4
    del data, networks, network
    gc.collect()
    assert not list(scratch.iterdir())


def test_the_shards_of_a_users_network_are_named_by_all_that_shapes_them(monkeypatch):
    class OnSurveys(Oracle):
        def features(self, volume):
            return super().features(volume) if volume.observer is None else None

    original = features_key(Oracle())
    assert features_key(Oracle(learning_rate=1)) == original
    assert features_key(Oracle(fraction=1)) != original
    assert features_key(OnSurveys()) != original
    monkeypatch.setitem(NOISE, "kms", 50)
    assert features_key(Oracle()) != original


@pytest.mark.parametrize(
    ("method", "mistake", "cause"),
    [
        ("forward", lambda self, batch: (self.weight * batch["x"][:, None], None), "shape"),
        ("forward", lambda self, batch: self.weight * batch["x"], "must return"),
        ("features", lambda self, volume: [{"x": volume.clusters[:, 0]}], "rows for"),
    ],
)
def test_a_users_slips_are_named(trainer, volume, monkeypatch, method, mistake, cause):
    monkeypatch.setattr(Oracle, method, mistake)
    with pytest.raises(ksznet.InputError, match=cause):
        trainer().fit(Oracle(), ksznet.VelocityDataModule(volume, volume))


def test_the_data_module_refuses_what_would_go_wrong(trainer, volume, box):
    real_space = ksznet.box_volume(box, False)
    for arguments, cause in [
        ((volume,), "no validation"),
        ((volume, real_space), "real space"),
        ((box,), "box_volume"),
    ]:
        with pytest.raises(ksznet.InputError, match=cause):
            ksznet.VelocityDataModule(*arguments)
    with pytest.raises(ksznet.InputError, match="trained in redshift space"):
        trainer().predict(ksznet.Cnn3d.load_from_checkpoint("cnn3d_rsd"), ksznet.VelocityDataModule(predict=real_space))


def test_the_flow_features_are_what_their_names_say(box):
    volume = ksznet.box_volume(box, False).select(slice(0, 2560, 10))
    (batch,) = flow_features(volume, neighbours=4)
    odd = dict(zip(flow_names.ODD, batch["odd"].T, strict=True))
    even = dict(zip(flow_names.EVEN, batch["even"].T, strict=True))
    near = dict(zip(flow_names.NEIGHBOUR_EVEN, batch["near_even"].transpose(2, 0, 1), strict=True))

    expected = ksznet.linear_velocities(volume, smoothing=15)
    assert np.std(batch["unit"] * odd["flow_observed_15"] - expected) < 0.05 * np.std(expected)
    assert even["divergence_observed_8"].mean() < -0.5  # clusters lie where the flow converges
    assert even["gradient_observed_8"].mean() == pytest.approx(even["divergence_observed_8"].mean(), rel=0.15)
    assert even["log_density"] == pytest.approx(np.log10(len(box.tracers) / box.size**3 / 3e-4), abs=1e-5)
    assert np.corrcoef(even["heaviness"], np.log(volume.mass[volume.rows]))[0, 1] > 0.95
    assert np.all(near["is_cluster"].max(axis=1) == 1)  # each target is among its own neighbours
