"""Setting up a process to run a network."""

import atexit
import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

KEPT_BYTES = 2**25  # the largest block that glibc can be told to keep
_KEPT_IN_ALL = 2**30  # bytes; more than the activations of a step, or the meshes of one field
_MOST_MAPPINGS = 65_536  # glibc's default
# The numbers of three of mallopt's options, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_MMAP_MAX = -4


@cache
def prepare_process() -> None:
    """Call this in each process that runs a network."""
    _keep_freed_memory()
    atexit.register(_leave_group)


@contextmanager
def reusing_large_blocks() -> Iterator[None]:
    """Let each of a survey's many meshes take the memory of the last one. Fresh memory costs a quarter of an FFT."""
    _set_allocator(_M_MMAP_MAX, 0)
    try:
        yield
    finally:
        _set_allocator(_M_MMAP_MAX, _MOST_MAPPINGS)


def _leave_group() -> None:
    """A thread of a group that is left open can abort its process as Python shuts down."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def _keep_freed_memory() -> None:
    """Stop glibc from returning each step's activations to the system: faulting them back in halves a CPU's speed."""
    _set_allocator(_M_MMAP_THRESHOLD, KEPT_BYTES)
    _set_allocator(_M_TRIM_THRESHOLD, _KEPT_IN_ALL)


def _set_allocator(option: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(option, value)
