"""The flow network: linear theory on several scales, corrected by what each cluster's neighbours show.

The constants bring inputs and outputs to about unit size. Trained weights depend on each of them.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ksznet.models.nn.calibration import ONE_SIGMA
from ksznet.models.nn.jitter import jittered
from ksznet.models.nn.line_head import LineHead
from ksznet.models.nn.module import Batch, VelocityNetwork
from ksznet.physics.constants import Array
from ksznet.velocity.clusters import can_trace
from ksznet.velocity.flow import flow_features
from ksznet.velocity.flow_names import EVEN, NEIGHBOUR_EVEN, ODD, WIDE_EVEN, WIDE_ODD
from ksznet.velocity.volume import Volume
from ksznet.velocity.wide_flow import wide_features

# Lengths in Mpc/h.
_FLOW_SCALE = 4.0  # a typical displacement
_RELATIVE_FLOW_SCALE = 2.0  # neighbours share most of their flow
_FINGER_SCALE = 5.0  # a galaxy that orbits at 500 km/s appears this far from its group's centre
_HALO_RADIUS = 1.0  # it keeps the distance of a cluster's own galaxies from zero
_CORE_RADIUS = 0.3  # the same across the line of sight, where positions are sharper
_INFALL_RADIUS = 3.0  # within this, a neighbour orbits the target and no longer pulls it one way
_COHERENCE_LENGTH = 20.0  # the flow changes over about this distance, which is also that of the farthest neighbour

_N_GEOMETRY = 9  # the entries of `_pair_geometry`
_N_POOLS = 2  # the rows of `_pooling_weights`
_REWEIGHTING = 0.2  # an untrained network then starts near linear theory
_USUAL_ERROR = 0.4  # of the flow scale: about linear theory's residual
_ERROR_LOSS_WEIGHT = 0.05  # small, so that the layers that both share serve the velocities first
_WEIGHT_DECAY = 0.05  # against learning a few boxes' large-scale flows by heart
_LINE_HEAD_RATE = 4.0  # times the learning rate: the head is small, and often new on a network that is trained


class FlowNet(VelocityNetwork):
    """Linear theory's flows, reweighted and corrected by a small network over each target's nearest neighbours.

    With Ψᵢ the odd inputs and Ψ₀ the Wiener flow, the network gives weights wᵢ and a correction c:

        Ψ(x) = Ψ₀ + Σ wᵢ(x) Ψᵢ + c(x),        v = aHf [Ψ(x) − Ψ(mirrored x)] / 2.

    The mirror is along the line of sight. So the velocity is exactly odd, and its error exactly even.

    A wide network also knows galaxies as targets, and photometric tracers. It leaves to its `LineHead` the targets that
    are photometric themselves, or that no spectroscopy surrounds. A narrow one takes positions as they stand.

    Args:
        neighbours: How many of the nearest galaxies and clusters it sees.
        width: Units in each layer that describes the target.
        pair_width: Units in each layer that describes a neighbour.
        learning_rate: AdamW's, at the peak of the schedule.
        wide: Whether it has the parts for galaxies as targets, photometric redshifts and dense samples.
    """

    name = "flownet"
    gives_errors = True
    batch_size = 512

    def __init__(
        self,
        neighbours: int = 24,
        width: int = 192,
        pair_width: int = 48,
        learning_rate: float = 3e-3,
        wide: bool = False,
    ) -> None:
        super().__init__()
        self.neighbours = neighbours
        n_traits = len(NEIGHBOUR_EVEN) - 1  # all but `across`, which is part of the geometry
        n_odd = len(WIDE_ODD if wide else ODD)
        n_even = len(WIDE_EVEN if wide else EVEN)
        n_outputs = 2 + n_odd  # the correction, the error, and a weight for each odd input
        self.context = _mlp(n_odd + n_even, width, width)
        self.to_pairs = nn.Linear(width, pair_width)
        self.pair_input = nn.Linear(_N_GEOMETRY + n_traits, pair_width)
        self.pairs = nn.Linear(pair_width, pair_width)
        self.head = _mlp(width + _N_POOLS * pair_width, width, width, n_outputs)
        self.line_head = LineHead() if wide else None

    def widened(self) -> FlowNet:
        """A wide network that starts from this one's weights, with those of its further inputs at zero."""
        wide = FlowNet(**self.settings | {"wide": True})
        weights = self.state_dict()
        from_odd, from_even = weights["context.0.weight"].split([len(ODD), len(EVEN)], dim=1)
        more_odd = len(WIDE_ODD) - len(ODD)
        more_even = len(WIDE_EVEN) - len(EVEN)
        weights["context.0.weight"] = torch.cat([pad(from_odd, (0, more_odd)), pad(from_even, (0, more_even))], dim=1)
        weights["head.4.weight"] = pad(weights["head.4.weight"], (0, 0, 0, more_odd))
        weights["head.4.bias"] = pad(weights["head.4.bias"], (0, more_odd))
        wide.load_state_dict(wide.state_dict() | weights)
        wide.domain = self.domain
        return wide

    @property
    def feature_settings(self) -> dict[str, Any]:
        """The features depend on the number of neighbours, and on whether the network is wide."""
        return {"neighbours": self.neighbours, "wide": self.line_head is not None}

    def features(self, volume: Volume) -> Iterator[dict[str, Array]]:
        """The inputs that `ksznet.velocity.flow_names` lists."""
        return (wide_features if self.line_head else flow_features)(volume, self.neighbours)

    def augment(self, batch: Batch, rng: np.random.Generator) -> Batch:
        """The symmetries are built in, so this only keeps a wide network from knowing its mock surveys by heart."""
        return jittered(batch, rng) if self.line_head else batch

    def notes(self, volume: Volume) -> tuple[str, ...]:
        """Say when the clusters could not serve as tracers."""
        needs_no_clusters = volume.galaxy_targets or (self.line_head and volume.photometric_targets.all())
        if needs_no_clusters or can_trace(volume):
            return ()
        return ("The galaxies alone were used: the clusters lack masses, are few, or cover only part of the volume.",)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Velocities and their errors [km/s], before calibration."""
        if self.line_head is None:
            displacement, error = self._at_known_distances(batch)
            return batch["unit"] * displacement, batch["unit"] * error

        on_line = batch["on_line"]
        known = {name: batch[name][~on_line] for name in ("odd", "even", "near_odd", "near_even")}
        lines = {name: batch[name][on_line] for name in ("line_odd", "line_even", "segment_odd", "segment_even")}
        outputs = batch["unit"].new_empty((2, len(on_line)))
        outputs[:, ~on_line] = torch.stack(self._at_known_distances(known))
        outputs[:, on_line] = torch.stack(self.line_head(lines))
        velocity, error = batch["unit"] * outputs
        return velocity, error

    def _at_known_distances(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Displacements along the line of sight and their errors [Mpc/h]."""
        flows = _with_mirror(batch["odd"], odd=True) / _FLOW_SCALE
        even = _with_mirror(batch["even"], odd=False)
        context = self.context(torch.cat([flows, torch.asinh(even)], 1))  # asinh tames the densest regions
        surroundings = self._surroundings(batch, context)
        output = self.head(torch.cat([context, surroundings], 1)).float()

        correction = output[:, 0]
        log_error = output[:, 1]
        weights = output[:, 2:]
        wiener_flow = flows[:, ODD.index("wiener_flow")]
        displacement = wiener_flow + _REWEIGHTING * (weights * flows).sum(1) + correction

        straight, mirrored = displacement.chunk(2)
        even_log_error = torch.stack(log_error.chunk(2)).mean(0)
        return _FLOW_SCALE * (straight - mirrored) / 2, _FLOW_SCALE * _USUAL_ERROR * torch.exp(even_log_error)

    def _surroundings(self, batch: Batch, context: Tensor) -> Tensor:
        """Describe each neighbour in the light of its target's `context`, and sum over the neighbours."""
        along, relative_flow, offset_in_group = _with_mirror(batch["near_odd"].float(), odd=True).unbind(-1)
        near_even = _with_mirror(batch["near_even"].float(), odd=False)
        across = near_even[..., 0]
        traits = near_even[..., 1:]
        distance = torch.sqrt(along**2 + across**2 + _HALO_RADIUS**2)

        geometry = _pair_geometry(along, across, distance, relative_flow, offset_in_group)
        pairs = self.pair_input(torch.cat([geometry, traits], -1))
        # These are the largest arrays by far, so they are changed in place.
        pairs = pairs.add_(self.to_pairs(context)[:, None]).relu_()
        pairs = self.pairs(pairs).relu_()
        return (_pooling_weights(distance).to(pairs.dtype) @ pairs).flatten(1)

    def loss(self, velocity: Tensor, error: Tensor | None, true: Tensor) -> Tensor:
        """The mean square, whose minimum is the posterior mean, plus a pinball loss for the error σ.

        With x = (|v − v_true| − σ) / σ and q = 0.683, the pinball loss is max(q x, (q − 1) x). It is least when a
        share q of the truths lies within σ.
        """
        assert error is not None
        excess = ((velocity.detach() - true).abs() - error) / error.detach()
        mean_square = super().loss(velocity, error, true)
        pinball = torch.maximum(ONE_SIGMA * excess, (ONE_SIGMA - 1) * excess).mean()
        return mean_square + _ERROR_LOSS_WEIGHT * pinball

    def optimizer(self) -> torch.optim.Optimizer:
        """AdamW. Its fused form is faster, but in mixed precision Lightning cannot clip that one's gradients."""
        clipped = self._trainer is not None and bool(self.trainer.gradient_clip_val)
        main = [weights for name, weights in self.named_parameters() if not name.startswith("line_head")]
        groups: list[dict[str, Any]] = [{"params": main}]
        if self.line_head:
            groups.append({"params": self.line_head.parameters(), "lr": _LINE_HEAD_RATE * self.learning_rate})
        return torch.optim.AdamW(groups, self.learning_rate, weight_decay=_WEIGHT_DECAY, fused=not clipped)


