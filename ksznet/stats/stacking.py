"""The velocity-weighted stack and its resamples, as products with an objects × bins matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ksznet.physics.constants import Array

_BATCH_ELEMENTS = 2**22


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
        drawn = (
            rng.multinomial(n_regions, np.full(n_regions, 1 / n_regions), size) for size in _sizes(count, n_regions)
        )
        sums, norms = np.hsplit(torch.cat([self._tensor(times).double() @ totals for times in drawn]).cpu().numpy(), 2)
        return np.divide(sums, norms, out=np.tile(self(temperatures), (count, 1)), where=norms > 0)

    def shuffled(self, temperatures: Array, count: int, rng: np.random.Generator) -> Array:
        """`count` profiles, each with the velocities dealt to other objects."""
        terms = self._tensor(self.weights * self._centred(temperatures)).float()
        weights = self._tensor(self.weights).float()
        velocities = (self.velocities - self.velocities.mean()).astype(np.float32)
        profiles = []
        for size in _sizes(count, len(velocities)):
            dealt = self._tensor(rng.permuted(np.broadcast_to(velocities, (size, len(velocities))), axis=1))
            profiles.append((dealt @ terms) / (dealt.abs() @ weights))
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


def _sizes(count: int, width: int) -> Iterator[int]:
    """Split `count` rows of `width` numbers into batches of bounded memory."""
    step = max(1, _BATCH_ELEMENTS // width)
    return (min(step, count - start) for start in range(0, count, step))
