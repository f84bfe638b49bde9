"""The trees and their baseline behind the interface that fits models."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from ksznet.io.checkpoints import save_checkpoint
from ksznet.mocks.highres import Telescope
from ksznet.mocks.seeds import stream
from ksznet.models.base import BEST, Fit, Place
from ksznet.models.datasets import Dataset
from ksznet.models.trees import training
from ksznet.models.trees.regressors import TreeSettings

log = logging.getLogger(__name__)
_LOG_EVERY = 20  # rounds


@dataclass(frozen=True)
class MapLearner:
    """Fits the trees, or without `settings` only τ(M, z). `track` is given the loss every few rounds."""

    settings: TreeSettings | None
    telescope: Telescope
    seed: int = 0
    track: Callable[[dict[str, float]], object] | None = None
    buffer: float = 0.0  # a map model sees only arcminutes around each halo

    def fit(self, dataset: Dataset, place: Place) -> Fit:
        """Train on the one training scene, and calibrate on the validation scene. Both hold pure kSZ maps."""
        (part,) = dataset.train
        train = part.load()
        validation = dataset.validation.load()
        log.info("Training on %d halos, and calibrating on %d", len(train), len(validation))
        model, report = training.fit(train, validation, self.telescope, self.settings, stream(self.seed, "trees"))
        save_checkpoint(place(BEST), model.to_checkpoint())
        for number, loss in enumerate(report.pop("loss", []), 1):
            if self.track and number % _LOG_EVERY == 0:
                self.track({"train/round": number, "train/loss": loss})
        return Fit(model, place(BEST), report | {"n_train": len(train)}, report.get("importance"))
