"""The volumes that `data=` stands for: a user's box split by region, or mocks split by seed."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ksznet.catalog import Catalog, Points
from ksznet.errors import InputError, blaming
from ksznet.mocks.suite import Universe
from ksznet.velocity.split import fingerprint, split_box
from ksznet.velocity.volume import box_volume, survey_volume
from ksznet.workflows import inputs
from ksznet.workflows.config import plain
from ksznet.workflows.mock import Mock
from ksznet.workflows.session import Run
from ksznet.workflows.suite import suite_volume


@dataclass(frozen=True)
class Targets:
    """What a model sees (`context`), and the same objects as they are written out, row for row."""

    context: Any
    objects: Catalog | Points

    def select(self, rows: Any) -> "Targets":
        return Targets(self.context.select(rows), self.objects.select(rows))


@dataclass(frozen=True)
class Part:
    """Targets that are built only if their shard is not cached. `key` holds all that they depend on."""

    key: Any
    load: Callable[[], Targets]


@dataclass(frozen=True)
class Dataset:
    """`surveys` are validation surveys, for a model that trains on mock boxes and may be used on the sky."""

    train: list[Part]
    validation: Part
    test: Part
    split: dict[str, Any] | None = None
    surveys: Sequence[Part] = ()


def training_set(run: Run, buffer: float) -> Dataset:
    """`buffer` [Mpc/h] is the model's default for the gap between the parts of a user's box."""
    data = run.cfg.data
    refuse_sky_options(run)
    if data.get("path") is None:
        test = mock_part(run, "test")
        train = [
            mock_part(run, f"train {box}", view)
            for box in range(run.cfg.trainer.boxes)
            for view in range(run.cfg.trainer.views)
        ]
        views = range(run.cfg.trainer.views if data.kind == "box" and data.redshift_space else 0)
        surveys = [mock_part(run, "validation", view, "survey") for view in views]
        return Dataset(train + _suite_parts(run), mock_part(run, "validation"), test, surveys=surveys)

    whole = user_box(run)
    if whole.context.v_true is None:
        raise InputError(
            f"{data.clusters or data.path}: training needs true velocities; name them with data.columns.vz="
        )
    buffer = buffer if data.buffer is None else data.buffer
    positions = whole.context.targets
    with blaming(data.path):
        rows = split_box(positions, whole.context.mesh.lengths[0], buffer)
    key = [plain(data), buffer, asdict(run.cosmology), run.folder.identity["inputs"], run.cfg.seed]
    parts = {name: Part([key, name], partial(whole.select, rows[name])) for name in rows}
    sizes = {f"n_{name}": len(part) for name, part in rows.items()}
    split = {"buffer_mpc_h": buffer, **sizes, "fingerprint": fingerprint(positions)}
    return Dataset([parts["train"]], parts["validation"], parts["test"], split)


def refuse_sky_options(run: Run) -> None:
    run.refuse(["catalog", "map"], "the data are a box or a mock; a box's options are data.*")
    if run.cfg.data.kind != "survey":
        run.refuse(["galaxies"], "the data are a box; data=survey makes mocks of your galaxy survey")


def user_box(run: Run) -> Targets:
    if run.cfg.data.kind != "box":
        raise InputError(
            f"data.path takes a periodic box, which data={run.cfg.data.kind} is not; use data=rsd or no_rsd"
        )
    box = inputs.box(run)
    with blaming(run.cfg.data.path):
        return Targets(box_volume(box, run.cfg.data.redshift_space), box.clusters)


def mock_part(run: Run, name: str, view: int = 0, kind: str | None = None) -> Part:
    """A box seen along z, x or y, or a survey seen from one of many places in it."""
    data, mock, kind = run.cfg.data, Mock(run), kind or run.cfg.data.kind
    if kind == "map":
        raise InputError("data=pairwise is for the models that read a map; use model=lightgbm, or data=rsd")
    for option in ("clusters", "box", "redshift", "min_mass", "min_tracer_mass", "buffer"):
        if data.get(option) is not None and data.path is None:
            raise InputError(
                f"data.{option} describes your own box; give data.path too, or change the mock with mock.*"
            )
    if kind == "box" and view > 2:
        raise InputError("a box has three axes to look along; lower trainer.views, and raise trainer.boxes")

    def load() -> Targets:
        if kind == "survey":
            galaxies, clusters = mock.survey(name, view)
            volume = survey_volume(galaxies, mock.observed_selections(galaxies), clusters)
            targets = Targets(volume, clusters).select(volume.observed)
        else:
            box = mock.box(name)
            targets = Targets(box_volume(box, data.redshift_space, (2 + view) % 3), box.clusters)
        # The model sees masses with an estimate's scatter. The catalogue that is written out keeps the true ones.
        scatter = run.rng("masses", name, view).normal(0, run.cfg.mock.mass_scatter_dex, len(targets.context.mass))
        return replace(targets, context=replace(targets.context, mass=targets.context.mass * 10**scatter))

    return Part([mock.parameters, kind, data.redshift_space, name, view], load)


def _suite_parts(run: Run) -> list[Part]:
    data, mock = run.cfg.data, Mock(run)
    draws = [(Universe(*row), view) for row in data.get("universes", []) for view in range(data.draws)]
    return [Part([mock.parameters, data.redshift_space, *draw], partial(_suite_targets, run, *draw)) for draw in draws]


def _suite_targets(run: Run, universe: Universe, view: int) -> Targets:
    volume = suite_volume(run, universe, view)
    return Targets(volume, Points(volume.targets, np.full((len(volume), 3), np.nan)))
