import numpy as np
import pytest

import ksznet
from ksznet.io.results import serialise
from ksznet.models.datasets import box_dataset
from ksznet.models.linear import LinearModel
from ksznet.stats.regions import correlation_error


def test_the_error_of_r_matches_its_scatter_when_neighbours_share_their_values(rng):
    """Ten objects stand at each place with one velocity, so there are ten times fewer samples than rows."""
    found, errors = [], []
    for _ in range(200):
        true, noise = rng.standard_normal((2, 300)).repeat(10, axis=1)
        positions = rng.random((300, 3)).repeat(10, axis=0)
        found.append(np.corrcoef(true + noise, true)[0, 1])
        errors.append(correlation_error(true + noise, true, positions))
    assert np.mean(errors) == pytest.approx(np.std(found), rel=0.15)
    assert np.mean(errors) == pytest.approx((1 - 0.5) / np.sqrt(300), rel=0.1)


def test_a_model_is_fitted_and_scored_without_a_run(box, tmp_path):
    dataset = box_dataset(box, buffer=40)
    fit = LinearModel(smoothing=10).fit(dataset, tmp_path.joinpath)
    train = dataset.train[0].load()
    slope = ksznet.scores(ksznet.load_model(fit.checkpoint).predict(train).v_los, train.v_true)
    assert slope["slope_truth_on_prediction"] == pytest.approx(1)

    evaluation = ksznet.evaluate(fit.model, ksznet.box_targets(box, redshift_space=True))
    test = dataset.test().context
    assert evaluation.n_objects == len(test) == dataset.split["n_test"]
    assert evaluation.score.r == pytest.approx(np.corrcoef(fit.model.predict(test).v_los, test.v_true)[0, 1])
    keys = serialise(evaluation)
    assert keys["r"] == evaluation.score.r and set(keys["baselines"]) == {"linear_t21"} and "prediction" not in keys


def test_the_suite_draws_other_universes_tracers_and_surveys(run):
    suite = ["data=suite", "data.universes=[[0.4,0.9,0.6,0.3,0.8]]", "data.draws=3"]
    small = ["experiment=smoke", "mock.box.size=250", "mock.box.mesh=48", "mock.box.min_halo_mass=1e13"]
    trained = run("train", "model=linear", *suite, *small, "mock.galaxies.density=2e-4")
    domain = ksznet.load_model(trained["checkpoint"]).domain
    assert domain.survey and domain.ranges["omega_m"] == [0.272, 0.4]
    assert domain.ranges["1 + redshift"][0] == pytest.approx(1.3) and trained["r"] > 0.5
    assert domain.ranges["tracer density"][1] > 1.5 * domain.ranges["tracer density"][0]
