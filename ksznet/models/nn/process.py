"""Setting up a process to run a network."""

import atexit
import ctypes
import platform
from functools import cache

import torch

KEPT_BYTES = 2**25  # the largest block that glibc can be told to keep
_KEPT_IN_ALL = 2**29  # bytes; more than the activations of a step
# The numbers of two of mallopt's options, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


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
        mallopt(_M_TRIM_THRESHOLD, _KEPT_IN_ALL)
