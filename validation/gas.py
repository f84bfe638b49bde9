"""The gas fraction: closure, contaminants, and what it is sensitive to."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ksznet.catalog import Catalog, unit_vectors
from ksznet.mocks.components import ThermalSz
from ksznet.mocks.sky import ClusterGas, PointSources
from ksznet.mocks.systematics import miscentre, scatter_masses
from validation.common import SEEDS, Row, spread, within
from validation.patch import BAND, PROFILE, SMALL, Patch, blank, fit, noise, paired

_F_GAS = 0.09


def closure() -> Iterator[Row]:
    """the injected f_gas comes back, at full noise"""
    ratios: dict[str, list[float]] = defaultdict(list)
    like = blank()
    for seed in SEEDS:
        patch = Patch(seed)
        contaminant = noise(like, np.random.default_rng(seed))
        unit = ClusterGas(patch.truth, PROFILE, 1.0).ksz(like)
        for model in ("truth", "linear", "cnn3d", "best"):
            for f_gas in (0.06, 0.13):
                for estimator, value in paired(patch.predicted(model), like, f_gas * unit, contaminant).items():
                    ratios[f"{model} velocities, f_gas = {f_gas}, {estimator}"].append(value / f_gas)
    yield from (within(label, values, 0.95, 1.05) for label, values in ratios.items())


def contaminants() -> Iterator[Row]:
    """the mean shift of f_gas, in σ, over pairs of skies with and without each contaminant"""
    shifts: dict[str, list[float]] = defaultdict(list)
    like = blank(SMALL)
    towards = SMALL.directions(np.arange(SMALL.n_pixels)) @ unit_vectors(np.array(167.9), np.array(-6.9))
    for seed in SEEDS:
        patch = Patch(seed)
        rng = np.random.default_rng(seed)
        catalog = patch.predicted("best")
        gas = ClusterGas(patch.truth, PROFILE, _F_GAS)
        signal = gas.ksz(like)
        tsz = ThermalSz(gas, pressure=5).temperature(BAND, like)
        for _ in range(6):
            sky = like.with_values(signal + noise(like, rng))
            sources = PointSources.draw(4000, rng)
            holes = sky.masked(sources.mask(SMALL, 15.0))
            clean = fit(catalog, sky)
            cases = {
                "five times the 217 GHz thermal SZ, and +50 km/s": (
                    replace(catalog, v_los=catalog.require("v_los") + 50),
                    sky.with_values(sky.values + tsz),
                ),
                "a 3.4 mK dipole": (catalog, sky.with_values(sky.values + (3400 * towards).astype(np.float32))),
                "masked sources": (catalog, holes.with_values(sky.values + 100 * sources.paint(like))),
            }
            for label, case in cases.items():
                for estimator, (value, _) in fit(*case).items():
                    shifts[f"{label}, {estimator}"].append((value - clean[estimator][0]) / clean[estimator][1])
    yield from (within(label, values, -0.2, 0.2) for label, values in shifts.items())


def sensitivity() -> Iterator[Row]:
    """the change of f_gas, in percent, for errors in the catalogue and in the training mock"""
    like = blank()
    changes = defaultdict(list)
    for seed in SEEDS:
        patch = Patch(seed)
        rng = np.random.default_rng(seed)
        contaminant = noise(like, rng)
        catalog = patch.predicted("cnn3d")
        signal = ClusterGas(patch.truth, PROFILE, _F_GAS).ksz(like)
        cases: dict[str, Catalog] = {
            "masses 20% low": replace(catalog, m500=0.8 * catalog.require("m500")),
            "20% scatter in mass": scatter_masses(catalog, 0.2, rng),
            "0.17 dex scatter in mass": scatter_masses(catalog, 0.17 * np.log(10), rng),
            "miscentring": miscentre(catalog, rng),
        }
        reference = paired(catalog, like, signal, contaminant)
        results = {label: paired(case, like, signal, contaminant) for label, case in cases.items()}
        # The same phases with σ8 10% higher: the galaxies cluster much as before, but move faster than in training.
        faster = Patch(seed, ("cosmology.sigma8=0.89",))
        signal = ClusterGas(faster.truth, PROFILE, _F_GAS).ksz(like)
        results["true σ8 10% above the training mock's"] = paired(faster.predicted("cnn3d"), like, signal, contaminant)
        for label, result in results.items():
            for estimator, value in result.items():
                changes[f"{label}, {estimator}"].append(100 * (value / reference[estimator] - 1))
    yield from (Row(label, spread(values, 1)) for label, values in changes.items())
