"""Keeping work within the memory: the size of a batch, and refusing what cannot fit."""

import psutil

from ksznet.errors import InputError

BATCH_ELEMENTS = {"cpu": 2**18, "cuda": 2**25}  # by device; a CPU's batch stays in its cache


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Stop before `what` allocates more than this machine's memory."""
    total = psutil.virtual_memory().total
    if n_bytes > total:
        raise InputError(
            f"{what} needs about {n_bytes / 1e9:,.0f} GB, and this machine has {total / 1e9:,.0f} GB; {remedy}"
        )
