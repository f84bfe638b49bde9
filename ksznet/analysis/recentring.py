"""Moving each cluster to its thermal SZ peak."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from ksznet.catalog import Catalog
from ksznet.mocks.systematics import displace
from ksznet.sky.cutouts import cutouts
from ksznet.sky.maps import SkyMap

_SEARCH = 0.7  # physical Mpc/h: how far the search goes, which is about three times the usual offset
_LIKELY = 0.25  # physical Mpc/h: the offset of a poorly centred cluster
_SIZE = 29  # pixels across the search, each of 0.05 Mpc/h


def recentre(catalog: Catalog, compton_y: SkyMap) -> Catalog:
    """The catalogue with each centre on its likeliest peak of y. The map must be equatorial."""
    step = 2 * _SEARCH / (_SIZE - 1) / catalog.cosmology.angular_distance(catalog.z)
    batches = cutouts(compton_y, catalog.directions, step, _SIZE)
    peaks = torch.cat([_likeliest_peak(images) for images in batches])
    north, east = np.divmod(peaks.numpy(), _SIZE)
    pixels_from_centre = np.column_stack([east, north]) - _SIZE // 2
    return displace(catalog, pixels_from_centre * step[:, None])


def _likeliest_peak(images: Tensor) -> Tensor:
    """Peaks are weighed by their distance, or one cluster in fifteen would jump to a brighter neighbour."""
    images = images.nan_to_num(0.0)
    offsets = torch.linspace(-_SEARCH, _SEARCH, _SIZE)
    prior = torch.exp(-(offsets**2 + offsets[:, None] ** 2) / (2 * _LIKELY**2))
    is_peak = images == max_pool2d(images, 3, stride=1, padding=1)
    return (images * prior * is_peak).flatten(1).argmax(1)
