"""`ksznet stack`: the stacked profile, its significance, the null tests and the gas fraction."""

import logging
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ksznet.analysis import nulls
from ksznet.analysis.gasfit import GasModel
from ksznet.analysis.probes import Apertures, Probe, Profile
from ksznet.analysis.stack import Stack, StackedProfile, StackSettings
from ksznet.catalog import Catalog
from ksznet.commands.simulate import on_cached_sky
from ksznet.config.jobs import StackJob
from ksznet.errors import InputError, blaming
from ksznet.io.catalogs import write_catalog
from ksznet.io.names import key
from ksznet.mocks.sky import cmb_map
from ksznet.physics.constants import Array
from ksznet.report import stacks as figures
from ksznet.runs.inputs import tables
from ksznet.runs.inputs.gas import gas_profile
from ksznet.runs.inputs.maps import MapInputs
from ksznet.runs.session import Run
from ksznet.sky.filters import HighPass
from ksznet.sky.maps import SkyMap
from ksznet.stats.significance import significance

log = logging.getLogger(__name__)
_PLAUSIBLE = (0.003, 3.0)  # f_gas
_PAPER_REACH = 4.0  # θ500


def main(run: Run[StackJob]) -> dict[str, Any]:
    if run.settings.catalog.path is None and run.settings.map.path is None:
        return _stack(replace(run, settings=on_cached_sky(run)))
    return _stack(run)


def _maps(run: Run[StackJob]) -> MapInputs:
    return MapInputs(run.settings.map, run.request.given, run.cuts)


def _stack(run: Run[StackJob]) -> dict[str, Any]:
    cfg = run.settings
    settings = _settings(run)
    clusters = tables.clusters(
        cfg.catalog, cfg.cosmology, run.cuts, ["v_los", *(["m500"] if settings.probe.unit == "theta500" else [])]
    )
    with blaming(cfg.catalog.path):
        Stack.check_velocities(clusters)
    sky, depth, bands = _maps(run).bands()
    log.info("Filtering the map and measuring %d objects", len(clusters))
    stack = Stack.build(clusters, sky, settings, depth, run.cuts, run.device)
    del sky, depth  # at nside 8192 each is 3 GB
    model = _gas_model(run, stack, clusters, bands)

    data, result = _measure(run, stack, model)
    probe = settings.probe
    result |= {"radii": probe.radii, "radii_unit": probe.unit, "profile_unit": probe.value_unit}
    result |= {"velocities": clusters.provenance, "n_regions": data.n_samples, "snr_paper": _paper_snr(probe, data)}
    result["unweighted"] = _with_errors(stack.mean_profile(run.rng("mean")))
    if isinstance(probe, Apertures):
        r_v = cfg.stack.r_v or clusters.provenance.r or 1.0
        result["thumbstack"] = _with_errors(data, stack.velocity_normalisation(r_v))
    if model and cfg.gas.injected is not None and clusters.v_true is not None and np.isfinite(clusters.v_true).all():
        truth = GasModel(stack, replace(clusters, v_los=clusters.v_true), model.profile)
        result |= {"injected_f_gas": cfg.gas.injected, "injected_profile_uk": cfg.gas.injected * truth.template()}
    if model and abs(result["snr"]) > 5 and not _PLAUSIBLE[0] < result["f_gas"] < _PLAUSIBLE[1]:
        run.note("This f_gas is not physical. Check the units of the map and of v_los, and that receding means v > 0.")
    result["splits"] = _splits(run, stack, model)
    result["nulls"] = {
        name: asdict(test) | {"passed": test.passed} for name, test in _null_tests(run, stack, data).items()
    }

    for name, figure in figures.all_figures(result, stack, stack.image() if cfg.stack.image else None):
        run.figure(name, figure)
    if cfg.stack.table:
        _write_table(run, stack, model)
    return run.finish(_summary(result), result, clusters.cosmology)


