"""The part of the flow network that learns where on its line of sight a photometric target lies."""

import torch
from torch import Tensor, nn

from ksznet.models.nn.module import Batch
from ksznet.velocity.flow_names import LINE_EVEN, LINE_ODD, SEGMENT_EVEN, SEGMENT_ODD
from ksznet.velocity.photometric import SEGMENTS_PER_SIGMA, log_likelihood

_WIDTH = 48
_REWEIGHTING = 0.3  # an untrained head then stays near linear theory as it starts to learn
_ODD_SCALE = 0.3  # Mpc/h of flow for a unit of a target's own odd inputs
_USUAL_ERROR = 2.0  # Mpc/h: about linear theory's residual, where the distance is known
_LINEAR_WEIGHTS = [float(name.endswith("_flow")) for name in SEGMENT_ODD]  # linear theory adds its two flows


class LineHead(nn.Module):
    """The mean flow over a learned posterior for the target's distance.

    In each segment j of the line, a small network gives a change aⱼ to linear theory's log posterior, and weights
    wⱼₖ for the flows Ψⱼₖ there:

        pⱼ ∝ likelihoodⱼ × priorⱼ × exp(aⱼ),        Ψ = g Σⱼ pⱼ Σₖ wⱼₖ Ψⱼₖ + Σᵢ cᵢ xᵢ.

    The gain g, and the weights cᵢ of the target's own odd inputs xᵢ, depend on the whole line. All of them see only
    inputs that a mirror leaves unchanged, so Ψ is exactly odd. Untrained, the head gives linear theory.
    """

    offsets: Tensor
    log_likelihood: Tensor
    linear_weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.context = nn.Sequential(nn.Linear(len(LINE_EVEN), _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH))
        self.segment_input = nn.Linear(len(SEGMENT_EVEN) + 1, _WIDTH)
        self.slope_input = nn.Linear(len(LINE_ODD), _WIDTH, bias=False)
        self.segments = nn.Linear(_WIDTH, _WIDTH)
        self.segment_output = _zeroed(nn.Linear(_WIDTH, 1 + len(SEGMENT_ODD)))
        self.line = nn.Sequential(
            nn.Linear(2 * _WIDTH + 1, _WIDTH), nn.SiLU(), _zeroed(nn.Linear(_WIDTH, 2 + len(LINE_ODD)))
        )
        likelihood = torch.from_numpy(log_likelihood())
        offsets = (torch.arange(len(likelihood)) - len(likelihood) // 2) / SEGMENTS_PER_SIGMA
        self.register_buffer("offsets", offsets, persistent=False)
        self.register_buffer("log_likelihood", likelihood, persistent=False)
        self.register_buffer("linear_weights", torch.tensor(_LINEAR_WEIGHTS), persistent=False)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Displacements along the line of sight and their errors [Mpc/h]."""
        odd = batch["line_odd"].float()
        even = batch["segment_even"].float()
        context = self.context(batch["line_even"].float())
        hidden = self._describe_segments(even, odd, context)
        output = self.segment_output(hidden).float()

        log_prior = even[..., SEGMENT_EVEN.index("log_prior")]
        posterior = torch.softmax(self.log_likelihood + log_prior + output[..., 0], dim=1)
        weights = self.linear_weights + _REWEIGHTING * output[..., 1:]
        flows = (weights * batch["segment_odd"].float()).sum(-1)
        mean = (posterior * flows).sum(1)
        variance = (posterior * (flows - mean[:, None]).square()).sum(1).detach()

        pooled = (posterior.to(hidden.dtype)[:, None] @ hidden)[:, 0]
        whole = self.line(torch.cat([context, pooled, torch.log1p(variance)[:, None]], 1)).float()
        gain = 1 + _REWEIGHTING * whole[:, 0]
        own_error = _USUAL_ERROR * torch.exp(whole[:, 1])
        displacement = gain * mean + _ODD_SCALE * (whole[:, 2:] * odd).sum(1)
        return displacement, torch.sqrt(variance + own_error**2)

    def _describe_segments(self, even: Tensor, odd: Tensor, context: Tensor) -> Tensor:
        """An odd input enters times the segment's offset, since that product is even."""
        offsets = self.offsets[:, None].expand(len(even), -1, 1)
        hidden = self.segment_input(torch.cat([even, offsets.abs()], -1))
        hidden = hidden.add_(context[:, None])
        hidden = hidden.addcmul_(offsets.to(hidden.dtype), self.slope_input(odd)[:, None]).relu_()
        return self.segments(hidden).relu_()


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
