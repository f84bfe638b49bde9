"""Many kinds of tracers in many universes, so that a model trained on them is safe on another simulator's data."""

from dataclasses import dataclass, replace

import numpy as np

from ksznet.catalog import Box, Points
from ksznet.mocks.box import BoxRecipe, observe_box
from ksznet.mocks.galaxies import Occupation
from ksznet.mocks.lightcone import cap
from ksznet.physics.cosmology import Cosmology
from ksznet.velocity.selection import Selection


@dataclass(frozen=True)
class Universe:
    """`size` is a share of the usual box's side: a smaller box resolves the lighter halos of high redshift."""

    omega_m: float
    sigma8: float
    h: float
    redshift: float
    size: float

    def build(self, recipe: BoxRecipe) -> tuple[BoxRecipe, Cosmology]:
        lightest = recipe.min_halo_mass * self.size**3 * self.omega_m / Cosmology.omega_m
        recipe = replace(recipe, size=self.size * recipe.size, redshift=self.redshift, min_halo_mass=lightest)
        return recipe, Cosmology(self.omega_m, self.h, sigma8=self.sigma8)


def draw_halo_sample(halos: Points, recipe: BoxRecipe, cosmology: Cosmology, rng: np.random.Generator) -> Box:
    """The heaviest halos, as both tracers and targets: what a simulator's catalogue holds."""
    count = int(_log_uniform(min(2500, len(halos) / 2), 0.8 * len(halos), rng))
    mass = np.asarray(halos.mass) * 10 ** rng.normal(0, rng.uniform(0, 0.15), len(halos))
    sample = replace(halos, mass=mass).select(np.argsort(-mass)[:count])
    return Box(recipe.size, recipe.redshift, cosmology, sample, sample)


def draw_galaxy_sample(halos: Points, recipe: BoxRecipe, cosmology: Cosmology, rng: np.random.Generator) -> Box:
    """Galaxies of a random density and occupation, around clusters above a random mass."""
    available = len(halos) / recipe.size**3
    occupation = Occupation(available * _log_uniform(0.2, 0.9, rng), rng.uniform(0.25, 0.5), _log_uniform(6, 16, rng))
    box = observe_box(halos, recipe, cosmology, rng, occupation, min_m500=0)
    return replace(box, clusters=box.clusters.select(slice(int(len(halos) * _log_uniform(0.02, 0.09, rng)))))


def draw_selection(box: Box, rng: np.random.Generator) -> tuple[Selection, tuple[float, float]]:
    """A footprint of a few caps with holes, an n(z) around the box's redshift, and a range for the clusters."""
    ra, dec = rng.uniform(0, 360), rng.uniform(-30, 30)
    z = max(box.redshift, 0.35) + np.array([-0.27, -0.18, -0.05, 0.08, 0.16])
    area = 3000 * (0.47 / max(box.redshift, 0.47)) ** 1.5
    footprint = np.max(
        [cap(area * rng.uniform(0.3, 0.7), *rng.normal([ra, dec], 14 * (area / 3000) ** 0.5)) for _ in range(3)], axis=0
    )
    for _ in range(4):
        footprint *= 1 - cap(rng.uniform(2, 30), *rng.normal([ra, dec], 18))
    shape = rng.uniform([0.1, 0.55, 0.75, 0.55, 0.03], [1, 1, 1, 1, 0.6])
    n_of_z = np.column_stack([z, shape / shape.max() * len(box.tracers) / box.size**3])
    return Selection.from_table(footprint, n_of_z, box.cosmology), (
        z[0] + rng.uniform(0, 0.08),
        z[-1] - rng.uniform(0.02, 0.1),
    )


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
