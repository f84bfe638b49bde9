from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import ksznet
from ksznet.catalog import Points
from ksznet.io.shards import write_shard
from ksznet.models.nn.calibration import VelocityScores
from ksznet.models.nn.cnn3d import Cnn3d
from ksznet.models.nn.data import ShardData, gpu_batch_size
from ksznet.models.nn.flownet import FlowNet
from ksznet.models.nn.hardware import Hardware
from ksznet.models.nn.loading import Batches
from ksznet.models.nn.prediction import NetworkModel, _fill_outputs


@pytest.mark.parametrize(("count", "cells", "onednn"), [(35, 25, True), (3, 25, False), (3, 8, True), (3, 14, True)])
def test_the_cnn_is_the_papers(rng, monkeypatch, count, cells, onednn):
    """Its values and gradients are those of plain layers, on sparse cubes where the pooling often meets ties."""
    onednn &= torch.backends.mkldnn.is_available()
    monkeypatch.setattr("ksznet.models.nn.convolutions._onednn_layout_is_faster", lambda: onednn)
    torch.manual_seed(0)
    network, cubes = Cnn3d(cube_cells=cells), torch.as_tensor(rng.poisson(0.1, (count, *[cells] * 3)) * 3 - 1.0).float()
    x = cubes[:, None] * 0.5
    for layer in network.convolutions:
        x = functional.max_pool3d(functional.conv3d(x, layer.weight, layer.bias, padding=1).relu(), 2)
    plain, ours = 300 * network.head(x.movedim(1, -1).flatten(1))[:, 0], network({"cube": cubes})[0]
    torch.testing.assert_close(ours, plain, rtol=1e-3, atol=1e-3)
    for found, expected in zip(
        *(torch.autograd.grad(v.sum(), network.parameters()) for v in (ours, plain)), strict=True
    ):
        assert (found - expected).norm() < 2e-3 * expected.norm()


def test_the_cnn_has_the_papers_size():
    assert sum(p.numel() for p in Cnn3d().parameters()) == 448 + 13_856 + 55_360 + 110_656 + 65


@pytest.mark.parametrize("cells", [9, 25])
def test_bf16_gives_the_gradients_of_float32(cells):
    torch.manual_seed(0)
    network, batch, gradients = Cnn3d(cube_cells=cells), {"cube": torch.randn(8, cells, cells, cells)}, []
    for mixed in (False, True):
        with torch.autocast("cpu", enabled=mixed):
            gradients.append(torch.autograd.grad(network(batch)[0].square().mean(), network.convolutions[-1].weight)[0])
    assert (gradients[1] - gradients[0]).norm() < 0.15 * gradients[0].norm()


def test_augmentations_are_the_16_symmetries_of_the_physics(rng):
    """A mass in front of the centre pulls it forward, so the cube's dipole along the line of sight stands in for v."""
    cube = torch.as_tensor(rng.normal(size=(1, 5, 5, 5)))

    def dipole(cube):
        return (cube * torch.arange(-2, 3)).sum((1, 2, 3))

    batches = [Cnn3d().augment({"cube": cube, "v_los": dipole(cube)}, rng) for _ in range(120)]
    assert len({batch["cube"].numpy().tobytes() for batch in batches}) == 16
    assert all(torch.allclose(batch["v_los"], dipole(batch["cube"])) for batch in batches)


def test_the_flow_network_is_odd_and_symmetric(box):
    """Mirror or turn the whole box, and compute everything again."""
    torch.manual_seed(0)
    model = NetworkModel(FlowNet().eval())

    def predict(matrix):
        tracers, clusters = (
            Points(p.positions @ matrix, p.velocities @ matrix, p.mass) for p in (box.tracers, box.clusters)
        )
        return model.predict(
            ksznet.box_volume(replace(box, tracers=tracers, clusters=clusters), True).select(slice(300))
        )

    plain, mirrored, turned = map(
        predict, (np.eye(3), np.diag([1, 1, -1]), np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]]))
    )
    assert plain.v_los.std() > 50
    np.testing.assert_allclose([-mirrored.v_los, turned.v_los], [plain.v_los] * 2, atol=0.3)
    np.testing.assert_allclose(mirrored.v_los_err, plain.v_los_err, rtol=1e-3)


