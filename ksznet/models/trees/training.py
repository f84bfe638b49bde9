"""Training on a pure kSZ map, then calibrating on another one as a telescope would see it."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ksznet.mocks.highres import Telescope
from ksznet.models.trees.features import Features, Filtered, NfwFilter, Scene, measure
from ksznet.models.trees.model import Calibration, Condition, MapModel
from ksznet.models.trees.regressors import TauLaw, Trees, TreeSettings
from ksznet.physics.constants import ARCMIN, Array
from ksznet.sky.filters import HighPass
from ksznet.sky.modes import Modes

CONDITIONS = {"ksz": (), "noise": ("noise",), "cmb": ("cmb",), "cmb+noise": ("cmb", "noise")}
_THETA_S_HALOS = 20_000
_HALOS_PER_MASS_BIN = 4000


def fit(
    train: Scene,
    validation: Scene,
    telescope: Telescope,
    settings: TreeSettings | None,
    rng: np.random.Generator,
    kinds: Collection[str] = tuple(CONDITIONS),
    matched: NfwFilter | None = None,
) -> tuple[MapModel, dict[str, Any]]:
    """The model and its training report. Both scenes hold pure kSZ maps. Without `settings`, only τ(M, z) is fitted.

    It is calibrated for the `kinds` of map. A `matched` filter that is already calibrated can be passed in.
    """
    catalog, seen = train.catalog, replace(train, sky=telescope.smooth(train.sky))
    modes, velocities = Modes.of(train.sky.geometry), np.asarray(train.v_true)
    apertures = bool(settings and any(name.startswith("aperture") for name in settings.features))
    features = measure(
        train, Filtered(train.sky.values, modes.filter(seen.sky.values, HighPass()(modes.ell)) if apertures else None)
    )

    if matched is None:
        sample = rng.permutation(len(train))[:_THETA_S_HALOS]
        matched = NfwFilter(
            1.0, seen.sky.response(modes.ell), telescope.spectrum(modes.ell, seen.sky, catalog.cosmology)
        )
        matched = matched.calibrated(seen.select(sample), features["mean_outer"][sample])

    trees, report = Trees.fit(features, velocities, settings, int(rng.integers(2**31))) if settings else (None, {})
    filtered_tau = TauLaw.fit(measure(seen, matched.apply(seen.sky)[0]), velocities)
    model = MapModel(
        "lightgbm" if trees else "tau", matched, trees, TauLaw.fit(features, velocities), filtered_tau, {},
        telescope.beam_arcmin, train.sky.geometry.resolution / ARCMIN,
        *([float(values.min()), float(values.max())] for values in (catalog.require("m500"), catalog.z)),
    )  # fmt: skip
    return calibrate(model, validation, telescope, kinds, rng), report | {"theta_s_arcmin": matched.theta_s}


def calibrate(
    model: MapModel, scene: Scene, telescope: Telescope, kinds: Collection[str], rng: np.random.Generator
) -> MapModel:
    """Make prediction on truth have slope 1 at every mass, for each kind of map."""
    scene = replace(scene, sky=telescope.smooth(scene.sky))
    conditions = {}
    for kind, levels, pair in observations(model, scene, telescope, rng):
        if kind not in kinds:
            continue
        both: Features = {name: np.concatenate([features[name] for features in pair]) for name in pair[0]}
        calibrations = {
            name: _calibration(replace(model, name=name).raw(both).reshape(len(pair), -1), scene)
            for name in {model.name, "tau"}
        }
        conditions[kind] = Condition(levels.tolist(), calibrations)
    return replace(model, conditions=conditions)


def observations(
    model: MapModel, scene: Scene, telescope: Telescope, rng: np.random.Generator, apertures: bool = False
) -> Iterator[tuple[str, Array, list[Features]]]:
    """For each condition, the map's levels and the features of signal + noise and of signal − noise.

    The regressors are odd, so the mean of that pair cancels most of the noise and keeps its effect on the slope.
    """
    apertures = apertures or model.needs_apertures
    signal, signal_levels = model.filter.apply(scene.sky, apertures)
    drawn = telescope.contaminants(scene.sky, scene.catalog.cosmology, rng)
    parts = {name: model.filter.apply(scene.sky.with_values(values), apertures) for name, values in drawn.items()}
    for kind, names in CONDITIONS.items():
        plus = minus = signal
        for name in names:
            plus, minus = plus + parts[name][0], minus + -parts[name][0]
        levels = signal_levels + sum(parts[name][1] for name in names)
        yield kind, levels, [measure(scene, maps) for maps in ((plus, minus) if names else (signal,))]


def _calibration(raw: Array, scene: Scene) -> Calibration:
    """`raw` is (skies, halos). Bins hold equally many halos, but are halved again and again towards the heaviest."""
    log_mass, true = np.log(scene.catalog.require("m500")), np.asarray(scene.v_true)
    *bins, heaviest = np.array_split(np.argsort(log_mass), max(1, len(true) // _HALOS_PER_MASS_BIN))
    bins += (
        np.split(heaviest, [len(heaviest) // 2, 3 * len(heaviest) // 4, 9 * len(heaviest) // 10])
        if len(heaviest) > 1000
        else [heaviest]
    )
    slopes = [float(raw[:, rows].mean(0) @ true[rows] / (true[rows] @ true[rows])) for rows in bins]
    scatter = [float(np.std(raw[:, rows] / slope - true[rows])) for rows, slope in zip(bins, slopes, strict=True)]
    return Calibration([float(log_mass[rows].mean()) for rows in bins], slopes, scatter)
