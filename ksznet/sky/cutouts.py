"""Small square images around objects, interpolated from any ring geometry."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from ksznet.limits import BATCH_ELEMENTS
from ksznet.physics.constants import Array
from ksznet.sky.convert import MapLike, as_sky_map
from ksznet.sky.device import CPU
from ksznet.sky.geometry import spherical_angles, walking_order
from ksznet.sky.maps import SkyMap
from ksznet.sky.measure import Annuli

_NODES_PER_RING = 8  # in the table of ring numbers: so fine that interpolating it replaces a search
_PIXELS_PER_SAMPLE = 4  # two on each of two rings


def cutouts(sky: MapLike, directions: Array, step: Array, size: int, device: torch.device = CPU) -> Iterator[Tensor]:
    """Gnomonic images around objects, whose rows run north and whose columns run east.

    Args:
        sky: The map, as a `SkyMap` or a pixell `enmap`.
        directions: The objects' unit vectors, (n, 3), in the map's frame.
        step: The side of a pixel in each object's image [radians].
        size: The number of pixels along each side.
        device: Where to compute.

    Yields:
        Batches of images, (objects, size, size), in the objects' order. A sample that touches a masked pixel or leaves
        the map is NaN.
    """
    sky = sky if isinstance(sky, SkyMap) else as_sky_map(sky)
    interpolate = _RingInterpolator(sky, device) if sky.geometry.nside else _ImageInterpolator(sky, device)
    theta, longitude = spherical_angles(directions)
    columns = np.stack([np.sin(theta), np.cos(theta), longitude, step])
    objects = torch.as_tensor(columns, dtype=torch.float32, device=device)[..., None, None]
    offsets = torch.arange(size, device=device) - (size - 1) / 2
    per_batch = max(1, BATCH_ELEMENTS[device.type] // _PIXELS_PER_SAMPLE // size**2)

    for sin, cos, phi, width in objects.split(per_batch, dim=1):
        east = width * offsets
        north = width * offsets[:, None]
        # A sample's vector, in the tangent plane, has these parts away from the polar axis and along it.
        outward = sin - north * cos
        upward = cos + north * sin
        sample_theta = torch.atan2(torch.hypot(outward, east), upward)
        turns = torch.atan2(east, outward).add_(phi).div_(2 * np.pi)
        yield interpolate(sample_theta, turns)


def grid_radii(step: float, reach: float) -> Array:
    """The distance of each cell from the middle one, in a square grid that covers a disc of radius `reach`."""
    half = int(reach / step)
    offsets = step * np.arange(-half, half + 1)
    # A cell that lies on a circle must fall outside it whatever the rounding.
    return np.hypot(offsets, offsets[:, None]) * (1 + 1e-12)


def sample_annuli(
    like: SkyMap,
    maps: Sequence[Array],
    directions: Array,
    scale: Array,
    edges: Array,
    step: float,
    device: torch.device = CPU,
) -> Annuli:
    """Sum maps in annuli around each object, over the cells of its cut-out in place of the map's own pixels.

    Args:
        like: The maps' pixels and mask.
        maps: The maps, as float32.
        directions: The objects' unit vectors, (n, 3), in the map's frame.
        scale: Each object's unit of angle [radians].
        edges: The annuli's edges, rising from 0, in that unit.
        step: The side of a cell, in that unit.
        device: Where to compute.

    Returns:
        The sums and the counts of cells in each annulus. A cell that touches a masked pixel is masked.
    """
    radii = grid_radii(step, edges[-1])
    annulus = np.searchsorted(edges, radii.ravel(), side="right") - 1
    members = annulus[:, None] == np.arange(len(edges) - 1)
    adding = torch.as_tensor(members, dtype=torch.float32, device=device)

    sums = np.empty((len(maps), len(directions), members.shape[1]))
    counts = np.empty(sums.shape[1:])
    order = walking_order(*spherical_angles(directions))
    for own_sums, values in zip(sums, maps, strict=True):
        done = 0
        for images in cutouts(like.with_values(values), directions[order], step * scale[order], len(radii), device):
            rows = order[done : done + len(images)]
            counts[rows] = (images.isfinite().flatten(1).float() @ adding).cpu().numpy()
            own_sums[rows] = (images.nan_to_num_().flatten(1) @ adding).cpu().numpy()
            done += len(images)
    return Annuli(sums, counts, masked=1 - counts.sum(1) / members.sum())


class _ImageInterpolator:
    """A CAR map's value anywhere, by bilinear interpolation."""

    def __init__(self, sky: SkyMap, device: torch.device) -> None:
        geometry = sky.geometry
        shape = (len(geometry.theta), geometry.length[0])
        # A frame holds what lies around the image: NaN, the other end of a full circle, or the last row again.
        framed = np.full((shape[0] + 4, shape[1] + 2), np.nan, np.float32)
        usable = True if sky.good is None else sky.good.reshape(shape)
        np.copyto(framed[2:-2, 1:-1], sky.values.reshape(shape), where=usable)
        framed[[1, -2]] = framed[[2, -3]]
        if not geometry.is_patch:
            framed[:, [0, -1]] = framed[:, [-2, 1]]
        self.image = torch.as_tensor(framed, device=device)[None, None]

        # torch counts from −1 to 1 across the image.
        pixel = 2 * np.pi / geometry.circle[0]
        self.middle_theta = float(geometry.theta.mean())
        self.middle_turn = float(geometry.phi0[0] + pixel * (shape[1] - 1) / 2) / (2 * np.pi)
        self.per_theta = float(2 / pixel / (framed.shape[0] - 1))
        self.per_turn = float(2 * geometry.circle[0] / (framed.shape[1] - 1))

    def __call__(self, theta: Tensor, turns: Tensor) -> Tensor:
        """The map at colatitudes [radians] and longitudes [whole turns]."""
        from_middle = turns.sub_(self.middle_turn)
        x = from_middle.sub_(from_middle.round()).mul_(self.per_turn)
        y = theta.sub_(self.middle_theta).mul_(self.per_theta)
        images = self.image.expand(len(x), -1, -1, -1)
        return grid_sample(images, torch.stack([x, y], dim=-1), padding_mode="border", align_corners=True)[:, 0]


