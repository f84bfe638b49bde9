"""The painters behind a mock sky: the CMB, the clusters' gas, point sources, noise and the Galaxy's mask."""

from dataclasses import dataclass

import healpy as hp
import numpy as np
import torch

from ksznet.catalog import Catalog, unit_vectors
from ksznet.physics.constants import ARCMIN, ELECTRON_KEV, Array
from ksznet.physics.cosmology import Cosmology
from ksznet.physics.gas import GasProfile, integrated_tau, ksz_temperature, temperature_kev
from ksznet.physics.theory import cmb_spectrum
from ksznet.sky.device import CPU
from ksznet.sky.discs import chord, iterate_discs
from ksznet.sky.geometry import Geometry, healpix, rotate
from ksznet.sky.harmonics import gaussian_alm, synthesise
from ksznet.sky.maps import SkyMap, resample
from ksznet.sky.paint import Stamps

_CMB_LMAX = 6000  # beyond this, the CMB is below any instrument's noise
_NEGLIGIBLE_VARIANCE = 1e-6  # the share of the CMB's variance that may be left out, to shorten its transform
_EUCLIDEAN_SLOPE = 1.5  # the number of sources above a flux S falls as S^−1.5 in a uniform universe
_MASK_NSIDE = 512  # 7′ pixels are fine enough for a cut of many degrees


def cmb_map(like: SkyMap, cosmology: Cosmology, rng: np.random.Generator) -> Array:
    """A Gaussian CMB with CAMB's lensed spectrum.

    Args:
        like: A map whose beam and pixels it is seen through. Its values are not used.
        cosmology: Sets the spectrum.
        rng: Draws the a_ℓm.

    Returns:
        The temperature [µK] of each pixel.
    """
    return observe_alm(cmb_alm(like, cosmology, rng), like)


def cmb_alm(like: SkyMap, cosmology: Cosmology, rng: np.random.Generator) -> Array:
    """The CMB's a_ℓm, up to where the pixels or the beam of `like` leave next to none of the variance."""
    lmax = min(like.geometry.lmax * 3 // 2, _CMB_LMAX)  # pixels also catch some power from beyond their own limit
    ell = np.arange(lmax + 1)
    spectrum = cmb_spectrum(lmax, cosmology)
    variance_below = np.cumsum(ell * spectrum * like.response(ell) ** 2)
    last = np.searchsorted(variance_below, (1 - _NEGLIGIBLE_VARIANCE) * variance_below[-1])
    return gaussian_alm(spectrum[: last + 1], rng)


def observe_alm(alm: Array, like: SkyMap) -> Array:
    """The map of `alm` through the beam and pixels of `like`."""
    ell = np.arange(hp.Alm.getlmax(len(alm)) + 1)
    return synthesise(alm, like.geometry, like.response(ell))


def white_noise(geometry: Geometry, uk_arcmin: float, rng: np.random.Generator) -> Array:
    """Independent Gaussian noise in each pixel, with σ = depth / √(the pixel's area).

    Args:
        geometry: The pixels.
        uk_arcmin: The depth [µK arcmin].
        rng: Draws the noise.

    Returns:
        The temperature [µK] of each pixel.
    """
    noise = rng.standard_normal(geometry.n_pixels, dtype=np.float32)
    return geometry.scale_rings(noise, uk_arcmin * ARCMIN / np.sqrt(geometry.area))


@dataclass(frozen=True)
class ClusterGas:
    """Clusters that hold f_gas × M500 of gas within R500.

    Args:
        clusters: The clusters, with `m500` [Msun/h], and with `v_los` [km/s] for the kinetic SZ.
        profile: The gas's radial profile.
        f_gas: The gas fraction: one number, or one for each cluster.
        device: Where the painting runs.
    """

    clusters: Catalog
    profile: GasProfile
    f_gas: float | Array
    device: torch.device = CPU

    def ksz(self, like: SkyMap) -> Array:
        """The kinetic SZ, ΔT = −T₀ τ v / c.

        Args:
            like: A map whose beam and pixels it is seen through.

        Returns:
            ΔT [µK] of each pixel, which is negative towards a receding cluster.
        """
        return self._paint(like, per_tau=ksz_temperature(1.0, self.clusters.require("v_los")))

    def compton_y(self, like: SkyMap) -> Array:
        """The Compton parameter of isothermal gas at the self-similar temperature, y = τ kT / (mₑ c²).

        Args:
            like: A map whose beam and pixels it is seen through.

        Returns:
            y of each pixel.
        """
        clusters = self.clusters
        kev = temperature_kev(clusters.require("m500"), clusters.z, clusters.cosmology)
        return self._paint(like, per_tau=kev / ELECTRON_KEV)

    def _paint(self, like: SkyMap, per_tau: Array) -> Array:
        clusters = self.clusters
        gas_mass = self.f_gas * clusters.require("m500")
        flux = per_tau * integrated_tau(gas_mass, clusters.z, clusters.cosmology)
        stamps = Stamps.of_gas(self.profile, clusters.theta500, like)
        return stamps.paint(like.geometry, like.geometry.locate(clusters), flux, self.device)


@dataclass(frozen=True)
class PointSources:
    """Unresolved sources at equatorial `directions`, each with a `flux` [µK steradian]."""

    directions: Array
    flux: Array

    @classmethod
    def draw(cls, count: int, rng: np.random.Generator, faintest_uk_arcmin2: float = 8000.0) -> PointSources:
        """Sources all over the sky, with Euclidean counts. The default floor is about 0.3 Jy at 217 GHz."""
        ra = rng.uniform(0, 360, count)
        dec = np.degrees(np.arcsin(rng.uniform(-1, 1, count)))
        flux = faintest_uk_arcmin2 * ARCMIN**2 * (1 + rng.pareto(_EUCLIDEAN_SLOPE, count))
        return cls(unit_vectors(ra, dec), flux)

    def paint(self, like: SkyMap) -> Array:
        """The sources' map [µK] through the beam and the pixels of `like`."""
        size = np.full(len(self.flux), ARCMIN)
        stamps = Stamps.build(np.ones_like, size, like, extent=1.0)  # a point's Fourier transform is 1
        return stamps.paint(like.geometry, self._in_frame_of(like.geometry), self.flux)

    def mask(self, geometry: Geometry, radius_arcmin: float) -> Array:
        """True outside a hole around each source."""
        good = np.ones(geometry.n_pixels + 1, bool)  # the last stands for all that lies off the map
        radius = np.full(len(self.flux), radius_arcmin * ARCMIN)
        edge = float(chord(np.array(radius_arcmin * ARCMIN)))
        for discs in iterate_discs(geometry, self._in_frame_of(geometry), radius, CPU):
            in_a_hole = discs.pixels[discs.chord < edge]
            good[in_a_hole.numpy()] = False
        return good[:-1]

    def _in_frame_of(self, geometry: Geometry) -> Array:
        return rotate(self.directions, "equatorial", geometry.frame)


def galactic_mask(geometry: Geometry, cut_deg: float) -> Array:
    """True farther than `cut_deg` from the Galactic plane."""
    rings = geometry if geometry.frame == "galactic" else healpix(_MASK_NSIDE, "galactic")
    latitude = 90 - np.degrees(rings.theta)
    good = np.repeat(np.abs(latitude) >= cut_deg, rings.length)
    return resample(good, rings, geometry)
