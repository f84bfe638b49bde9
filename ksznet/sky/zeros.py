"""Telling the zeros that pad a map from the zeros that are data.

Map makers write 0 where they observed nothing. A simulation of painted clusters is 0 between them, and there 0 is the
sky. The two differ in the runs of other pixels that lie between the zeros of a ring.
"""

from dataclasses import dataclass

import numpy as np

from ksznet.physics.constants import Array
from ksznet.sky.maps import SkyMap
from ksznet.sky.sampling import robust_rms, sample_pixels

_RARE = 1e-4  # a smaller share of zeros arises by chance, and does no harm
_REPEATS = 5  # no value is this common in a sample of floating-point numbers that were not rounded
_STRETCHES = 64  # of consecutive pixels, which together hold enough runs for their medians
_STRETCH_PIXELS = 8192
_AS_BRIGHT_AS_THE_CMB_UK = 20.0
_WIDER_THAN_ANY_CLUSTER = np.radians(20)
_RESOLVED_PIXELS = 8  # a shorter run has no edge that could be told from its middle
_LONG_PIXELS = 20
_LEAST_MARGIN = 0.02  # a smaller share of zeros may be the last gaps between crowded clusters
# The edge of a run over its middle. It is 1 where a map was cut, and at most ½ for a profile that falls as 1/θ.
_ABRUPT = 0.6
_NOISY = 0.25  # the share of neighbours with opposite signs, which is ½ for white noise
_FLAT = 0.3  # the share of equal neighbours from which runs are taken for discs of one value


def mask_padding(sky: SkyMap) -> SkyMap:
    """`sky` with its exact zeros masked, if they are pixels that were not observed."""
    pixels = sample_pixels(sky)
    sample = sky.values[pixels]
    is_zero = sample == 0
    if is_zero.all() or is_zero.mean() < _RARE or _is_rounding(sample):
        return sky
    bright = sky.unit == "uK" and robust_rms(sample[~is_zero]) > _AS_BRIGHT_AS_THE_CMB_UK
    runs = _Runs.of(_stretches(sky.values, pixels[~is_zero]))
    if runs.equal_neighbours > _FLAT or runs.mean_length < _RESOLVED_PIXELS:
        return sky
    is_cut = runs.edge_over_middle > _ABRUPT
    # A patch may fade towards its edge, as clusters do. It is then too wide, too noisy or too bright for them.
    is_long = runs.mean_length > _LONG_PIXELS
    is_wide = runs.mean_length * sky.geometry.resolution > _WIDER_THAN_ANY_CLUSTER
    has_margin = is_zero.mean() > _LEAST_MARGIN and runs.short_gap > _RESOLVED_PIXELS
    is_tapered = is_long and (bright or (has_margin and (is_wide or runs.sign_changes > _NOISY)))
    return sky.masked(sky.values != 0) if is_cut or is_tapered else sky


@dataclass(frozen=True)
class _Runs:
    """What the runs of non-zero pixels are like."""

    mean_length: float
    short_gap: float  # the lower quartile of the lengths of the zeros between them
    edge_over_middle: float
    equal_neighbours: float
    sign_changes: float

    @classmethod
    def of(cls, values: Array) -> "_Runs":
        filled = values != 0
        changes = np.flatnonzero(np.diff(filled, prepend=False, append=False))
        first = changes[::2]
        last = changes[1::2] - 1
        gaps = first[1:] - last[:-1] - 1
        edge = np.median(np.abs(values[np.append(first, last)]))
        middle = np.median(np.abs(values[(first + last) // 2]))
        here = values[filled]
        beside = np.roll(values, -1)[filled]
        return cls(
            mean_length=len(here) / len(first),
            short_gap=float(np.quantile(gaps, 0.25)) if len(gaps) else np.inf,
            edge_over_middle=float(edge / middle),
            equal_neighbours=float(np.mean(here == beside)),
            sign_changes=float(np.mean(np.sign(here) == -np.sign(beside))),
        )


def _stretches(values: Array, filled_pixels: Array) -> Array:
    """Consecutive pixels around some of `filled_pixels`, end to end; all of a small map."""
    if len(values) <= _STRETCHES * _STRETCH_PIXELS:
        return values
    middles = filled_pixels[np.linspace(0, len(filled_pixels) - 1, _STRETCHES).astype(int)]
    starts = np.maximum(middles - _STRETCH_PIXELS // 2, 0)
    return np.concatenate([values[start : start + _STRETCH_PIXELS] for start in starts])


def _is_rounding(sample: Array) -> bool:
    """Whether 0 is about as common as other values, as in a map that was stored as integers."""
    levels, counts = np.unique(sample, return_counts=True)
    commonest_other = counts[levels != 0].max()
    by_chance = commonest_other + 3 * np.sqrt(commonest_other)
    return bool(commonest_other >= _REPEATS and counts[levels == 0].sum() < by_chance)
