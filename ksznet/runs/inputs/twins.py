"""A survey's twin, as the settings describe it: made once and cached, or the user's own mock."""

from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter

from ksznet.analysis.twin.twin import Twin, TwinRecipe, given_twin, make_twin
from ksznet.catalog import Cuts
from ksznet.config.jobs import EvaluateJob
from ksznet.config.section import as_list
from ksznet.errors import InputError, blaming
from ksznet.io.files import write_text
from ksznet.mocks.box import BoxRecipe
from ksznet.models.base import VelocityModel
from ksznet.runs.inputs import surveys
from ksznet.runs.inputs.networks import on_one_device
from ksznet.runs.session import Run
from ksznet.velocity.survey import Survey

_DECIDE_NOTHING = ("trainer.", "data.", "map.", "mock.sky.", "mock.highres.")  # of a twin


def twin_of(run: Run[EvaluateJob], model: VelocityModel, survey: Survey) -> Twin:
    """The twin of `survey` for `model`. The same files, options and code find it again in the cache."""
    settings = run.settings
    stored = TypeAdapter(Twin)
    if settings.processes > 1:  # only the main process makes the twin
        model = on_one_device(model)

    def make(path: Path) -> None:
        with blaming(", ".join(as_list(settings.twin.galaxies or settings.galaxies.path))):
            twin = _own_twin(settings, model, survey) if settings.twin.galaxies else _made_twin(settings, model, survey)
        write_text(path, stored.dump_json(twin).decode())

    identity = run.folder.identity
    options = {name: value for name, value in identity.options.items() if not name.startswith(_DECIDE_NOTHING)}
    return stored.validate_json(run.cache.entry("twin.json", replace(identity, options=options), make).read_bytes())


def _made_twin(settings: EvaluateJob, model: VelocityModel, survey: Survey) -> Twin:
    options = settings.twin
    if options.catalog or options.randoms:
        raise InputError("twin.catalog and twin.randoms belong to your own mock; give its twin.galaxies too")
    recipe = TwinRecipe(
        box=BoxRecipe(**settings.mock.box.model_dump()),
        satellite_fractions=(min(options.satellite_fractions), max(options.satellite_fractions)),
        precision=options.precision,
        views=options.views,
        seed=settings.seed,
    )
    return make_twin(model, survey, recipe)


def _own_twin(settings: EvaluateJob, model: VelocityModel, survey: Survey) -> Twin:
    """The user's mock, read with the options of the data."""
    options = settings.twin
    files = {"path": options.galaxies} | ({"randoms": options.randoms, "mask": None} if options.randoms else {})
    galaxies = settings.galaxies.model_copy(update=files)
    kind = "galaxies" if survey.galaxy_targets else "halos"
    catalog = settings.catalog.model_copy(update={"path": options.catalog, "kind": kind})
    if options.catalog is None and not survey.galaxy_targets:
        raise InputError("the targets are halos, so your mock needs its own; give them with twin.catalog")
    cosmology = settings.cosmology.model_copy(update=asdict(survey.targets.cosmology))
    mock = surveys.survey_of(catalog, galaxies, cosmology, Cuts())
    if mock.targets.v_true is None:
        raise InputError("a mock's targets need their true velocities; name that column v_true")
    return given_twin(model, survey, mock)
