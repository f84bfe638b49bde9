"""What models are trained and scored on: a user's box split by region, or mocks split by seed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any, Self

from ksznet.catalog import Box, Catalog, Points
from ksznet.errors import InputError
from ksznet.io.cache import digest
from ksznet.mocks.cone_suite import cone_draws_of, training_cone
from ksznet.mocks.suite import Universe, suite_volume
from ksznet.mocks.universe import Mock
from ksznet.physics.constants import Array
from ksznet.velocity.split import fingerprint, split_box
from ksznet.velocity.survey import Survey
from ksznet.velocity.volume import box_volume, survey_volume

_AXES = 3


@dataclass(frozen=True)
class Targets:
    """The objects whose velocities are wanted.

    Args:
        context: What a model sees of them: a `Volume` of galaxies, or a `Scene` on a map.
        objects: The same objects, row for row, as they are written out.
        survey: For targets on a user's sky, the survey that a twin can be made of.
    """

    context: Any
    objects: Catalog | Points
    survey: Survey | None = None

    def select(self, rows: Array | slice) -> Self:
        """Only some of the targets."""
        return replace(self, context=self.context.select(rows), objects=self.objects.select(rows))


@dataclass(frozen=True)
class Part:
    """A `Volume` or a `Scene` that `load` builds only when it is needed. `key` holds all that it depends on."""

    key: Any
    load: Callable[[], Any]


@dataclass(frozen=True)
class Dataset:
    """Parts to train on, one to calibrate on, and targets that neither has seen.

    Args:
        train: The parts to learn from.
        validation: The part that stops the training and calibrates the model.
        test: Builds the targets to score on.
        split: How a user's box was divided, which a checkpoint records.
        surveys: Validation surveys, for a model that trains on mock boxes and may be used on the sky.
    """

    train: Sequence[Part]
    validation: Part
    test: Callable[[], Targets]
    split: dict[str, Any] | None = None
    surveys: Sequence[Part] = ()

    def with_validation_of(self, most: int) -> Self:
        """The same data, with every n-th validation target, so that `most` are left at most."""

        def load() -> Any:
            whole = self.validation.load()
            return whole.select(slice(None, None, ceil(len(whole) / most)))

        return replace(self, validation=Part([self.validation.key, most], load))


def box_targets(box: Box, redshift_space: bool, axis: int = 2) -> Targets:
    """The clusters of a periodic box.

    Args:
        box: The tracers and the clusters.
        redshift_space: Whether both are moved along the line of sight by their velocities.
        axis: The line of sight: 0, 1 or 2 for x, y or z.

    Returns:
        The targets, for any model that predicts from galaxies.
    """
    return Targets(box_volume(box, redshift_space, axis), box.clusters)


def box_dataset(box: Box, redshift_space: bool = True, buffer: float = 125.0) -> Dataset:
    """A user's own box, split into three regions.

    Args:
        box: The tracers, and the clusters with their true velocities.
        redshift_space: Whether both are moved along z by their velocities.
        buffer: The gap between the regions [Mpc/h]. Neighbours share their bulk flow, so without it the split leaks.

    Returns:
        The data set, for any model that predicts from galaxies.
    """
    whole = box_targets(box, redshift_space)
    if whole.context.v_true is None:
        raise InputError("training needs true velocities; name them with data.columns.vz=")
    positions = whole.context.targets
    rows = split_box(positions, box.size, buffer)
    key = [digest(box), redshift_space, buffer]
    sizes = {f"n_{name}": len(part) for name, part in rows.items()}
    return Dataset(
        train=[Part([key, "train"], partial(whole.context.select, rows["train"]))],
        validation=Part([key, "validation"], partial(whole.context.select, rows["validation"])),
        test=partial(whole.select, rows["test"]),
        split={"buffer_mpc_h": buffer, **sizes, "fingerprint": fingerprint(positions)},
    )


def mock_targets(mock: Mock, name: str, view: int = 0, survey: bool = False, redshift_space: bool = True) -> Targets:
    """The clusters of one mock universe.

    Args:
        mock: The mock's parameters.
        name: The universe, such as "train 0", "validation" or "test".
        view: The axis that a box is seen along (z, x, y), or the place in it that a survey is seen from.
        survey: A light cone with the survey's edges and n(z), in place of the periodic box.
        redshift_space: For a box; a survey always is.

    Returns:
        The targets. The model sees masses with an estimate's scatter, and `objects` keep the true ones.
    """
    if survey:
        galaxies, clusters = mock.survey(name, view)
        volume = survey_volume(galaxies, mock.observed_selections(galaxies), clusters)
        targets = Targets(volume, clusters).select(volume.observed)
    else:
        targets = box_targets(mock.box(name), redshift_space, axis=(2 + view) % _AXES)
    true_mass = targets.context.mass
    scatter = mock.rng("masses", name, view).normal(0, mock.mass_scatter_dex, len(true_mass))
    return replace(targets, context=replace(targets.context, mass=true_mass * 10**scatter))


def mock_dataset(
    mock: Mock,
    boxes: int = 2,
    views: int = 3,
    survey: bool = False,
    redshift_space: bool = True,
    universes: Sequence[Universe] = (),
    draws: int = 12,
    cones: Sequence[Universe] = (),
    cone_draws: int = 10,
) -> Dataset:
    """Mock universes for training, and another one each for validation and for the test.

    Args:
        mock: The mock's parameters.
        boxes: The number of universes to train on.
        views: The lines of sight through each.
        survey: Light cones with the survey's edges and n(z), in place of periodic boxes.
        redshift_space: For boxes; a survey always is.
        universes: Other cosmologies and redshifts to train on too, for a model that must transfer.
        draws: The random samples of tracers from each of those.
        cones: Universes to survey on evolving light cones, with galaxies as targets and photometric redshifts.
        cone_draws: The random surveys of each of those. One that is limited by flux gets twice as many, and smaller.

    Returns:
        The data set, for any model that predicts from galaxies.
    """
    if views > _AXES and not survey:
        raise InputError("a box has three axes to look along; lower trainer.views, and raise trainer.boxes")
    if cones and not redshift_space:
        raise InputError("the light cones of data.cones are in redshift space; for real space use data=suite")
    key = [digest(mock), redshift_space]

    def part(name: str, view: int = 0, as_survey: bool = survey) -> Part:
        load = partial(mock_targets, mock, name, view, as_survey, redshift_space)
        return Part([key, as_survey, name, view], lambda: load().context)

    train = [part(f"train {box}", view) for box in range(boxes) for view in range(views)]
    for universe in universes:
        for draw in range(draws):
            train.append(Part([key, universe, draw], partial(suite_volume, mock, universe, draw, redshift_space)))
    for universe in cones:
        for draw in range(cone_draws_of(universe, cone_draws)):
            train.append(Part([key, "cone", universe, draw], partial(training_cone, mock, universe, draw)))
    may_meet_surveys = redshift_space and not survey
    return Dataset(
        train=train,
        validation=part("validation"),
        test=partial(mock_targets, mock, "test", 0, survey, redshift_space),
        surveys=[part("validation", view, as_survey=True) for view in range(views) if may_meet_surveys],
    )
