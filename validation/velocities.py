"""The mock against theory, and the velocity models against the truth."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

import ksznet
from ksznet.io.maps import MapFile, read_completeness
from ksznet.mocks.lightcone import random_catalog
from ksznet.mocks.nbody import evolve, linear_field
from ksznet.models.base import Prediction
from ksznet.models.datasets import mock_targets
from ksznet.physics.constants import Array
from ksznet.physics.theory import halo_bias, matter_power
from ksznet.velocity.linear import LinearField, gaussian
from ksznet.velocity.mesh import Mesh
from ksznet.velocity.volume import FLOOR, Volume
from validation.common import (
    BOSS_MASKS,
    DATA,
    FOOTPRINT,
    HAS_BOSS,
    SEEDS,
    Row,
    command,
    spread,
    survey_checkpoint,
    unseen_mock,
    within,
)

_OUTSIDE = {  # box, redshift, Ωm, h
    "pinocchio_z1.csv": (500, 1, 0.25, 0.7),
    "pinocchio.2.0000.example.catalog.out": (500, 2, 0.25, 0.7),
    "quijote_lh3.csv": (1000, 0, 0.3271, 0.6313),
    "quijote_lh8.csv": (1000, 0, 0.3215, 0.6429),
    "quijote_lh13.csv": (1000, 0, 0.2965, 0.7613),
}


def box() -> Iterator[Row]:
    """the default N-body box against theory"""
    universe, mesh, z = unseen_mock(SEEDS[0]), Mesh.cubic(1000, 256), 0.47
    cosmology, k = universe.cosmology, np.sqrt(sum(np.square(k) for k in mesh.wavevectors))
    linear = linear_field(mesh, cosmology, universe.rng("box", "test"))
    particles, mock = evolve(mesh, linear, z, cosmology), universe.box("test")
    large, linear = (k > 0) & (k < 0.05), linear * cosmology.growth(z)

    def response(positions: Array) -> float:
        density = mesh.forward(mesh.deposit(positions) * (mesh.n_nodes / len(positions)))[large]
        return float(np.vdot(linear[large], density).real / np.vdot(linear[large], linear[large]).real)

    power = np.abs(linear[large]) ** 2 * mesh.cell**3 / mesh.n_nodes / matter_power(k[large], z, cosmology)
    yield within("initial power over linear theory, k < 0.05", power.mean(), 0.92, 1.08)
    yield within("growth over linear theory", response(particles.positions), 0.97, 1.03)
    modes = np.linspace(2 * np.pi / 1000, 2, 4000)
    variance = np.trapezoid(matter_power(modes, z, cosmology), modes) / (6 * np.pi**2)
    expected = cosmology.conformal_hubble(z) * cosmology.growth_rate(z) * np.sqrt(variance)
    yield within("clusters' σ_v over linear theory", mock.clusters.velocities.std() / expected, 0.9, 1.1)
    yield within("clusters per 10⁵ (Mpc/h)³", len(mock.clusters) / 1e4, 2.4, 3.0)
    tinker = halo_bias(np.asarray(mock.clusters.mass), z, cosmology).mean()
    yield within("clusters' bias over Tinker's", response(mock.clusters.positions) / tinker, 0.85, 1.15)
    yield within("galaxies' bias", response(mock.tracers.positions), 1.8, 2.3)


def selection() -> Iterator[Row]:
    """an unclustered catalogue on the BOSS masks has δ = 0"""
    if not HAS_BOSS:
        yield Row("skipped", "the BOSS masks are not there")
        return
    rng, cosmology = np.random.default_rng(SEEDS[0]), ksznet.Cosmology()
    n_of_z = np.array([[0.43, 1e-4], [0.5, 4e-4], [0.6, 2e-4], [0.7, 3e-5]])
    galaxies, estimates = [], []
    for path in BOSS_MASKS:
        true = ksznet.Selection.from_table(read_completeness(MapFile(path, frame="equatorial")), n_of_z, cosmology)
        count = int(true.completeness.mean() * 4 * np.pi * np.trapezoid(true.radii**2 * true.density, true.radii))
        galaxies.append(random_catalog(true, count, cosmology, rng))
        estimates.append(ksznet.Selection.from_randoms(galaxies[-1], random_catalog(true, 20 * count, cosmology, rng)))
    # Fresh points: a cube that is centred on one of the galaxies would count that galaxy too.
    centres = [random_catalog(estimate, 3000, cosmology, rng) for estimate in estimates]
    targets = ksznet.Catalog(*(np.concatenate([getattr(c, name) for c in centres]) for name in ("ra", "dec", "z")))
    volume = ksznet.survey_volume(galaxies, estimates, targets)
    sums = np.concatenate([np.stack([c.sum((1, 2, 3)), (c != 0).sum((1, 2, 3))], 1) for c in ksznet.cut_cubes(volume)])
    edge = sums[:, 1] < np.quantile(sums[:, 1], 1 / 3)
    for label, rows in (("all cubes", slice(None)), ("the third of the cubes that lose most cells", edge)):
        yield within(f"mean δ of observed cells, {label}", sums[rows, 0].sum() / sums[rows, 1].sum(), -0.01, 0.01)


def accuracy() -> Iterator[Row]:
    """the reference checkpoints in a box"""
    yield from _compare("rsd", {"cnn3d": "cnn3d_rsd"}, "best_rsd", targets=True)
    yield from (
        row._replace(label=f"real space, {row.label}")
        for row in _compare("no_rsd", {"cnn3d": "cnn3d_no_rsd"}, "best_no_rsd")
    )


def footprint() -> Iterator[Row]:
    """the same on a survey's footprint, and calibration near its edges"""
    yield Row(
        "footprint", "BOSS CMASS, north and south" if HAS_BOSS else "a 9,000 deg² cap; the BOSS masks are not there"
    )
    yield from _compare("survey", {"cnn3d": survey_checkpoint("cnn3d")}, "best_rsd")


