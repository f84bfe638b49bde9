"""Each object's temperature on a map."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.special import j1

from ksznet.analysis.pairwise.bands import QUIETEST, combined, resolved_modes
from ksznet.analysis.stacking.observation import Observation, as_companion, as_depth
from ksznet.catalog import Catalog, Cuts
from ksznet.errors import InputError
from ksznet.physics.constants import ARCMIN, Array
from ksznet.physics.gas import GnfwProfile
from ksznet.sky.convert import MapLike
from ksznet.sky.filters import HighPass, MapFilter
from ksznet.sky.maps import SkyMap
from ksznet.sky.measure import Annuli, measure_annuli
from ksznet.sky.modes import Modes

_MOST_MASKED = 0.02  # of an aperture and its ring; more would let the CMB's gradient in
_LEAST_RADIUS = 1.0  # pixels; a smaller disk's ring often holds none
_MOST_RADIUS = 100.0  # pixels
_LEAST_EVEN_SHARE = 0.05  # of the variance, which no depth takes away


@dataclass(frozen=True)
class Photometer:
    """Turns a map into one temperature for each object: the mean in a disk, less that in the ring of equal area.

    Args:
        filled: Fills the mask of a map with these pixels, this mask and this beam.
        radius: The disk's radius [radians].
        gain: If it is given, the map is filtered with it, and the temperature is the mean of the central pixels.
    """

    filled: MapFilter
    radius: float
    gain: Array | None = None

    @property
    def like(self) -> SkyMap:
        """The map's pixels, mask and beam."""
        return self.filled.like

    def __call__(self, values: Array, catalog: Catalog) -> Array:
        """The temperatures [µK], with NaN for an object that is masked or off the map."""
        edges = np.array([0, 1, np.sqrt(2)])
        annuli = self._annuli(values, catalog, edges)
        temperatures = annuli.compensated(edges, np.array([1.0]))[0, :, 0]
        if self.gain is not None:
            modes = Modes.of(self.like.geometry, len(self.gain) - 1)
            filtered = modes.filter(self.filled(values), self.gain)
            temperatures = self.central_mean(filtered, catalog)
        return np.where(annuli.masked <= _MOST_MASKED, temperatures, np.nan)

    def central_mean(self, values: Array, catalog: Catalog) -> Array:
        """The mean of a map within one pixel's width of each object."""
        return self._annuli(values, catalog, np.array([0, self.like.geometry.resolution / self.radius])).means[0, :, 0]

    def matched_to(self, values: Array, theta500: float) -> Photometer:
        """The photometer with the filter Ψ ∝ u(ℓ θ500) b_ℓ / C_ℓ, for the gas u and the spectrum C_ℓ of a map.

        Ψ is scaled to give what the disk less its ring would give for that gas, so both measure one optical depth.
        """
        modes = resolved_modes(self.like)
        coefficients = modes.forward(self.filled(values))
        spectrum = np.maximum(modes.spectrum(coefficients, coefficients), QUIETEST)

        ell = modes.ell
        nodes = np.linspace(0, modes.lmax, 300)
        gas = np.interp(ell, nodes, GnfwProfile().transform(nodes * theta500)) * self.like.response(ell)
        gain = HighPass()(ell) * gas / spectrum
        aperture = 2 * (_disk(ell * self.radius) - _disk(ell * self.radius * np.sqrt(2)))
        centre = _disk(ell * self.like.geometry.resolution)
        return replace(self, gain=gain * np.sum(ell * gas * aperture) / np.sum(ell * gas * gain * centre))

    def _annuli(self, values: Array, catalog: Catalog, edges: Array) -> Annuli:
        geometry = self.like.geometry
        scale = np.full(len(catalog), self.radius)
        return measure_annuli(geometry, [values], self.like.good, geometry.locate(catalog), scale, edges)


