"""A sample along the line of sight: its range, its smooth n(z), and whether randoms share that n(z)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d, label

from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.velocity.clustering import SIGNIFICANT, Clustering, relative_count, surprise

SHELL = 2.0  # Mpc/h
_SMOOTHING = 20.0  # Mpc/h
_NEARBY = 250.0  # Mpc/h. Farther out, no n(z) bends within that length.
_NEARBY_PASSES = 4

_STRAY_DENSITY = 0.005  # of the typical density. Sparser tracers have no say in the velocities.
_STRAY_GAP = 40.0  # Mpc/h; more than the spacing of redshifts that were rounded to 0.01
_STRAY_SHARE = 0.02  # of the sample at each end. Beyond such a gap, it is taken for failed redshifts.
_FEWEST_IN_WINDOW = 100  # galaxies in the stretch over which that density is judged

_STEP_SHELLS = 5  # on each side of a possible step in n(z)
_STEP_FLOOR = 0.03  # real surveys' n(z) has wiggles of about this size
_END_FLOOR = 0.15  # near an end, where mirrored smoothing flattens a steep n(z)
_MOST_STEPS = 8  # more than that come from rounded redshifts, and smoothing is right for those
_KAISER = 2.0  # (1 + β)², the boost of modes along the line of sight

_LONG_MODES = 3  # the longest radial waves, which drive flows
_SHORT_MODES = 7  # the next ones, which show how much structure the randoms share with the galaxies
_SHORT_MODE_MARGIN = 3.0  # seven modes measure a variance only roughly
_LEAST_SCATTER = 0.05  # of clustering's variance; a closer match would change no velocity
_FLOW_LIMIT = 6.0  # Σ aⱼ²/j² exceeds this by chance at most once in fifty, and a false alarm costs little


@dataclass(frozen=True)
class Shells:
    """Weighted `counts` in thin shells with the given `edges` [Mpc/h]. `shot` is ⟨w²⟩ / ⟨w⟩."""

    counts: Array
    edges: Array
    shot: float

    @classmethod
    def of(cls, distance: Array, weights: Array | None = None, like: Shells | None = None) -> Shells:
        """Count objects, in shells that span them or in those of `like`."""
        if like is None:
            counts, edges = np.histogram(distance, max(1, int(np.ptp(distance) / SHELL)), weights=weights)
        else:
            counts, edges = np.histogram(distance, len(like.counts), (like.edges[0], like.edges[-1]), weights=weights)
        shot = 1.0 if weights is None else float(np.square(weights).sum() / weights.sum())
        return cls(counts.astype(float), edges, shot)

    @property
    def radii(self) -> Array:
        """The shells' centres [Mpc/h]."""
        return (self.edges[1:] + self.edges[:-1]) / 2

    @cached_property
    def volumes(self) -> Array:
        """The shells' volumes [(Mpc/h)³] in one steradian."""
        return np.diff(self.edges**3) / 3

    def rebinned(self, edges: Array) -> Shells:
        """The same counts, shared out among other shells."""
        below = np.interp(edges, self.edges, np.append(0, np.cumsum(self.counts)))
        return Shells(np.diff(below), edges, self.shot)

    def blurred(self, steps: tuple[int, ...] = ()) -> Array:
        """The counts, of either sign, convolved between `steps`. Each stretch is mirrored, so cuts in z stay sharp."""
        return np.concatenate([_smooth(stretch) for stretch in np.split(self.counts, steps)])

    def smooth(self, steps: tuple[int, ...] = ()) -> Array:
        """The smooth n(z) of positive counts, with the same total between `steps`.

        Near the observer, the counts bend within the smoothing length, and `blurred` would flatten them. So there, what
        is smoothed is their ratio to a guess: first to the shells' volumes, and then to the outcome of that.
        """
        plain = self.blurred(steps)
        guess = self.volumes
        for _ in range(_NEARBY_PASSES):
            blurred_guess = Shells(guess, self.edges, self.shot).blurred(steps)
            guess = guess * plain / np.maximum(blurred_guess, 1e-300)
        nearness = np.exp(-((self.radii / _NEARBY) ** 4))
        shape = nearness * guess + (1 - nearness) * plain

        stretches = zip(np.split(shape, steps), np.split(self.counts, steps), strict=True)
        return np.concatenate([part * counts.sum() / max(part.sum(), 1e-300) for part, counts in stretches])

    def clustering(self, area: float, cosmology: Cosmology) -> Clustering:
        """The scatter of galaxies with these counts, spread over `area` steradians."""
        counts = self.smooth()
        volumes = area * _smooth(self.volumes)
        return Clustering(self.radii, counts, counts / volumes, self.shot, cosmology)


def main_range(distance: Array, weights: Array) -> tuple[float, float]:
    """The nearest and the farthest distance [Mpc/h] of a sample, without its strays."""
    shells = Shells.of(distance, weights)
    size = len(shells.counts)
    below = np.cumsum(shells.counts) / shells.counts.sum()
    first, third = np.searchsorted(below, [0.25, 0.75])
    per_shell = len(distance) / 2 / max(int(third - first), 1)
    window = int(max(_STRAY_GAP / SHELL, _FEWEST_IN_WINDOW / per_shell))

    # The density in the windows that end and that start at each shell. Beyond a sharp cut, one of them is empty.
    density = _running_sum(shells.counts, window) / _running_sum(shells.volumes, window)
    lower = np.minimum(density[:size], density[-size:])
    typical = weighted_median(lower, shells.counts)

    # Close to the observer, windows are so small that they may be empty by chance.
    too_small_to_tell = shells.volumes * window * typical < _FEWEST_IN_WINDOW * weights.mean() / 2
    stretch, _ = label((lower >= _STRAY_DENSITY * typical) | too_small_to_tell)
    central = stretch[np.searchsorted(below, _STRAY_SHARE) : np.searchsorted(below, 1 - _STRAY_SHARE) + 1]
    main = np.flatnonzero(np.isin(stretch, central[central > 0]))
    # One more shell at each end, since a cut may leave only a sliver of the last.
    near = shells.edges[max(main[0] - 1, 0)]
    far = shells.edges[min(main[-1] + 2, size)]
    return float(near), float(far)


