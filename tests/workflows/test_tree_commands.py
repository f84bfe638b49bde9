"""The commands that train, run and study the models that read a map."""

from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

import ksznet
from ksznet.io.maps import write_map
from ksznet.mocks.instruments import ACT_DR5

UK_PER_KMS = 2.7255e6 / 299_792.458  # of the kSZ, for an optical depth of 1
DISKS = "model.features=[m500,z,mean_inner,mean_outer,std_inner,std_outer]"


def test_trees_to_v12(run, refused, trees):
    assert trees["r"] > 0.2 and trees["slope_prediction_on_truth"] == pytest.approx(1, abs=0.2)
    checkpoint = f"checkpoint={trees['checkpoint']}"
    clean = run("evaluate", checkpoint, "data=pairwise", "experiment=smoke", "data.contaminants=[]", "out=v")
    table = Table.read("v/velocities.fits")
    assert clean["r"] == pytest.approx(np.corrcoef(table["v_los"], table["v_true"])[0, 1]) and clean["r"] > 0.75
    assert np.polyfit(table["v_true"], table["v_los"], 1)[0] == pytest.approx(1, abs=0.1)
    # The expected optical depths turn the true velocities into the measured temperatures.
    expected = -UK_PER_KMS * table["tau"] * table["v_true"]
    assert np.polyfit(expected, table["temperature"], 1)[0] == pytest.approx(1, abs=0.15)

    result = run("pairwise", "catalog.path=v/velocities.fits")
    assert result["kind"] == "measurement" and result["amplitude_systematic"] == 0.18
    assert result["tau"] == pytest.approx(table["tau"].mean())
    assert result["over_truth"]["amplitude"] == pytest.approx(1, abs=0.15)
    assert abs(result["theory_fit"]["amplitude"] - 1) < 3 * result["theory_fit"]["amplitude_err"] < 0.7
    infall = slice(1, 6)
    assert np.mean(result["v12_from_momentum_kms"][infall]) == pytest.approx(
        np.mean(result["true_v12_kms"][infall]), rel=0.25
    )
    write_map(Path("map.fits"), ksznet.healpix(16), {"T": np.random.default_rng(0).normal(0, 100, 3072)}, "uK")
    assert "derived from a CMB map" in refused("stack", "catalog.path=v/velocities.fits", "map.path=map.fits")


@pytest.fixture
def simulation(run, scattered):
    """A user's halos and their gas, with the options that train on its pure kSZ map."""
    geometry = ksznet.equatorial_band(4, 0.75, 12)
    halos = scattered(4000, ra=(0, 12), dec=(-4, 4), z=(0.3, 0.9))
    gas = ksznet.ClusterGas(halos, ksznet.GnfwProfile(extent=3), 0.1)
    ksznet.write_catalog("halos.fits", halos)
    write_map(Path("ksz.fits"), geometry, {"T": gas.ksz(ksznet.SkyMap.blank(geometry, ksznet.Beam(0.0)))}, "uK")
    return gas, geometry, ["data=pairwise", "catalog.path=halos.fits", "map=flender", "map.path=ksz.fits"]