def test_metrics_equal_numpys(rng):
    true = rng.normal(20, 300, 500)
    predicted, metric = 0.6 * true + rng.normal(0, 100, 500), VelocityScores()
    for rows in np.array_split(np.arange(500), 7):
        metric.update(torch.as_tensor(predicted[rows]), torch.as_tensor(true[rows]))
    expected = [
        np.corrcoef(predicted, true)[0, 1],
        np.std(predicted - true),
        np.polyfit(predicted, true, 1)[0],
        np.polyfit(true, predicted, 1)[0],
    ]
    assert list(metric.compute().values()) == pytest.approx(expected)


@given(st.integers(8, 200), st.integers(1, 9), st.integers(1, 4))
def test_ranks_see_each_chunk_once_in_equally_many_steps(n_chunks, per_batch, ranks):
    batches = [list(Batches(n_chunks, per_batch, rank, ranks, seed=3)) for rank in range(ranks)]
    assert len(set(map(len, batches))) == 1 and all(len(batch) for own in batches for batch in own)
    assert sorted(np.concatenate([batch for own in batches for batch in own])) == list(range(n_chunks))


def test_the_default_batch_on_a_gpu_grows_with_the_data():
    counts = (1000, 171_000, 430_000, 10**7)
    assert [gpu_batch_size(Cnn3d, count) for count in counts] == [32, 96, 256, 512]
    assert gpu_batch_size(FlowNet, 10**7) == 512


def test_workers_do_not_change_the_stream_and_epochs_do(tmp_path):
    paths = [tmp_path / "a.h5", tmp_path / "b.h5"]
    for path, values in zip(paths, np.split(np.arange(205.0), [77]), strict=True):
        write_shard(path, [{"v_los": values}])

    def epoch(workers, number):
        loader = ShardData(paths, paths, workers=workers).train_dataloader()
        loader.sampler.set_epoch(number)
        return torch.cat([batch["v_los"] for batch in loader]).tolist()

    assert epoch(0, 0) == epoch(2, 0) != epoch(0, 1)
    assert sorted(epoch(0, 1)) == list(range(205))


def test_two_processes_predict_what_one_does(box):
    """Also when the result is larger than a pipe holds."""
    volume = ksznet.box_volume(box, True)
    volume = volume.select(np.arange(10_001) % len(volume))
    one, two = (ksznet.load_model("best_rsd", Hardware(devices=n)).predict(volume) for n in (1, 2))
    np.testing.assert_allclose(one.v_los, two.v_los, atol=0.01)
    assert two.v_los_err == pytest.approx(one.v_los_err, abs=0.01)


def test_a_process_without_targets_adds_nothing(box):
    alone = SimpleNamespace(all_reduce=lambda values, reduce_op: values)
    idle = SimpleNamespace(global_rank=0, world_size=2, device="cpu", is_global_zero=False, strategy=alone)
    result = torch.ones((1, 1))
    _fill_outputs(idle, ksznet.load_model("cnn3d_rsd").network, ksznet.box_volume(box, True).select([0]), result)
    assert result.item() == 0


@pytest.mark.parametrize("space", ["rsd", "no_rsd"])
def test_reference_checkpoints_rank_as_documented(box, space):
    volume = ksznet.box_volume(box, space == "rsd").select(slice(None, None, 2))
    cnn, best = (ksznet.load_model(f"{name}_{space}").predict(volume) for name in ("cnn3d", "best"))
    r = [ksznet.scores(v, volume.v_true)["r"] for v in (cnn.v_los, ksznet.linear_velocities(volume), best.v_los)]
    assert 0.72 < r[0] < r[1] < r[2]
    assert np.mean(np.abs(best.v_los - volume.v_true) < best.v_los_err) == pytest.approx(0.68, abs=0.06)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda box: replace(box, tracers=box.tracers.select(slice(None, None, 4))), "tracer density"),
        (lambda box: replace(box, redshift=1.5), "redshift"),
        (lambda box: replace(box, cosmology=ksznet.Cosmology(0.45)), "omega_m"),
    ],
)
def test_data_outside_a_checkpoints_range_are_refused(box, change, cause):
    with pytest.raises(ksznet.InputError, match=f"holds for .*{cause}"):
        ksznet.load_model("cnn3d_rsd").predict(ksznet.box_volume(change(box), True))


def test_a_smaller_validation_set_spans_the_whole_one_and_has_its_own_shard(box):
    whole = ksznet.box_dataset(box, buffer=10)
    fewer = whole.with_validation_of(50)
    rows, all_rows = fewer.validation.load().rows, whole.validation.load().rows
    assert 25 < len(rows) <= 50 < len(all_rows) and rows[-1] > np.quantile(all_rows, 0.9)
    assert fewer.validation.key != whole.validation.key
