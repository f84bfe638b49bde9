"""`ksznet evaluate` on galaxies and on photometric redshifts, and what the stack makes of its catalogue."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

import ksznet
from ksznet.catalog import Cuts
from ksznet.config.compose import load
from ksznet.runs.inputs import tables
from ksznet.runs.inputs.mocks import mock_of

SMALL = ["experiment=smoke", "mock.survey.area_deg2=2500", "mock.survey.n_of_z=[[0.1,6e-4],[0.25,6e-4]]"]
QUIET_SKY = ["mock.sky.nside=256", "mock.sky.cmb=false", "mock.sky.point_sources=0", "mock.sky.halves=false"]


@pytest.fixture(scope="module")
def files(tmp_path_factory, isolated):
    """Spectroscopic galaxies, and clusters with σ_z = 0.007 (1 + z)."""
    cone = [
        "mock.cone.enabled=true",
        "mock.cone.cluster_sigma_z=0.007",
        "mock.survey.min_m500=1.5e13",
        "mock.survey.cluster_z_range=[0.12,0.23]",
    ]
    out = tmp_path_factory.mktemp("cone")
    return ksznet.run("simulate", *SMALL, *cone, *QUIET_SKY, "mock.box.redshift=0.2", f"out={out}")["files"]


def survey(files):
    galaxies = [f"galaxies.path={files['galaxies'][0]}", f"galaxies.randoms={files['randoms'][0]}"]
    return ["experiment=smoke", *galaxies]


def test_galaxies_are_their_own_targets_and_the_twin_is_cached(run, files, monkeypatch):
    result = run("evaluate", "model=linear", *survey(files), "out=v")
    found = result["calibration"]
    assert found["targets"] == "galaxies" and result["slope_truth_on_prediction"] == pytest.approx(1, abs=0.15)
    assert found["r"] == pytest.approx(result["r"], abs=0.07) and found["v_rms_kms"] == pytest.approx(270, rel=0.15)
    written = ksznet.read_catalog("v/velocities.fits")
    assert (written.provenance.r, written.provenance.error) == pytest.approx((found["r"], found["error"]))
    assert Path("v/twin.png").exists() and "host" in written.extra

    monkeypatch.setattr("ksznet.runs.inputs.twins.make_twin", pytest.fail)
    assert run("evaluate", "model=linear", *survey(files), "out=again")["calibration"] == found

    plain = run("evaluate", "model=linear", *survey(files), "twin.enabled=false", "out=plain")
    assert plain["calibration"] is None and plain["provenance"]["calibration"] == "unknown"
    ratio = written.v_los.std() / ksznet.read_catalog("plain/velocities.fits").v_los.std()
    assert ratio == pytest.approx(found["slope"], rel=0.03)


def test_photometric_clusters_get_a_slope_of_one_from_any_model(run, files):
    """Read at the photometric position and left as they are, these velocities would have a slope near 0.5."""
    words = ["model=linear", "model.smoothing=8", f"catalog.path={files['clusters']}", *survey(files)]
    result = run("evaluate", *words, "twin.views=2")
    assert result["calibration"]["slope"] < 0.7 and result["slope_truth_on_prediction"] == pytest.approx(1, abs=0.25)
    assert result["calibration"]["r"] == pytest.approx(result["r"], abs=0.1)


def test_a_users_own_mock_takes_the_twins_place(run, refused, files):
    """The mock is the survey itself with its velocities doubled, so the calibration is known."""
    galaxies = ksznet.read_catalog(files["galaxies"][0])
    ksznet.write_catalog("own.fits", replace(galaxies, v_true=2 * galaxies.v_true))
    result = run("evaluate", "model=linear", *survey(files), "twin.galaxies=own.fits")
    assert result["slope_truth_on_prediction"] == pytest.approx(0.5, abs=0.02)
    assert result["calibration"]["r"] == pytest.approx(result["r"], abs=0.01)
    ksznet.write_catalog("blind.fits", replace(galaxies, v_true=None))
    assert "v_true" in refused("evaluate", "model=linear", *survey(files), "twin.galaxies=blind.fits")


def test_redshift_errors_must_be_stated(refused, files, rng):
    table = Table.read(files["galaxies"][0])["ra", "dec", "z"]
    table["z"] += rng.normal(0, 0.01 * (1 + table["z"]))
    table[(table["z"] > 0.1) & (table["z"] < 0.25)].write("blurred.fits")
    words = ["checkpoint=best_rsd", *survey(files), "galaxies.path=blurred.fits"]
    assert "galaxies.sigma_z" in refused("evaluate", *words)

    table["zph"] = table["z"]
    table["z"][:10] = np.nan
    table[:500].write("gaps.fits")
    message = refused("evaluate", "model=linear", *survey(files), "catalog.path=gaps.fits", "catalog.fallback_z=zph")
    assert "gaps.fits" in message and "catalog.sigma_z" in message


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("z\n0.3\n0.5", ["catalog.sigma_z=0.02"], [0.026, 0.03]),
        ("z,e_z\n0.3,\n0.5,0.04", [], [0, 0.04]),
        ("z,z_err\n0.3,-1\n0.5,0.04", ["catalog.sigma_z=0.02"], [0.026, 0.03]),
        ("zsp,zph,M500\n0.3,0.31,2e14\n,0.5,2e14", ["catalog=whl"], None),
        ("zsp,zph,M500\n0.3,0.31,2e14\n,0.5,2e14", ["catalog=whl", "catalog.fallback_z=zph"], [0, 0.0195]),
        ("zCl,f_zCl,M500\n0.3,1,2\n0.5,0,2", ["catalog=whl2024", "catalog.flags.f_zCl=null"], [0, 0.0195]),
        ("z_phot\n0.3\n0.5", ["catalog.columns.z=z_phot"], [np.nan, np.nan]),
    ],
)
def test_each_way_to_state_redshift_errors(run, text, options, expected):
    header, *rows = text.splitlines()
    Path("t.csv").write_text("\n".join([f"ra,dec,{header}", *(f"{10 * n},5,{row}" for n, row in enumerate(rows, 3))]))
    settings = load("evaluate", [*options, "catalog.path=t.csv"])
    z_err = tables.clusters(settings.catalog, settings.cosmology, Cuts()).z_err
    assert z_err is None if expected is None else z_err == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(("preset", "z", "density"), [("desi_lrg", 0.6, 5e-4), ("desi_bgs", 0.2, 8e-3)])
def test_mocks_like_desis_samples(preset, z, density):
    small = ["mock.box.size=200", "mock.box.mesh=48", "mock.survey.area_deg2=40"]
    (galaxies,), _ = mock_of(load("simulate", [f"mock={preset}", *small])).survey("test")
    near, far = ksznet.Cosmology().distance([z - 0.05, z + 0.05])
    volume = 40 * np.radians(1) ** 2 * (far**3 - near**3) / 3
    assert np.sum(np.abs(galaxies.z - z) < 0.05) / volume == pytest.approx(density, rel=0.25)
    assert 180 < galaxies.v_true.std() < 320
