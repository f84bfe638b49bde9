"""Where a survey ends or thins out around each target. Beyond that, nothing shows the masses that pull it."""

import numpy as np

from ksznet.physics.constants import Array
from ksznet.velocity.flow_names import EDGE_DISTANCES, Columns
from ksznet.velocity.volume import Volume

MOST_DENSITY = 1.5  # of the typical n̄. A flux-limited survey has far more close to the observer, which is no edge.


def edge_columns(volume: Volume, most: float = np.inf) -> Columns:
    """At each distance: n̄ behind the target less n̄ before it, and the mean n̄ around it less 1. A box gives zeros.

    n̄ is in units of its typical value, and counts only up to `most`.
    """
    targets = volume.targets
    east, north, outward = volume.frames(targets).transpose(1, 0, 2)
    compass = [np.cos(angle) * east + np.sin(angle) * north for angle in np.arange(8) * np.pi / 4]

    def density(offsets: Array) -> Array:
        return np.minimum(volume.relative_density(targets + offsets), most)

    columns = {}
    for distance in EDGE_DISTANCES:
        behind = density(distance * outward)
        before = density(-distance * outward)
        around = [density(distance * direction) for direction in compass]
        # The eight points of the compass stand for four of a cube's six faces.
        mean = (behind + before + np.sum(around, axis=0) / 2) / 6
        columns[f"edge_tilt_{distance:g}"] = behind - before
        columns[f"edge_deficit_{distance:g}"] = mean - 1
    return columns
