"""Blocks of convolution, ReLU and pooling, with their activations in the memory layout that suits the device."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional


class PooledConvolutions(nn.ModuleList):
    """3³ convolutions, each followed by ReLU and 2³ max-pooling: (batch, x, y, z) → (batch, x, y, z, channels)."""

    def __init__(self, channels: Iterable[tuple[int, int]]) -> None:
        super().__init__(nn.Conv3d(before, after, 3, padding=1) for before, after in channels)
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, cubes: Tensor) -> Tensor:
        x = cubes[..., None].movedim(-1, 1)
        if x.is_cpu and torch.backends.mkldnn.is_available():
            # In oneDNN's own layout nothing is reordered between layers, and pooling is several times faster.
            x = x.to_mkldnn(self._cpu_precision(cubes.shape[-1]))
        for layer in self:
            # Pooling before the ReLU is the same function, on an eighth of the values.
            x = functional.max_pool3d(_convolve(x, layer), 2, 2).relu()
        return x.to_dense().movedim(1, -1)

    def _cpu_precision(self, side: int) -> torch.dtype:
        """Autocast does not reach oneDNN's tensors. On blocks narrower than the kernel, its bf16 gradient is wrong."""
        wide = side >> (len(self) - 1) >= 3
        mixed = torch.is_autocast_enabled("cpu") and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        return torch.bfloat16 if mixed and wide else torch.float32


def _convolve(x: Tensor, layer: nn.Module) -> Tensor:
    if not x.is_mkldnn:
        return layer(x)
    weight, bias = (values.to(x.dtype) for values in layer.parameters())
    return torch.mkldnn_convolution(x, weight, bias, padding=[1] * 3, stride=[1] * 3, dilation=[1] * 3, groups=1)
