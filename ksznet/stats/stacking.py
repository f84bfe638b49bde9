"""The velocity-weighted stack and its resamples, as products with an objects × bins matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ksznet.limits import BATCH_ELEMENTS
from ksznet.physics.constants import Array

_OBJECTS_PER_TURN = 32  # at least, so that a ring's turns scatter as independent shuffles do


@dataclass(frozen=True)
class Stacker:
    """T(R) = Σ wᵢ uᵢ Tᵢ(R) / Σ wᵢ |uᵢ|, where u is the velocity less its weighted mean (Tanimura et al. 2022, Eq. 1).

    `weights` is (objects, bins), and 0 where a bin was not measured. Taking the mean out of the velocities cancels
    whatever all objects share, such as thermal SZ and dust. That is skipped if not `centred`.
    """

    velocities: Array
    weights: Array
    device: torch.device
    centred: bool = True

    def __call__(self, temperatures: Array) -> Array:
        """The stacked profile of an (objects, bins) matrix."""
        return self._terms(temperatures).sum(0) / self._norms.sum(0)

    def bootstrap(self, temperatures: Array, regions: Array, count: int, rng: np.random.Generator) -> Array:
        """`count` profiles, each from regions drawn with replacement."""
        n_regions = int(regions.max()) + 1
        terms = self._tensor(np.hstack([self._terms(temperatures), self._norms]))
        totals = terms.new_zeros((n_regions, terms.shape[1])).index_add_(0, self._tensor(regions), terms)
        resamples = []
        for size in _sizes(count, BATCH_ELEMENTS[self.device.type] // n_regions):
            drawn = self._tensor(rng.integers(n_regions, size=(size, n_regions)))
            times = totals.new_zeros(drawn.shape).scatter_add_(1, drawn, totals.new_ones(1).expand_as(drawn))
            resamples.append(times @ totals)
        sums, norms = np.hsplit(torch.cat(resamples).cpu().numpy(), 2)
        return np.divide(sums, norms, out=np.tile(self(temperatures), (count, 1)), where=norms > 0)

    def shuffled(self, temperatures: Array, count: int, rng: np.random.Generator) -> Array:
        """`count` profiles, each with the velocities dealt to other objects.

        The objects stand in a ring in random order, and so do the velocities. Each turn of one ring against the other
        is a uniformly random deal that shares no pair with the other turns, so one pair of permutations serves many.
        """
        n = len(self.velocities)
        terms = self._tensor(np.stack([self.weights * self._centred(temperatures), self.weights])).float()
        velocities = self._tensor(self.velocities - self.velocities.mean()).float()
        profiles = []
        for turns in _sizes(count, n // _OBJECTS_PER_TURN):
            objects, ring = (self._tensor(rng.permutation(n)) for _ in range(2))
            dealt = velocities[torch.cat([ring, ring[: turns - 1]])].unfold(0, n, 1)
            sums, step = terms.new_zeros((2, turns, terms.shape[2])), max(1, BATCH_ELEMENTS[self.device.type] // turns)
            for rows, own in zip(objects.split(step), dealt.split(step, dim=1), strict=True):
                sums[0].addmm_(own, terms[0, rows])
                sums[1].addmm_(own.abs(), terms[1, rows])
            profiles.append(sums[0] / sums[1])
        return torch.cat(profiles).double().cpu().numpy()

    @cached_property
    def _offsets(self) -> Array:
        return self._centred(self.velocities[:, None])

    @cached_property
    def _norms(self) -> Array:
        return self.weights * np.abs(self._offsets)

    def _terms(self, temperatures: Array) -> Array:
        """Centring the temperatures too leaves the sum as it is, and keeps what they share out of the resamples."""
        return self.weights * self._offsets * self._centred(temperatures)

    def _centred(self, values: Array) -> Array:
        values = np.where(self.weights > 0, values, 0)
        return values - self.centred * (self.weights * values).sum(0) / self.weights.sum(0)

    def _tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, device=self.device)


def effective_samples(regions: Array) -> float:
    """Kish's effective number of regions, which is lower than their count when they hold unequal numbers."""
    sizes = np.bincount(regions)
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


def _sizes(count: int, largest: int) -> Iterator[int]:
    """Split `count` into batches."""
    step = max(1, largest)
    return (min(step, count - start) for start in range(0, count, step))
