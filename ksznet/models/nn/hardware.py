"""Where networks run, and in which precision."""

import os
from dataclasses import dataclass
from typing import Any

import torch
from lightning_fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from ksznet.errors import InputError

_LIGHTNING_PRECISIONS = {"bf16": "bf16-mixed", "16": "16-mixed", "32": "32-true"}


@dataclass(frozen=True)
class Hardware:
    """`devices` CPU processes or GPUs on each of `nodes`. The precision "auto" is bf16 where it is fast.

    Several devices share the work by DDP. `find_unused_parameters` allows a network some that a step leaves unused.
    """

    accelerator: str = "cpu"
    devices: int = 1
    nodes: int = 1
    precision: str = "auto"
    find_unused_parameters: bool = False

    def __post_init__(self) -> None:
        if self.accelerator == "cuda" and self.devices > (found := torch.cuda.device_count()):
            raise InputError(f"trainer.devices={self.devices}, but torch finds {found} GPUs here; lower it")
        started = self._started()
        unstated = started > 1 and not TorchElasticEnvironment.detect() and "SLURM_NTASKS_PER_NODE" not in os.environ
        spawning = started == 1 and self.nodes == 1
        if unstated or not (spawning or started == self.devices * self.nodes):
            raise InputError(
                f"trainer.nodes={self.nodes} and trainer.devices={self.devices} need one process for each device; "
                f"start with srun --nodes={self.nodes} --ntasks-per-node={self.devices}, "
                f"or with torchrun --nnodes={self.nodes} --nproc-per-node={self.devices}"
            )

    def arguments(self, *plugins: object) -> dict[str, Any]:
        """Arguments for Lightning's Trainer and Fabric."""
        precision = self._precision()
        return {
            "accelerator": self.accelerator,
            "devices": self.devices,
            "num_nodes": self.nodes,
            "strategy": self._strategy(),
            "precision": _LIGHTNING_PRECISIONS.get(precision, precision),
            "plugins": [self._environment(), *plugins],
        }

    def _environment(self) -> ClusterEnvironment:
        """Left to itself, Lightning takes any Slurm job's allocation for a set of processes that already run."""
        if self._started() == 1:
            return LightningEnvironment()
        if TorchElasticEnvironment.detect():
            return TorchElasticEnvironment()
        return SLURMEnvironment(auto_requeue=False)

    def _strategy(self) -> str:
        if self.devices * self.nodes == 1:
            return "auto"
        strategy = "ddp_spawn" if self._started() == 1 else "ddp"
        return f"{strategy}_find_unused_parameters_true" if self.find_unused_parameters else strategy

    def _started(self) -> int:
        """How many processes torchrun or srun has started for this run. An interactive shell's tasks do not count."""
        if self.devices * self.nodes == 1:
            return 1
        if TorchElasticEnvironment.detect():
            return int(os.environ["WORLD_SIZE"])
        return 1 if "SLURM_PTY_PORT" in os.environ else int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))

    def _precision(self) -> str:
        if self.precision != "auto":
            return self.precision
        if self.accelerator == "cuda":
            return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "32"
        return "bf16" if torch.cpu._is_avx512_bf16_supported() else "32"
