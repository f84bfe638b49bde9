"""Calibration by the twin, on surveys of each kind that it has not seen."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

import ksznet
from ksznet.catalog import TRUTH, Catalog
from ksznet.mocks.universe import Mock
from ksznet.models.base import VelocityModel
from ksznet.velocity.volume import Volume
from validation.common import Row, spread, within
from validation.samples import Samples
from validation.velocities import tuned_linear

SEEDS = (111, 112, 113)  # the twin and the network were developed on seeds below 100
_CASES = ("clusters", "galaxies", "photometric_targets", "photometric_galaxies", "mixed", "deep")
_MOST_TARGETS = 60_000
_FIELD_SMOOTHING = 12.5  # Mpc/h, as in the analyses of DESI's galaxies on ACT's maps
_APERTURE = ksznet.StackSettings(ksznet.Apertures((12.0,)), high_pass=None, weights="uniform", bootstraps=100)
_NO_NULLS = ksznet.NullSettings(random_positions=0, shuffles=0, simulated_cmb=False)

Figures = dict[str, list[float]]


def twin_linear() -> Iterator[Row]:
    """linear theory, calibrated by the twin"""
    yield from _rows(_measure(ksznet.LinearModel()))


def twin_network() -> Iterator[Row]:
    """best_rsd, calibrated by the twin, and beside linear theory"""
    figures = _measure(ksznet.load_model("best_rsd"), rivals=True)
    yield from _rows(figures)
    label = "r over the field's practice"
    yield within(f"photometric clusters, their centrals taken out: {label}", figures["over practice"], 1.5, np.inf)
    yield within(f"photometric halos that never had a central: {label}", figures["bare over practice"], 1.5, np.inf)
    yield within("galaxies: residual variance over tuned linear theory's", figures["over tuned"], 0, 0.8)
    yield within("photometric galaxies: r over the Wiener filter's", figures["over wiener"], 1, np.inf)


def _measure(model: VelocityModel, rivals: bool = False) -> Figures:
    figures: Figures = defaultdict(list)
    for seed in SEEDS:
        samples = Samples(seed)
        boxes = lru_cache(maxsize=3)(Mock.snapshot)  # the twins of one seed share their boxes
        for case in _CASES:
            survey = getattr(samples, case)()
            twin = ksznet.make_twin(model, survey, ksznet.TwinRecipe(seed=seed), boxes)
            rows = np.arange(len(survey.targets))[:: len(survey.targets) // _MOST_TARGETS + 1]
            volume = survey.volume.select(rows)
            targets = survey.targets.select(rows)
            predicted = twin.calibration.catalogue(targets, model.predict(volume), model.provenance)
            for name, value in _scores(predicted).items():
                figures[f"{case}: {name}"].append(value)
            if rivals:
                for name, value in _against_rivals(case, volume, predicted).items():
                    figures[name].append(value)
        if rivals:
            figures["bare over practice"].append(_over_practice(model, samples.bare_halos().volume))
    return figures


def _scores(predicted: Catalog) -> dict[str, float]:
    v_los, true = predicted.require("v_los"), predicted.require("v_true")
    whole = ksznet.scores(v_los, true)
    scores = {
        "slope": whole["slope_truth_on_prediction"],
        "r": whole["r"],
        "quoted less true r": predicted.provenance.r - whole["r"],
        "error": predicted.provenance.error,
        "coverage": np.mean(np.abs(v_los - true) < predicted.v_los_err),
        "thumbstack": _thumbstack_ratio(predicted),
    }
    for number, rows in enumerate(np.array_split(np.argsort(predicted.z), 3), 1):
        third = ksznet.scores(v_los[rows], true[rows])
        quoted = np.sqrt(np.mean(predicted["r_v"][rows] ** 2))
        scores[f"slope, third {number}"] = third["slope_truth_on_prediction"]
        scores[f"quoted less true r, third {number}"] = quoted - third["r"]
    return scores


def _thumbstack_ratio(predicted: Catalog) -> float:
    """The aperture profile over the one from the true velocities, on a sky with equal gas around every target."""
    true = replace(predicted, v_los=predicted.v_true, v_los_err=None, provenance=TRUTH, m500=None)
    blank = ksznet.SkyMap.blank(ksznet.healpix(512), ksznet.Beam(10.0))
    gas = ksznet.ClusterGas(replace(true, m500=np.full(len(true), 3e13)), ksznet.BetaProfile(), 0.1)
    sky = blank.with_values(gas.ksz(blank))
    stacks = [
        ksznet.stack_catalog(catalog, sky, _APERTURE, nulls=_NO_NULLS, image=False)
        for catalog in (replace(predicted, m500=None), true)
    ]
    return stacks[0].thumbstack.profile[0] / stacks[1].thumbstack.profile[0]


def _over_practice(model: VelocityModel, volume: Volume) -> float:
    volume = volume.select(slice(None, None, len(volume) // _MOST_TARGETS + 1))
    practice = ksznet.linear_velocities(volume, _FIELD_SMOOTHING)
    own, theirs = (ksznet.scores(v_los, volume.v_true)["r"] for v_los in (model.predict(volume).v_los, practice))
    return own / theirs


def _against_rivals(case: str, volume: Volume, predicted: Catalog) -> dict[str, float]:
    own = ksznet.scores(predicted.v_los, volume.v_true)

    def rival(v_los: np.ndarray) -> dict[str, float]:
        return ksznet.scores(v_los, volume.v_true)

    if case == "photometric_targets":
        return {"over practice": own["r"] / rival(ksznet.linear_velocities(volume, _FIELD_SMOOTHING))["r"]}
    if case == "galaxies":
        return {"over tuned": (own["residual_kms"] / rival(tuned_linear(volume).v_los)["residual_kms"]) ** 2}
    if case == "photometric_galaxies":
        return {"over wiener": own["r"] / rival(ksznet.linear_velocities(volume))["r"]}
    return {}


def _rows(figures: Figures) -> Iterator[Row]:
    for case in _CASES:
        parts = ["", ", third 1", ", third 2", ", third 3"] if case == "deep" else [""]
        for part in parts:
            yield within(f"{case}: slope{part}", figures[f"{case}: slope{part}"], 0.95, 1.05)
            label = f"{case}: quoted less true r{part}"
            yield within(label, figures[label], -0.03, 0.03)
        yield within(f"{case}: thumbstack over that of true velocities", figures[f"{case}: thumbstack"], 0.95, 1.05)
        for name in ("r", "error", "coverage"):
            yield Row(f"{case}: {name}", spread(figures[f"{case}: {name}"]))