class _RingInterpolator:
    """A HEALPix map's value anywhere: linear along the two nearest rings, and then between them."""

    def __init__(self, sky: SkyMap, device: torch.device) -> None:
        geometry = sky.geometry
        theta = geometry.theta
        values = sky.values if sky.good is None else np.where(sky.good, sky.values, np.float32(np.nan))
        self.pixels = torch.as_tensor(values, device=device)
        self.circle = torch.as_tensor(geometry.circle, device=device)
        self.start = torch.as_tensor(geometry.start, device=device)
        self.first_turn = torch.as_tensor(geometry.phi0 / (2 * np.pi), dtype=torch.float32, device=device)

        # Fractional ring numbers at even steps in θ. Beyond the first and the last ring, they stay at those.
        self.node_step = np.diff(theta).min() / _NODES_PER_RING
        nodes = np.arange(0, np.pi + 2 * self.node_step, self.node_step)
        ring_numbers = np.interp(nodes, theta, np.arange(len(theta)))
        self.ring_at = torch.as_tensor(ring_numbers, dtype=torch.float32, device=device)

    def __call__(self, theta: Tensor, turns: Tensor) -> Tensor:
        """The map at colatitudes [radians] and longitudes [whole turns]."""
        node = (theta / self.node_step).clamp_(0, len(self.ring_at) - 2)
        ring = torch.lerp(_take(self.ring_at, node.int()), _take(self.ring_at, node.int() + 1), node.frac())
        upper = ring.int().clamp_(max=len(self.circle) - 2)
        return torch.lerp(self._along_ring(upper, turns), self._along_ring(upper + 1, turns), ring - upper)

    def _along_ring(self, ring: Tensor, turns: Tensor) -> Tensor:
        circle = _take(self.circle, ring)
        start = _take(self.start, ring)
        from_first = turns - _take(self.first_turn, ring)
        column = from_first.sub_(from_first.floor()).mul_(circle)
        left = torch.minimum(column.long(), circle - 1)
        right = torch.where(left + 1 == circle, 0, left + 1)
        return torch.lerp(_take(self.pixels, start + left), _take(self.pixels, start + right), column - left)


def _take(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, but faster."""
    return table.index_select(0, index.flatten()).view_as(index)
