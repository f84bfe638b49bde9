"""From features to uncalibrated velocities: boosted trees, and the τ(M, z) baseline."""

import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from ksznet.errors import InputError
from ksznet.models.trees.features import FEATURES, Features
from ksznet.physics.constants import Array
from ksznet.physics.gas import ksz_temperature


@dataclass(frozen=True)
class TreeSettings:
    """`grid` maps LightGBM's parameters to values that are tried by `folds`-fold cross-validation."""

    features: Sequence[str] = FEATURES[:6]
    learning_rate: float = 0.03
    rounds: int = 3600
    num_leaves: int = 12
    min_data_in_leaf: int = 100
    grid: Mapping[str, Sequence[float] | None] = field(default_factory=dict)
    folds: int = 3


@dataclass(frozen=True)
class Trees:
    """Boosted trees that are exactly odd: a map of the opposite sign gives the opposite velocity."""

    features: Sequence[str]
    text: str

    @classmethod
    def fit(
        cls, features: Features, velocities: Array, settings: TreeSettings, seed: int
    ) -> tuple["Trees", dict[str, Any]]:
        """The trees, and a report: each feature's share of the gain, the loss by round, and the grid's trials."""
        x, sign = _canonical(features, settings.features)
        parameters = {name: getattr(settings, name) for name in ("learning_rate", "num_leaves", "min_data_in_leaf")}
        report = _call(
            "train", x=x, y=sign * velocities, parameters=parameters | {"seed": seed}, rounds=settings.rounds,
            grid={name: values for name, values in settings.grid.items() if values}, folds=settings.folds,
        )  # fmt: skip
        gains = np.array(report["importance"])
        report["importance"] = dict(zip(settings.features, (gains / gains.sum()).tolist(), strict=True))
        return cls(list(settings.features), report.pop("text")), report

    def __call__(self, features: Features) -> Array:
        x, sign = _canonical(features, self.features)
        return sign * _call("predict", x=x, text=self.text)


@dataclass(frozen=True)
class TauLaw:
    """v = −c T / (T₀ τ) for the inner disk, where τ is a power law in M500 and in the distance, about z / (1 + z)."""

    coefficients: Sequence[float]

    @classmethod
    def fit(cls, features: Features, velocities: Array) -> "TauLaw":
        temperature = features["mean_inner"]
        start = np.log(abs(temperature @ velocities / (ksz_temperature(1.0, velocities) @ velocities)))

        def residuals(coefficients: Array) -> Array:
            return ksz_temperature(cls(coefficients.tolist()).tau(features), velocities) - temperature

        return cls(least_squares(residuals, [start, 0.0, 0.0]).x.tolist())

    def tau(self, features: Features) -> Array:
        amplitude, by_mass, by_distance = self.coefficients
        return (
            np.exp(amplitude)
            * (features["m500"] / 1e14) ** by_mass
            * (3 * features["z"] / (1 + features["z"])) ** by_distance
        )

    def __call__(self, features: Features) -> Array:
        return features["mean_inner"] / ksz_temperature(self.tau(features), 1.0)


def _canonical(features: Features, names: Sequence[str]) -> tuple[Array, Array]:
    """The feature matrix with its first temperature made positive, and the sign that this took."""
    odd = [name for name in names if name.startswith(("mean", "aperture"))]
    if not odd:
        raise InputError("model.features needs a disk mean or an aperture, or the velocity has no sign")
    sign = np.sign(features[odd[0]])
    return np.column_stack([features[name] * sign if name in odd else features[name] for name in names]), sign


def _call(job: str, **arguments: Any) -> Any:
    command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
    done = subprocess.run(command, input=pickle.dumps((job, arguments)), capture_output=True, check=False)
    if done.returncode:
        cause = (done.stderr.decode(errors="replace").strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        raise InputError(f"LightGBM failed ({cause}); on macOS it needs `brew install libomp`")
    return pickle.loads(done.stdout)
