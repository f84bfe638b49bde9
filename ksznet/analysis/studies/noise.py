"""Figure 5 of Gong & Bean (2024): v12 without noise, over realisations of it, and on the noise alone."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from ksznet.analysis.pairwise.estimator import PairwiseCurve, momentum_values
from ksznet.analysis.studies.bench import NOISY, Average, Bench, Comparison, Study, mean_curve, with_noise
from ksznet.io.results import HIDDEN, INLINE
from ksznet.models.trees.features import Scene
from ksznet.models.trees.model import MapModel
from ksznet.physics.constants import Array
from ksznet.physics.gas import ksz_temperature
from ksznet.stats.rounding import with_error


@dataclass(frozen=True)
class NullTest:
    """The mean v12 of skies that have no kSZ, against zero."""

    chi2: float
    dof: int
    p_value: float


@dataclass(frozen=True)
class NoiseCurves:
    """The `true` v12, and the model's: `clean` without noise, the mean of the `noisy` skies, and the `null`.

    Each has the covariance of one sky.
    """

    true: PairwiseCurve
    clean: PairwiseCurve
    noisy: PairwiseCurve
    null: PairwiseCurve


@dataclass(frozen=True)
class NoiseStudy(Study):
    """`ksz` is without noise. `noisy["cmb+noise"]` holds the model, the baseline "tau", and "momentum over tau"."""

    r_mpc_h: Array
    true_v12_kms: Array
    ksz: Comparison
    noisy: dict[str, dict[str, Average]] = field(metadata=INLINE)
    null: NullTest | None
    model: str = field(metadata=HIDDEN)
    realisations: int = field(metadata=HIDDEN)
    curves: NoiseCurves = field(metadata=HIDDEN)

    @property
    def summary(self) -> str:
        """The outcome in one sentence."""
        own = self.noisy[NOISY][self.model]
        return (
            f"Predicted over true v12 is {with_error(self.ksz.ratio, self.ksz.ratio_err)} without noise, and "
            f"{own.ratio:.3f} with it, where one sky has S/N = {own.snr_paper:.1f}."
        )


def noise(bench: Bench, realisations: int = 10) -> NoiseStudy:
    """Measure v12 on `realisations` draws of the CMB and the noise, each of which is also used negated."""
    scene = bench.clusters
    estimate = bench.pairs(scene)
    true = estimate.curve()
    clean = estimate.curve(bench.model.predict(scene).v_los)
    noisy: dict[str, list[PairwiseCurve]] = defaultdict(list)
    nulls = []
    for draw in bench.noises(realisations):
        for signed in (draw, -draw):
            for name, velocities in _three_estimates(bench.model, with_noise(scene, signed)).items():
                noisy[name].append(estimate.curve(velocities))
        no_signal = scene.with_sky(scene.sky.with_values(draw))
        nulls.append(estimate.curve(bench.model.predict(no_signal).v_los))

    null = mean_curve(nulls)
    null_test = replace(null, covariance=null.covariance / realisations).test()
    independent = noisy[bench.model.name][::2]  # without the negated draws, which would cancel the noise
    return NoiseStudy(
        study="noise",
        n_objects=len(scene),
        r_mpc_h=true.radii,
        true_v12_kms=true.values,
        ksz=bench.compare(clean, true.values, reach_mpc=np.inf),
        noisy={NOISY: {name: bench.average(curves, true.values) for name, curves in noisy.items()}},
        null=NullTest(null_test.chi2, null_test.dof, null_test.p_value) if null_test else None,
        model=bench.model.name,
        realisations=realisations,
        curves=NoiseCurves(true=true, clean=clean, noisy=mean_curve(independent), null=null),
    )


def _three_estimates(model: MapModel, scene: Scene) -> dict[str, Array]:
    """The clusters' velocities [km/s] by the model, by its baseline, and from one mean optical depth."""
    prediction = model.predict(scene)
    baseline = model.baseline.predict(scene)
    momenta = momentum_values(np.asarray(prediction.temperature), scene.catalog.z)
    uk_per_kms = -ksz_temperature(np.mean(np.asarray(prediction.tau)), 1.0)
    return {model.name: prediction.v_los, "tau": baseline.v_los, "momentum over tau": momenta / uk_per_kms}
