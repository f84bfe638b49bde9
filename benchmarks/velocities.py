"""Cubes, linear theory and pair sums."""

from collections.abc import Iterator
from functools import partial

import numba
import numpy as np
import scipy.fft
from scipy.spatial import KDTree

import ksznet
from benchmarks.timing import Line, random_box, timed, versus
from ksznet.stats.pairwise import Pairs


def cubes() -> Iterator[Line]:
    volume, sample = ksznet.box_volume(random_box(1000, 20_000), False), 500
    tree = KDTree(volume.tracers, boxsize=1000)

    def loop() -> list[np.ndarray]:
        found = tree.query_ball_point(volume.targets[:sample], 125, p=np.inf, workers=-1, return_sorted=False)
        offsets = (
            (volume.tracers[rows] - centre + 500) % 1000 - 500
            for rows, centre in zip(found, volume.targets, strict=False)
        )
        return [np.histogramdd(offset, 25, [(-125, 125)] * 3)[0] / 0.3 - 1 for offset in offsets]

    peer, expected = timed(loop)
    np.testing.assert_allclose(
        np.concatenate(list(ksznet.cut_cubes(volume.select(slice(sample))))), expected, atol=1e-4
    )
    ours, _ = timed(lambda: sum(map(len, ksznet.cut_cubes(volume))))
    yield versus("20,000 cubes of 25³", ours, "KD-tree and histogram", peer * len(volume) / sample)


def linear() -> Iterator[Line]:
    volume, workers = ksznet.box_volume(random_box(1024, 30_000), True), numba.get_num_threads()
    field = np.ones(volume.mesh.shape, np.float32)
    floor, _ = timed(lambda: scipy.fft.irfftn(scipy.fft.rfftn(field, workers=workers), workers=workers), 5)
    ours, _ = timed(lambda: ksznet.linear_velocities(volume), 5)
    yield Line(
        "linear velocities, 256³",
        f"{ours:.3g} s",
        f"its two FFTs alone: {floor:.3g} s",
        f"{ours / floor:.1f} of that time",
    )


def pairwise() -> Iterator[Line]:
    rng, n = np.random.default_rng(0), 90_000
    positions, values = rng.uniform(500, 2500, (n, 3)), rng.normal(0, 300, n)
    edges = 0.704 * np.array([1e-3, *range(10, 151, 10), 200, 250, 315, 395])
    one, pairs = timed(lambda: Pairs.count(positions, edges, values), 10)
    regions = (positions[:, :2] - 500).astype(int) // 200 @ [10, 1]
    jackknife, _ = timed(lambda: Pairs.count(positions, edges, values, regions=regions), 10)
    draws = rng.choice(values, (n, 1000))
    resamples, _ = timed(lambda: np.cov(pairs(draws)))
    try:
        from Corrfunc.theory import DD
    except ImportError:
        name, tree = "SciPy's KD-tree", KDTree(positions)
        peer, counts = timed(lambda: np.diff(tree.count_neighbors(tree, edges)), 1)
        weighted, _ = timed(lambda: tree.count_neighbors(tree, edges, weights=values), 1)
    else:
        name, count = "Corrfunc", partial(DD, 1, numba.get_num_threads(), edges, *positions.T.copy(), periodic=False)
        peer, counts = timed(lambda: count()["npairs"], 10)
        weighted, _ = timed(lambda: count(weights1=values, weight_type="pair_product"), 10)
    np.testing.assert_array_equal(2 * pairs.counts, counts)
    yield versus("pairwise, 90,000 clusters, one pass", one, f"{name}, counts only", peer)
    yield versus("the same with a jackknife of 100 regions", jackknife, f"{name}, one weighted sum", weighted)
    yield versus("one pass and 1000 resamples", one + resamples, f"{name}, 1000 counts", 1000 * peer)
