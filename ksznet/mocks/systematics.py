"""Errors that a real cluster catalogue has: wrong centres and wrong masses."""

from dataclasses import replace

import numpy as np

from ksznet.catalog import Catalog, local_frames, sky_angles
from ksznet.physics.constants import Array

# Saro et al. (2015): 63% of the centres scatter by 0.07 Mpc/h, and the others by 0.25 Mpc/h (physical).
_WELL_CENTRED = 0.63
_NARROW_SIGMA = 0.07
_WIDE_SIGMA = 0.25


def displace(catalog: Catalog, offsets: Array) -> Catalog:
    """The catalogue with each object moved by (east, north) radians."""
    frames = local_frames(catalog.directions)
    east_and_north = frames[:, :2]
    outward = frames[:, 2]
    ra, dec = sky_angles(outward + np.einsum("ij,ijk->ik", offsets, east_and_north))
    return replace(catalog, ra=ra, dec=dec)


def miscentre(catalog: Catalog, rng: np.random.Generator) -> Catalog:
    """Centres as the brightest galaxy gives them."""
    sigma = np.where(rng.random(len(catalog)) < _WELL_CENTRED, _NARROW_SIGMA, _WIDE_SIGMA)
    angle = sigma / catalog.cosmology.angular_distance(catalog.z)
    return displace(catalog, angle[:, None] * rng.standard_normal((len(catalog), 2)))


def scatter_masses(catalog: Catalog, sigma: float, rng: np.random.Generator) -> Catalog:
    """Masses with a Gaussian error of `sigma` in ln M."""
    return replace(catalog, m500=catalog.require("m500") * rng.lognormal(0, sigma, len(catalog)))
