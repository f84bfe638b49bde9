"""Moving each cluster to its thermal SZ peak."""

import numpy as np
import torch

from ksznet.catalog import Catalog
from ksznet.mocks.systematics import displace
from ksznet.sky.cutouts import cutouts
from ksznet.sky.maps import SkyMap

_SEARCH = 0.6  # physical Mpc/h on each side
_SIZE = 25


def recentre(catalog: Catalog, compton_y: SkyMap) -> Catalog:
    """The catalogue with each centre on the highest y near it. The map must be equatorial."""
    step = 2 * _SEARCH / (_SIZE - 1) / catalog.cosmology.angular_distance(catalog.z)
    images = cutouts(compton_y, catalog.directions, step, _SIZE)
    north, east = np.divmod(
        torch.cat([batch.nan_to_num(-np.inf).flatten(1).argmax(1) for batch in images]).numpy(), _SIZE
    )
    return displace(catalog, (np.column_stack([east, north]) - _SIZE // 2) * step[:, None])
