from dataclasses import replace
from pathlib import Path

import pytest
from astropy.table import Table

import ksznet
from ksznet.io.maps import write_map
from ksznet.mocks.highres import Telescope
from ksznet.physics.gas import ksz_temperature

STUDIES = {
    "correlation": lambda r: r["lightest_disk_correlation"]["ksz"] > r["lightest_disk_correlation"]["cmb+noise"] > 0,
    "noise": lambda r: abs(r["cmb+noise"]["lightgbm"]["ratio"] - 1) < 0.3 and r["null"]["p_value"] > 1e-3,
    "features": lambda r: set(r["error_kms_without"]) == {"nothing", "m500", "mean_inner", "mean_outer"},
    "miscentring": lambda r: r["miscentred"]["shift"] < r["recentred"]["shift"],
    "mass_scatter": lambda r: r["scattered"]["n_objects"] > r["true masses"]["n_objects"] * 0.98,
    "other_gas": lambda r: r["the checkpoint"]["ratio"] > r["trained on rich"]["ratio"],
}


def test_trees_to_v12(run, refused, trees, demo):
    assert trees["r"] > 0.2 and trees["baselines"]["tau"]["r"] > 0.2
    clean = run(
        "evaluate",
        f"checkpoint={trees['checkpoint']}",
        "data=pairwise",
        "experiment=smoke",
        "data.contaminants=[]",
        "out=v",
    )
    assert clean["r"] > 0.75 and clean["slope_prediction_on_truth"] == pytest.approx(1, abs=0.1)
    result = run("pairwise", "catalog.path=v/velocities.fits")
    assert result["kind"] == "measurement" and result["v12_kms"][2] < 0 and result["momentum_uk"][2] < 0
    assert result["over_truth"]["amplitude"] == pytest.approx(1, abs=0.15) and result["amplitude_systematic"] == 0.18
    assert "derived from a CMB map" in refused(
        "stack", "catalog.path=v/velocities.fits", f"map.path={demo}/mock/map_217.fits"
    )
    assert run("pairwise", f"catalog.path={demo}/best/velocities.fits")["kind"] == "prediction"


def test_temperatures_alone_give_the_momentum(run, demo):
    table = Table.read(demo / "mock/clusters.fits")
    Table(
        {"RA": table["ra"], "Dec": table["dec"], "z": table["z"], "T": ksz_temperature(1e-3, table["v_los"].data) + 5}
    ).write("t.csv")
    edges = "pairwise.edges=[0,0.01,20,40]"
    momentum = run("pairwise", "catalog.path=t.csv", "catalog.columns.temperature=T", "pairwise.tau=1e-3", edges)
    velocity = run("pairwise", f"catalog.path={demo}/mock/clusters.fits", "pairwise.covariance=jackknife", edges)
    assert momentum["v12_kms"] is None and velocity["v12_kms"][0] is None and velocity["dof"] == 2
    assert momentum["v12_from_momentum_kms"][1:] == pytest.approx(velocity["v12_kms"][1:], rel=0.1)


def test_a_users_simulation_trains_and_a_users_map_is_read(run, scattered, rng):
    like = ksznet.SkyMap.blank(ksznet.equatorial_band(5, 0.5, 20), ksznet.Beam(0.0))
    halos = scattered(5000, ra=(0, 20), dec=(-5, 5), z=(0.3, 0.9))
    pure = like.with_values(ksznet.ClusterGas(halos, ksznet.GnfwProfile(extent=3), 0.1).ksz(like))
    Table({"RA": halos.ra, "DEC": halos.dec, "REDSHIFT": halos.z, "VLOS": halos.v_los, "M200": 1.4 * halos.m500}).write(
        "flender.fits"
    )
    write_map(Path("ksz.fits"), like.geometry, {"T": pure.values}, "uK")
    catalog = ["catalog=flender", "catalog.path=flender.fits"]
    trained = run("train", "model=tau", "data=pairwise", *catalog, "map=flender", "map.path=ksz.fits")
    assert trained["n_objects"] == pytest.approx(1500, rel=0.05) and trained["r"] > 0.5

    seen = Telescope().smooth(pure)
    seen = replace(seen, values=seen.values + sum(Telescope().contaminants(seen, halos.cosmology, rng).values()))
    write_map(Path("so.fits"), like.geometry, {"T": seen.values}, "uK")
    result = run("evaluate", f"checkpoint={trained['checkpoint']}", *catalog, "map=so145", "map.path=so.fits")
    assert result["slope_prediction_on_truth"] == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("study", STUDIES)
def test_studies(run, trees, study):
    more = {
        "noise": ["study.realisations=2"],
        "other_gas": ["study.realisations=2"],
        "features": ["model.features=[m500,mean_inner,mean_outer]"],
    }
    assert STUDIES[study](
        run("study", f"study={study}", f"checkpoint={trees['checkpoint']}", "experiment=smoke", *more.get(study, []))
    )