def find_steps(shells: Shells, clustering: Clustering, numbers: Shells | None = None) -> tuple[int, ...]:
    """The shells at which n(z) jumps by more than clustering allows, as it does at the ends of a gap.

    The unweighted `numbers` in the same shells show a jump in the mean weight too, which clustering cannot hide.
    """
    clump = clustering.clump(_STEP_SHELLS * SHELL, _KAISER)
    steps: tuple[int, ...] = ()
    while len(steps) <= _MOST_STEPS:
        smooth = shells.smooth(steps)
        step = _worst_step(shells.counts, smooth, clump, steps)
        if step is None and numbers is not None:
            mean_weight = smooth / np.maximum(numbers.smooth(steps), 1e-9)
            step = _worst_step(shells.counts, numbers.counts * mean_weight, np.full(len(clump), shells.shot), steps)
        if step is None:
            return steps
        steps = tuple(sorted((*steps, step)))
    return ()


def same_n_of_z(galaxies: Shells, randoms: Shells, clustering: Clustering) -> bool:
    """Whether galaxies and randoms, counted in the same shells, differ by no more than clustering explains.

    Their contrast is expanded in radial waves j = 1, 2, …, whose amplitudes aⱼ have unit variance under clustering.
    A wave drives a flow in proportion to its length, so the test is on Σ aⱼ²/j². Randoms that took their redshifts
    from the galaxies share the galaxies' structure. Their short waves give that away, and they must match more closely.
    """
    expected = randoms.counts * galaxies.counts.sum() / randoms.counts.sum()
    if _worst_step(galaxies.counts, expected, clustering.clump(_STEP_SHELLS * SHELL, _KAISER)) is not None:
        return False

    mean = _smooth((galaxies.counts + expected) / 2)
    order = np.arange(1, _LONG_MODES + _SHORT_MODES + 1)
    clump = clustering.clump(np.ptp(galaxies.edges) / (2 * order[:, None]))
    precision = mean / clump
    phase = (np.cumsum(precision, axis=1) - precision / 2) / precision.sum(axis=1, keepdims=True)
    waves = np.cos(np.pi * order[:, None] * phase) / clump

    # Randoms may follow the galaxies' counts as they are, or smoothed. The closer of the two is the one to test.
    trials = []
    for counts, response in ((galaxies.counts, waves), (_smooth(galaxies.counts), _smooth(waves))):
        power = (waves @ (counts - expected)) ** 2
        variance = np.sum(response**2 * mean * clump, axis=1)
        scatter = _SHORT_MODE_MARGIN * power[_LONG_MODES:].sum() / variance[_LONG_MODES:].sum()
        flow = np.sum((power / variance / order**2)[:_LONG_MODES])
        trials.append((scatter, flow))
    scatter, flow = min(trials)
    return bool(flow < _FLOW_LIMIT * np.clip(scatter, _LEAST_SCATTER, 1))


def weighted_median(values: Array, weights: Array) -> float:
    """The value with half of the weight below it."""
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _smooth(values: Array) -> Array:
    return gaussian_filter1d(values, _SMOOTHING / SHELL)


def _worst_step(observed: Array, expected: Array, clump: Array, known: tuple[int, ...] = ()) -> int | None:
    """The shell at which observed over expected jumps most, if any jump is significant."""
    if len(observed) < 2:
        return None
    clump = clump[1:]
    seen = _either_side(observed)
    due = _either_side(expected)
    before, behind = relative_count(seen, due, clump)
    jump = np.minimum(before / behind, behind / before)
    edge = np.arange(1, len(observed))
    to_an_end = np.abs(edge[:, None] - [0, *known, len(observed)]).min(axis=1) * SHELL
    floor = np.where(to_an_end < 2 * _SMOOTHING, _END_FLOOR, _STEP_FLOOR)
    variance = np.sum(clump / (np.maximum(seen, due) + clump / 2), axis=0) + floor**2
    significant = (surprise(jump, variance) < -SIGNIFICANT) & (to_an_end > 0)
    if not significant.any():
        return None
    # Every edge near a step is significant. The counts themselves differ most at the step.
    before, behind = seen / _either_side(np.ones(len(observed)))
    return 1 + int(np.argmax(np.where(significant, np.abs(before - behind), -1)))


def _either_side(counts: Array) -> Array:
    """The sums over a few shells before and behind each inner edge: (2, edges)."""
    sums = _running_sum(counts, _STEP_SHELLS)
    return np.stack([sums[: len(counts) - 1], sums[_STEP_SHELLS:]])


def _running_sum(values: Array, window: int) -> Array:
    """Element i sums the `window` values that end at i. The result runs on until the window has left `values`."""
    return np.convolve(values, np.ones(window))
