"""Making a survey's twin: matching its clustering, running the model on it, and calibrating the model there."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ksznet.analysis.twin.calibration import Calibration, Trials
from ksznet.analysis.twin.clustering import Amplitude, Clustering, measure_clustering
from ksznet.analysis.twin.likeness import Likeness
from ksznet.errors import InputError
from ksznet.io.results import HIDDEN, INLINE
from ksznet.mocks.box import BoxRecipe, Snapshot
from ksznet.mocks.cone_survey import ConeSurvey
from ksznet.mocks.population import Population
from ksznet.mocks.universe import Mock
from ksznet.models.base import VelocityModel
from ksznet.physics.constants import Array
from ksznet.velocity.survey import Survey

log = logging.getLogger(__name__)
Boxes = Callable[[Mock, str], Snapshot]
_SLICES = 3  # in distance, each with its own bias
_TRIALS = 3  # at matching the clustering
_CLOSE_ENOUGH = 0.03  # in the bias. Every model divides by the bias that it finds, so what is left hardly matters.
_USUAL_OFFSET = 0.25  # in the power: how far the first guess usually is from the data's, overall and in one slice
_WORST_MATCH = 1.25  # in the bias
_SIGNIFICANT = 3.0  # σ
_MOST_TARGETS = 30_000
_MOST_BOXES = 3
_MOST_NODES = 40e6  # of all views' meshes together, after which a large survey gets no further view


@dataclass(frozen=True)
class TwinRecipe:
    """How a twin is made.

    Args:
        box: The N-body box. Its redshift is replaced by the targets'.
        satellite_fractions: The least and the greatest share of satellites that the galaxies may have. The twin is
            made with both, and their difference enters the calibration's error.
        precision: The twin is observed from further places until its own noise in the slope is below this.
        views: The most places that it is observed from.
        seed: Decides every draw. Its streams are apart from those of every training and test mock.
    """

    box: BoxRecipe = field(default_factory=BoxRecipe)
    satellite_fractions: tuple[float, float] = (0.06, 0.24)
    precision: float = 0.015
    views: int = 6
    seed: int = 0


@dataclass(frozen=True)
class Twin:
    """A model's calibration for one survey, and the evidence that the mock behind it was like that survey.

    Args:
        calibration: The slope, r, v_rms and the errors.
        targets: "galaxies" or "halos".
        views: The mock surveys that the calibration rests on, each with every satellite fraction.
        bias_ratio: The twin's bias over the data's.
        data: The data's n(z) and power.
        mock: The twin's.
    """

    calibration: Calibration = field(metadata=INLINE)
    targets: str
    views: int
    bias_ratio: float
    data: Clustering = field(metadata=HIDDEN)
    mock: Clustering = field(metadata=HIDDEN)

    @property
    def summary(self) -> str:
        """The calibration in a sentence."""
        found = self.calibration
        return (
            f"On a mock like this survey, with {self.targets} as its targets, the model has r = {found.r:.2f} and a "
            f"slope of {found.slope:.2f} ± {found.slope * found.error:.2f}, which the velocities now include. "
            "That assumes the cosmology's fσ8."
        )


def make_twin(
    model: VelocityModel, survey: Survey, recipe: TwinRecipe | None = None, boxes: Boxes = Mock.snapshot
) -> Twin:
    """Calibrate a model for a survey, on a mock with its footprint, n(z), clustering, redshift errors and targets.

    The mock has the survey's cosmology, so the calibration assumes that cosmology's fσ8.

    Args:
        model: Any model that predicts from galaxies.
        survey: The data.
        recipe: How the twin is made.
        boxes: Simulates the N-body box of a name. To share the boxes between twins, give one that remembers them.

    Returns:
        The twin. `twin.calibration.catalogue` calibrates the model's prediction for the data.

    Raises:
        InputError: If no population of halos clusters as the galaxies do.
    """
    recipe = recipe or TwinRecipe()
    box = replace(recipe.box, redshift=round(survey.volume.redshift, 1), fixed_amplitudes=True)
    mock = Mock(recipe.seed, survey.targets.cosmology, box)
    likeness = Likeness(survey)
    edges = _slice_edges(survey)
    data = measure_clustering(survey, edges, mock.rng("twin", "halves"))

    parts: list[Trials] = []
    for number, view in enumerate(_views(likeness, mock, recipe.views, boxes)):
        if number == 0:
            population, matched = _match(likeness, view, data, sum(recipe.satellite_fractions) / 2, mock)
        log.info("Calibrating on the twin, view %d", number + 1)
        for variant, fraction in enumerate(sorted(set(recipe.satellite_fractions))):
            rng = mock.rng("twin", "survey", number)  # the variants share what draws they can
            twin = likeness.galaxies(view, replace(population, satellite_fraction=fraction), rng)
            parts.append(_try_model(model, likeness.with_targets(view, twin, rng), number, variant))
        slope, error = Trials.joined(parts).slope()
        if error < recipe.precision * slope or (number + 1) * survey.volume.mesh.n_nodes > _MOST_NODES:
            break
    return _twin(Trials.joined(parts), survey, data, matched, views=number + 1)


def given_twin(model: VelocityModel, survey: Survey, mock: Survey) -> Twin:
    """Calibrate a model for a survey on the user's own mock of it.

    Args:
        model: Any model that predicts from galaxies.
        survey: The data.
        mock: A survey like it, whose targets have `v_true`.

    Returns:
        The twin.

    Raises:
        InputError: If the mock's galaxies do not cluster as the data's do.
    """
    edges = _slice_edges(survey)
    data, own = (measure_clustering(each, edges, np.random.default_rng(0)) for each in (survey, mock))
    _check_match(data, own, "give a mock of this very sample")
    return _twin(_try_model(model, mock, view=0, variant=0), survey, data, own, views=1)


def _twin(trials: Trials, survey: Survey, data: Clustering, mock: Clustering, views: int) -> Twin:
    power = max(data.whole.value, data.whole.error)  # noise can take a small survey's below zero
    amplitude_error = data.whole.error / power / 2  # the power goes as the square of the bias
    return Twin(
        calibration=Calibration.fit(trials, survey.targets, amplitude_error),
        targets="galaxies" if survey.galaxy_targets else "halos",
        views=views,
        bias_ratio=float(np.sqrt(max(mock.whole.value, 0) / power)),
        data=data,
        mock=mock,
    )


def _views(likeness: Likeness, mock: Mock, most: int, boxes: Boxes) -> Iterator[ConeSurvey]:
    """Views of the twin's universe. Once they have seen a box's whole volume, they go on in another box."""
    volume = likeness.data.volume
    surveyed = np.count_nonzero(np.asarray(volume.expected) > volume.density / 2) * volume.mesh.cell**3
    per_box = max(int(mock.recipe.size**3 / surveyed), -(-most // _MOST_BOXES))
    for number in range(most):
        if number % per_box == 0:
            snapshot = boxes(mock, f"twin {number // per_box}")
        yield likeness.view(snapshot, mock.rng("twin", "view", number))


def _try_model(model: VelocityModel, twin: Survey, view: int, variant: int) -> Trials:
    """The model's velocities for a sample of the twin's targets. Its range was checked on the data."""
    rows = np.flatnonzero(twin.volume.observed & np.isfinite(twin.targets.require("v_true")))
    if len(rows) < 30:
        raise InputError(f"only {len(rows)} of its twin's targets lie among the galaxies; give a larger survey")
    rows = rows[:: len(rows) // _MOST_TARGETS + 1]
    prediction = model.predict(replace(twin.volume.select(rows), checked=False))
    return Trials.of(twin.targets.select(rows), prediction, view, variant)


def _slice_edges(survey: Survey) -> Array:
    """The distances between slices that hold equally many galaxies."""
    distance = np.linalg.norm(survey.volume.tracers - survey.volume.observer, axis=1)
    return np.quantile(distance, np.arange(1, _SLICES) / _SLICES)


def _match(
    likeness: Likeness, view: ConeSurvey, data: Clustering, satellite_fraction: float, mock: Mock
) -> tuple[Population, Clustering]:
    """The population whose galaxies cluster as the data's do in every slice, and its clustering."""
    volume = likeness.data.volume
    distance = np.linalg.norm(volume.tracers - volume.observer, axis=1)
    z = volume.cosmology.redshift(np.quantile(distance, (np.arange(_SLICES) + 0.5) / _SLICES))
    edges = _slice_edges(likeness.data)
    bias = np.full(_SLICES, data.bias)
    for _ in range(_TRIALS):
        population = Population(tuple(zip(z.tolist(), bias.tolist(), strict=True)), satellite_fraction)
        twin = likeness.galaxies(view, population, mock.rng("twin", "trial"))
        own = measure_clustering(twin, edges, mock.rng("twin", "halves"))
        overall = _log_offset(data.whole, own.whole, centre=0.0)
        step = np.array([_log_offset(a, b, overall) for a, b in zip(data.slices, own.slices, strict=True)]) / 2
        if np.abs(step).max() < _CLOSE_ENOUGH:
            break
        bias = bias * np.exp(step)
    _check_match(data, own, "check the cosmology and galaxies.sigma_z, or give your own mock with twin.galaxies")
    return population, own


