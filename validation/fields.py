"""Fields of N-body halos that share no volume, and their skies as ACT would see them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

import ksznet
from ksznet.catalog import Catalog, Points, sky_angles
from ksznet.mocks.box import BoxRecipe, with_m500_above
from ksznet.mocks.dust import DustyGalaxies
from ksznet.mocks.gas import GAS_MODELS
from ksznet.mocks.instruments import ACT_DR5
from ksznet.physics.constants import ARCMIN
from ksznet.physics.theory import cmb_spectrum
from ksznet.sky.modes import Modes
from validation.common import CACHE

SEED = 151  # development used 0 and 101
COSMOLOGY = ksznet.Cosmology()
RECIPE = BoxRecipe(size=1200.0, min_halo_mass=1.5e13)
N_BOXES = 4
Z_RANGE = (0.35, 0.6)  # 590 Mpc/h deep, so that two fields fit in a box one behind the other
BAND = ACT_DR5.band(150)


@cache
def box(number: int) -> Points:
    """The halos of one box, with masses M500."""
    halos = ksznet.Mock(SEED, recipe=RECIPE, cache=CACHE).halos(f"momentum {number}")
    return with_m500_above(0, halos, RECIPE.redshift, COSMOLOGY)


def fields(across: int, min_m500: float = 0.0, axis: int = 0) -> Iterator[Catalog]:
    """Square fields in redshift space, `across` × `across` × 2 from each box, which is seen along its `axis`."""
    near, far = COSMOLOGY.distance(Z_RANGE)
    half_side = side_deg(across) / 2
    width = RECIPE.size / across
    for number in range(N_BOXES):
        halos = box(number).select(box(number).mass > min_m500)
        turned = np.roll([0, 1, 2], -axis)
        halos = replace(halos, positions=halos.positions[:, turned], velocities=halos.velocities[:, turned])
        for cell in product(range(2), range(across), range(across)):
            centre = (np.array(cell) + 0.5) * [RECIPE.size / 2, width, width]
            positions = (halos.positions - centre + RECIPE.size / 2) % RECIPE.size - RECIPE.size / 2
            rows = np.flatnonzero(np.all(np.abs(positions[:, 1:]) < width / 2, axis=1))
            positions = positions[rows] + [(near + far) / 2, 0, 0]
            distance = np.linalg.norm(positions, axis=1)
            v_los = np.sum(halos.velocities[rows] * positions, axis=1) / distance
            z = COSMOLOGY.redshift(distance + v_los / COSMOLOGY.conformal_hubble(RECIPE.redshift))
            ra, dec = sky_angles(positions)
            field = Catalog((ra + half_side) % 360, dec, z, COSMOLOGY, m500=halos.mass[rows], v_los=v_los)
            yield field.select((field.ra < 2 * half_side) & (np.abs(dec) < half_side))


def side_deg(across: int) -> float:
    """The side of a field whose far end is as wide as a box over `across`."""
    return float(2 * np.degrees(np.arctan(RECIPE.size / across / 2 / COSMOLOGY.distance(Z_RANGE[1]))))


def sample(halos: Catalog, min_m500: float) -> Catalog:
    """The halos that a cluster catalogue would hold."""
    return halos.select((halos.m500 > min_m500) & (halos.z > Z_RANGE[0]) & (halos.z < Z_RANGE[1]))


@dataclass(frozen=True)
class Sky:
    """A field at 150 GHz: its kSZ alone, and `rest`, which holds thermal SZ, dust, the CMB and uneven noise."""

    ksz: ksznet.SkyMap
    rest: ksznet.SkyMap

    @classmethod
    def draw(cls, halos: Catalog, side: float, rng: np.random.Generator) -> Sky:
        geometry = ksznet.equatorial_band(side / 2 + 0.1, 0.5, side)
        gas = GAS_MODELS["fiducial"].halo_gas(halos, rng)
        ksz = BAND.see([ksznet.KineticSz(gas)], geometry)
        foregrounds = BAND.see([ksznet.ThermalSz(gas), DustyGalaxies.draw(halos, rng)], geometry)
        modes = Modes.of(geometry)
        amplitudes = np.sqrt(cmb_spectrum(modes.lmax, COSMOLOGY)) * ksz.response(modes.ell)
        cmb = modes.filter(ksznet.white_noise(geometry, 1 / ARCMIN, rng), amplitudes)
        return cls(ksz, ksz.with_values(foregrounds.values + cmb + BAND.noise(geometry, rng)))

    def observed(self, signal: float, halves_rng: np.random.Generator | None = None) -> ksznet.Observation:
        """The sky with `signal` times its kSZ, with its depth, and with half maps if there is a generator for them."""
        sky = replace(self.rest, values=self.rest.values + np.float32(signal) * self.ksz.values)
        halves = () if halves_rng is None else BAND.halves(sky, halves_rng)
        return ksznet.Observation(sky, depth=BAND.inverse_variance(sky.geometry), halves=halves)
