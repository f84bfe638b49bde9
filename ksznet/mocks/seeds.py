"""Named random streams."""

from zlib import crc32

import numpy as np


def stream(seed: int, *names: object) -> np.random.Generator:
    """A generator that depends on `seed` and on every name, so that "train" and "test" never share draws."""
    return np.random.default_rng([seed, *(crc32(str(name).encode()) for name in names)])
