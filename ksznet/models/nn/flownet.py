"""The flow network: linear theory on several scales, corrected by what each cluster's neighbours show."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from ksznet.models.nn.module import ONE_SIGMA, Batch, VelocityNetwork
from ksznet.physics.constants import Array
from ksznet.velocity import flow
from ksznet.velocity.clusters import can_trace
from ksznet.velocity.volume import Volume

_FLOW_SCALE = 4.0  # Mpc/h, a typical displacement
_PAIR_INPUTS = 13


def _mlp(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [nn.Linear(before, after), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


class FlowNet(VelocityNetwork):
    """It sees each target as it is and mirrored along the line of sight, and takes half the difference.

    So the velocity is exactly odd, and its error exactly even. The inputs are already symmetric about that line.
    """

    name = "flownet"
    gives_errors = True

    def __init__(
        self, neighbours: int = 24, width: int = 192, pair_width: int = 48, learning_rate: float = 3e-3
    ) -> None:
        super().__init__(neighbours=neighbours, width=width, pair_width=pair_width, learning_rate=learning_rate)
        self.context = _mlp(flow.N_ODD + flow.N_EVEN, width, width)
        self.to_pairs, self.pair_input = nn.Linear(width, pair_width), nn.Linear(_PAIR_INPUTS, pair_width)
        self.pairs = nn.Linear(pair_width, pair_width)
        self.head = _mlp(width + 2 * pair_width, width, width, flow.N_ODD + 2)

    @property
    def feature_settings(self) -> dict[str, Any]:
        return {"neighbours": self.settings["neighbours"]}

    def features(self, volume: Volume) -> Iterator[dict[str, Array]]:
        return flow.flow_features(volume, self.settings["neighbours"])

    def notes(self, volume: Volume) -> tuple[str, ...]:
        if can_trace(volume):
            return ()
        return ("The galaxies alone were used: the clusters lack masses, are few, or cover only part of the volume.",)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        odd, near_odd = (torch.cat([x, -x]) for x in (batch["odd"], batch["near_odd"].float()))
        even, near_even = (torch.cat([x, x]) for x in (batch["even"], batch["near_even"].float()))
        odd = odd / _FLOW_SCALE
        context = self.context(torch.cat([odd, torch.asinh(even)], 1))

        along, lag, offset = near_odd.unbind(-1)
        across = near_even[..., 0]
        distance = torch.sqrt(along**2 + across**2 + 1)
        geometry = [
            along / distance, along / (distance + 20), 20 * along / (distance**2 + 9) ** 1.5, lag / 2, offset / 5,
            torch.log(distance) - 2, torch.log(across + 0.3) - 1.5, 3 / distance, torch.exp(-across),
        ]  # fmt: skip
        pairs = self.pair_input(torch.cat([torch.stack(geometry, -1), near_even[..., 1:]], -1))
        pairs = self.pairs(pairs.add_(self.to_pairs(context)[:, None]).relu_()).relu_()
        pooling = torch.stack([8 / (distance + 8) / 12, 10 / (distance**2 + 25)], 1).to(pairs.dtype)
        output = self.head(torch.cat([context, (pooling @ pairs).flatten(1)], 1)).float()

        # The head reweights the linear flows, adds a correction, and gives the logarithm of the error.
        displacement = odd[:, 0] + 0.2 * (output[:, 2:] * odd).sum(1) + output[:, 0]
        (straight, mirrored), log_error = displacement.chunk(2), torch.stack(output[:, 1].chunk(2)).mean(0)
        unit = batch["unit"] * _FLOW_SCALE
        return unit * (straight - mirrored) / 2, unit * 0.4 * torch.exp(log_error)

    def loss(self, velocity: Tensor, error: Tensor | None, true: Tensor) -> Tensor:
        """The mean square gives a posterior mean. The pinball loss puts 68.3% of the truths within the error."""
        assert error is not None
        excess = ((velocity.detach() - true).abs() - error) / error.detach()
        return (
            super().loss(velocity, error, true)
            + 0.05 * torch.maximum(ONE_SIGMA * excess, (ONE_SIGMA - 1) * excess).mean()
        )

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), self.settings["learning_rate"], weight_decay=0.05, fused=True)