def _mlp(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [nn.Linear(before, after), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


def _with_mirror(values: Tensor, odd: bool) -> Tensor:
    """The batch, followed by its mirror image along the line of sight."""
    return torch.cat([values, -values if odd else values])


def _pair_geometry(
    along: Tensor, across: Tensor, distance: Tensor, relative_flow: Tensor, offset_in_group: Tensor
) -> Tensor:
    """Where each neighbour lies and how it moves, in forms that a shallow network could not easily make itself."""
    cosine = along / distance
    depth = along / (distance + _COHERENCE_LENGTH)
    # Newton's r∥ / r³, softened as for a Plummer sphere. The factor brings its peak to 0.9.
    pull = 20 * along / (distance**2 + _INFALL_RADIUS**2) ** 1.5
    # The offsets are about the logarithms for a typical neighbour, which is 5 to 10 Mpc/h away.
    log_distance = torch.log(distance) - 2
    log_across = torch.log(across + _CORE_RADIUS) - 1.5
    closeness = _INFALL_RADIUS / distance
    in_finger = torch.exp(-across)  # near 1 within the halo's radius of the line of sight
    odd = [cosine, depth, pull, relative_flow / _RELATIVE_FLOW_SCALE, offset_in_group / _FINGER_SCALE]
    even = [log_distance, log_across, closeness, in_finger]
    return torch.stack(odd + even, -1)


def _pooling_weights(distance: Tensor) -> Tensor:
    """Two weights for each neighbour. Over 24 of them in a BOSS-like sample, they sum to about 1 and 2.5."""
    broad = 8 / (distance + 8) / 12  # it halves at 8 Mpc/h
    inverse_square = 10 / (distance**2 + 25)  # as gravity, beyond 5 Mpc/h
    return torch.stack([broad, inverse_square], 1)