def _settings(run: Run[StackJob]) -> StackSettings:
    options = run.settings.stack
    given: dict[str, Any] = {"bins": options.bins and tuple(options.bins), "unit": options.unit}
    probe: Probe = (Profile if options.probe == "profile" else Apertures)(**{k: v for k, v in given.items() if v})
    if len(probe.radii) == 0 or probe.radii[0] == 0:
        raise InputError("stack.bins needs two edges or more for a profile, or radii above 0 for apertures")
    if options.bootstraps < 5 * len(probe.radii):
        raise InputError(f"{len(probe.radii)} bins need stack.bootstraps of {5 * len(probe.radii)} or more")
    limits = options.filter if options.filter != "auto" else () if options.probe == "profile" else None
    high_pass = None if limits is None else HighPass(*limits)
    return StackSettings(probe, high_pass, options.weights, options.max_masked, options.bootstraps)


def _gas_model(run: Run[StackJob], stack: Stack, clusters: Catalog, bands: list[SkyMap]) -> GasModel | None:
    origin, r_v = clusters.provenance, run.settings.stack.r_v
    if r_v and origin.calibration in ("posterior", "theory"):
        raise InputError(
            "these velocities are already calibrated, so stack.r_v would count their errors twice; drop it"
        )
    if clusters.m500 is None or not (clusters.m500 > 0).all():
        lacking = "a mass for every object (catalog.columns.m500, catalog.min_mass)"
    elif stack.sky.beam is None:
        lacking = "the map's beam (map.beam_arcmin or map.beam_file)"
    elif origin.source == "galaxies" and origin.calibration == "none" and not r_v:
        lacking = f"calibrated velocities, which {origin.model} does not give (or stack.r_v)"
    else:
        return GasModel(stack, clusters, gas_profile(run.settings.gas), r_v or 1.0, bands)
    run.note(f"There is no gas fit, because it needs {lacking}.")
    return None


def _measure(
    run: Run[StackJob], stack: Stack, model: GasModel | None, rows: Array | slice = slice(None)
) -> tuple[StackedProfile, dict[str, Any]]:
    """The profile of all objects or of some, with its significance and the gas fits."""
    part = stack.select(rows)
    data = part.profile(run.rng("bootstrap"))
    test = data.significance()
    result: dict[str, Any] = {
        "n_objects": len(part.catalog), "profile_uk": data.values, "covariance": data.covariance, "chi2": test.chi2,
        "dof": test.dof, "p_value": test.p_value, "snr": test.snr, "snr_template": None,
        "f_gas": None, "f_gas_err": None,
    }  # fmt: skip
    if model:
        fits = {"profile": model.fit_profile(data, rows)}
        if run.settings.stack.estimator == "matched":
            fits["matched"] = model.fit_matched(run.rng("matched"), rows)
        result |= asdict(fits[run.settings.stack.estimator]) | {
            "snr_template": f"{run.settings.gas.profile} ({run.settings.stack.estimator})", "estimators": fits,
            "reduced_chi2": fits["profile"].reduced_chi2,
            "model_profile_uk": fits["profile"].f_gas * model.template(rows),
        }  # fmt: skip
    return data, result


def _splits(run: Run[StackJob], stack: Stack, model: GasModel | None) -> list[dict[str, Any]]:
    """The same for ranges of one column, by default its thirds."""
    name, catalog = run.settings.stack.split, stack.catalog
    if name is None:
        return []
    columns = {n: v for n, v in vars(catalog).items() if isinstance(v, np.ndarray)} | catalog.extra
    values = next((v for n, v in columns.items() if key(n) == key(name) and v.dtype.kind in "fiub"), None)
    if values is None:
        raise InputError(f"stack.split: there is no numeric column '{name}' among {', '.join(columns)}")
    edges = np.unique(run.settings.stack.split_edges or np.nanquantile(values.astype(float), [0, 1 / 3, 2 / 3, 1]))
    if len(levels := np.unique(values[np.isfinite(values)])) <= 3 and not run.settings.stack.split_edges:
        edges = np.append(levels, np.inf)
    splits = []
    for low, high in pairwise(edges):
        rows = np.flatnonzero((values >= low) & ((values < high) | (values == high) & (high == edges[-1])))
        with blaming(f"{low:g} ≤ {name} < {high:g}"):
            if len(rows) == 0:
                raise InputError("no object is in this range; change stack.split_edges")
            splits.append({"column": name, "low": low, "high": high} | _measure(run, stack, model, rows)[1])
    return splits


