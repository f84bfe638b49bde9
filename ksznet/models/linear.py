"""Linear theory behind the model interface."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from ksznet.catalog import Provenance
from ksznet.models.base import Domain, Prediction, summary
from ksznet.stats.scores import scores
from ksznet.velocity.linear import cube_linear_velocities, linear_velocities
from ksznet.velocity.volume import Volume


@dataclass(frozen=True)
class LinearModel:
    """The strong baseline: the whole volume at once, with Kaiser's distortion taken out.

    The default Wiener filter is calibrated by theory. `fit` measures the remaining `gain` on known velocities.
    """

    smoothing: float | None = None
    bias: float | None = None
    gain: float = 1.0
    r: float | None = None
    domain: Domain | None = None

    @property
    def provenance(self) -> Provenance:
        calibration = "posterior" if self.domain else "theory" if self.smoothing is None else "none"
        return Provenance("galaxies", "linear", calibration, self.r)

    def predict(self, context: Volume) -> Prediction:
        if self.domain:
            self.domain.check(context)
        return Prediction(self.gain * linear_velocities(context, self.smoothing, self.bias))

    def fit(self, volumes: Iterable[Volume], split: dict[str, Any] | None = None) -> Self:
        """The model with the gain at which truth on prediction has slope 1 in `volumes`."""
        runs = [(linear_velocities(v, self.smoothing, self.bias), np.asarray(v.v_true), summary(v)) for v in volumes]
        predicted, true, summaries = zip(*runs, strict=True)
        result = scores(np.concatenate(predicted), np.concatenate(true))
        return replace(
            self, gain=result["slope_truth_on_prediction"], r=result["r"], domain=Domain.of(summaries, split)
        )

    def to_checkpoint(self) -> dict[str, Any]:
        settings = asdict(self)
        return {"ksznet": {"model": "linear", "domain": settings.pop("domain"), "settings": settings}}

    @classmethod
    def from_checkpoint(cls, contents: dict[str, Any]) -> Self:
        return cls(**contents["ksznet"]["settings"], domain=Domain(**contents["ksznet"]["domain"]))


class CubeLinearModel:
    """The paper's weak baseline, "T21": linear theory inside each cube, with b = 2 and no calibration."""

    provenance = Provenance("galaxies", "linear_t21")

    def predict(self, context: Volume) -> Prediction:
        return Prediction(cube_linear_velocities(context).astype(float))
