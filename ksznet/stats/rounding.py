"""Writing a number with its error, as a paper does."""

import math


def with_error(value: float, error: float) -> str:
    """Both numbers, rounded to the error's second digit: "0.069 ± 0.016"."""
    if not 0 < error < math.inf:
        return f"{value:.4g} ± {error:g}"
    decimals = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:z.{decimals}f} ± {error:.{decimals}f}"
