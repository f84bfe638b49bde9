"""A high-resolution kSZ sky, and a telescope like the Simons Observatory to observe it."""

from dataclasses import dataclass, replace

import healpy as hp
import numpy as np

from ksznet.catalog import Box, Catalog, Points
from ksznet.mocks.box import BoxRecipe
from ksznet.mocks.lightcone import light_cone
from ksznet.mocks.sky import ClusterGas, cmb_map, white_noise
from ksznet.physics.constants import ARCMIN, Array
from ksznet.physics.cosmology import Cosmology
from ksznet.physics.gas import BetaProfile, GnfwProfile, integrated_tau, ksz_temperature
from ksznet.physics.theory import cmb_spectrum, to_m500
from ksznet.sky.geometry import Geometry
from ksznet.sky.maps import Beam, SkyMap
from ksznet.sky.modes import Modes
from ksznet.sky.paint import Stamps

_NEAREST_Z = 0.03  # closer halos would each fill degrees of sky
_ENVELOPE, _ENVELOPE_RADIUS = BetaProfile(extent=1.0, beta=0.6, core=0.15), 2.0  # r^−1.8, out to 2 comoving Mpc/h


@dataclass(frozen=True)
class GasPhysics:
    """f_gas = `f_gas` × (M500 / 10¹⁴ Msun/h)^`slope`, with lognormal `scatter`, in a generalised NFW profile.

    Diffuse gas has two parts. Around each halo, `envelope_mass` [Msun/h] falls off as the halo–matter correlation does,
    and moves with the halo. The rest is a Gaussian field with the flat spectrum D_ℓ = `diffuse_uk2`.
    """

    f_gas: float
    slope: float
    scatter: float
    profile: GnfwProfile
    envelope_mass: float
    diffuse_uk2: float

    def draw(self, halos: Catalog, rng: np.random.Generator) -> ClusterGas:
        mean = self.f_gas * (np.minimum(halos.require("m500"), 1e15) / 1e14) ** self.slope
        return ClusterGas(halos, self.profile, mean * rng.lognormal(-(self.scatter**2) / 2, self.scatter, len(halos)))

    def diffuse(self, halos: Catalog, like: SkyMap, rng: np.random.Generator) -> Array:
        """The kSZ map of the diffuse gas."""
        geometry, cosmology = like.geometry, halos.cosmology
        flux = ksz_temperature(integrated_tau(np.array(self.envelope_mass), halos.z, cosmology), halos.require("v_los"))
        envelopes = Stamps.of_gas(_ENVELOPE, _ENVELOPE_RADIUS / cosmology.distance(halos.z), like)
        modes = Modes.of(geometry)
        ell = np.maximum(modes.ell, 200)  # bulk flows cancel along the line of sight, so the power levels off
        field = modes.filter(white_noise(geometry, 1 / ARCMIN, rng), np.sqrt(2 * np.pi * self.diffuse_uk2) / ell)
        return field + envelopes.paint(geometry, geometry.locate(halos), flux)


# They stand in for the paper's two simulations. The second has a quarter more gas, and holds it a little more tightly.
GAS_MODELS = {
    "fiducial": GasPhysics(0.085, 0.1, 0.2, GnfwProfile(extent=4.0), 6.6e12, 0.15),
    "rich": GasPhysics(0.106, 0.08, 0.25, GnfwProfile(extent=4.0, scale=0.7), 8.2e12, 0.25),
}


def halo_cone(
    halos: Points,
    recipe: BoxRecipe,
    cosmology: Cosmology,
    geometry: Geometry,
    z_max: float,
    min_m500: float,
    rng: np.random.Generator,
) -> Catalog:
    """The halos above `min_m500` on the pixels of `geometry`, out to `z_max`."""
    m500 = to_m500(np.asarray(halos.mass), recipe.redshift, cosmology)
    heavy = replace(halos, mass=m500).select(m500 > min_m500)
    centres = np.array(hp.pix2vec(128, np.arange(12 * 128**2))).T
    footprint = np.zeros(len(centres))
    inside = np.flatnonzero(geometry.pixels(centres) >= 0)
    footprint[inside] = footprint[hp.get_all_neighbours(128, inside)] = 1
    near, far = cosmology.distance([_NEAREST_Z, z_max])
    box = Box(recipe.size, recipe.redshift, cosmology, heavy, heavy)
    cone = light_cone(box, heavy, footprint, (near, far), rng.uniform(0, recipe.size, 3))
    return cone.select(geometry.pixels(cone.directions) >= 0)


@dataclass(frozen=True)
class Telescope:
    """The defaults are the Simons Observatory's at 145 GHz."""

    beam_arcmin: float = 1.4
    noise_uk_arcmin: float = 6.3

    def smooth(self, sky: SkyMap) -> SkyMap:
        """A pure sky through the beam."""
        modes, beam = Modes.of(sky.geometry), Beam(self.beam_arcmin)
        return SkyMap(sky.geometry, modes.filter(sky.values, beam(modes.ell)), sky.good, beam)

    def contaminants(self, like: SkyMap, cosmology: Cosmology, rng: np.random.Generator) -> dict[str, Array]:
        """One draw of the "noise" and of the "cmb"."""
        return {"noise": white_noise(like.geometry, self.noise_uk_arcmin, rng), "cmb": cmb_map(like, cosmology, rng)}

    def spectrum(self, ell: Array, like: SkyMap, cosmology: Cosmology) -> Array:
        """The C_ℓ of both together."""
        return cmb_spectrum(ell[-1], cosmology) * like.response(ell) ** 2 + (self.noise_uk_arcmin * ARCMIN) ** 2
