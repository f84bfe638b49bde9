"""A tiny file of each format version must open, whole, in every release."""

import json
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

import ksznet
from ksznet.catalog import Provenance
from ksznet.io.checkpoints import load_checkpoint
from ksznet.io.results import read_json
from ksznet.io.shards import Shard
from ksznet.models.registry import model_class

V1 = Path(__file__).parent / "v1"
EXPECTED = json.loads((V1 / "expected.json").read_text())


@pytest.mark.parametrize("name", ["cnn3d", "flownet"])
def test_networks_give_the_same_velocities_from_a_stored_shard(name):
    import torch

    batch = {key: torch.as_tensor(values) for key, values in Shard(V1 / "shard.h5").read(0, 3).items()}
    network = ksznet.load_model(V1 / f"{name}.ckpt").network
    assert (network(batch)[0] * network.gain).tolist() == pytest.approx(EXPECTED[name], rel=1e-3)
    assert network.domain.redshift_space


def test_linear_and_tree_checkpoints():
    linear, trees = (ksznet.load_model(V1 / f"{name}.ckpt") for name in ("linear", "lightgbm"))
    assert linear.gain == pytest.approx(EXPECTED["linear"]) and isinstance(linear, model_class("linear"))
    features = {"m500": np.array([1e14, 3e14]), "z": np.array([0.4, 0.6]), "mean_inner": np.array([2.0, -5])}
    raw = trees.raw(features)
    calibrated = trees.conditions["ksz"].calibrations["lightgbm"].apply(raw, features["m500"])[0]
    assert calibrated.tolist() == pytest.approx(EXPECTED["lightgbm"])
    assert load_checkpoint(V1 / "lightgbm.ckpt")["format_version"] == 1


def test_catalogue_and_result():
    catalog = ksznet.read_catalog(V1 / "velocities.fits")
    assert catalog.provenance == Provenance("galaxies", "flownet", "posterior", 0.88)
    assert (catalog.v_los.tolist(), catalog.m500[0], catalog.extra["name"][1]) == ([50, -50], 1e14, "B")
    assert read_json(V1 / "result.json")["v12_kms"][0] == pytest.approx(-100)


def test_a_later_version_is_refused(tmp_path):
    (tmp_path / "v.fits").write_bytes((V1 / "velocities.fits").read_bytes())
    fits.setval(tmp_path / "v.fits", "KSZFMT", value=2, ext=1)
    (tmp_path / "result.json").write_text('{"format_version": 2}')
    for read, name in ((ksznet.read_catalog, "v.fits"), (read_json, "result.json")):
        with pytest.raises(ksznet.InputError, match=f"{name}: it has format version 2.*upgrade"):
            read(tmp_path / name)