def _null_tests(run: Run[StackJob], stack: Stack, data: StackedProfile) -> dict[str, nulls.NullTest]:
    options, sky, tests = run.settings.nulls, stack.sky, {}
    ensembles = {"random_positions": nulls.random_positions_test, "shuffles": nulls.shuffled_velocities}
    for name, ensemble in ensembles.items():
        count = getattr(options, name)
        if count > len(data.values) + 4:
            log.info("Null test: %s", name.replace("_", " "))
            tests[name] = ensemble(stack, data, count, run.rng(name))
        elif count:
            run.note(f"nulls.{name}={count} is too few for {len(data.values)} bins, so that test is left out.")
    if run.settings.map.halves and (test := _half_difference(run, stack)):
        tests["half_difference"] = test
    if options.simulated_cmb and sky.beam:
        log.info("Null test: a simulated CMB")
        tests["simulated_cmb"] = nulls.empty_map(
            stack, cmb_map(sky, stack.catalog.cosmology, run.rng("null cmb")), run.rng("cmb")
        )
    return tests


def _half_difference(run: Run[StackJob], stack: Stack) -> nulls.NullTest | None:
    first, second = (_maps(run).companion(path, stack.sky) for path in run.settings.map.halves or ())
    difference = np.subtract(first.values, second.values, out=first.values)
    difference /= 2
    for good in (first.good, second.good):
        difference *= 1 if good is None else good
    return nulls.empty_map(stack, difference, run.rng("halves")) if difference.any() else None


def _paper_snr(probe: Probe, data: StackedProfile) -> float | None:
    """√χ² within 4 θ500, which is about √dof for pure noise."""
    n = int(np.count_nonzero(probe.edges[1:] <= _PAPER_REACH))
    if n == 0 or probe.unit != "theta500" or not isinstance(probe, Profile):
        return None
    return float(np.sqrt(significance(data.values[:n], data.covariance[:n, :n]).chi2))


def _with_errors(profile: StackedProfile, factor: Array | float = 1.0) -> dict[str, Array]:
    return {"profile": profile.values * factor, "covariance": profile.covariance * np.outer(factor, factor)}


def _write_table(run: Run[StackJob], stack: Stack, model: GasModel | None) -> None:
    columns = {"stack_weight": stack.weights, "region": stack.regions, "temperatures": stack.temperatures}
    if model and run.settings.stack.estimator == "matched":
        columns |= {"flux": model.matched.fluxes, "flux_err": model.matched.information**-0.5}
    write_catalog(run.output("objects.fits"), stack.catalog.with_columns(columns))


def _summary(result: dict[str, Any]) -> str:
    text = f"The stack of {result['n_objects']:,} objects has S/N = {result['snr']:.1f}"
    if result["f_gas"] is not None:
        text += f" and f_gas = {result['f_gas']:.3f} ± {result['f_gas_err']:.3f}"
    if "injected_f_gas" in result:
        text += f" (injected: {result['injected_f_gas']:g})"
    text += f"; χ² against zero is {result['chi2']:.1f} for {result['dof']} bins (p = {result['p_value']:.2g})."
    failed = [name for name, test in result["nulls"].items() if not test["passed"]]
    if result["nulls"]:
        text += (
            f" Null tests FAILED: {', '.join(failed)}." if failed else f" All {len(result['nulls'])} null tests pass."
        )
    return text