def test_a_users_simulation_trains_and_three_bands_of_another_telescope_are_read(run, simulation, rng):
    gas, geometry, options = simulation
    trained = run("train", "model=lightgbm", "trainer.rounds=30", *options)
    assert trained["n_objects"] == pytest.approx(0.3 * 4000, rel=0.08) and trained["r"] > 0.4
    assert trained["n_train"] == pytest.approx(0.55 * 4000, rel=0.08)

    cmb = ksznet.Cmb.draw(ksznet.Band.narrow(150, 5.0, 0.0).blank(geometry), gas.clusters.cosmology, rng)
    sky = [ksznet.KineticSz(gas), ksznet.ThermalSz(gas, pressure=rng.lognormal(0, 0.3, 4000)), cmb]
    for band in ACT_DR5.with_bands([150, 90, 220], noise=0.1).bands:
        values = band.see(sky, geometry).values + band.noise(geometry, rng)
        write_map(Path(f"{band.ghz}.fits"), geometry, {"T": values}, "uK")
        np.savetxt(f"{band.ghz}.txt", np.column_stack([np.arange(len(band.beam.table)), band.beam.table]))
    ivar = ACT_DR5.band(150).inverse_variance(geometry)
    ivar[: len(ivar) // 10] /= 1000  # a shallow edge
    write_map(Path("ivar.fits"), geometry, {"ivar": ivar})

    files = ["catalog.path=halos.fits", "map=act150", "map.path=150.fits", "map.beam_file=150.txt"]
    one = run("evaluate", f"checkpoint={trained['checkpoint']}", *files)
    files += ["map.other_paths=[90.fits,220.fits]", "map.other_beams=[90.txt,220.txt]", "map.ivar=ivar.fits"]
    three = run("evaluate", f"checkpoint={trained['checkpoint']}", *files, "out=v")
    assert three["slope_prediction_on_truth"] == pytest.approx(1, abs=0.07)
    assert three["residual_kms"] < 0.6 * one["residual_kms"] and three["r"] > three["baselines"]["tau"]["r"]
    assert one["coverage_68"] == pytest.approx(0.68, abs=0.1)
    assert "median noise" in three["cuts"][-1]["cut"] and 300 < three["cuts"][-1]["removed"] < 500
    table = Table.read("v/velocities.fits")
    assert np.corrcoef(table["weight"], table["v_los_err"])[0, 1] < -0.5


def test_trees_on_disks_read_their_own_telescope_and_refuse_the_rest(run, refused, simulation, rng):
    gas, geometry, options = simulation
    trained = run("train", "model=lightgbm", DISKS, "trainer.rounds=60", "model.learning_rate=0.1", *options)
    assert list(trained["importance"])[-1] == "std_outer"
    assert trained["slope_prediction_on_truth"] == pytest.approx(1, abs=0.2)
    assert trained["coverage_68"] == pytest.approx(0.68, abs=0.07)

    band = ksznet.SIMONS_OBSERVATORY.band(145)
    hot = band.see([ksznet.KineticSz(gas), ksznet.ThermalSz(gas, pressure=0.2)], geometry).values
    cmb = ksznet.cmb_map(band.blank(geometry), gas.clusters.cosmology, rng)
    write_map(Path("so.fits"), geometry, {"T": hot + cmb + band.noise(geometry, rng)}, "uK")
    words = ["evaluate", f"checkpoint={trained['checkpoint']}", "catalog.path=halos.fits", "map=so145"]
    assert "holds their thermal SZ" in refused(*words, "map.path=so.fits")
    assert "read one band" in refused(*words, "map.path=so.fits", "map.other_paths=so.fits", "map.other_beams=[1.4]")


@pytest.fixture
def study(run, trees):
    return lambda name, *words: run(
        "study", f"study={name}", f"checkpoint={trees['checkpoint']}", "experiment=smoke", *words
    )


@pytest.mark.slow
def test_the_correlation_rises_with_mass_and_falls_with_noise(study):
    result = study("correlation")
    lightest = result["lightest_disk_correlation"]
    assert 0.5 < lightest["ksz"] < 0.7 and 0 < lightest["cmb+noise"] < lightest["cmb"] < lightest["ksz"]
    assert result["curves"]["mean_outer"]["ksz"][1][-1] > 0.85
    true, predicted, errors = result["curves"]["velocity"]["ksz"]
    assert np.polyfit(true, predicted, 1, w=np.reciprocal(errors))[0] == pytest.approx(1, abs=0.12)


def test_noise_leaves_v12_unbiased(study):
    result = study("noise", "study.realisations=2")
    clean = result["ksz"]
    true = np.array(result["true_v12_kms"])
    assert true[1] < -100 and np.all(np.abs(clean["v12_kms"] - true) < 3 * np.array(clean["errors_kms"]))
    assert clean["ratio"] == pytest.approx(1, abs=0.12) and result["null"]["p_value"] > 1e-3
    # χ² against zero is the fitted signal's share, and what the fit leaves.
    fitted = (clean["ratio"] / clean["ratio_err"]) ** 2
    left = clean["chi2"] - ((clean["ratio"] - 1) / clean["ratio_err"]) ** 2
    assert clean["snr_paper"] ** 2 == pytest.approx(fitted + left)
    for name in ("lightgbm", "tau", "momentum over tau"):
        noisy = result["cmb+noise"][name]
        assert (
            noisy["ratio"] == pytest.approx(1, abs=0.2) and 5 < noisy["snr"] < noisy["snr_paper"] < clean["snr_paper"]
        )


@pytest.mark.slow
def test_the_disk_is_a_better_feature_than_its_aperture(study):
    trees = ["model.features=[mean_inner,aperture_outer]", "trainer.rounds=20", "model.learning_rate=0.2"]
    trees += ["data.n_train=4000", "data.n_validation=2000"]
    errors = study("features", *trees)["error_kms_without"]
    assert list(errors) == ["nothing", "mean_inner", "aperture_outer"]
    assert errors["mean_inner"] > 1.1 * errors["aperture_outer"]


@pytest.mark.slow
def test_miscentring_lowers_v12_and_recentring_restores_most_of_it(study):
    result = study("miscentring")
    true, moved, recentred = (result[name] for name in ("true centres", "miscentred", "recentred"))
    assert moved["shift"] == pytest.approx(moved["ksz"]["ratio"] / true["ksz"]["ratio"] - 1) and true["shift"] == 0
    assert -0.25 < moved["shift"] < -0.05 and abs(recentred["shift"]) < 0.5 * abs(moved["shift"])


def test_mass_scatter_adds_light_halos_to_the_sample(study):
    """If the counts fall as M^−α, a scatter σ in ln M raises them by exp(α²σ²/2). Here α is about 1.7."""
    result = study("mass_scatter", "study.sigma=0.4")
    gain = result["scattered"]["n_objects"] / result["true masses"]["n_objects"]
    assert gain == pytest.approx(np.exp((1.7 * 0.4) ** 2 / 2), rel=0.08) and -0.2 < result["scattered"]["shift"] < 0


@pytest.mark.slow
def test_more_gas_looks_like_faster_infall_until_the_trees_learn_it(study):
    result = study("other_gas", "study.realisations=2")
    own = result["trained on rich"]["ratio"]
    assert own == pytest.approx(1, abs=0.12) and 1.05 < result["the checkpoint"]["ratio"] / own < 1.35
