"""The pixels of a disc around each object, in batches: the one place where objects meet a map's pixels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ksznet.limits import BATCH_ELEMENTS
from ksznet.physics.constants import Array
from ksznet.sky.geometry import Geometry


@dataclass(frozen=True)
class Discs:
    """A batch of objects, each with a padded list of pixels.

    `rows` are the objects' indices. `pixels` and `chord` are (objects, pixels): `chord` is 2 sin(θ/2) at a distance θ,
    and for padding it exceeds the disc's radius. A pixel that the map does not cover has the index `n_pixels`.
    """

    rows: Tensor
    pixels: Tensor
    chord: Tensor


def chord(angle: Array) -> Array:
    """The straight distance between two unit vectors `angle` radians apart."""
    return 2 * np.sin(np.minimum(angle, np.pi) / 2)


def iterate_discs(geometry: Geometry, directions: Array, radius: Array, device: torch.device) -> Iterator[Discs]:
    """Every pixel whose centre lies within `radius` [radians] of each direction, in bounded memory.

    A disc meets a ring in one run of pixels, so a batch is a dense block of objects × rings × columns. Objects with
    alike blocks share a batch, which keeps the padding small.
    """
    theta = np.arctan2(np.hypot(directions[:, 0], directions[:, 1]), directions[:, 2])
    phi = np.arctan2(directions[:, 1], directions[:, 0])
    first = np.searchsorted(geometry.theta, theta - radius)
    rings = np.searchsorted(geometry.theta, theta + radius) - first
    nearest = np.minimum(first + rings // 2, len(geometry.theta) - 1)
    columns = geometry.circle[nearest] * np.minimum(radius / np.pi / np.maximum(np.sin(theta), 1e-9), 1) + 2
    order = np.lexsort((rings, np.rint(8 * np.log2(columns))))
    order = order[rings[order] > 0]
    cost = np.cumsum((rings * columns)[order])
    batches = np.split(order, np.flatnonzero(np.diff(cost // BATCH_ELEMENTS[device.type])) + 1)

    objects = torch.as_tensor(np.stack([theta, phi, chord(radius) ** 2 / 4, first, rings]), device=device)
    ring_table = np.stack([geometry.theta, geometry.phi0, geometry.circle, geometry.start, geometry.length])
    ring_tensor = torch.as_tensor(ring_table, device=device)
    partial = bool((geometry.length < geometry.circle).any())
    for batch in filter(len, batches):
        rows = torch.as_tensor(batch, device=device)
        yield Discs(rows, *_block(objects[:, rows, None], ring_tensor, int(rings[batch].max()), partial))


def _block(objects: Tensor, ring_table: Tensor, n_rings: int, partial: bool) -> tuple[Tensor, Tensor]:
    theta, phi, limit, first, count = objects
    step = torch.arange(n_rings, device=objects.device)
    ring = (first.long() + step).clamp_(max=ring_table.shape[1] - 1)
    ring_theta, phi0, circle, start, length = ring_table[:, ring]

    # The haversine formula: sin²(d/2) = along + across × sin²(Δφ/2).
    along = torch.where(step < count, torch.sin((ring_theta - theta) / 2) ** 2, 2.0)
    across = torch.sin(ring_theta) * torch.sin(theta)
    per_radian = circle / (2 * np.pi)
    half_run = 2 * per_radian * torch.asin(((limit - along) / across.clamp(min=1e-30)).clamp_(0, 1).sqrt_())
    centre = (phi - phi0) * per_radian
    low = torch.ceil(centre - half_run)
    n_columns = int(torch.minimum(torch.floor(centre + half_run) - low + 1, circle).max().clamp(min=1))
    column = torch.arange(n_columns, device=objects.device, dtype=torch.int32)

    half_step = (np.pi / circle).float()[..., None]
    distance = torch.addcmul((low - centre).float()[..., None] * half_step, half_step, column.float()).sin_().square_()
    distance = distance.mul_((4 * across).float()[..., None]).add_((4 * along).float()[..., None]).sqrt_()

    low = low % circle
    pixels = (start + low).int()[..., None] + column
    # Runs that wrap in longitude, that would lap a short ring, or that leave a partial map are rare, and mended apart.
    odd = torch.nonzero(low + n_columns > length, as_tuple=True)
    if len(odd[0]):
        ring_circle = circle[odd].int()[:, None]
        wrapped = (low[odd].int()[:, None] + column) % ring_circle
        mended = start[odd].int()[:, None] + wrapped
        if partial:
            mended.masked_fill_(wrapped >= length[odd][:, None], int(ring_table[4].sum()))
        pixels[odd] = mended
        distance[odd] = distance[odd].masked_fill_(column >= ring_circle, 4.0)
    return pixels.flatten(1), distance.flatten(1)
