"""From features to uncalibrated velocities: boosted trees, and the τ(M, z) baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from ksznet.errors import InputError
from ksznet.models.trees import boosting
from ksznet.models.trees.boosting import Boosting, Examples, TreeSettings
from ksznet.models.trees.features import PAPER_FEATURES, Features
from ksznet.physics.constants import Array
from ksznet.physics.gas import ksz_temperature

_PIVOT_MASS = 1e14  # Msun/h


@dataclass(frozen=True)
class Trees:
    """Boosted trees, in LightGBM's `text`, that are exactly odd: the opposite map gives the opposite velocity."""

    features: Sequence[str]
    text: str

    @classmethod
    def fit(cls, features: Features, velocities: Array, settings: TreeSettings, seed: int) -> tuple[Trees, Boosting]:
        """The trees that give these velocities [km/s] with the least squared error, and how their fit went."""
        names = list(PAPER_FEATURES if settings.features is None else settings.features)
        x, sign = _canonical(features, names)
        text, report = boosting.grow(Examples(x, sign * velocities), names, settings, seed)
        trials = [{"parameters": trial["parameters"], "residual_kms": trial["residual"]} for trial in report.trials]
        return cls(names, text), replace(report, trials=trials)

    def __call__(self, features: Features) -> Array:
        """The velocities [km/s]."""
        x, sign = _canonical(features, self.features)
        return sign * boosting.predict(self.text, x)


@dataclass(frozen=True)
class TauLaw:
    """v = −c T / (T₀ τ) for the inner disk's mean T, with τ = exp(a) (M500 / 10¹⁴ Msun/h)^α (3z / (1 + z))^β.

    Args:
        coefficients: a, α and β. The last factor is roughly the distance, and is 1 at z = 0.5.
    """

    coefficients: Sequence[float]

    @classmethod
    def fit(cls, features: Features, velocities: Array) -> TauLaw:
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
