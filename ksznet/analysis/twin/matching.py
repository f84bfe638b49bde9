"""Finding the mock galaxies that cluster as a survey's do, and refusing a twin whose galaxies do not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ksznet.analysis.twin.clustering import COARSE_CELL, Amplitude, Clustering, measure_clustering
from ksznet.analysis.twin.likeness import Likeness
from ksznet.errors import InputError
from ksznet.mocks.cone_survey import ConeSurvey
from ksznet.mocks.population import Population
from ksznet.mocks.universe import Mock
from ksznet.physics.constants import Array
from ksznet.velocity.linear import LinearField
from ksznet.velocity.photometric import LineFlow
from ksznet.velocity.survey import Survey
from ksznet.velocity.volume import Volume

_SLICES = 3  # in distance, each with its own bias
_TRIALS = 3  # at matching the clustering
_CLOSE_ENOUGH = 0.03  # in the bias. Every model divides by the bias that it finds, so what is left hardly matters.
_USUAL_OFFSET = 0.25  # in the power: how far the first guess usually is from the data's, overall and in one slice
_WORST_MATCH = 1.25  # in the bias
_SIGNIFICANT = 3.0  # σ
_SATELLITE_RING = 1  # of `RINGS`: from 0.2 to 1.5 Mpc/h
_FEWEST_LINES = 30  # to judge the noise in their mean number of satellites
_SATELLITE_MARGIN = 0.03  # in the fraction, for the ways in which occupations with equally rich halos still differ


def slice_edges(survey: Survey) -> Array:
    """The distances between slices that hold equally many galaxies."""
    distance = np.linalg.norm(survey.volume.tracers - survey.volume.observer, axis=1)
    return np.quantile(distance, np.arange(1, _SLICES) / _SLICES)


def match_population(
    likeness: Likeness, view: ConeSurvey, data: Clustering, satellite_fraction: float, mock: Mock
) -> tuple[Population, Clustering]:
    """The population whose galaxies cluster as the data's do in every slice, and its clustering."""
    volume = likeness.data.volume
    distance = np.linalg.norm(volume.tracers - volume.observer, axis=1)
    z = volume.cosmology.redshift(np.quantile(distance, (np.arange(_SLICES) + 0.5) / _SLICES))
    edges = slice_edges(likeness.data)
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
    check_match(data, own, "check the cosmology and galaxies.sigma_z, or give your own mock with twin.galaxies")
    return population, own


def match_satellites(
    likeness: Likeness, view: ConeSurvey, population: Population, allowed: Sequence[float], mock: Mock
) -> tuple[float, float]:
    """The part of the `allowed` range of satellite fractions that the data leave open.

    A photometric halo's distance is known only through the spectroscopic galaxies that it holds, so a model's slope
    depends on their number. The data show that number, and it grows in proportion to the fraction. For other targets,
    the whole range stays open.
    """
    low, high = allowed
    data = likeness.data
    if data.galaxy_targets or data.volume.sigma is None or low == high:
        return low, high
    own = _satellite_counts(data.volume)
    if len(own) < _FEWEST_LINES:
        return low, high

    ends = []
    for fraction in allowed:
        rng = mock.rng("twin", "satellites")
        twin = likeness.galaxies(view, replace(population, satellite_fraction=fraction), rng)
        ends.append(_satellite_counts(likeness.with_targets(view, twin, rng).volume_on(COARSE_CELL)))
    if min(map(len, ends)) < _FEWEST_LINES or ends[1].mean() <= ends[0].mean():
        return low, high

    means = [counts.mean() for counts in ends]
    best = np.interp(own.mean(), means, allowed)
    noise = np.hypot(own.std() / len(own) ** 0.5, ends[1].std() / len(ends[1]) ** 0.5)
    margin = np.hypot(_SATELLITE_MARGIN, 2 * noise * (high - low) / np.ptp(means))
    return float(max(best - margin, low)), float(min(best + margin, high))


def _satellite_counts(volume: Volume) -> Array:
    """The spectroscopic galaxies around the lines of a sample of the photometric targets, less those of chance."""
    return LineFlow(LinearField(volume)).excess_neighbours()[:, _SATELLITE_RING]


def _log_offset(data: Amplitude, twin: Amplitude, centre: float) -> float:
    """ln of the data's power over the twin's, drawn towards `centre` as far as their noise leaves it in doubt."""
    if min(data.value, twin.value) <= 0:
        return centre
    noise = np.hypot(data.error / data.value, twin.error / twin.value)
    trust = 1 / (1 + (noise / _USUAL_OFFSET) ** 2)
    return float(centre + trust * (np.log(data.value / twin.value) - centre))


def check_match(data: Clustering, twin: Clustering, remedy: str) -> None:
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
