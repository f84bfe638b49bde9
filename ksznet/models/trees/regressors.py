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
from ksznet.models.trees.features import PAPER_FEATURES, Features
from ksznet.physics.constants import Array
from ksznet.physics.gas import ksz_temperature

_PIVOT_MASS = 1e14  # Msun/h


@dataclass(frozen=True)
class TreeSettings:
    """How the trees are grown.

    Args:
        features: What they read: `m500`, `z`, and the `mean`, `std` or `aperture` of the `_inner` or `_outer` disk.
        learning_rate: The share of each tree's correction that is applied.
        rounds: The number of trees.
        num_leaves: The leaves of each.
        min_data_in_leaf: The fewest halos in a leaf.
        grid: For any of LightGBM's parameters, values to choose among by cross-validation.
        folds: The folds of that cross-validation.
    """

    features: Sequence[str] = PAPER_FEATURES
    learning_rate: float = 0.03
    rounds: int = 3600
    num_leaves: int = 12
    min_data_in_leaf: int = 100
    grid: Mapping[str, Sequence[float] | None] = field(default_factory=dict)
    folds: int = 3


@dataclass(frozen=True)
class Boosting:
    """How a fit went: each feature's share of the gain, the grid's trials, and the loss [(km/s)²] after each round."""

    importance: dict[str, float]
    trials: list[dict[str, Any]]
    loss: list[float]


@dataclass(frozen=True)
class Trees:
    """Boosted trees, in LightGBM's `text`, that are exactly odd: the opposite map gives the opposite velocity."""

    features: Sequence[str]
    text: str

    @classmethod
    def fit(cls, features: Features, velocities: Array, settings: TreeSettings, seed: int) -> tuple["Trees", Boosting]:
        """The trees that give these velocities [km/s] with the least squared error, and how their fit went."""
        x, sign = _canonical(features, settings.features)
        parameters = {
            "learning_rate": settings.learning_rate,
            "num_leaves": settings.num_leaves,
            "min_data_in_leaf": settings.min_data_in_leaf,
            "seed": seed,
        }
        answer = _call(
            "train",
            x=x,
            y=sign * velocities,
            parameters=parameters,
            rounds=settings.rounds,
            grid={name: values for name, values in settings.grid.items() if values},
            folds=settings.folds,
        )
        shares = np.divide(answer["gains"], np.sum(answer["gains"]))
        importance = dict(zip(settings.features, shares.tolist(), strict=True))
        return cls(list(settings.features), answer["text"]), Boosting(importance, answer["trials"], answer["loss"])

    def __call__(self, features: Features) -> Array:
        """The velocities [km/s]."""
        x, sign = _canonical(features, self.features)
        return sign * _call("predict", x=x, text=self.text)


@dataclass(frozen=True)
class TauLaw:
    """v = −c T / (T₀ τ) for the inner disk's mean T, with τ = exp(a) (M500 / 10¹⁴ Msun/h)^α (3z / (1 + z))^β.

    Args:
        coefficients: a, α and β. The last factor is roughly the distance, and is 1 at z = 0.5.
    """

    coefficients: Sequence[float]

    @classmethod
    def fit(cls, features: Features, velocities: Array) -> "TauLaw":
        """The law that gives the disks' temperatures from these velocities [km/s] with the least squared error."""
        temperature = features["mean_inner"]
        common_tau = temperature @ velocities / (ksz_temperature(1.0, velocities) @ velocities)

        def residuals(coefficients: Array) -> Array:
            tau = cls(coefficients.tolist()).tau(features)
            return ksz_temperature(tau, velocities) - temperature

        start = [np.log(abs(common_tau)), 0.0, 0.0]
        return cls(least_squares(residuals, start).x.tolist())

    def tau(self, features: Features) -> Array:
        """Each cluster's optical depth, averaged over the inner disk."""
        log_amplitude, mass_slope, distance_slope = self.coefficients
        mass = features["m500"] / _PIVOT_MASS
        distance = 3 * features["z"] / (1 + features["z"])
        return np.exp(log_amplitude) * mass**mass_slope * distance**distance_slope

    def __call__(self, features: Features) -> Array:
        """The velocities [km/s]."""
        return features["mean_inner"] / ksz_temperature(self.tau(features), 1.0)


def _canonical(features: Features, names: Sequence[str]) -> tuple[Array, Array]:
    """The feature matrix with its first temperature made positive, and the sign that this took."""
    odd = [name for name in names if name.startswith(("mean", "aperture"))]
    if not odd:
        raise InputError("model.features needs a disk mean or an aperture, or the velocity has no sign")
    sign = np.sign(features[odd[0]])
    columns = [features[name] * sign if name in odd else features[name] for name in names]
    return np.column_stack(columns), sign


def _call(job: str, **arguments: Any) -> Any:
    """Run one of the worker's functions in a process of its own."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
    done = subprocess.run(command, input=pickle.dumps((job, arguments)), capture_output=True, check=False)
    if done.returncode:
        complaints = done.stderr.decode(errors="replace").strip().splitlines()
        cause = complaints[-1] if complaints else f"exit status {done.returncode}"
        raise InputError(f"LightGBM failed ({cause}); on macOS it needs `brew install libomp`")
    return pickle.loads(done.stdout)
