"""Whether a few objects set a fitted amplitude. This catches rows that are wrong, but not absurd in any one column."""

import numpy as np

from ksznet.catalog import Catalog
from ksznet.physics.constants import Array
from ksznet.stats.outliers import far_above

_HEAVY_SHARE = 0.05  # of the fit's weight. A lighter object with no signal at all moves the amplitude by less than 5%.
_HEAVY_TIMES_MEAN = 10  # in a small sample, every object has a large share
_FAST_SIGMAS = 5.0  # rare enough to be a slip, if the map does not bear it out
_RULING_SHARE = 0.5
_SIGMAS = 3.0


def ruling_object(objects: Catalog, measured: Array, expected: Array) -> str | None:
    """Test the amplitude A = Σ dᵢ / Σ mᵢ against that without the suspects: the fastest, and the heaviest in Σ mᵢ.

    Args:
        objects: The objects of the fit.
        measured: Each one's term dᵢ, from the data.
        expected: Each one's term mᵢ, from the model.

    Returns:
        None if the amplitude stands without them. Otherwise the reason to withhold it, which names the heaviest.
    """
    shares = expected / expected.sum()
    heavy = np.abs(shares) > max(_HEAVY_SHARE, _HEAVY_TIMES_MEAN / len(shares))
    velocities = objects.require("v_los")
    fast = far_above(np.abs(velocities - np.median(velocities)), _FAST_SIGMAS, share=0)
    suspects = heavy | fast
    if not suspects.any():
        return None

    amplitude = measured.sum() / expected.sum()
    others = ~suspects
    without = measured[others].sum() / expected[others].sum()
    residuals = measured[others] - without * expected[others]
    error = np.linalg.norm(residuals) / abs(expected[others].sum())
    moved = abs(amplitude - without) > max(_SIGMAS * error, _HEAVY_SHARE * abs(without))

    top = int(np.argmax(np.where(suspects, shares, -np.inf)))
    if not moved and shares[top] < _RULING_SHARE:
        return None
    company = f", with {suspects.sum() - 1} more like it," if suspects.sum() > 1 else ""
    return (
        f"the object at RA {objects.ra[top]:.4f}°, Dec {objects.dec[top]:.4f}° has {shares[top]:.0%} of the fit's "
        f"weight and{company} would set the result; check its v_los, m500, z and weight, or leave it out"
    )
