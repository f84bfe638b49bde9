"""`ksznet inspect FILE`: what a file holds, and how it would be read or why it would be refused.

Settings and the map readers are slow to load, so a plain catalogue is described without either.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from ksznet.catalog import Cuts
from ksznet.config.request import Request, option_name
from ksznet.errors import InputError
from ksznet.io import describe_tables
from ksznet.io.columns import Layout
from ksznet.io.files import existing, reading
from ksznet.io.recipes import Recipe
from ksznet.io.tables import file_kind, read_table
from ksznet.io.websky import count_halos


def inspect(name: str, overrides: Sequence[str] = ()) -> str:
    """The description of the file `name`, for a run with the options `overrides`."""
    path = existing(name)
    describe = {".ckpt": _checkpoint, ".json": _result, ".pksc": _websky}.get(path.suffix, _shard)
    lines = list(describe(path)) or _Input(path, Request.parse("evaluate", overrides)).lines()
    return f"{path}: " + "\n  ".join(lines)


@dataclass
class _Input:
    """A table, a map or a beam, and the options that it would be read with."""

    path: Path
    request: Request

    def lines(self) -> Iterable[str]:
        layout, recipe = self._reading()
        try:
            table = read_table(self.path, layout)
        except InputError:
            if described := self._map_or_beam():
                return described
            raise
        on_sky = layout.option != "data" and layout.has_positions(table.names)
        in_box = Layout("data").has_positions(table.names)
        has_objects = in_box or (on_sky and len(table.names) > 2)  # a beam's two columns may be called l and b
        if not has_objects and (described := self._map_or_beam()):
            return described
        meant_for_sky = on_sky or self.request.given(layout.option)
        if layout.option == "data" or (in_box and not meant_for_sky):
            return self._box()
        cosmology = self._settings.cosmology.given if self._has_options else None
        return describe_tables.sky_catalog(table, self.path, layout, recipe, cosmology)

    @property
    def _has_options(self) -> bool:
        return bool(self.request.overrides or self.request.config_name)

    @cached_property
    def _settings(self) -> Any:
        """Those of `evaluate`, which reads every kind of file. Options of the other commands are passed over."""
        from ksznet.config.compose import settings_of
        from ksznet.config.jobs import JOBS

        elsewhere = {name for job in JOBS.values() for name in job.model_fields} - JOBS["evaluate"].model_fields.keys()
        own = [word for word in self.request.overrides if option_name(word).partition(".")[0] not in elsewhere]
        return settings_of(replace(self.request, overrides=tuple(own)))

    def _reading(self) -> tuple[Layout, Recipe]:
        """By the option that names this file, or else by the section that has options."""
        if not self._has_options:
            return Layout(), Recipe()
        from ksznet.runs.inputs import tables

        settings = self._settings
        sections = ("galaxies", "catalog") if settings.data.kind == "map" else ("data", "galaxies", "catalog")
        if self._is_named_by("galaxies.randoms"):
            return tables.randoms_reading(settings.galaxies)
        naming = [name for name in sections if self._is_named_by(f"{name}.path")]
        with_options = [name for name in sections if self.request.given(name)]
        section = next(iter(naming + with_options), "catalog")
        options = getattr(settings, section)
        return tables.layout(options), Recipe() if section == "data" else tables.recipe(options)

    def _is_named_by(self, option: str) -> bool:
        from ksznet.config.section import as_list

        return any(Path(path).expanduser() == self.path for path in as_list(attrgetter(option)(self._settings)))

    def _box(self) -> Iterator[str]:
        from ksznet.config.data import VolumeData
        from ksznet.runs.inputs import tables

        given = self._settings.data if isinstance(self._settings.data, VolumeData) else VolumeData()
        data = given.model_copy(update={"path": str(self.path), "clusters": None})
        layout = tables.layout(data)
        read = partial(tables.box, data, self._settings.cosmology)
        return describe_tables.box(read_table(self.path, layout), layout, read)

    def _map_or_beam(self) -> list[str] | None:
        from ksznet.io.describe_maps import describe_beam, describe_map
        from ksznet.runs.inputs.maps import MapInputs

        file = MapInputs(self._settings.map, self.request.given, Cuts()).file(str(self.path))
        return describe_map(file) or describe_beam(self.path)


def _checkpoint(path: Path) -> Iterator[str]:
    from ksznet.io.checkpoints import load_checkpoint

    contents = load_checkpoint(path)
    about = contents["ksznet"]
    yield f"a {about['model']} checkpoint, format version {contents['format_version']}"
    yield f"settings: {about['settings']}"
    if domain := about.get("domain"):
        space = "redshift" if domain["redshift_space"] else "real"
        yield f"trained in {space} space" + (", also on surveys" if domain["survey"] else "")
        for name, (low, high) in domain["ranges"].items():
            yield f"{name}: {low:.3g} to {high:.3g}"


def _result(path: Path) -> Iterator[str]:
    with reading(path, "result"):
        result = json.loads(path.read_text(encoding="utf-8"))
        if "command" in result:
            yield f"the result of `{result['command']}`"
            yield result["summary"]


def _websky(path: Path) -> Iterator[str]:
    with reading(path, "Websky catalogue"):
        yield f"a Websky catalogue of {count_halos(path):,} halos; read it with catalog=websky"


def _shard(path: Path) -> Iterator[str]:
    """Nothing, if the file is no shard."""
    with reading(path, "file"):
        if file_kind(path) != "hdf5":
            return
        import h5py

        with h5py.File(path) as file:
            if "format_version" in file.attrs:
                yield f"a shard, format version {file.attrs['format_version']}"
                for name, dataset in file.items():
                    yield f"{name}: {dataset.shape} {dataset.dtype}"
