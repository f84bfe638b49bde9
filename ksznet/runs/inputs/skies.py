"""The mock's sky behind its survey, as the settings describe it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ksznet.config.jobs import SimulateJob, StackJob
from ksznet.errors import blaming
from ksznet.mocks.cluster_sky import SkyRecipe
from ksznet.mocks.files import MockWriter, SkyMaps
from ksznet.mocks.instruments import INSTRUMENTS
from ksznet.runs.inputs.gas import gas_profile
from ksznet.runs.inputs.mocks import mock_of
from ksznet.runs.session import Run


def sky_maps(settings: SimulateJob) -> SkyMaps:
    """The sky of `mock.sky`, whose gas has the profile of `gas`."""
    options = settings.mock.sky
    recipe = SkyRecipe(
        f_gas=options.f_gas,
        profile=gas_profile(settings.gas),
        cmb=options.cmb,
        tsz=options.tsz,
        point_sources=options.point_sources,
    )
    with blaming("mock.sky.bands"):
        instrument = INSTRUMENTS[options.instrument].with_bands(options.frequencies, noise=options.noise)
    instrument = replace(instrument, galactic_cut_deg=options.galactic_cut_deg)
    return SkyMaps(recipe, instrument, nside=options.nside, halves=options.halves)


def on_cached_sky(run: Run[StackJob]) -> StackJob:
    """The settings with the cached files of the mock sky, and its true velocities, as their inputs."""
    settings = run.settings
    maps = sky_maps(settings)
    mock = mock_of(settings)

    def make(folder: Path) -> None:
        MockWriter(mock, maps, folder.joinpath).write_sky()

    # A profile may be a user's own class, which its parameters do not identify, so the key holds its shape.
    shape = maps.recipe.profile.transform(np.geomspace(0.01, 100, 20))
    folder = run.cache.entry("sky", [mock, maps, shape], make)
    files = MockWriter(mock, maps, folder.joinpath).sky_files
    first, *others = map(str, files.maps)
    map_options = {
        "path": first,
        "other_paths": others,
        "mask": str(files.mask),
        "halves": [str(half) for half in files.halves] or None,
    }
    sections = {
        "catalog": settings.catalog.model_copy(update={"path": str(files.clusters)}),
        "map": settings.map.model_copy(update=map_options),
        "gas": settings.gas.model_copy(update={"injected": maps.recipe.f_gas}),
    }
    run.note("No catalog.path or map.path was given, so this is the built-in mock with its true velocities.")
    return settings.model_copy(update=sections)
