"""Finding the few values that lie so far above the rest that they would rule a sum of squares."""

import numpy as np

from ksznet.physics.constants import Array

_LARGEST = 1e100  # whose square still fits in a float64


def far_above(values: Array, times_rms: float, share: float = 1.0, floor: float = 0.0, gap: float = 1.0) -> Array:
    """Mark the outliers among sizes, such as speeds or weights.

    Going up from the median, the outliers begin at the first value that passes every limit. Only lower values
    set the scale, so many outliers cannot hide each other.

    Args:
        values: Numbers of 0 or more. NaN is ignored, and is no outlier.
        times_rms: The first outlier exceeds this multiple of the rms of all lower values.
        share: The outliers add more than this to the lower values' sum of squares. 1 spares a heavy tail.
        floor: No value up to this is an outlier.
        gap: The first outlier is at least this multiple of the next lower value.

    Returns:
        True for each outlier.
    """
    rising = np.sort(values[~np.isnan(values)]).astype(float)
    squares = np.minimum(rising, _LARGEST) ** 2

    # Each candidate divides the values into those below it, and the rest.
    candidates = rising[1:]
    n_below = np.arange(1, len(rising))
    sum_below = np.cumsum(squares)[:-1]
    sum_of_rest = np.cumsum(squares[::-1])[::-1][1:]

    in_upper_half = (n_below > len(rising) / 2) & (sum_below > 0)
    apart = (
        (squares[1:] > times_rms**2 * sum_below / n_below) & (candidates > floor) & (candidates >= gap * rising[:-1])
    )
    matter = sum_of_rest > share * sum_below
    starts = candidates[in_upper_half & apart & matter]
    return values >= starts[0] if len(starts) else np.zeros(len(values), bool)
