from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table
from scipy.stats import chi2, norm

import ksznet
from ksznet.catalog import Provenance
from ksznet.io.maps import write_map
from ksznet.sky.footprint import equal_regions

EDGES = [0, 10, 20, 40, 70]
BINS = "pairwise.edges=[0,10,20,40,70]"
UK_PER_KMS = 2.7255e6 / 299_792.458  # of the kSZ, for an optical depth of 1
CONTRACTION = 3.0  # km/s per Mpc/h


def positions(table):
    distance = FlatLambdaCDM(100, 0.272).comoving_distance(np.asarray(table["z"])).value
    return SkyCoord(table["ra"], table["dec"], unit="deg").cartesian.xyz.value.T * distance[:, None]


def all_pairs(table, edges=EDGES):
    """The matrix W of v12 = W v, each bin's pairs, and their mean separation, from every pair's own vectors."""
    x = positions(table)
    outward = x / np.linalg.norm(x, axis=1)[:, None]
    separations = x[:, None] - x
    r = np.linalg.norm(separations, axis=2) + np.diag(np.full(len(x), 1e9))
    c = np.sum(separations * (outward[:, None] + outward), axis=2) / (2 * r)
    bins = [np.digitize(r, edges) == number for number in range(1, len(edges))]
    matrix = np.array([2 * (c * inside).sum(1) / (c**2 * inside).sum() for inside in bins])
    return matrix, [inside.sum() // 2 for inside in bins], [np.average(r, weights=c**2 * inside) for inside in bins]


@pytest.fixture
def field(rng):
    """Objects that fall towards their centre, so that v12 = −CONTRACTION × r, with 100 km/s of noise."""
    table = Table({"ra": rng.uniform(10, 17, 400), "dec": rng.uniform(-3, 4, 400), "z": rng.uniform(0.27, 0.33, 400)})
    x = positions(table)
    table["v_los"] = -CONTRACTION * np.sum((x - x.mean(0)) * x, axis=1) / np.linalg.norm(x, axis=1)
    table["v_los"] += rng.normal(0, 100, 400)
    return table


@pytest.fixture
def pairwise(run):
    def call(table, *words):
        table.write("objects.csv", overwrite=True)
        return run("pairwise", "catalog.path=objects.csv", BINS, *words)

    return call


def test_the_velocity_and_its_significance_equal_a_sum_over_all_pairs(pairwise, field):
    result = pairwise(field)
    matrix, counts, separations = all_pairs(field)
    v12 = matrix @ field["v_los"]
    covariance = np.var(field["v_los"]) * matrix @ matrix.T
    assert result["n_pairs"] == pytest.approx(counts, abs=2) and result["kind"] == "measurement"
    np.testing.assert_allclose(result["v12_kms"], v12, rtol=2e-3)
    np.testing.assert_allclose(result["covariance"], covariance, rtol=5e-3)
    noise = 100 * np.linalg.norm(matrix, axis=1)
    assert np.all(np.abs(result["v12_kms"] + CONTRACTION * np.array(separations)) < 3 * noise)

    expected = v12 @ np.linalg.solve(covariance, v12)
    assert result["chi2"] == pytest.approx(expected, rel=5e-3) and result["dof"] == 4
    assert result["snr_paper"] == pytest.approx(np.sqrt(expected), rel=5e-3)
    assert result["snr"] == pytest.approx(norm.isf(chi2.sf(expected, 4) / 2), rel=5e-3)


def test_the_jackknife_equals_leaving_each_region_out(pairwise, field):
    result = pairwise(field, "pairwise.covariance=jackknife", "pairwise.regions=10")
    regions = equal_regions(ksznet.read_catalog(field), 10)
    rests = [field[regions != region] for region in range(10)]
    left_out = [all_pairs(rest)[0] @ rest["v_los"] for rest in rests]
    covariance = 9 * np.cov(np.transpose(left_out), ddof=0)
    np.testing.assert_allclose(result["covariance"], covariance, rtol=2e-3)
    # Only the last bin lies beyond 40 Mpc/h, so theory's amplitude is the ratio in that bin.
    assert result["theory_fit"]["amplitude"] == pytest.approx(result["v12_kms"][3] / result["theory_v12_kms"][3])


def test_temperatures_alone_give_the_momentum(pairwise, field):
    z = np.asarray(field["z"])
    field["T"] = 5 + 20 * z - 1e-3 * UK_PER_KMS * np.asarray(field["v_los"])
    field.remove_column("v_los")
    result = pairwise(field, "catalog.columns.temperature=T", "pairwise.tau=1e-3", "pairwise.sigma_z=0.02")
    near_in_z = np.exp(-0.5 * ((z[:, None] - z) / 0.02) ** 2)
    momentum = -all_pairs(field)[0] @ (field["T"] - near_in_z @ field["T"] / near_in_z.sum(1))
    assert result["v12_kms"] is None and result["covariance_unit"] == "µK²" and momentum[-1] < 0
    np.testing.assert_allclose(result["momentum_uk"], momentum, rtol=5e-3)
    np.testing.assert_allclose(result["v12_from_momentum_kms"], momentum / (1e-3 * UK_PER_KMS), rtol=5e-3)


def test_rounded_redshifts_leave_the_first_bins_null(pairwise, refused, field):
    """Steps of 0.01 in z are 26 Mpc/h, so closer pairs all have one redshift."""
    field["z"] = field["z"].round(2)
    field["temperature"] = -1e-3 * UK_PER_KMS * field["v_los"]
    result = pairwise(field, "catalog.columns.temperature=temperature", "pairwise.tau=1e-3")
    for name in ("v12_kms", "momentum_uk", "v12_from_momentum_kms"):
        assert result[name][:2] == [None, None] and None not in result[name][2:]
    for name in ("covariance", "covariance_jackknife", "momentum_covariance"):
        assert result[name][0] == [None] * 4 and None not in result[name][3][2:]
    matrix = all_pairs(field, EDGES[2:])[0]
    v12 = matrix @ field["v_los"]
    expected = v12 @ np.linalg.solve(np.var(field["v_los"]) * matrix @ matrix.T, v12)
    assert result["dof"] == 2 and result["chi2"] == pytest.approx(expected, rel=5e-3)
    assert "In 2 of the bins" in result["notes"][0]
    assert "has one redshift" in refused("pairwise", "catalog.path=objects.csv", "pairwise.edges=[0,10,20]")


@pytest.mark.parametrize(("column", "value"), [("v_los", 15_000), ("temperature", 500), ("weight", 1e4)])
def test_one_absurd_row_does_not_set_the_result(field, rng, column, value):
    if column == "temperature":
        field["temperature"] = -1e-3 * UK_PER_KMS * field["v_los"]
        field.remove_column("v_los")
    field["weight"] = rng.uniform(0.5, 2, 400)
    options = ksznet.PairwiseOptions(edges=EDGES)
    clean = ksznet.measure_pairwise(field[1:], options)
    field[column][0] = value
    cuts = ksznet.Cuts()
    result = ksznet.measure_pairwise(field.to_pandas(), options, cuts)
    assert [entry["removed"] for entry in cuts.entries] == [1] and clean.n_objects == result.n_objects == 399
    np.testing.assert_allclose(result.covariance, clean.covariance)
    assert result.detection.chi2 == pytest.approx(clean.detection.chi2) and clean.detection.snr > 3


def test_velocities_from_galaxies_are_a_prediction_and_are_fitted_to_the_truth(field):
    catalog = ksznet.read_catalog(field)
    shrunk = replace(catalog, v_true=catalog.v_los).with_velocities(0.6 * catalog.v_los, Provenance("galaxies"))
    result = ksznet.measure_pairwise(shrunk, ksznet.PairwiseOptions(edges=EDGES))
    assert result.kind == "prediction" and "not a measurement" in result.notes[0]
    assert result.truth.over_truth.amplitude == pytest.approx(0.6) and result.truth.over_truth.chi2 < 1e-9


def test_the_manuals_example_finds_no_infall_in_random_velocities():
    page = (Path(__file__).resolve().parents[2] / "docs/pairwise.md").read_text()
    names = {}
    exec(page.split("```python\n")[1].split("```")[0], names)
    expected = all_pairs(names["table"], [0, 20, 40, 80])[0] @ names["table"]["v_los"]
    np.testing.assert_allclose(names["result"].v12_kms, expected, atol=0.1)
    assert names["result"].detection.p_value > 0.01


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


def test_a_users_simulation_trains_and_a_users_map_is_read(run, scattered, rng):
    geometry = ksznet.equatorial_band(5, 0.5, 20)
    halos = scattered(5000, ra=(0, 20), dec=(-5, 5), z=(0.3, 0.9))
    gas = ksznet.ClusterGas(halos, ksznet.GnfwProfile(extent=3), 0.1)
    pure = ksznet.SkyMap(geometry, gas.ksz(ksznet.SkyMap.blank(geometry, ksznet.Beam(0.0))))
    ksznet.write_catalog("halos.fits", halos)
    write_map(Path("ksz.fits"), geometry, {"T": pure.values}, "uK")
    trained = run("train", "model=tau", "data=pairwise", "catalog.path=halos.fits", "map=flender", "map.path=ksz.fits")
    assert trained["n_objects"] == pytest.approx(0.3 * 5000, rel=0.05) and trained["r"] > 0.5
    assert trained["n_train"] == pytest.approx(0.55 * 5000, rel=0.05)

    observatory = replace(ksznet.SIMONS_OBSERVATORY.with_bands([145]), galactic_cut_deg=0)
    cmb = ksznet.Cmb.draw(observatory.sharpest.blank(geometry), halos.cosmology, rng)
    (seen,) = observatory.observe([ksznet.KineticSz(gas), cmb], geometry, rng)
    write_map(Path("so.fits"), geometry, {"T": seen.values}, "uK")
    files = ["catalog.path=halos.fits", "map=so145", "map.path=so.fits"]
    result = run("evaluate", f"checkpoint={trained['checkpoint']}", *files)
    assert result["slope_prediction_on_truth"] == pytest.approx(1, abs=0.12)
    assert result["coverage_68"] == pytest.approx(0.68, abs=0.05)


@pytest.fixture
def study(run, trees):
    return lambda name, *words: run(
        "study", f"study={name}", f"checkpoint={trees['checkpoint']}", "experiment=smoke", *words
    )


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


def test_the_disk_is_a_better_feature_than_its_aperture(study):
    """The checkpoint reads no apertures, so this also has the bench filter the map for them."""
    errors = study("features", "model.features=[mean_inner,aperture_outer]")["error_kms_without"]
    assert list(errors) == ["nothing", "mean_inner", "aperture_outer"]
    assert errors["mean_inner"] > 1.1 * errors["aperture_outer"]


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


def test_more_gas_looks_like_faster_infall_until_the_trees_learn_it(study):
    result = study("other_gas", "study.realisations=2")
    own = result["trained on rich"]["ratio"]
    assert own == pytest.approx(1, abs=0.12) and 1.05 < result["the checkpoint"]["ratio"] / own < 1.35
