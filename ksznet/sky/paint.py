"""Round profiles as a telescope sees them, and their painting onto a map."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np
import torch
from scipy.special import j0
from torch import Tensor

from ksznet.physics.constants import ARCMIN, Array
from ksznet.physics.gas import GasProfile
from ksznet.sky.device import CPU
from ksznet.sky.discs import Discs, chord, iterate_discs
from ksznet.sky.geometry import Geometry
from ksznet.sky.maps import Beam, SkyMap
from ksznet.sky.modes import Modes

_RADII = 1024  # entries in a profile's table, so fine that the nearest one needs no interpolation
_MODES = 1500  # in its Hankel transform, which resolves 1/375 of its radius
_SIZES = 256  # tabulated profiles; over a range of 100 in size, the nearest is within 1%
_MODE_STEP = np.pi / 4  # in units of 1 / radius, so that the transform's first false image lies 8 radii away
_BEAM_REACH = 1.5  # in FWHM; a Gaussian has 0.2% of its flux beyond
_LARGEST_CORRECTION = 3.0  # to a Gaussian beam; only where both pass next to nothing is the true ratio larger


@dataclass(frozen=True)
class Stamps:
    """Each object's profile [per steradian]: row `shape[i]` of `table`, stretched to `radius[i]` radians."""

    table: Array
    shape: Array
    radius: Array

    @classmethod
    def build(
        cls, transform: Callable[[Array], Array], size: Array, sky: SkyMap, extent: float, n_sizes: int = _SIZES
    ) -> Stamps:
        """Profiles with the Fourier transform `transform`(ℓ × size), through the beam and the pixels of `sky`.

        Each is p(θ) = ∫ transform(ℓ × size) b_ℓ J₀(ℓθ) ℓ dℓ / 2π, where b_ℓ includes the pixels' window.

        Args:
            transform: The profile's flat-sky transform for a size of 1.
            size: Each object's size [radians].
            sky: The pixels and the beam.
            extent: How many sizes the profiles reach. The width of the beam and the pixels is added.
            n_sizes: How many profiles are tabulated. Each object takes the nearest, stretched to its own size.

        Returns:
            The profiles.
        """
        blur = (_BEAM_REACH * sky.beam.fwhm_arcmin * ARCMIN if sky.beam else 0) + sky.geometry.resolution
        sizes = np.geomspace(size.min(), size.max() * 1.001, n_sizes if np.ptp(size) else 1)
        ell = _MODE_STEP * (np.arange(_MODES) + 0.5) / (extent * sizes + blur)[:, None]
        spectra = np.interp(ell * sizes[:, None], *_tabulate(transform, extent)) * sky.response(ell)
        position = np.interp(np.log(size), np.log(sizes), np.arange(len(sizes)))
        shape = np.rint(position).astype(int)
        table = np.pad(spectra @ _hankel(), ((0, 0), (0, 1))).astype(np.float32)  # a last 0, for pixels beyond
        return cls(table, shape, extent * size + blur)

    @classmethod
    def of_gas(cls, profile: GasProfile, theta500: Array, sky: SkyMap) -> Stamps:
        """Gas profiles, scaled so that the gas within a sphere of R500 integrates to 1 over the sky."""
        return cls.build(profile.transform, theta500, sky, profile.extent)

    def paint(self, geometry: Geometry, directions: Array, flux: Array, device: torch.device = CPU) -> Array:
        """The map of all the profiles, each times its `flux` [µK steradian]."""
        values = torch.zeros(geometry.n_pixels + 1, device=device)
        self.add_to(values, geometry, directions, flux)
        return values[:-1].cpu().numpy()

    def add_to(self, values: Tensor, geometry: Geometry, directions: Array, flux: Array) -> None:
        """Paint onto `values`, which has one more entry than the map for all that falls off it."""
        for discs, profile in self._evaluate(geometry, directions, flux, values.device):
            values.scatter_add_(0, discs.pixels.flatten(), profile.flatten())

    def _evaluate(
        self, geometry: Geometry, directions: Array, flux: Array, device: torch.device
    ) -> Iterator[tuple[Discs, Tensor]]:
        table = torch.as_tensor(self.table.ravel(), device=device)
        reach = chord(self.radius)
        columns = np.stack([_RADII / reach, flux / reach**2, self.shape * (_RADII + 1)])
        per_object = torch.as_tensor(columns[..., None], dtype=torch.float32, device=device)
        for discs in iterate_discs(geometry, directions, self.radius, device):
            stretch, amplitude, offset = per_object[:, discs.rows]
            index = discs.chord.mul_(stretch).clamp_(max=_RADII).int().add_(offset.int())
            yield discs, table.index_select(0, index.flatten()).view_as(index).mul_(amplitude)


def with_wings(paint: Callable[[SkyMap], Array], like: SkyMap) -> Array:
    """A painted map with the whole of a measured beam, whose wings reach far beyond any stamp.

    The map is painted through a Gaussian beam G_ℓ of the same width, and then multiplied by b_ℓ / G_ℓ.

    Args:
        paint: From a blank map to the values that its beam and pixels see, such as `ClusterGas.ksz`.
        like: The pixels and the beam b_ℓ.

    Returns:
        The values through that beam.
    """
    if like.beam is None or like.beam.table is None:
        return paint(like)
    gaussian = Beam(like.beam.fwhm_arcmin)
    values = paint(replace(like, beam=gaussian))
    modes = Modes.of(like.geometry)
    ratio = like.beam(modes.ell) / np.maximum(gaussian(modes.ell), 1e-30)
    correction = ratio.clip(-_LARGEST_CORRECTION, _LARGEST_CORRECTION) - 1
    return values + modes.filter(values, correction)  # so the multipoles above the transform's highest are kept


@lru_cache(maxsize=16)
def _tabulate(transform: Callable[[Array], Array], extent: float) -> tuple[Array, Array]:
    """The transform on a grid of q = ℓ × size, from where it is still flat to the highest mode."""
    q = np.append(0, np.geomspace(0.01 / extent, _MODE_STEP * _MODES / extent, _MODES))
    return q, transform(q)


@cache
def _hankel() -> Array:
    """The matrix from a Fourier transform to its profile, for a radius of 1."""
    k = _MODE_STEP * (np.arange(_MODES) + 0.5)
    radii = (np.arange(_RADII) + 0.5) / _RADII
    matrix = (k * _MODE_STEP / (2 * np.pi))[:, None] * j0(np.outer(k, radii))
    matrix[0] -= _MODE_STEP**2 / (48 * np.pi)  # the midpoint rule's end term, without which a pedestal remains
    return matrix
