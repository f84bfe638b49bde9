"""`ksznet stack`: the stacked profile, its significance, the null tests and the gas fraction."""

from dataclasses import replace
from typing import Any

import numpy as np

from ksznet.analysis.stacking.gasfit import GasFitSettings
from ksznet.analysis.stacking.nulls import NullSettings
from ksznet.analysis.stacking.observation import Observation
from ksznet.analysis.stacking.probes import Apertures, Profile
from ksznet.analysis.stacking.settings import StackSettings
from ksznet.analysis.stacking.splits import Split
from ksznet.analysis.stacking.stack import Stack
from ksznet.analysis.stacking.whole import stack_catalog
from ksznet.catalog import Catalog
from ksznet.config.jobs import StackJob
from ksznet.config.stack import StackOptions
from ksznet.errors import blaming
from ksznet.io.catalogs import write_catalog
from ksznet.report.stack_summary import summary
from ksznet.report.stacks import all_figures
from ksznet.runs.inputs import tables
from ksznet.runs.inputs.gas import gas_profile
from ksznet.runs.inputs.maps import MapInputs
from ksznet.runs.inputs.skies import on_cached_sky
from ksznet.runs.session import Run
from ksznet.sky.filters import HighPass


def main(run: Run[StackJob]) -> dict[str, Any]:
    """Stack the map of `map.path` on the objects of `catalog.path`; without either, the mock's."""
    settings = _stack_settings(run.settings.stack)
    if run.settings.catalog.path is None and run.settings.map.path is None:
        run = replace(run, settings=on_cached_sky(run))
    job = run.settings
    gas = GasFitSettings(gas_profile(job.gas), job.stack.estimator, job.gas.injected)
    catalog = _catalog(run, needs_masses=settings.probe.unit == "theta500")

    result = stack_catalog(
        catalog,
        _observation(run),  # kept under no name here, so that the analysis can free the unfiltered map
        settings,
        r_v=job.stack.r_v,
        gas=gas,
        nulls=NullSettings(**job.nulls.model_dump()),
        split=Split(job.stack.split, job.stack.split_edges) if job.stack.split else None,
        image=job.stack.image,
        seed=job.seed,
        cuts=run.cuts,
        device=run.device,
    )

    for note in result.notes:
        run.note(note)
    for name, figure in all_figures(result, catalog.cosmology):
        run.figure(name, figure)
    if job.stack.table and result.objects is not None:
        write_catalog(run.output("objects.fits"), result.objects)
    return run.finish(summary(result), result, catalog.cosmology)


def _stack_settings(options: StackOptions) -> StackSettings:
    kind = Apertures if options.probe == "apertures" else Profile
    probe = kind(bins=tuple(options.bins or kind.bins), unit=options.unit or kind.unit)
    settings = StackSettings(
        probe=probe, weights=options.weights, max_masked=options.max_masked, bootstraps=options.bootstraps
    )
    if isinstance(options.filter, list):
        return replace(settings, high_pass=HighPass(*options.filter))
    if options.filter is None or kind is Apertures:  # apertures cancel the large scales by themselves
        return replace(settings, high_pass=None)
    return settings


def _catalog(run: Run[StackJob], needs_masses: bool) -> Catalog:
    job = run.settings
    uses_velocities = job.map.unit != "y"
    catalog = tables.clusters(
        job.catalog,
        job.cosmology,
        run.cuts,
        needs=["m500"] if needs_masses else [],
        uses=["v_los"] if uses_velocities else [],
    )
    if uses_velocities and catalog.v_los is not None:
        with blaming(job.catalog.path):
            Stack.check_velocities(catalog)  # before the map, which is slow to read
    return catalog


def _observation(run: Run[StackJob]) -> Observation:
    files = MapInputs(run.settings.map, run.request.given, run.cuts)
    sky, depth, other_bands = files.bands()
    like = sky.with_values(np.empty(0, np.float32))
    halves = (files.companion(path, like) for path in run.settings.map.halves or ())  # read when their test runs
    return Observation(sky, depth=depth, other_bands=other_bands, halves=halves)
