"""Keeping a few wrong rows from setting a stack's result.

A stack weights each object by its velocity, its weight and its expected signal, so one slip in a catalogue can
outweigh all the other rows. Null tests do not see that, and the error shrinks.
"""

from collections.abc import Iterator

import numpy as np

from ksznet.catalog import Catalog, Cuts
from ksznet.physics.constants import Array
from ksznet.stats.outliers import far_above

_USUAL_SPEED = 1500.0  # km/s. Clusters do move this fast, so a slower one always stays.
_SPEED_SIGMAS = 8.0  # the fastest of a million Gaussian velocities lies at 5σ
_SPEED_SHARE = 0.001  # wrong velocities lower f_gas by their share of Σ v², so even a small one counts
_MASS_RANGE = (1e8, 5e15)  # Msun/h: from below any dwarf's halo to three times the heaviest known cluster
_USUAL_MASS = 1e15  # Msun/h. A catalogue of small groups may hold a few clusters, so a lighter one always stays.
_LARGEST_DEG = 9.0  # θ500. Virgo's is under 3°, and at this size the gas would cover half of the sky.
_TIMES_RMS = 10.0  # for masses and sizes; PSZ2 and ACT DR5 stay below it
_SIZE_GAP = 2.0  # the sizes of nearby groups rise far, but without a jump
_WEIGHT_TIMES_RMS = 50.0  # weights that go as the richness of nearby groups reach 40


def screen(catalog: Catalog, cuts: Cuts, *, velocities: bool, masses: bool) -> Catalog:
    """The catalogue without the rows that are impossible, or so far beyond the others that they would rule a stack.

    Args:
        catalog: The objects.
        cuts: The ledger that counts the dropped rows.
        velocities: Whether the stack uses `v_los`.
        masses: Whether it uses `m500` and `z`. A row that has no mass stays.

    Returns:
        The other rows.
    """
    rules = [_weight_rules]
    if velocities:
        rules.append(_velocity_rules)
    if masses and catalog.m500 is not None:
        rules.append(_mass_rules)

    for rule in rules:
        keep = np.ones(len(catalog), bool)
        for reason, wrong in rule(catalog):
            keep[keep] = cuts.record("the catalogue", reason, ~wrong[keep])
        if not keep.all():
            catalog = catalog.select(keep)
    return catalog


def with_masses(catalog: Catalog, cuts: Cuts) -> Catalog:
    """The rows that have a mass."""
    keep = cuts.record("the catalogue", "no m500", catalog.require("m500") > 0)
    return catalog if keep.all() else catalog.select(keep)


def _weight_rules(catalog: Catalog) -> Iterator[tuple[str, Array]]:
    if catalog.weight is not None:
        usable = np.isfinite(catalog.weight) & (catalog.weight >= 0)
        yield "no weight", ~usable
        weights = np.where(usable, catalog.weight, np.nan)
        yield "a weight far above all others", far_above(weights, _WEIGHT_TIMES_RMS)


def _velocity_rules(catalog: Catalog) -> Iterator[tuple[str, Array]]:
    velocities = catalog.require("v_los")
    known = np.isfinite(velocities)
    yield "no v_los", ~known
    speeds = np.abs(velocities - np.median(velocities[known]))
    too_fast = far_above(speeds, _SPEED_SIGMAS, share=_SPEED_SHARE, floor=_USUAL_SPEED)
    yield f"v_los over {_SPEED_SIGMAS:g}σ from the others", too_fast


def _mass_rules(catalog: Catalog) -> Iterator[tuple[str, Array]]:
    masses = np.where(catalog.require("m500") > 0, catalog.require("m500"), np.nan)
    lightest, heaviest = _MASS_RANGE
    impossible = (masses < lightest) | (masses > heaviest)
    yield f"M500 outside {lightest:.0e}–{heaviest:.0e} Msun/h", impossible
    masses[impossible] = np.nan
    yield "M500 far above all others", far_above(masses, _TIMES_RMS, floor=_USUAL_MASS)

    yield "no redshift", ~(catalog.z > 0)
    sizes = catalog.cosmology.theta500(masses, np.where(catalog.z > 0, catalog.z, np.nan))
    too_near = sizes > np.radians(_LARGEST_DEG)
    yield f"z so low that θ500 is over {_LARGEST_DEG:g}°", too_near
    sizes[too_near] = np.nan
    yield "z so low that θ500 is far above all others", far_above(sizes, _TIMES_RMS, gap=_SIZE_GAP)
