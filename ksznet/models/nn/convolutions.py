"""Blocks of convolution, ReLU and pooling, with their activations in the memory layout that suits the device."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ksznet.models.nn.process import KEPT_BYTES


class PooledConvolutions(nn.ModuleList):
    """Zero-padded 3³ convolutions, each with ReLU and 2³ max-pooling: (n, x, y, z) → (n, x, y, z, channels)."""

    def __init__(self, filters: Sequence[int]) -> None:
        channels = enumerate(pairwise([1, *filters]))
        super().__init__(nn.Conv3d(before, after, 3, padding=int(depth > 0)) for depth, (before, after) in channels)
        self.first_filters = filters[0]
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def forward(self, cubes: Tensor) -> Tensor:
        # Pooling drops the last plane of an odd side, so the first and costliest block does not compute it.
        side = cubes.shape[-1]
        padded = functional.pad(cubes, (1, 1 - side % 2) * 3)[..., None].movedim(-1, 1)
        if not (cubes.is_cpu and torch.backends.mkldnn.is_available()):
            return self._blocks(padded)
        # In oneDNN's own layout nothing is reordered between layers, and pooling is several times faster.
        dtype = self._cpu_precision(side)
        parts = padded.chunk(1 + cubes.numel() * self.first_filters * dtype.itemsize // KEPT_BYTES)
        return torch.cat([self._blocks(part.to_mkldnn(dtype)) for part in parts])

    def _blocks(self, x: Tensor) -> Tensor:
        for layer in self:
            x = functional.max_pool3d(_convolve(x, layer), 2, 2).relu()  # as ReLU first, on an eighth of the values
        return x.to_dense().movedim(1, -1)

    def _cpu_precision(self, side: int) -> torch.dtype:
        """Autocast does not reach oneDNN's tensors. On blocks narrower than the kernel, its bf16 gradient is wrong."""
        wide = side >> (len(self) - 1) >= 3
        mixed = torch.is_autocast_enabled("cpu") and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        return torch.bfloat16 if mixed and wide else torch.float32


def _convolve(x: Tensor, layer: Any) -> Tensor:
    if not x.is_mkldnn:
        return layer(x)
    weight, bias = layer.weight.to(x.dtype), layer.bias.to(x.dtype)
    return torch.mkldnn_convolution(x, weight, bias, layer.padding, layer.stride, layer.dilation, layer.groups)
