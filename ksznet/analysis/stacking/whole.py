"""The whole analysis of a catalogue on a map in one call: the stack, its gas fit, its splits and its null tests."""

import logging
from collections.abc import Sequence

import numpy as np
import torch

from ksznet.analysis.stacking.bands import Bands
from ksznet.analysis.stacking.gasfit import GasFitSettings, GasModel
from ksznet.analysis.stacking.matched import MatchedFilter
from ksznet.analysis.stacking.nulls import NullSettings, null_tests
from ksznet.analysis.stacking.observation import Observation, as_companion
from ksznet.analysis.stacking.probes import Probe, Profile
from ksznet.analysis.stacking.resampling import StackedProfile
from ksznet.analysis.stacking.result import SampleResult, StackResult
from ksznet.analysis.stacking.samples import Samples
from ksznet.analysis.stacking.settings import StackSettings
from ksznet.analysis.stacking.splits import Split
from ksznet.analysis.stacking.stack import Stack
from ksznet.analysis.stacking.velocity_scale import VelocityScale, is_calibrated
from ksznet.catalog import Catalog, Cuts
from ksznet.errors import InputError
from ksznet.io.catalogs import CatalogLike, as_catalog
from ksznet.sky.convert import MapLike
from ksznet.sky.device import CPU
from ksznet.stats.significance import significance

log = logging.getLogger(__name__)
_PAPER_REACH = 4.0  # θ500


_DEFAULT_GAS = GasFitSettings()
_ALL_NULLS = NullSettings()


def stack_catalog(
    catalog: CatalogLike,
    maps: MapLike | Observation,
    settings: StackSettings = StackSettings(),
    *,
    r_v: float | None = None,
    gas: GasFitSettings = _DEFAULT_GAS,
    nulls: NullSettings = _ALL_NULLS,
    split: Split | Sequence[Split] | None = None,
    image: bool = True,
    seed: int = 0,
    cuts: Cuts | None = None,
    device: torch.device = CPU,
) -> StackResult:
    """Stack a map on a catalogue, as `ksznet stack` does.

    Args:
        catalog: The objects, as a `Catalog`, a table or a file. Without `v_los`, the result is their plain mean.
        maps: A `SkyMap` or a pixell enmap, in µK or Compton y, alone or with its companions.
        settings: The bins, the filter and the weights.
        r_v: The velocities' correlation with the truth, in place of the one that they record. Velocities without a
            record are taken to have the true rms, or with 1 to be calibrated; without `r_v` they give no amplitudes.
        gas: How the gas is weighed.
        nulls: Which null tests to run.
        split: Ranges of a column to stack and fit apart as well, or several such splits.
        image: Whether to stack in two dimensions too.
        seed: Names all random streams.
        cuts: The ledger that counts the dropped objects.
        device: Where the work is done.

    Returns:
        The profile with its significance, the gas fraction or the reason why there is none, and the null tests.
    """
    catalog = gas.with_masses(as_catalog(catalog))
    if not isinstance(maps, Observation):
        maps = Observation(maps)
    maps = maps.with_common_mask()
    notes = _check_r_v(catalog, r_v)
    splits = [split] if isinstance(split, Split) else split or ()
    for each in splits:
        _check_split(each, catalog, settings, gas)

    log.info("Filtering the map and measuring %d objects", len(catalog))
    stack = Stack.build(catalog, maps.sky, settings, depth=maps.depth, cuts=cuts, device=device)
    other_bands = [as_companion(band, like=stack.sky) for band in maps.other_bands]
    halves = maps.halves
    frequencies_ghz = tuple(maps.frequencies_ghz)
    del maps  # frees the unfiltered map and the depth, unless the caller holds them: at nside 8192 each is 3 GB

    model = matched = common_beam = None
    if not GasModel.lacks(stack):
        if gas.family is None:
            model = GasModel(stack, catalog, gas.profile, r_v=r_v, other_bands=other_bands)
        if gas.estimator == "matched":
            matched = model.matched if model else MatchedFilter.build(stack, gas.profile, other_bands)
    if other_bands and stack.sky.beam and stack.sky.unit == "uK":
        bands = matched.bands if matched else Bands.of(stack, other_bands)
        del other_bands
        common_beam = bands.at_common_beam()
    elif other_bands:
        notes.append("map.other_paths is not used, because it needs a temperature map with a beam.")

    samples = Samples(
        stack=stack,
        catalog=catalog,
        scale=VelocityScale.of(catalog.provenance, r_v),
        gas=gas,
        model=model,
        matched=matched,
        common_beam=common_beam,
        frequencies_ghz=frequencies_ghz,
        seed=seed,
    )
    data, whole = samples.sample()
    injected_profile = samples.injected_profile()
    parts = tuple(part for each in splits for part in samples.splits(each))
    tests, left_out = null_tests(stack, data, nulls, halves, seed, common_beam) if _can_test(whole) else ({}, [])

    probe = settings.probe
    return StackResult(
        **vars(whole),
        probe=probe.kind,
        radii=probe.radii,
        radii_unit=probe.unit,
        profile_unit=probe.value_unit("y" if stack.sky.unit == "y" else "µK"),
        high_pass=stack.filter.high_pass,
        velocities=None if catalog.v_los is None else catalog.provenance,
        n_regions=data.n_samples,
        snr_paper=None if stack.is_plain else paper_snr(probe, data),
        injected_f_gas=None if injected_profile is None else gas.injected,
        injected_profile_uk=injected_profile,
        splits=parts,
        nulls=tests,
        notes=(*notes, *left_out),
        image=stack.image() if image else None,
        reach=float(probe.edges[-1]),
        objects=samples.objects(),
    )


