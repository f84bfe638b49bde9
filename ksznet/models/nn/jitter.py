"""Noise on the inputs that describe a whole survey, for the training of a wide flow network.

Exact values would name the mock survey that a target comes from. The network would then learn that survey's own radial
flow by heart, which its n(z) hides, and which says nothing about any other.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ksznet.models.nn.module import Batch
from ksznet.velocity.flow_names import CLOSE_RINGS, EDGE_DISTANCES, LINE_EVEN, WIDE_EVEN

# Standard deviations, each about the spacing of the mock surveys that are alike.
_ADDED = {
    "log_density": 0.15,
    "log_local_density": 0.1,
    "log_cluster_density": 0.1,
    "log_bias": 0.1,
    "stretch": 0.05,
    "sigma8": 0.08,
    "log_growth_rate": 0.07,
    "log_sigma": 0.1,
} | {f"usual_excess_{ring}": 0.08 for ring in range(CLOSE_RINGS)}
_RELATIVE = {"companions": 0.3, "log_tracer_sigma": 0.15, "photometric_share": 0.08}


def jittered(batch: Batch, rng: np.random.Generator) -> Batch:
    """The batch with that noise on the targets in surveys. A box has no radial flow to learn."""
    return batch | {
        "even": _jittered(batch["even"], WIDE_EVEN, rng),
        "line_even": _jittered(batch["line_even"], LINE_EVEN, rng),
    }


def _jittered(values: Tensor, names: Sequence[str], rng: np.random.Generator) -> Tensor:
    in_survey = values[:, [names.index(f"edge_deficit_{EDGE_DISTANCES[-1]:g}")]] != 0
    added = values.new_tensor([_ADDED.get(name, 0.0) for name in names])
    relative = values.new_tensor([_RELATIVE.get(name, 0.0) for name in names])
    noise = torch.as_tensor(rng.standard_normal(values.shape, np.float32)).to(values)
    return values + in_survey * noise * (added + relative * values)
