"""What every velocity network shares: metrics, calibration, the schedule and the checkpoint's description."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torchmetrics import Metric

from ksznet.catalog import Provenance
from ksznet.models.base import Domain
from ksznet.models.nn.process import prepare_process
from ksznet.physics.constants import Array
from ksznet.stats.scores import scores_from_moments
from ksznet.velocity.volume import Volume

Batch = dict[str, Tensor]
LOG_EVERY = 50
ONE_SIGMA = 0.683
VELOCITY_SCALE = 300.0  # km/s; it keeps the losses near 1


class VelocityScores(Metric):
    """r, the residual and both slopes, summed exactly over batches and devices."""

    moments: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.add_state("moments", torch.zeros((3, 3), dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, predicted: Tensor, true: Tensor) -> None:
        design = torch.stack([torch.ones_like(true), predicted.detach(), true]).double()
        self.moments += design @ design.T

    def compute(self) -> dict[str, float]:
        return scores_from_moments(self.moments.cpu().numpy())


class VelocityNetwork(LightningModule):
    """A subclass says which per-object arrays it reads and how they map to velocities."""

    name: ClassVar[str]
    gives_errors: ClassVar[bool] = False
    gain: Tensor
    correlation: Tensor
    error_gain: Tensor
    survey_error: Tensor  # km/s for a survey of 1 steradian, added in quadrature

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.settings = settings
        self.domain: Domain | None = None
        self.scores = VelocityScores()
        self.register_buffer("gain", torch.ones(()))
        self.register_buffer("correlation", torch.full((), torch.nan))
        if self.gives_errors:
            self.register_buffer("error_gain", torch.ones(()))
            self.register_buffer("survey_error", torch.zeros(()))

    @property
    @abstractmethod
    def feature_settings(self) -> dict[str, Any]:
        """The settings that `features` depends on, which name its shards."""

    @abstractmethod
    def features(self, volume: Volume) -> Iterator[dict[str, Array]]:
        """The network's inputs for the volume's targets, in order and in batches."""

    @abstractmethod
    def forward(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """Velocities [km/s] before calibration, and their errors if the network gives them."""

    @abstractmethod
    def optimizer(self) -> torch.optim.Optimizer: ...

    def augment(self, batch: Batch, rng: np.random.Generator) -> Batch:
        """The batch under a random symmetry. A network that has them built in needs none."""
        return batch

    def notes(self, volume: Volume) -> tuple[str, ...]:
        """What a user should know about the predictions for this volume."""
        return ()

    def loss(self, velocity: Tensor, error: Tensor | None, true: Tensor) -> Tensor:
        return ((velocity - true) / VELOCITY_SCALE).square().mean()

    @property
    def provenance(self) -> Provenance:
        if self.correlation.isnan():  # stopped before its first validation
            return Provenance("galaxies", self.name)
        return Provenance("galaxies", self.name, "posterior", float(self.correlation))

    def on_fit_start(self) -> None:
        prepare_process()

    def training_step(self, batch: Batch, index: int) -> Tensor:
        velocity, error = self(batch)
        loss = self.loss(velocity, error, batch["v_los"])
        if (self.global_step + 1) % LOG_EVERY == 0:
            self.log("train/loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: Batch, index: int) -> None:
        self.scores.update(self(batch)[0], batch["v_los"])

    def on_validation_epoch_end(self) -> None:
        """Calibrate, so that every checkpoint predicts with a slope of 1 for truth on prediction."""
        result = self.scores.compute()
        self.scores.reset()
        self.gain.fill_(result["slope_truth_on_prediction"] if result["r"] > 0 else 1.0)
        self.correlation.fill_(result["r"] if result["r"] > 0 else torch.nan)
        for name, value in result.items():
            self.log(f"validation/{name}", value, prog_bar=name == "r")

    def configure_optimizers(self) -> Any:
        optimizer, steps = self.optimizer(), int(self.trainer.estimated_stepping_batches)

        def schedule(step: int) -> float:
            """A short warm-up, then a straight fall to zero."""
            return min((step + 1) / (0.03 * steps + 1), max(1 - step / steps, 0))

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, schedule)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(self.to_checkpoint())

    def to_checkpoint(self) -> dict[str, Any]:
        """All that prediction needs, without the optimiser's state."""
        domain = self.domain and asdict(self.domain)
        return {
            "ksznet": {"model": self.name, "settings": self.settings, "domain": domain},
            "state_dict": self.state_dict(),
        }

    @classmethod
    def from_checkpoint(cls, contents: dict[str, Any]) -> Self:
        network = cls(**contents["ksznet"]["settings"])
        network.load_state_dict(contents["state_dict"])
        network.domain = Domain(**contents["ksznet"]["domain"])
        return network.eval()
