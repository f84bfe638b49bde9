"""Telling the value that pads a map from the same value as data.

Map makers write 0, or a number such as 99999, where they observed nothing. A simulation of painted clusters is 0
between them, and there 0 is the sky. The two differ in the runs of other pixels that lie between the zeros of a ring.
"""

from dataclasses import dataclass

import numpy as np

from ksznet.physics.constants import Array
from ksznet.sky.maps import SkyMap
from ksznet.sky.sampling import robust_rms, sample_pixels

_RARE = 1e-4  # a smaller share of zeros arises by chance, and does no harm
_FAR_OUT = 10.0  # times nearly all other values; a background or a clipped peak lies among them
_LONG_ZEROS = 11  # pixels in a row. The number is odd, so that a window has a middle.
_ABOVE_ONE_STEP = 1.25  # the mean edge of a rounded map, in steps; it is 1 where the map fades out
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
    """`sky` without the pixels that were not observed, whether they hold 0 or another value that is no sky."""
    pixels = sample_pixels(sky)
    level = _outstanding_level(sky.values[pixels])
    if level is not None and level != 0 and _is_fill(sky, pixels, level):
        observed = sky.values != level
        sky = sky.with_values(np.where(observed, sky.values, np.float32(0))).masked(observed)
        pixels = sample_pixels(sky)
        level = _outstanding_level(sky.values[pixels])
    if level != 0:
        return sky
    if _pad_integers(sky, pixels):
        return sky.masked(~_long_runs(sky.values == 0))
    if _are_padding(sky, pixels):
        return sky.masked(sky.values != 0)
    return sky


def _outstanding_level(sample: Array) -> float | None:
    """The value that is far commoner than any other. In a map that was rounded, many are about as common."""
    levels, counts = np.unique(sample, return_counts=True)
    if len(levels) < 2:
        return None
    runner_up, most = np.partition(counts, -2)[-2:]
    by_chance = runner_up + 3 * np.sqrt(runner_up)
    if most < _RARE * len(sample) or most < by_chance:
        return None
    return float(levels[counts.argmax()])


def _is_fill(sky: SkyMap, pixels: Array, level: float) -> bool:
    """Whether `level` marks missing pixels. It may also be where a map was clipped, or a simulation's background."""
    sample = sky.values[pixels]
    differs = sample != level
    if abs(level) > _FAR_OUT * np.quantile(np.abs(sample[differs]), 0.99) > 0:
        return True
    runs = _Runs.of(_stretches(sky.values, pixels[differs]) - np.float64(level))
    return runs.are_resolved and runs.edge_over_middle > _ABRUPT


def _are_padding(sky: SkyMap, pixels: Array) -> bool:
    """Whether all the zeros of a map are padding."""
    sample = sky.values[pixels]
    is_zero = sample == 0
    runs = _Runs.of(_stretches(sky.values, pixels[~is_zero]))
    if not runs.are_resolved:
        return False
    if runs.edge_over_middle > _ABRUPT:
        return True
    # A patch may fade towards its edge, as clusters do. It is then too wide, too noisy or too bright for them.
    is_long = runs.mean_length > _LONG_PIXELS
    is_bright = sky.unit == "uK" and robust_rms(sample[~is_zero]) > _AS_BRIGHT_AS_THE_CMB_UK
    is_wide = runs.mean_length * sky.geometry.resolution > _WIDER_THAN_ANY_CLUSTER
    has_margin = is_zero.mean() > _LEAST_MARGIN and runs.short_gap > _RESOLVED_PIXELS
    return is_long and (is_bright or (has_margin and (is_wide or runs.sign_changes > _NOISY)))


def _pad_integers(sky: SkyMap, pixels: Array) -> bool:
    """Whether long runs of zeros pad a rounded map, in which the short runs are sky.

    Rounded clusters fade into the zeros through the smallest step. A map that was cut ends at any value.
    """
    values = _stretches(sky.values, pixels[sky.values[pixels] != 0])
    inside = ~_long_runs(values == 0)
    at_edge = inside & ~(np.roll(inside, 1) & np.roll(inside, -1))
    if not at_edge.any():
        return False
    sizes = np.abs(values[inside])
    edge = np.abs(values[at_edge]).mean()
    step = sizes[sizes > 0].min()
    is_long = 2 * len(sizes) / np.count_nonzero(at_edge) > _LONG_PIXELS
    crosses_zero = values.min() < 0 < values.max() and 0 < np.mean(sizes == 0) < np.mean(sizes == step)
    return bool(is_long and crosses_zero and edge > max(_ABOVE_ONE_STEP * step, _ABRUPT * sizes.mean()))


def _long_runs(flags: Array) -> Array:
    """True within each run of `flags` that is too long to arise by chance."""
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    return maximum_filter1d(minimum_filter1d(flags, _LONG_ZEROS), _LONG_ZEROS)


@dataclass(frozen=True)
class _Runs:
    """What the runs of non-zero pixels are like."""

    mean_length: float
    short_gap: float  # the lower quartile of the lengths of the zeros between them
    edge_over_middle: float
    equal_neighbours: float
    sign_changes: float

    @property
    def are_resolved(self) -> bool:
        """Whether they have a middle and an edge to compare."""
        return self.equal_neighbours <= _FLAT and self.mean_length >= _RESOLVED_PIXELS

    @classmethod
    def of(cls, values: Array) -> _Runs:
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
