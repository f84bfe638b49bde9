"""Many kinds of tracers in many universes, so that a model trained on them is safe on another simulator's data."""

from dataclasses import dataclass, replace

import numpy as np

from ksznet.catalog import Box, Points
from ksznet.mocks.box import observe_box
from ksznet.mocks.galaxies import Occupation
from ksznet.mocks.lightcone import cap, observe_survey
from ksznet.mocks.universe import Mock
from ksznet.physics.cosmology import Cosmology
from ksznet.velocity.selection import Selection
from ksznet.velocity.volume import Volume, box_volume, survey_volume

_KINDS = ("galaxies", "halos", "survey", "halos", "galaxies", "halos")  # the draws take turns at these
_SURVEY_REDSHIFTS = (0.2, 1.1)  # where a box can fill a survey like today's
_MOST_TARGETS = 10_000  # so that no draw outweighs the others
_WITHOUT_MASSES = 0.25  # the share of the draws that teach a model to do without the clusters' masses
_SURVEY_AREA = 3000.0  # deg², at the redshift below; a deeper survey is narrower, to keep its mesh small
_SURVEY_REDSHIFT = 0.47


@dataclass(frozen=True)
class Universe:
    """`size` is a share of the usual box's side: a smaller box resolves the lighter halos of high redshift."""

    omega_m: float
    sigma8: float
    h: float
    redshift: float
    size: float

    def applied_to(self, mock: Mock) -> Mock:
        """`mock` with this cosmology, redshift and size. Its lightest halo keeps its number of particles."""
        lightest = mock.recipe.min_halo_mass * self.size**3 * self.omega_m / Cosmology.omega_m
        recipe = replace(mock.recipe, size=self.size * mock.recipe.size, redshift=self.redshift, min_halo_mass=lightest)
        return replace(mock, recipe=recipe, cosmology=Cosmology(self.omega_m, self.h, sigma8=self.sigma8))


def suite_volume(mock: Mock, universe: Universe, draw: int, redshift_space: bool) -> Volume:
    """The `draw`-th sample from a universe. Draws take turns at galaxies in the box, bare halos, and a survey."""
    rng = mock.rng("suite", universe, draw)
    mock = universe.applied_to(mock)
    halos = mock.halos(f"suite {universe}")
    kind = _KINDS[draw % len(_KINDS)]
    box = _draw_halos(halos, mock, rng) if kind == "halos" else _draw_galaxies(halos, mock, rng)
    if kind == "survey" and redshift_space and _SURVEY_REDSHIFTS[0] < universe.redshift < _SURVEY_REDSHIFTS[1]:
        volume = _draw_survey(box, rng)
    else:
        volume = box_volume(box, redshift_space, axis=int(rng.integers(3)))

    scatter_dex = 0.0 if kind == "halos" else rng.uniform(0.1, 0.25)
    mass = np.asarray(volume.mass) * 10 ** rng.normal(0, scatter_dex, len(volume.clusters))
    # Users seldom state σ8, so half of the volumes come with the default one.
    stated = replace(mock.cosmology, sigma8=float(rng.choice([mock.cosmology.sigma8, Cosmology.sigma8])))
    has_masses = rng.random() >= _WITHOUT_MASSES
    volume = replace(volume, mass=mass if has_masses else None, cosmology=stated)
    return volume.select(rng.permutation(len(volume))[:_MOST_TARGETS])


def _draw_halos(halos: Points, mock: Mock, rng: np.random.Generator) -> Box:
    """The heaviest halos, as both tracers and targets: what a simulator's catalogue holds."""
    count = int(log_uniform(min(2500, len(halos) / 2), 0.8 * len(halos), rng))
    scatter_dex = rng.uniform(0, 0.15)
    mass = np.asarray(halos.mass) * 10 ** rng.normal(0, scatter_dex, len(halos))
    sample = replace(halos, mass=mass).select(np.argsort(-mass)[:count])
    return Box(mock.recipe.size, mock.recipe.redshift, mock.cosmology, tracers=sample, clusters=sample)


def _draw_galaxies(halos: Points, mock: Mock, rng: np.random.Generator) -> Box:
    """Galaxies of a random density and occupation, around clusters above a random mass."""
    halo_density = len(halos) / mock.recipe.size**3
    occupation = Occupation(
        density=halo_density * log_uniform(0.2, 0.9, rng),
        width=rng.uniform(0.25, 0.5),
        satellite_ratio=log_uniform(6, 16, rng),
    )
    box = observe_box(halos, mock.recipe, mock.cosmology, rng, occupation, min_m500=0)
    n_clusters = int(len(halos) * log_uniform(0.02, 0.09, rng))
    return replace(box, clusters=box.clusters.select(slice(n_clusters)))


def _draw_survey(box: Box, rng: np.random.Generator) -> Volume:
    """A survey with a random footprint, and a random n(z) around the box's redshift."""
    area = _SURVEY_AREA * (_SURVEY_REDSHIFT / max(box.redshift, _SURVEY_REDSHIFT)) ** 1.5
    footprint = draw_footprint(area, rng)
    z = max(box.redshift, 0.35) + np.array([-0.27, -0.18, -0.05, 0.08, 0.16])
    shape = rng.uniform([0.1, 0.55, 0.75, 0.55, 0.03], [1, 1, 1, 1, 0.6])  # highest near the middle
    density = shape / shape.max() * len(box.tracers) / box.size**3
    selection = Selection.from_table(footprint, np.column_stack([z, density]), box.cosmology)
    cluster_z_range = (z[0] + rng.uniform(0, 0.08), z[-1] - rng.uniform(0.02, 0.1))

    (galaxies,), clusters = observe_survey(box, [selection], cluster_z_range, rng)
    volume = survey_volume([galaxies], [selection.refitted(galaxies)], clusters)
    return volume.select(volume.observed)


def draw_footprint(area: float, rng: np.random.Generator) -> np.ndarray:
    """Three overlapping caps that cover about `area` deg², with four holes."""
    centre = [rng.uniform(0, 360), rng.uniform(-30, 30)]
    spread_deg = 14 * (area / _SURVEY_AREA) ** 0.5
    caps = [cap(area * rng.uniform(0.3, 0.7), *rng.normal(centre, spread_deg)) for _ in range(3)]
    footprint = np.max(caps, axis=0)
    for _ in range(4):
        footprint *= 1 - cap(rng.uniform(2, 30), *rng.normal(centre, 18))
    return footprint


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    """A number whose logarithm is uniform between those of `low` and `high`."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
