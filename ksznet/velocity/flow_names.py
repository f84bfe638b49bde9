"""The names of the flow network's inputs, in the order in which shards and checkpoints hold them.

Each is either odd or even under a flip along the line of sight. None changes under a rotation about that line.
"""

from collections.abc import Sequence

import numpy as np

from ksznet.physics.constants import Array
from ksznet.velocity.lines import RINGS

Columns = dict[str, Array]

# BOSS's CMASS sample, against which every other is described.
USUAL_DENSITY = 3e-4  # galaxies per (Mpc/h)³
USUAL_BIAS = 2.0

# The density fields from which linear theory derives a flow.
FIELDS = (
    "observed",  # the galaxies, with their fingers of God collapsed
    "moved_back",  # the same, each moved back by its estimated flow
    "groups",  # the same again, with each group counted once
    "clusters",  # the clusters, weighted by mass; zero where they cannot trace the density
)
# Gaussian smoothing radii [Mpc/h]. They about double, from a cluster's infall region to the linear bulk flow.
SCALES = (4.0, 8.0, 15.0, 35.0)
# Distances [Mpc/h] at which to look for the survey's edge. They span the distances of the masses that pull a cluster.
EDGE_DISTANCES = (15.0, 45.0, 110.0)


def field_feature(quantity: str, field: str, scale: float) -> str:
    """The name of a quantity of one field on one scale, such as `flow_groups_8`."""
    return f"{quantity}_{field}_{scale:g}"


def stacked(columns: Columns, order: Sequence[str], dtype: type) -> Array:
    """The columns of those names, side by side along a last axis."""
    return np.stack([columns[name] for name in order], axis=-1).astype(dtype)


def _on_all_fields(quantity: str) -> list[str]:
    return [field_feature(quantity, field, scale) for field in FIELDS for scale in SCALES]


ODD = (
    "wiener_flow",  # linear theory's best estimate, which the network corrects
    *_on_all_fields("flow"),
    *(f"edge_tilt_{distance:g}" for distance in EDGE_DISTANCES),
)
EVEN = (
    *_on_all_fields("gradient"),
    *_on_all_fields("divergence"),
    *(f"edge_deficit_{distance:g}" for distance in EDGE_DISTANCES),
    "heaviness",
    # The rest describe the whole sample, so that one network can serve many samples.
    "log_density",
    "log_bias",
    "stretch",
    "sigma8",
    "log_growth_rate",
    "companions",
    "has_clusters",
    "log_cluster_density",
)
NEIGHBOUR_ODD = (
    "along",  # its distance behind the target [Mpc/h]
    "relative_flow",  # its Wiener flow less the target's [Mpc/h]
    "offset_in_group",  # how far behind its group's centre it was observed [Mpc/h]
)
NEIGHBOUR_EVEN = (
    "across",  # its distance from the target's line of sight [Mpc/h]
    "is_cluster",
    "heaviness",
    "log_richness",
    "log_weight",  # of the share of the density that it stands for
)

# A wide network has these too, after the others.
SAMPLE = (
    "is_galaxy",  # the target is one of the galaxies, and may orbit in its halo
    "log_local_density",
    "photometric_share",
    "log_tracer_sigma",
)
WIDE_ODD = (
    *ODD,
    "offset_in_group",  # the target's own [Mpc/h]
    "photometric_flow",  # what the photometric tracers add to the Wiener flow
)
WIDE_EVEN = (*EVEN, *SAMPLE, "log_richness")

# Where a target's distance is photometric, or no spectroscopy surrounds it, a wide network sees its line of sight.
RING_NUMBERS = range(len(RINGS))
CLOSE_RINGS = 3  # those of the target's own halo and its infall region
LINE_ODD = (
    *(f"pull_{ring}" for ring in RING_NUMBERS),  # whether its photometric neighbours lie behind it
    *(f"edge_tilt_{distance:g}" for distance in EDGE_DISTANCES),
)
LINE_EVEN = (
    *(f"count_{ring}" for ring in RING_NUMBERS),  # how many those are
    *(f"edge_deficit_{distance:g}" for distance in EDGE_DISTANCES),
    *(f"usual_excess_{ring}" for ring in range(CLOSE_RINGS)),
    *SAMPLE,
    "log_sigma",
    "log_bias",
)
SEGMENT_ODD = ("spectroscopic_flow", "photometric_flow", "spectroscopic_bulk", "photometric_bulk")  # Mpc/h
SEGMENT_EVEN = (
    *(f"ring_{ring}" for ring in RING_NUMBERS),  # the spectroscopic tracers around the segment
    "log_prior",  # linear theory's
    "log_density",
    "gradient",  # of the spectroscopic flow along the line
)