def transfer() -> Iterator[Row]:
    """the best checkpoints against linear theory, on other simulators' halos"""
    for name, (size, redshift, omega_m, h) in _OUTSIDE.items():
        if not (path := DATA / "halos" / name).exists():
            yield Row(name, "skipped; the file is not there")
            continue
        for data in ("no_rsd", "rsd"):
            result = command(
                f"transfer-{name}-{data}",
                "evaluate",
                f"checkpoint=best_{data}",
                f"data={data}",
                f"data.path={path}",
                f"data.box={size}",
                f"data.redshift={redshift}",
                f"cosmology.omega_m={omega_m}",
                f"cosmology.h={h}",
                "overwrite=true",
            )
            linear = result["baselines"]["linear"]
            text = (
                f"r {result['r']:.3f} (linear {linear['r']:.3f}), residual {result['residual_kms']:.0f} "
                f"(linear {linear['residual_kms']:.0f}), coverage {result['coverage_68']:.2f}"
            )
            yield Row(
                f"{name}, {data}", text, result["r"] >= linear["r"] and result["residual_kms"] <= linear["residual_kms"]
            )


def _compare(data: str, others: dict[str, str], best: str, targets: bool = False) -> Iterator[Row]:
    """Score every model on the test seeds. The variance ratios have bounds only if `targets`."""
    figures: dict[str, list[float]] = defaultdict(list)
    for seed in SEEDS:
        mock = unseen_mock(seed, *FOOTPRINT)
        volume: Volume = mock_targets(mock, "test", survey=data == "survey", redshift_space=data != "no_rsd").context
        true, flow = np.asarray(volume.v_true), ksznet.load_model(best)
        predictions = {name: ksznet.load_model(checkpoint).predict(volume) for name, checkpoint in others.items()}
        predictions |= {"tuned linear": tuned_linear(volume), "best": flow.predict(volume)}
        predictions["best, galaxies alone"] = flow.predict(replace(volume, mass=None))
        groups = {"mass": np.asarray(volume.mass)[volume.rows]}
        if volume.observer is not None:
            groups["distance from the edge"] = _edge_distance(volume)
        for name, prediction in predictions.items():
            for score, value in ksznet.scores(prediction.v_los, true).items():
                figures[f"{name}: {score}"].append(value)
            if volume.observer is not None:
                near = _thirds(groups["distance from the edge"])[0]
                figures[f"{name}: slope near the edge"].append(
                    ksznet.scores(prediction.v_los[near], true[near])["slope_truth_on_prediction"]
                )
        error = np.asarray(predictions["best"].v_los_err)
        held = np.abs(predictions["best"].v_los - true) < error
        figures["coverage"].append(held.mean())
        for label, values in ({"predicted error": error} | groups).items():
            for third, rows in zip(("low", "middle", "high"), _thirds(values), strict=True):
                figures[f"coverage, {third} {label}"].append(held[rows].mean())

    for name in predictions:
        yield Row(
            name, f"r {spread(figures[f'{name}: r'])}, residual {spread(figures[f'{name}: residual_kms'], 1)} km/s"
        )
        for label in ("slope_truth_on_prediction", "slope near the edge"):
            if name in ("cnn3d", "best") and figures[f"{name}: {label}"]:
                yield within(f"{name}: {label}", figures[f"{name}: {label}"], 0.95, 1.05)
    for name in ("best", "best, galaxies alone"):
        for baseline, limit in (("cnn3d", 0.65), ("tuned linear", 0.8)):
            ratios = np.square(
                np.divide(figures[f"{name}: residual_kms"], figures[f"{baseline}: residual_kms"])
            ).tolist()
            label = f"residual variance, {name} over {baseline}"
            yield within(label, ratios, 0, limit) if targets and name == "best" else Row(label, spread(ratios))
    most = 0.73 if data == "survey" else 0.71  # until a twin calibrates them, a survey's errors are a little wide
    yield from (within(label, values, 0.65, most) for label, values in figures.items() if label.startswith("coverage"))


def tuned_linear(volume: Volume) -> Prediction:
    """Linear theory at its most favourable: the smoothing and the gain are both chosen on the test data."""
    field, true = LinearField(volume), np.asarray(volume.v_true)
    trials = [field.velocities(volume.targets, kernel) for kernel in (field.wiener, *map(gaussian, (6.0, 8.0, 10.0)))]
    best = max(trials, key=lambda v: ksznet.scores(v, true)["r"])
    return Prediction(best * ksznet.scores(best, true)["slope_truth_on_prediction"])


def _edge_distance(volume: Volume) -> Array:
    outside = np.asarray(volume.expected)[::2, ::2, ::2] < FLOOR * volume.density
    rim = outside & ~np.all([np.roll(outside, step, axis) for step in (1, -1) for axis in range(3)], axis=0)
    return KDTree(np.argwhere(rim) * 2 * volume.mesh.cell).query(volume.targets)[0]


def _thirds(values: Array) -> list[Array]:
    return np.array_split(np.argsort(values), 3)