def paper_snr(probe: Probe, data: StackedProfile) -> float | None:
    """The S/N of Tanimura et al. (2022, Eq. 2): √(dᵀC⁻¹d) of the bins within 4 θ500.

    Args:
        probe: The bins.
        data: The stacked profile d, with its covariance C.

    Returns:
        √χ², which is about √dof for pure noise; None unless the bins are a profile in θ500.
    """
    n_inner = int(np.count_nonzero(probe.edges[1:] <= _PAPER_REACH))
    if n_inner == 0 or probe.unit != "theta500" or not isinstance(probe, Profile):
        return None
    inner = significance(data.values[:n_inner], data.covariance[:n_inner, :n_inner])
    return float(np.sqrt(inner.chi2))


def _check_r_v(catalog: Catalog, r_v: float | None) -> list[str]:
    """Refuse an `r_v` that has no use, and say what it does to calibrated velocities."""
    if r_v is None:
        return []
    if catalog.v_los is None:
        raise InputError(
            "stack.r_v is given, but the catalogue has no v_los; name its velocities with "
            "catalog.columns.v_los=COLUMN, or drop stack.r_v for the plain mean"
        )
    slope = VelocityScale.of(catalog.provenance, r_v).slope
    if slope is None or slope == 1 or not is_calibrated(catalog.provenance):
        return []
    return [f"stack.r_v replaces the recorded correlation of {r_v / slope:.2f}, which divides f_gas by {slope:.2f}."]


def _can_test(sample: SampleResult) -> bool:
    return not sample.is_plain or (sample.unweighted is not None and sample.unweighted.chi2 is not None)


def _check_split(split: Split, catalog: Catalog, settings: StackSettings, gas: GasFitSettings) -> None:
    """Refuse a split before the work, if its column is missing or its masses are of no use."""
    split.parts(catalog)
    if split.mean_m500 and (gas.mean_m500 is None or gas.family is None or settings.probe.unit == "theta500"):
        raise InputError(
            "stack.split_mean_m500 goes with catalog.mean_m500, bins in arcmin or deg, and gas=feedback or gas=amodeo"
        )
