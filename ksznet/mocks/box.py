"""A simulated box, from parameters to galaxies and clusters."""

from dataclasses import dataclass, replace

import numpy as np

from ksznet.catalog import Box, Points
from ksznet.limits import require_memory
from ksznet.mocks.galaxies import Occupation, populate
from ksznet.mocks.halos import find_halos
from ksznet.mocks.nbody import evolve, linear_field
from ksznet.physics.cosmology import Cosmology
from ksznet.physics.theory import to_m500
from ksznet.velocity.mesh import Mesh


@dataclass(frozen=True)
class BoxRecipe:
    """`mesh`³ particles in `size` Mpc/h, with halos down to M200m = `min_halo_mass`."""

    size: float = 1000.0
    mesh: int = 256
    steps: int = 7
    redshift: float = 0.47
    min_halo_mass: float = 6e12


def simulate_halos(recipe: BoxRecipe, cosmology: Cosmology, rng: np.random.Generator) -> Points:
    """Run the N-body box and return its halos, heaviest first, with masses M200m."""
    mesh = Mesh.cubic(recipe.size, recipe.mesh)
    require_memory(80 * mesh.n_nodes, f"an N-body box of {recipe.mesh}³ particles", "lower mock.box.mesh")
    linear = linear_field(mesh, cosmology, rng)
    particles = evolve(mesh, linear, recipe.redshift, cosmology, recipe.steps)
    return find_halos(mesh, linear, particles, recipe.min_halo_mass, recipe.redshift, cosmology)


def observe_box(
    halos: Points,
    recipe: BoxRecipe,
    cosmology: Cosmology,
    rng: np.random.Generator,
    occupation: Occupation = Occupation(),
    min_m500: float = 10**13.5,
) -> Box:
    """Fill the halos with galaxies, and keep those above `min_m500` as clusters, with masses M500."""
    galaxies = populate(halos, occupation, recipe.size, recipe.redshift, cosmology, rng)
    m500 = to_m500(np.asarray(halos.mass), recipe.redshift, cosmology)
    return Box(recipe.size, recipe.redshift, cosmology, galaxies, replace(halos, mass=m500).select(m500 > min_m500))
