"""The options of `trainer`: how much is trained, and on which hardware."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from ksznet.config.section import Section


class TrainerSettings(Section):
    """Training and prediction."""

    boxes: PositiveInt = 2
    """The mock boxes to train on."""
    views: PositiveInt = 3
    """The lines of sight through each."""
    max_epochs: PositiveInt = 4
    """The passes over the training data. Raise it to continue a run."""
    patience: PositiveInt = 3
    """The epochs without a better validation residual before training stops."""
    batch_size: PositiveInt = 32
    """The targets in a batch, on each device."""
    workers: NonNegativeInt | None = None
    """The threads that read ahead; by default 8 for a GPU, and 1 on a CPU."""
    precision: Literal["auto", "bf16", 32] = "auto"
    """auto is bf16 where the hardware has it."""
    devices: PositiveInt = 1
    """The GPUs, or CPU processes, on each node."""
    nodes: PositiveInt = 1
    """The nodes."""
    rounds: PositiveInt = 3600
    """The rounds of boosting, for the trees."""

    @property
    def processes(self) -> int:
        """One for each device."""
        return self.devices * self.nodes


class TrainingSections(Section):
    """The sections that only the commands which train a network have."""
