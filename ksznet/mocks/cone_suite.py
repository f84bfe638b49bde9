"""Surveys of evolving light cones to train on: galaxies as targets, photometric redshifts, and dense samples."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ksznet.catalog import Catalog
from ksznet.mocks.box import BoxRecipe, Snapshot
from ksznet.mocks.cone_survey import ConeSurvey
from ksznet.mocks.population import Population
from ksznet.mocks.suite import Universe, draw_footprint, log_uniform
from ksznet.mocks.universe import Mock
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.velocity.coverage import beyond_the_galaxy
from ksznet.velocity.linear import linear_velocities
from ksznet.velocity.selection import Selection
from ksznet.velocity.volume import Volume, survey_volume


class _Kind(NamedTuple):
    """What the targets are, and whether "none", "some" or "all" of the galaxies and of the halos are photometric."""

    targets: str
    galaxies: str = "none"
    halos: str = "none"


# The draws take turns at these. "groups" are the halos that hold a galaxy, and "bare halos" have no central one.
_KINDS = (
    _Kind("galaxies"),
    _Kind("bare halos", halos="all"),
    _Kind("galaxies", galaxies="all"),
    _Kind("clusters", halos="some"),
    _Kind("galaxies"),
    _Kind("galaxies", galaxies="some"),
    _Kind("bare halos", halos="all"),
    _Kind("clusters", galaxies="all", halos="some"),
    _Kind("galaxies"),
    _Kind("clusters", galaxies="some", halos="some"),
)
_LOCAL_KINDS = (_Kind("groups"), _Kind("galaxies"))
_LOCAL_REDSHIFT = 0.1  # below it, a survey is limited by flux, covers most of the sky, and is spectroscopic
_MOST_TARGETS = 25_000  # so that no draw outweighs the others
# One observer has few structures close by. So many small draws teach more than a few large ones.
_MOST_LOCAL_TARGETS = 8_000
_LOCAL_DRAWS = 2  # for each that a distant universe gets
_FLOW_SHELLS = 8  # with equally many targets; each is then thinner than the flows' coherence length
_SIGMA_Z = (0.004, 0.035)  # over 1 + z


@dataclass(frozen=True)
class _Errors:
    """σ_z = `sigma_z` (1 + z), with a lognormal `scatter`, for a random `share` and for all south of `border` [deg]."""

    sigma_z: float
    scatter: float
    share: float
    border: float

    def __call__(self, objects: Catalog, rng: np.random.Generator) -> Array:
        is_photometric = (rng.random(len(objects)) < self.share) | (objects.dec < self.border)
        return is_photometric * self.sigma_z * (1 + objects.z) * rng.lognormal(0, self.scatter, len(objects))


def cone_draws_of(universe: Universe, draws: int) -> int:
    """How many surveys to draw from a universe, if a distant one gets `draws`."""
    return draws * _LOCAL_DRAWS if universe.redshift < _LOCAL_REDSHIFT else draws


def training_cone(mock: Mock, universe: Universe, draw: int) -> Volume:
    """A `cone_volume` as a model learns from it: `without_hidden_flow`."""
    return without_hidden_flow(cone_volume(mock, universe, draw))


def cone_volume(mock: Mock, universe: Universe, draw: int) -> Volume:
    """The `draw`-th survey of a universe, with a random footprint, n(z) and kind of galaxy."""
    rng = mock.rng("cones", universe, draw)
    mock = universe.applied_to(mock)
    snapshot = _snapshot(mock.seed, mock.recipe, mock.cosmology)
    is_local = universe.redshift < _LOCAL_REDSHIFT
    kinds = _LOCAL_KINDS if is_local else _KINDS
    kind = kinds[draw % len(kinds)]

    selection = _flux_limited(mock.cosmology, rng) if is_local else _draw_selection(snapshot, rng)
    galaxy_errors = _draw_errors(kind.galaxies, selection, rng)
    halo_errors = _draw_errors(kind.halos, selection, rng)
    largest = max(errors.sigma_z if errors else 0.0 for errors in (galaxy_errors, halo_errors))
    survey = ConeSurvey.of(snapshot, [selection], rng, largest)
    (galaxies,) = survey.galaxies(_draw_population(is_local, rng), rng, galaxy_errors)

    targets = galaxies
    if kind.targets != "galaxies":
        targets, galaxies = _draw_halos(kind.targets, survey, galaxies, halo_errors, rng)
    volume = survey_volume([galaxies], [selection.refitted(galaxies)], targets, galaxy_targets=targets is galaxies)
    if not volume.galaxy_targets:
        miscentring = log_uniform(0.01, 0.2, rng)  # Mpc/h along each axis
        volume = replace(volume, clusters=rng.normal(volume.clusters, miscentring))
    volume = volume.select(volume.observed)
    if is_local:
        return volume.select(_nearer_first(volume, rng)[:_MOST_LOCAL_TARGETS])
    return volume.select(rng.permutation(len(volume))[:_MOST_TARGETS])


def without_hidden_flow(volume: Volume) -> Volume:
    """A survey whose true velocities lack the radial flow that its galaxies cannot show.

    A survey's n(z) is measured from its own galaxies, which hides every flow that a whole shell shares. A network would
    learn each mock's hidden flow by heart, and then add it to other surveys. So the truth becomes

        v − ⟨v − v_linear⟩(r),

    where the mean is over the targets around the distance r.
    """
    distance = np.linalg.norm(volume.clusters - volume.observer, axis=1)
    target_distance = distance[volume.rows]
    residual = np.asarray(volume.v_true) - linear_velocities(volume)
    shells = np.array_split(np.argsort(target_distance), min(_FLOW_SHELLS, len(volume)))
    radii = [target_distance[rows].mean() for rows in shells]
    hidden = [residual[rows].mean() for rows in shells]
    return replace(volume, velocities=np.asarray(volume.velocities) - np.interp(distance, radii, hidden))


def _nearer_first(volume: Volume, rng: np.random.Generator) -> Array:
    """The targets in a random order that favours the few near the observer, where n̄ is steepest."""
    distance = np.linalg.norm(volume.targets - volume.observer, axis=1)
    return np.argsort(distance * rng.random(len(volume)))


@lru_cache(maxsize=1)
def _snapshot(seed: int, recipe: BoxRecipe, cosmology: Cosmology) -> Snapshot:
    """A universe's draws follow one another, and share its box."""
    return Mock(seed, cosmology, recipe).snapshot(f"cones {recipe} {cosmology}")


