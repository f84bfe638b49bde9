"""Statistics of a map from a sample of its pixels, which cost the same however large the map is."""

import numpy as np

from ksznet.physics.constants import Array
from ksznet.sky.maps import SkyMap

_SAMPLE_PIXELS = 40_000  # enough to find a patch, or a margin of zeros, that is 10⁻⁴ of the map
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_RMS_PER_MEDIAN = 1.4826  # a Gaussian's rms over its median absolute deviation


def sample_pixels(sky: SkyMap) -> Array:
    """Rising indices of some good pixels from all over the map. The same map always gives the same ones."""
    n_pixels = sky.geometry.n_pixels
    if n_pixels <= _SAMPLE_PIXELS:
        pixels = np.arange(n_pixels)
    else:
        # Even steps alone could fall into step with the rows of an image, and see only one of its columns.
        steps = np.arange(_SAMPLE_PIXELS)
        offsets, _ = np.modf(steps * _GOLDEN_RATIO)
        pixels = ((steps + offsets) * (n_pixels / _SAMPLE_PIXELS)).astype(int)
    return pixels if sky.good is None else pixels[sky.good[pixels]]


def robust_rms(values: Array) -> float:
    """The rms about the median of the Gaussian that fits the bulk of `values`, whatever the Galaxy and sources add."""
    return _RMS_PER_MEDIAN * float(np.median(np.abs(values - np.median(values))))


def fit_dipole(directions: Array, values: Array) -> Array:
    """The monopole m and the dipole d, as (m, d_x, d_y, d_z), for which m + d · n fits `values` at `directions`."""
    design = np.column_stack([np.ones(len(values)), directions])
    return np.linalg.lstsq(design, values.astype(float), rcond=1e-9)[0]


def without_dipole(directions: Array, values: Array) -> Array:
    """`values` at `directions`, less their own monopole and dipole."""
    fit = fit_dipole(directions, values)
    return values - fit[0] - directions @ fit[1:]
