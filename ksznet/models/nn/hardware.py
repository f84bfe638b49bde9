"""Where networks run, and in which precision."""

import atexit
import ctypes
import platform
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from lightning_fabric.plugins.environments import SLURMEnvironment, TorchElasticEnvironment

KEPT_BYTES = 2**25  # the largest block that glibc can be told to keep
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@cache
def prepare_process() -> None:
    """Call this in each process that runs a network."""
    _keep_freed_memory()
    atexit.register(_leave_group)


def _leave_group() -> None:
    """A thread of a group that is left open can abort its process as Python shuts down."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def _keep_freed_memory() -> None:
    """Stop glibc from returning each step's activations to the system: faulting them back in halves a CPU's speed."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, KEPT_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2**29)


@dataclass(frozen=True)
class Hardware:
    """`devices` CPU processes or GPUs on each of `nodes`. The precision "auto" is bf16 where it is fast."""

    accelerator: str = "cpu"
    devices: int = 1
    nodes: int = 1
    precision: str = "auto"

    def arguments(self) -> dict[str, Any]:
        """Arguments for Lightning's Trainer and Fabric."""
        launched = SLURMEnvironment.detect() or TorchElasticEnvironment.detect()
        strategy = "auto" if self.devices * self.nodes == 1 else "ddp" if launched else "ddp_spawn"
        precision = {"bf16": "bf16-mixed", "32": "32-true"}[self._precision()]
        return {
            "accelerator": self.accelerator, "devices": self.devices, "num_nodes": self.nodes, "strategy": strategy,
            "precision": precision,
        }  # fmt: skip

    def _precision(self) -> str:
        if self.precision != "auto":
            return self.precision
        if self.accelerator == "cuda":
            return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "32"
        return "bf16" if torch.cpu._is_avx512_bf16_supported() else "32"