def _draw_selection(snapshot: Snapshot, rng: np.random.Generator) -> Selection:
    """A survey of about the box's size at the box's redshift, with up to as many galaxies as that has halos."""
    size = snapshot.recipe.size
    cosmology = snapshot.cosmology
    distance = float(cosmology.distance(snapshot.recipe.redshift))
    depth = min(200 + 0.4 * size, distance)  # Mpc/h
    width = 300 + 0.55 * size
    z = cosmology.redshift(distance + depth * np.linspace(-0.5, 0.5, 5))
    shape = rng.uniform([0.2, 0.7, 0.7, 0.4, 0.1], [1, 1, 1, 1, 0.8])
    density = len(snapshot.halos) / size**3 * log_uniform(0.2, 1.2, rng)
    footprint = draw_footprint(np.degrees(width / distance) ** 2, rng)
    return Selection.from_table(footprint, np.column_stack([z, density * shape / shape.max()]), cosmology)


def _flux_limited(cosmology: Cosmology, rng: np.random.Generator) -> Selection:
    """n̄ = A x^−0.8 exp(−x^1.5) with x = r / r₀. For 2MRS, A is 0.013 (h/Mpc)³ and r₀ is 80 Mpc/h."""
    x = np.geomspace(0.05, 3, 40)
    density = log_uniform(0.006, 0.02, rng) * x**-0.8 * np.exp(-(x**1.5))
    z = cosmology.redshift(x * rng.uniform(65, 110))
    return Selection.from_table(beyond_the_galaxy(rng.uniform(4, 15)), np.column_stack([z, density]), cosmology)


def _draw_population(is_local: bool, rng: np.random.Generator) -> Population:
    """Galaxies above a luminosity, or a sample chosen by colour, which may be less clustered for its density."""
    by_colour = not is_local and rng.random() < 0.6
    return Population(
        clustering=((0.0, rng.uniform(0.85, 1.7)),) if by_colour else (),
        satellite_fraction=rng.uniform(0.15, 0.35) if is_local else log_uniform(0.06, 0.28, rng),
        width=rng.uniform(0.2, 0.55),
        satellite_slope=rng.uniform(0.85, 1.2),
        orbit_speed=rng.uniform(0.75, 1.15),
    )


def _draw_errors(amount: str, selection: Selection, rng: np.random.Generator) -> _Errors | None:
    """Where only some redshifts are photometric, spectroscopy may also miss the south of the footprint."""
    if amount == "none":
        return None
    declinations = np.degrees(np.arcsin(selection.footprint[:, 2]))
    return _Errors(
        sigma_z=rng.uniform(*_SIGMA_Z),
        scatter=float(rng.choice([0.0, 0.3])),
        share=1.0 if amount == "all" else rng.uniform(0.3, 0.9),
        border=rng.choice([-90.0, np.quantile(declinations, rng.uniform(0.1, 0.6))]),
    )


def _draw_halos(
    kind: str, survey: ConeSurvey, galaxies: Catalog, errors: _Errors | None, rng: np.random.Generator
) -> tuple[Catalog, Catalog]:
    """The targets, and the galaxies that remain."""
    if kind == "groups":
        halos = survey.halos(0.0, rng, errors)
        return replace(halos, m500=None).select(np.isin(halos["host"], galaxies["host"])), galaxies

    # The heaviest share of the halos. Their M500 is about half of their M200m.
    share = log_uniform(0.05, 0.25, rng) if kind == "clusters" else log_uniform(0.1, 0.8, rng)
    halos = survey.halos(float(np.quantile(np.asarray(survey.cone.halos.mass), 1 - share)) / 2, rng, errors)
    if kind == "clusters":
        mass = np.asarray(halos.m500) * 10 ** rng.normal(0, rng.uniform(0.1, 0.25), len(halos))
        return replace(halos, m500=mass if rng.random() < 0.5 else None), galaxies

    # Either the halos with a central galaxy go, or those galaxies do.
    if share > 0.25:
        return halos.select(~np.isin(halos["host"], galaxies["host"][galaxies["central"]])), galaxies
    return halos, galaxies.select(~(galaxies["central"] & np.isin(galaxies["host"], halos["host"])))
