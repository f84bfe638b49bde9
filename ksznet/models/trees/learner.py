"""The trees and their baseline behind the interface that fits models."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from ksznet.io.checkpoints import save_checkpoint
from ksznet.mocks.band import Band
from ksznet.mocks.seeds import stream
from ksznet.models.base import BEST, Fit, Place
from ksznet.models.datasets import Dataset
from ksznet.models.trees import training
from ksznet.models.trees.regressors import TreeSettings
from ksznet.models.trees.scenes import PAPER_BAND

log = logging.getLogger(__name__)
_LOG_EVERY = 20  # rounds; the loss changes little from one to the next


@dataclass(frozen=True)
class MapLearner:
    """Fits a model that reads velocities from a map.

    Args:
        settings: How the trees are grown. With None, only the baseline τ(M, z) is fitted.
        band: The beam and the depth of the maps that the model will read.
        seed: Decides the trees' draws, and the CMB and the noise of the calibration.
        track: Is given the round and the loss [(km/s)²], every few rounds and after the last.
    """

    settings: TreeSettings | None = field(default_factory=TreeSettings)
    band: Band = PAPER_BAND
    seed: int = 0
    track: Callable[[dict[str, float]], object] | None = None

    @property
    def buffer(self) -> float:
        """No gap is needed between the parts of a data set, as the model sees only arcminutes around each halo."""
        return 0.0

    def fit(self, dataset: Dataset, place: Place) -> Fit:
        """Train on the one training scene, and calibrate on the validation scene. Both hold pure kSZ maps."""
        (part,) = dataset.train
        train = part.load()
        validation = dataset.validation.load()
        log.info("Training on %d halos, and calibrating on %d", len(train), len(validation))
        rng = stream(self.seed, "trees")
        model, boosting = training.fit(train, validation, band=self.band, settings=self.settings, rng=rng)
        checkpoint = place(BEST)
        save_checkpoint(checkpoint, model.to_checkpoint())

        report = {"theta_s_arcmin": model.filter.theta_s, "n_train": len(train)}
        if boosting is None:
            return Fit(model, checkpoint, report)
        self._report_loss(boosting.loss)
        about_trees = {"importance": boosting.importance, "trials": boosting.trials}
        return Fit(model, checkpoint, about_trees | report, boosting.importance)

    def _report_loss(self, losses: list[float]) -> None:
        for number, loss in enumerate(losses, start=1):
            if self.track and (number % _LOG_EVERY == 0 or number == len(losses)):
                self.track({"train/round": number, "train/loss": loss})
