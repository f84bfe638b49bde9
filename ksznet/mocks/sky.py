"""A microwave sky: the CMB, each cluster's kinetic and thermal SZ, point sources, a beam, noise and a mask."""

from dataclasses import dataclass

import healpy as hp
import numpy as np
import torch

from ksznet.catalog import Catalog, unit_vectors
from ksznet.physics.constants import ARCMIN, ELECTRON_KEV, Array
from ksznet.physics.cosmology import Cosmology
from ksznet.physics.gas import GasProfile, integrated_tau, ksz_temperature, temperature_kev
from ksznet.physics.theory import cmb_spectrum
from ksznet.sky.discs import chord, iterate_discs
from ksznet.sky.geometry import Geometry, healpix, rotate
from ksznet.sky.harmonics import gaussian_alm, synthesise
from ksznet.sky.maps import SkyMap, resample
from ksznet.sky.measure import CPU
from ksznet.sky.paint import Stamps


def cmb_map(like: SkyMap, cosmology: Cosmology, rng: np.random.Generator) -> Array:
    """A Gaussian CMB through the beam and pixels of `like`."""
    return observe_alm(cmb_alm(like, cosmology, rng), like)


def cmb_alm(like: SkyMap, cosmology: Cosmology, rng: np.random.Generator) -> Array:
    """The CMB's a_ℓm, up to where the pixels or the beam of `like` leave under 10⁻⁶ of the variance."""
    ell = np.arange(min(like.geometry.lmax * 3 // 2, 6000) + 1)
    spectrum = cmb_spectrum(ell[-1], cosmology)
    variance = np.cumsum(ell * spectrum * like.response(ell) ** 2)
    return gaussian_alm(spectrum[: np.searchsorted(variance, (1 - 1e-6) * variance[-1]) + 1], rng)


def observe_alm(alm: Array, like: SkyMap) -> Array:
    """The map of `alm` through the beam and pixels of `like`."""
    return synthesise(alm, like.geometry, like.response(np.arange(hp.Alm.getlmax(len(alm)) + 1)))


def white_noise(geometry: Geometry, uk_arcmin: float, rng: np.random.Generator) -> Array:
    """Independent noise in each pixel."""
    noise = rng.standard_normal(geometry.n_pixels, dtype=np.float32)
    return geometry.scale_rings(noise, uk_arcmin * ARCMIN / np.sqrt(geometry.area))


@dataclass(frozen=True)
class ClusterGas:
    """Clusters that hold `f_gas` × M500 of gas within R500; `f_gas` is one number, or one for each."""

    clusters: Catalog
    profile: GasProfile
    f_gas: float | Array
    device: torch.device = CPU

    def ksz(self, like: SkyMap) -> Array:
        """The kSZ map [µK], for the clusters' `v_los`."""
        return self._paint(like, ksz_temperature(1.0, self.clusters.require("v_los")))

    def compton_y(self, like: SkyMap) -> Array:
        """The Compton-y map of isothermal gas."""
        c = self.clusters
        return self._paint(like, temperature_kev(c.require("m500"), c.z, c.cosmology) / ELECTRON_KEV)

    def _paint(self, like: SkyMap, per_tau: Array) -> Array:
        c = self.clusters
        flux = per_tau * integrated_tau(self.f_gas * c.require("m500"), c.z, c.cosmology)
        stamps = Stamps.of_gas(self.profile, c.theta500, like)
        return stamps.paint(like.geometry, like.geometry.locate(c), flux, self.device)


@dataclass(frozen=True)
class PointSources:
    """Unresolved sources at equatorial `directions`, each with a `flux` [µK steradian]."""

    directions: Array
    flux: Array

    @classmethod
    def draw(cls, count: int, rng: np.random.Generator, faintest_uk_arcmin2: float = 8000.0) -> "PointSources":
        """Sources all over the sky, with Euclidean counts. The default floor is about 0.3 Jy at 217 GHz."""
        directions = unit_vectors(rng.uniform(0, 360, count), np.degrees(np.arcsin(rng.uniform(-1, 1, count))))
        return cls(directions, faintest_uk_arcmin2 * ARCMIN**2 * (1 + rng.pareto(1.5, count)))

    def paint(self, like: SkyMap) -> Array:
        stamps = Stamps.build(np.ones_like, np.full(len(self.flux), ARCMIN), like, extent=1.0)
        return stamps.paint(like.geometry, rotate(self.directions, "equatorial", like.geometry.frame), self.flux)

    def mask(self, geometry: Geometry, radius_arcmin: float) -> Array:
        """True outside a hole around each source."""
        good = np.ones(geometry.n_pixels + 1, bool)
        radius = np.full(len(self.flux), radius_arcmin * ARCMIN)
        for discs in iterate_discs(geometry, rotate(self.directions, "equatorial", geometry.frame), radius, CPU):
            good[discs.pixels[discs.chord < float(chord(np.array(radius_arcmin * ARCMIN)))].numpy()] = False
        return good[:-1]


def galactic_mask(geometry: Geometry, cut_deg: float) -> Array:
    """True farther than `cut_deg` from the Galactic plane."""
    rings = geometry if geometry.frame == "galactic" else healpix(512, "galactic")
    return resample(np.repeat(np.abs(90 - np.degrees(rings.theta)) >= cut_deg, rings.length), rings, geometry)
