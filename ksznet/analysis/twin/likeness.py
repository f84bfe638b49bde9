"""Observing a mock light cone as a survey was observed: its selections, its redshift errors and its kind of target."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ksznet.analysis.twin.redshift_errors import errors_like
from ksznet.catalog import Catalog, joined
from ksznet.mocks.box import Snapshot
from ksznet.mocks.cone_survey import ConeSurvey, SigmaZ
from ksznet.mocks.population import Population
from ksznet.physics.constants import Array
from ksznet.velocity.clusters import can_trace
from ksznet.velocity.survey import Survey

_FEWEST_TARGETS = 8_000  # a twin has at least this many if it can, so that their noise is below its cosmic variance
_MOST_TARGETS = 30_000
_FEWEST_HALOS = 1000  # for a few very heavy clusters, the twin takes lighter ones too
_SHELLS = 12  # in which the twin has as many targets as the data, in proportion
_GROUP_MASS = 1e13  # Msun/h: the least M500 that is assumed for halos without masses
_MASS_SCATTER_DEX = 0.17  # of a typical mass estimate
_MARKED = 0.15  # Mpc/h across the line of sight: a galaxy this close to a halo's centre is most likely its central
_ORBIT_Z = 0.005  # the redshift of a satellite's 1,500 km/s


@dataclass(frozen=True)
class Likeness:
    """Makes surveys like `data` of mock universes."""

    data: Survey

    def view(self, snapshot: Snapshot, rng: np.random.Generator) -> ConeSurvey:
        """The data's footprint and depth, from a random place in a box.

        Weighted galaxies are as noisy as fewer galaxies of equal weight, which is what the twin has.
        """
        pairs = zip(self.data.selections, self._weights, strict=True)
        selections = [replace(selection, density=selection.density / weight) for selection, weight in pairs]
        stated = [catalog for catalog in (*self.data.galaxies, self.data.targets) if catalog.z_err is not None]
        widest = max((np.quantile(catalog.z_err / (1 + catalog.z), 0.95) for catalog in stated), default=0.0)
        return ConeSurvey.of(snapshot, selections, rng, float(widest))

    def galaxies(self, view: ConeSurvey, population: Population, rng: np.random.Generator) -> Survey:
        """The view's galaxies, with the selections that an observer would infer. Their targets are still the data's."""
        drawn = view.galaxies(population, rng, self._galaxy_errors)
        samples = [replace(s, weight=np.full(len(s), weight)) for s, weight in zip(drawn, self._weights, strict=True)]
        selections = [own.refitted(sample) for own, sample in zip(self.data.selections, samples, strict=True)]
        return Survey(samples, selections, self.data.targets, self.data.galaxy_targets)

    def with_targets(self, view: ConeSurvey, twin: Survey, rng: np.random.Generator) -> Survey:
        """The twin with targets of its own, of the data's kind and spread over distance as the data's are."""
        if self.data.galaxy_targets:
            galaxies = joined(twin.galaxies)
            return replace(twin, targets=galaxies.select(self._choose(galaxies, rng)))

        halos = self._eligible_halos(view, rng)
        if self._marked_share is None:
            twin = replace(twin, targets=halos.select(self._choose(halos, rng)))
        else:
            twin = self._with_centrals_like_the_data(twin, halos, rng)
        return twin if self._halos_trace else replace(twin, targets=replace(twin.targets, m500=None))

    @cached_property
    def _weights(self) -> list[float]:
        """Each sample's ⟨w²⟩ / ⟨w⟩."""
        return [float(np.square(sample.weights).sum() / sample.weights.sum()) for sample in self.data.galaxies]

    @cached_property
    def _galaxy_errors(self) -> list[SigmaZ | None]:
        return [errors_like(sample) for sample in self.data.galaxies]

    @cached_property
    def _target_errors(self) -> SigmaZ | None:
        return errors_like(self.data.targets)

    @cached_property
    def _halos_trace(self) -> bool:
        """Whether the model uses the targets as tracers too. Then the twin must have just as many."""
        return can_trace(self.data.volume)

    @cached_property
    def _edges(self) -> Array:
        """The redshifts between shells that hold equally many of the data's targets."""
        z = self.data.targets.z
        edges = np.quantile(z, np.linspace(0, 1, min(_SHELLS, len(z) // 50 + 1) + 1))
        margin = 0.01 if np.ptp(z) < 0.02 else 1e-9  # a handful of targets spans no shell of its own
        edges[[0, -1]] += [-margin, margin]
        return np.unique(edges)

    @cached_property
    def _counts(self) -> Array:
        return np.array([len(rows) for rows in self._shells(self.data.targets)])

    def _shells(self, objects: Catalog) -> list[Array]:
        """The rows of the objects in each shell."""
        shell = np.digitize(objects.z, self._edges)
        return [np.flatnonzero(shell == number) for number in range(1, len(self._edges))]

    @cached_property
    def _wanted(self) -> Array:
        """How many targets the twin should have in each shell."""
        total = self._counts.sum()
        boost = 1 if self._halos_trace else np.clip(total, _FEWEST_TARGETS, _MOST_TARGETS) / total
        return np.round(boost * self._counts).astype(int)

    @cached_property
    def _has_masses(self) -> bool:
        masses = self.data.targets.m500
        return masses is not None and bool(np.all(masses > 0))

    def _choose(self, objects: Catalog, rng: np.random.Generator) -> Array:
        """The rows of as many random objects as are wanted in each shell."""
        pairs = zip(self._shells(objects), self._wanted, strict=True)
        return np.concatenate([rng.permutation(rows)[:wanted] for rows, wanted in pairs])

    def _eligible_halos(self, view: ConeSurvey, rng: np.random.Generator) -> Catalog:
        """In each shell, the halos that are as heavy as the data's, or else as many of the heaviest as it has."""
        targets = self.data.targets
        masses = targets.require("m500") if self._has_masses else np.full(len(targets), _GROUP_MASS)
        # The lightest tenth is left out of the cut, so that a few odd masses cannot move it.
        cuts = [np.quantile(masses[rows], 0.1) if len(rows) else np.inf for rows in self._shells(targets)]
        halos = view.halos(min(*cuts, _GROUP_MASS * 3) / 3, rng, self._target_errors)
        estimates = halos.require("m500") * 10 ** rng.normal(0, _MASS_SCATTER_DEX, len(halos))

        fewest = self._counts * (1 if self._halos_trace else max(1, _FEWEST_HALOS / len(targets)))
        eligible = []
        for rows, cut, least in zip(self._shells(halos), cuts, fewest, strict=True):
            heaviest_first = rows[np.argsort(-estimates[rows])]
            eligible.append(heaviest_first[: max(round(least), np.count_nonzero(estimates[rows] > cut))])
        return replace(halos, m500=estimates).select(np.concatenate(eligible))

    def _with_centrals_like_the_data(self, twin: Survey, halos: Catalog, rng: np.random.Generator) -> Survey:
        """A galaxy at a photometric halo's centre gives away its distance, so the twin must have as many of those.

        Halos with and without one are chosen in the data's proportion. If masses say that the data's halos are so heavy
        that most would have one, then the data's were left out of the survey, and so are the twin's.
        """
        share = float(self._marked_share or 0)
        marks = [_marked_by(sample, halos) for sample in twin.galaxies]
        is_marked = _is_marked(halos, marks)
        chosen = []
        cleared = []
        for rows, wanted, count in zip(self._shells(halos), self._wanted, self._counts, strict=True):
            marked = rng.permutation(rows[is_marked[rows]])
            bare = rng.permutation(rows[~is_marked[rows]])
            total = min(wanted, len(rows))
            # The twin must not lose more galaxies than the data can have lost.
            n_cleared = np.clip(round((1 - share) * total) - len(bare), 0, count if self._has_masses else 0)
            cleared.append(marked[:n_cleared])
            bare = np.concatenate([bare, marked[:n_cleared]])
            marked = marked[n_cleared:]
            if len(bare) and len(marked) and not self._halos_trace:  # either kind may be the one that runs short
                total = min(total, len(bare) / max(1 - share, 1e-9), len(marked) / max(share, 1e-9))
            n_marked = min(round(share * total), len(marked))
            chosen += [marked[:n_marked], bare[: round(total) - n_marked]]
        lost = np.concatenate(cleared)
        samples = [sample.select(~np.isin(rows, lost)) for sample, rows in zip(twin.galaxies, marks, strict=True)]
        return replace(twin, galaxies=samples, targets=halos.select(np.concatenate(chosen)))

    @cached_property
    def _marked_share(self) -> float | None:
        """The share of the data's targets that have a galaxy at their centre; None if none is photometric."""
        if self.data.volume.sigma is None:
            return None
        marks = [_marked_by(sample, self.data.targets) for sample in self.data.galaxies]
        return float(_is_marked(self.data.targets, marks).mean())


def _marked_by(galaxies: Catalog, halos: Catalog) -> Array:
    """The row of the halo at whose centre each galaxy lies, on the sky and within the errors of redshift; else −1."""
    distance = halos.cosmology.distance(halos.z)
    tree = KDTree(halos.directions)
    angle, nearest = tree.query(galaxies.directions, distance_upper_bound=_MARKED / distance.min(), workers=-1)
    nearest = np.minimum(nearest, len(halos) - 1)  # the tree gives one past the end where it finds none
    errors = [np.zeros(len(each)) if each.z_err is None else each.z_err for each in (galaxies, halos)]
    allowed = 3 * np.hypot(errors[0], errors[1][nearest]) + _ORBIT_Z
    is_mark = (angle * distance[nearest] < _MARKED) & (np.abs(galaxies.z - halos.z[nearest]) < allowed)
    return np.where(is_mark, nearest, -1)


def _is_marked(halos: Catalog, marks: list[Array]) -> Array:
    return np.isin(np.arange(len(halos)), np.concatenate(marks))
