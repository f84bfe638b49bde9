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


@dataclass(frozen=True)
class Hardware:
    """`devices` CPU processes or GPUs on each of `nodes`. The precision "auto" is bf16 where it is fast."""

    accelerator: str = "cpu"
    devices: int = 1
    nodes: int = 1
    precision: str = "auto"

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
        """Arguments for Lightning's Trainer and Fabric.

        Left to itself, Lightning takes any Slurm job's allocation for a set of processes that are already running.
        """
        environment: ClusterEnvironment
        if self._started() == 1:
            strategy, environment = "auto" if self.devices == 1 else "ddp_spawn", LightningEnvironment()
        elif TorchElasticEnvironment.detect():
            strategy, environment = "ddp", TorchElasticEnvironment()
        else:
            strategy, environment = "ddp", SLURMEnvironment(auto_requeue=False)
        return {
            "accelerator": self.accelerator, "devices": self.devices, "num_nodes": self.nodes, "strategy": strategy,
            "precision": {"bf16": "bf16-mixed", "32": "32-true"}[self._precision()], "plugins": [environment, *plugins],
        }  # fmt: skip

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
