"""What `train` learns from and what `evaluate` predicts: a user's files, or else the mock."""

from dataclasses import replace

from ksznet.analysis.evaluation import with_truth
from ksznet.catalog import Box
from ksznet.config.data import MapData, VolumeData
from ksznet.config.jobs import SurveyJob
from ksznet.config.models import MapModelOptions
from ksznet.errors import InputError, blaming
from ksznet.mocks.suite import Universe
from ksznet.mocks.universe import Mock
from ksznet.models.datasets import Dataset, Targets, box_dataset, box_targets, mock_dataset, mock_targets
from ksznet.physics.cosmology import Cosmology
from ksznet.runs.inputs import scenes, surveys, tables
from ksznet.runs.inputs.mocks import mock_of
from ksznet.runs.session import Run

_OWN_BOX_OPTIONS = ("clusters", "box", "redshift", "min_mass", "min_tracer_mass", "buffer")


def training_set(run: Run[SurveyJob], buffer: float) -> Dataset:
    """The data of `data=`. `buffer` [Mpc/h] is the model's default for the gap between the parts of a user's box."""
    settings = run.settings
    if isinstance(settings.model, MapModelOptions):
        return scenes.training_set(run)
    data = _volume_data(run)
    if data.path:
        box = _own_box(run, data)
        with blaming(data.clusters or data.path):
            return box_dataset(box, data.redshift_space, buffer if data.buffer is None else data.buffer)
    return mock_dataset(
        _mock(run, data),
        boxes=settings.trainer.boxes,
        views=settings.trainer.views,
        survey=data.kind == "survey",
        redshift_space=data.redshift_space,
        universes=[Universe(*row) for row in data.universes],
        draws=data.draws,
        cones=[Universe(*row) for row in data.cones],
        cone_draws=data.cone_draws,
    )


def galaxy_targets(run: Run[SurveyJob]) -> Targets:
    """The targets of a model that predicts from galaxies: on the user's sky, in their box, or in the mock."""
    settings = run.settings
    if settings.catalog.path or (settings.galaxies.path and settings.data.kind == "box"):
        if isinstance(settings.data, VolumeData) and settings.data.path:
            raise InputError("give either a sky catalogue (catalog.path) or a periodic box (data.path), not both")
        run.request.refuse(["map"], "this model predicts from galaxies")
        survey = surveys.survey_of(settings.catalog, settings.galaxies, settings.cosmology, run.cuts, run.note)
        return Targets(survey.volume, survey.targets, survey)

    data = _volume_data(run)
    if data.path:
        box = _own_box(run, data)
        with blaming(data.path):
            return box_targets(box, data.redshift_space)
    return mock_targets(_mock(run, data), "test", survey=data.kind == "survey", redshift_space=data.redshift_space)


def map_targets(run: Run[SurveyJob]) -> Targets:
    """The targets of a model that reads a map: the user's clusters on their map, or the mock's."""
    settings = run.settings
    run.request.refuse(["galaxies", "data.path"], "this model predicts from a map")
    if settings.catalog.path or settings.map.path:
        scene = scenes.user_scene(run)
        scene = replace(scene, catalog=with_truth(scene.catalog))
    elif isinstance(settings.data, MapData):
        scene = scenes.mock_observation(run)
    else:
        raise InputError(
            "this checkpoint reads a CMB map; give catalog.path and map.path, or data=pairwise for the mock"
        )
    return Targets(scene, scene.catalog)


def _volume_data(run: Run[SurveyJob]) -> VolumeData:
    """The `data` section, once it is clear that no option for other data would be ignored."""
    data = run.settings.data
    if isinstance(data, MapData):
        raise InputError("data=pairwise is for the models that read a map; use model=lightgbm, or data=rsd")
    run.request.refuse(["catalog", "map"], "the data are a box or a mock; a box's options are data.*")
    if data.kind == "box":
        run.request.refuse(["galaxies"], "the data are a box; data=survey makes mocks of your galaxy survey")
    return data


def _own_box(run: Run[SurveyJob], data: VolumeData) -> Box:
    if data.kind != "box":
        raise InputError(f"data.path takes a periodic box, which data={data.kind} is not; use data=rsd or no_rsd")
    return tables.box(data, run.settings.cosmology, run.cuts)


def _mock(run: Run[SurveyJob], data: VolumeData) -> Mock:
    """The mock, with the footprint and n(z) of the user's survey if `galaxies.path` names one."""
    settings = run.settings
    for option in _OWN_BOX_OPTIONS:
        if getattr(data, option) is not None:
            raise InputError(
                f"data.{option} describes your own box; give data.path too, or change the mock with mock.*"
            )
    if not settings.galaxies.path:
        return mock_of(settings)
    selections = surveys.selections_of(settings.galaxies, Cosmology(**settings.cosmology.given), run.cuts, run.note)
    return mock_of(settings, selections)