def measure_temperatures(
    catalog: Catalog, maps: MapLike | Observation, aperture_arcmin: float, matched: bool, cuts: Cuts
) -> Catalog:
    """Measure a map at each object.

    Args:
        catalog: The objects.
        maps: A temperature map, alone or with its depth, its half maps and other bands, which are combined with it.
        aperture_arcmin: The disk's radius.
        matched: Whether to use the matched filter, which needs the map's beam.
        cuts: The ledger that counts the objects that are masked or off the map.

    Returns:
        The other objects, with their `temperature` [µK]. Half maps add the column `half_difference` [µK], and a depth
        the column `depth`.
    """
    observation = maps if isinstance(maps, Observation) else Observation(maps)
    observation = observation.with_common_mask()
    sky, *other_bands = cast(list[SkyMap], [observation.sky, *observation.other_bands])
    sky.require_temperature("the pairwise momentum")
    _check_aperture(aperture_arcmin, sky)
    depth = None if observation.depth is None else as_depth(observation.depth, like=sky)
    if depth is not None and not np.all(depth > 0):
        sky = sky.masked(depth > 0)
    if other_bands:
        sky = combined(sky, other_bands)

    photometer = Photometer(MapFilter(sky, None), aperture_arcmin * ARCMIN)
    if matched:
        photometer = photometer.matched_to(sky.values, _typical_size(catalog) or photometer.radius)
    temperatures = photometer(sky.values, catalog)
    seen = np.isfinite(temperatures)
    if not seen.any():
        raise InputError("no object lies on the map's unmasked part; check map.frame, the masks and the positions")
    cuts.record("the catalogue", "masked or off the map", seen)
    catalog = replace(catalog, temperature=temperatures).select(seen)

    if depth is not None:
        catalog = catalog.with_columns({"depth": photometer.central_mean(depth, catalog)})
    halves = [photometer(as_companion(half, like=sky).values, catalog) for half in observation.halves]
    if halves:
        first, second = halves
        catalog = catalog.with_columns({"half_difference": (first - second) / 2}, {"half_difference": "uK"})
    return catalog


def depth_weights(residuals: Array, depth: Array) -> Array:
    """One over each temperature's variance, a + b / depth. The CMB sets a, and the noise b; both are fitted.

    Args:
        residuals: The temperatures, less their trend.
        depth: The map's inverse variance at each object, in any unit.

    Returns:
        Weights with a mean of 1.
    """
    noise = np.nanmedian(depth) / np.where(depth > 0, depth, np.nanmedian(depth))
    design = np.column_stack([np.ones(len(noise)), noise])
    variance = 1 + noise
    for _ in range(2):  # a square's own scatter grows with its mean, which the second fit knows
        (even, slope), *_rest = np.linalg.lstsq(design / variance[:, None], residuals**2 / variance, rcond=1e-6)
        if not slope > 0:
            return np.ones(len(noise))
        variance = max(even, _LEAST_EVEN_SHARE * slope) + slope * noise
    return 1 / variance / np.mean(1 / variance)


def _check_aperture(aperture_arcmin: float, sky: SkyMap) -> None:
    pixel = sky.geometry.resolution / ARCMIN
    if not _LEAST_RADIUS * pixel <= aperture_arcmin <= _MOST_RADIUS * pixel:
        raise InputError(
            f"an aperture of {aperture_arcmin:g}′ does not suit this map's {pixel:.3g}′ pixels; give "
            f"pairwise.aperture_arcmin from {1.005 * _LEAST_RADIUS * pixel:.3g} to {0.995 * _MOST_RADIUS * pixel:.3g}"
        )


def _typical_size(catalog: Catalog) -> float | None:
    """The median θ500 [radians], if the catalogue has masses."""
    if catalog.m500 is None or not (known := catalog.m500 > 0).any():
        return None
    return float(np.median(catalog.select(known).theta500))


def _disk(x: Array) -> Array:
    """The transform of a disk's mean, 2 J₁(x) / x."""
    x = np.maximum(x, 1e-9)
    return 2 * j1(x) / x