def _log_offset(data: Amplitude, twin: Amplitude, centre: float) -> float:
    """ln of the data's power over the twin's, drawn towards `centre` as far as their noise leaves it in doubt."""
    if min(data.value, twin.value) <= 0:
        return centre
    noise = np.hypot(data.error / data.value, twin.error / twin.value)
    trust = 1 / (1 + (noise / _USUAL_OFFSET) ** 2)
    return float(centre + trust * (np.log(data.value / twin.value) - centre))


def _check_match(data: Clustering, twin: Clustering, remedy: str) -> None:
    """Refuse a twin whose clustering is both far and significantly off. A small survey's noise refuses nothing."""
    noise = np.hypot(data.whole.error, twin.whole.error)
    ratio = np.sqrt(max(data.whole.value, 0) / max(twin.whole.value, 1e-9))
    if abs(data.whole.value - twin.whole.value) < _SIGNIFICANT * noise or 1 / _WORST_MATCH < ratio < _WORST_MATCH:
        return
    if data.whole.value < _SIGNIFICANT * data.whole.error:
        raise InputError(
            "the galaxies show no clustering, so they tell nothing of the velocities; check galaxies.path and their "
            "redshifts"
        )
    raise InputError(
        f"the galaxies cluster {ratio:.2f} times as strongly as their twin's, which therefore cannot calibrate their "
        f"velocities; {remedy}"
    )
