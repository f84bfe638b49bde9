"""Catalogues that are not what they were given as: repeated galaxies, and galaxies in the place of randoms."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from scipy.spatial import KDTree

from ksznet.catalog import Catalog, Cuts
from ksznet.errors import InputError
from ksznet.physics.constants import Array

_CHANCE_REPEATS = 0.01  # of a sample; rounded coordinates make a few different galaxies look the same
_SAME_ANGLE = np.radians(5 / 3600)  # allows for a copy whose coordinates were rounded
_SAME_REDSHIFT = 6e-4
_PROBES = 500  # galaxies of one sample that are looked for in another
_CONTAINED = 0.9  # of them found: the sample adds nothing
_OVERLAPPING = 0.1  # BOSS's LOWZ and CMASS share a few per cent of their galaxies

_MOST_RANDOMS = 100_000  # that are searched for pairs
_PAIR_CELL = 8.0  # Mpc/h; galaxies have at least twice the pairs in such a cell that randoms have
_PAIR_JITTER = 30.0  # Mpc/h along the line of sight, which undoes that
_PAIR_EXCESS = 1.3


def first_occurrences(galaxies: Catalog) -> Array:
    """The rows that do not repeat an earlier one exactly, as rows do in a file that was joined to itself."""
    key = galaxies.ra + np.pi * galaxies.dec + 1000 * np.e * galaxies.z
    if np.mean(np.diff(np.sort(key), prepend=np.nan) == 0) < _CHANCE_REPEATS:
        return np.ones(len(key), bool)
    first = np.zeros(len(key), bool)
    first[np.unique(key, return_index=True)[1]] = True
    return first


def redundant_samples(samples: Sequence[Catalog], names: Sequence[str], cuts: Cuts) -> set[int]:
    """The samples whose galaxies are all in another, which `cuts` counts. Samples that overlap in part are refused."""
    shares = {(a, b): _share_in(samples[a], samples[b]) for a, b in permutations(range(len(samples)), 2)}
    redundant: set[int] = set()
    for a, b in sorted(shares, reverse=True):  # of two copies, the later one goes
        if shares[a, b] > _CONTAINED and not redundant & {a, b}:
            redundant.add(a)
            both = len(samples[a]) + len(samples[b])
            cuts.count(f"{names[b]} and {names[a]}", "the same galaxies twice", both, len(samples[b]))
    for (a, b), share in shares.items():
        if share > _OVERLAPPING and not redundant & {a, b}:
            raise InputError(
                f"{share:.0%} of the galaxies of {names[a]} are also in {names[b]}, and would count twice; "
                "give galaxies.path only samples that share no galaxies"
            )
    return redundant


def require_unclustered(randoms: Catalog) -> None:
    """Refuse randoms that have more close pairs than their own footprint and n(z) give."""
    few = randoms.select(slice(None, None, len(randoms) // _MOST_RANDOMS + 1))
    few = few.select(first_occurrences(few))
    directions = few.directions
    distance = few.cosmology.distance(few.z)
    rng = np.random.default_rng(0)
    # Shuffling keeps any structure in the mean n(z), and jittering keeps an n(z) that varies over the sky.
    shuffled = _close_pairs(directions, rng.permutation(distance))
    jittered = _close_pairs(directions, distance + rng.normal(0, _PAIR_JITTER, len(few)))
    chance = max(shuffled, jittered)
    pairs = _close_pairs(directions, distance)
    if pairs > _PAIR_EXCESS * chance + 10 * np.sqrt(chance + 1):
        raise InputError(
            f"these randoms cluster as galaxies do, with {pairs / max(chance, 1):.1f} times the close pairs of chance; "
            "check that galaxies.randoms names the random catalogue, and galaxies.path the galaxies"
        )


def _close_pairs(directions: Array, distance: Array) -> float:
    """The pairs that share a cubic cell."""
    cells = np.floor(directions * distance[:, None] / _PAIR_CELL) @ [1, 1e4, 1e8]
    _, counts = np.unique(cells, return_counts=True)
    return float(np.sum(counts * (counts - 1)) / 2)


def _share_in(sample: Catalog, other: Catalog) -> float:
    """The share of a sample's galaxies that another holds too."""
    probes = sample.select(slice(None, None, len(sample) // _PROBES + 1))
    # Only galaxies at a probe's declination can match, and a table of narrow bands finds those quickly.
    band = np.degrees(_SAME_ANGLE)
    wanted = np.zeros(int(180 / band) + 4, bool)
    for shift in range(3):
        wanted[((probes.dec + 90) / band).astype(int) + shift] = True
    nearby = other.select(wanted[((other.dec + 90) / band).astype(int) + 1])
    separation, _ = KDTree(_scaled(nearby)).query(_scaled(probes), distance_upper_bound=1)
    return float(np.mean(separation < 1))


def _scaled(catalog: Catalog) -> Array:
    return np.column_stack([catalog.directions / _SAME_ANGLE, catalog.z / _SAME_REDSHIFT])
