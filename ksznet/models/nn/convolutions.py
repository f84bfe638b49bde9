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
        super().__init__()
        for depth, (channels_in, channels_out) in enumerate(pairwise([1, *filters])):
            padding = 0 if depth == 0 else 1  # `forward` pads for the first
            self.append(nn.Conv3d(channels_in, channels_out, kernel_size=3, padding=padding))
        self.first_filters = filters[0]
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, cubes: Tensor) -> Tensor:
        """The last block's activations, with the channels last."""
        # Pooling drops the last plane of an odd side, so the first and costliest block does not compute it.
        side = cubes.shape[-1]
        padding = (1, 1 - side % 2)  # before and after, along each axis
        padded = functional.pad(cubes, padding * 3)
        padded = padded[..., None].movedim(-1, 1)  # one channel, laid out last in memory
        if not (cubes.is_cpu and _onednn_layout_is_faster()):
            return self._blocks(padded)
        # In oneDNN's own layout nothing is reordered between layers, and pooling is several times faster.
        dtype = self._cpu_precision(side)
        activation_bytes = cubes.numel() * self.first_filters * dtype.itemsize
        parts = padded.chunk(1 + activation_bytes // KEPT_BYTES)  # each small enough for its memory to be reused
        return torch.cat([self._blocks(part.to_mkldnn(dtype)) for part in parts])

    def _blocks(self, x: Tensor) -> Tensor:
        for layer in self:
            x = functional.max_pool3d(_convolve(x, layer), 2, 2).relu()  # as ReLU first, on an eighth of the values
        return x.to_dense().movedim(1, -1)

    def _cpu_precision(self, side: int) -> torch.dtype:
        """Autocast does not reach oneDNN's tensors. On blocks narrower than the kernel, its bf16 gradient is wrong."""
        last_side = side // 2 ** (len(self) - 1)
        wide = last_side >= 3
        mixed = torch.is_autocast_enabled("cpu") and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        return torch.bfloat16 if mixed and wide else torch.float32


def _onednn_layout_is_faster() -> bool:
    """With AVX2, oneDNN's gradients are slower in its own layout than with channels last, so it only predicts."""
    suitable = ("AVX512",) if torch.is_grad_enabled() else ("AVX512", "AVX2")
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in suitable


def _convolve(x: Tensor, layer: Any) -> Tensor:
    if not x.is_mkldnn:
        return layer(x)
    weight = layer.weight.to(x.dtype)
    bias = layer.bias.to(x.dtype)
    return torch.mkldnn_convolution(x, weight, bias, layer.padding, layer.stride, layer.dilation, layer.groups)
