"""Small square images around objects, interpolated from any ring geometry."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ksznet.limits import BATCH_ELEMENTS
from ksznet.physics.constants import Array
from ksznet.sky.maps import SkyMap
from ksznet.sky.measure import CPU


def cutouts(sky: SkyMap, directions: Array, step: Array, size: int, device: torch.device = CPU) -> Iterator[Tensor]:
    """Batches of `size`² gnomonic images with pixels of `step`[i] radians: rows run north and columns east.

    `directions` are in the map's frame. A sample that touches a masked pixel or leaves the map is NaN.
    """
    g = sky.geometry
    values = sky.values if sky.good is None else np.where(sky.good, sky.values, np.float32(np.nan))
    pixels = torch.as_tensor(values, device=device)
    theta = np.arccos(np.clip(directions[:, 2], -1, 1))
    columns = np.stack([np.sin(theta), np.cos(theta), np.arctan2(directions[:, 1], directions[:, 0]), step])
    objects = torch.as_tensor(columns, dtype=torch.float32, device=device)[..., None, None]
    offsets = torch.arange(size, device=device) - (size - 1) / 2

    # A table of fractional ring numbers, fine enough that interpolating it replaces a search.
    fine = np.diff(g.theta).min() / 8
    nodes = g.theta[0] + fine * np.arange(-8, np.ptp(g.theta) / fine + 10)
    ring_at = torch.as_tensor(np.interp(nodes, g.theta, np.arange(len(g.theta))), dtype=torch.float32, device=device)
    reach = (g.theta[0] - 8 * fine, g.theta[-1] + 8 * fine)
    rings = [torch.as_tensor(a, device=device) for a in (g.circle, g.start, g.length)]
    phi0 = torch.as_tensor(g.phi0 / (2 * np.pi), dtype=torch.float32, device=device)

    for sin, cos, phi, width in objects.split(max(1, BATCH_ELEMENTS[device.type] // 4 // size**2), dim=1):
        east, north = width * offsets, width * offsets[:, None]
        outward = sin - north * cos
        sample_theta = torch.atan2(torch.hypot(outward, east), cos + north * sin)
        turns = torch.atan2(east, outward).add_(phi).div_(2 * np.pi)

        node = ((sample_theta - nodes[0]) / fine).clamp_(0, len(nodes) - 2)
        ring = torch.lerp(_take(ring_at, node.int()), _take(ring_at, node.int() + 1), node.frac())
        upper = ring.int().clamp_(max=len(g.theta) - 2)
        above, below = (
            _along_ring(pixels, turns - _take(phi0, r), *(_take(a, r) for a in rings)) for r in (upper, upper + 1)
        )
        image = torch.lerp(above, below, ring - upper)
        yield image.masked_fill_((sample_theta < reach[0]) | (sample_theta > reach[1]), np.nan)


def _along_ring(pixels: Tensor, turns: Tensor, circle: Tensor, start: Tensor, length: Tensor) -> Tensor:
    column = turns.sub_(turns.floor()).mul_(circle)
    left = torch.minimum(column.long(), circle - 1)
    right = torch.where(left + 1 == circle, 0, left + 1)
    off_map = torch.maximum(left, right) >= length
    values = (_take(pixels, (start + index).masked_fill_(off_map, 0)) for index in (left, right))
    return torch.lerp(next(values), next(values), column - left).masked_fill_(off_map, np.nan)


def _take(table: Tensor, index: Tensor) -> Tensor:
    return table.index_select(0, index.flatten()).view_as(index)
