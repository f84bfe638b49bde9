from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ksznet
from ksznet.catalog import Box, Points
from ksznet.mocks.lightcone import random_catalog
from ksznet.velocity.clusters import cluster_tracers
from ksznet.velocity.cube_linear import cube_linear_velocities
from ksznet.velocity.cubes import CubeShape, cut_cubes
from ksznet.velocity.linear import LinearField
from ksznet.velocity.split import fingerprint, shares_objects, split_box

COSMOLOGY = ksznet.Cosmology()
SELECTION = ksznet.Selection.from_table(ksznet.cap(1500, ra=0), np.array([[0.15, 3e-4], [0.4, 2e-4]]), COSMOLOGY)


def cubes(volume, shape):
    return np.concatenate(list(cut_cubes(volume, shape)))


@pytest.fixture(scope="module")
def survey(box):
    galaxies, clusters = ksznet.observe_survey(box, [SELECTION], (0.2, 0.36), np.random.default_rng(3))
    return ksznet.survey_volume(galaxies, [SELECTION], clusters)


@given(st.integers(0, 1000), st.integers(3, 9), st.floats(3, 30))
def test_box_cubes_equal_a_histogram_of_periodic_images(seed, cells, cell_size):
    rng = np.random.default_rng(seed)
    tracers, targets = (Points(rng.uniform(0, 100, (n, 3)), np.zeros((n, 3))) for n in (300, 3))
    images = (tracers.positions + 100 * (np.indices((5, 5, 5)).reshape(3, -1, 1).transpose(1, 2, 0) - 2)).reshape(-1, 3)
    edges = [(np.arange(cells + 1) - cells / 2) * cell_size] * 3
    expected = [np.histogramdd(images - centre, edges)[0] / (3e-4 * cell_size**3) - 1 for centre in targets.positions]
    volume = ksznet.box_volume(Box(100.0, 0.5, COSMOLOGY, tracers, targets), False)
    np.testing.assert_allclose(cubes(volume, CubeShape(cells, cell_size)), expected, rtol=1e-5, atol=1e-5)


def test_redshift_space_moves_a_receding_object_away():
    points = Points(np.array([[1.0, 2, 99]]), np.array([[500.0, 0, 300]]))
    volume = ksznet.box_volume(Box(100.0, 1.0, COSMOLOGY, points, points), True)
    shift = 300 * 2 / (100 * np.sqrt(0.272 * 8 + 0.728))
    np.testing.assert_allclose([volume.tracers[0], volume.targets[0]], [[1, 2, shift - 1]] * 2)


def test_survey_cubes_lie_along_each_line_of_sight(survey):
    volume, shape = survey.select(slice(0, 2000, 400)), CubeShape(9, 12.0)
    for centre, cube in zip(volume.targets, cubes(volume, shape), strict=True):
        frame = volume.frames(centre[None])[0]
        np.testing.assert_allclose(frame[2], (centre - volume.observer) / np.linalg.norm(centre - volume.observer))
        counts = np.histogramdd((volume.tracers - centre) @ frame.T, [(np.arange(10) - 4.5) * 12] * 3)[0]
        cell_centres = centre + (np.indices((9, 9, 9)).reshape(3, -1).T - 4) * 12 @ frame
        relative = volume.relative_density(cell_centres).reshape(9, 9, 9)
        expected = np.where(relative > 0.25, counts / (np.maximum(relative, 0.1) * volume.density * 12**3) - 1, 0)
        np.testing.assert_allclose(cube, expected, atol=1e-3)


def test_a_flux_limited_n_of_z_is_not_flattened_near_the_observer():
    from ksznet.velocity.radial import Shells

    edges = np.arange(0, 300.0, 2)
    radii = edges[1:] - 1
    counts = np.diff(edges**3) * np.exp(-radii / 30)  # like 2MRS
    ratio = Shells(counts, edges, 1.0).smooth() / counts
    assert np.abs(ratio[(radii > 15) & (radii < 150)] - 1).max() < 0.06


def test_an_unclustered_survey_has_no_mean_overdensity(rng):
    galaxies, randoms, targets = (random_catalog(SELECTION, n, COSMOLOGY, rng) for n in (50_000, 1_000_000, 400))
    volume = ksznet.survey_volume([galaxies], [ksznet.Selection.from_randoms(galaxies, randoms)], targets)
    delta = cubes(volume, CubeShape())
    assert np.mean(delta == 0) > 0.1  # the edges are in play
    assert abs(delta[delta != 0].mean()) < 0.01


@pytest.mark.parametrize("redshift_space", [False, True])
def test_linear_theory_recovers_a_plane_wave(rng, redshift_space):
    """Displace a lattice by ψ = A sin(kz). Its velocity is then aHf ψ."""
    z, size, amplitude = 0.5, 400.0, 1.0
    lattice = (np.indices((50, 50, 100)).reshape(3, -1).T + 0.5) * [8, 8, 4]
    psi = np.zeros_like(lattice)
    psi[:, 2] = amplitude * np.sin(2 * np.pi * lattice[:, 2] / size)
    points = Points(lattice + psi, psi * COSMOLOGY.conformal_hubble(z) * COSMOLOGY.growth_rate(z))
    volume = ksznet.box_volume(Box(size, z, COSMOLOGY, points, points.select(slice(100))), redshift_space)
    np.testing.assert_allclose(
        ksznet.linear_velocities(volume, 1.0, bias=1.0), volume.v_true, atol=0.04 * volume.v_true.max()
    )


def test_linear_theory_on_the_mock(box, survey):
    for volume, least in ((ksznet.box_volume(box, False), 0.88), (ksznet.box_volume(box, True), 0.77), (survey, 0.7)):
        result = ksznet.scores(ksznet.linear_velocities(volume), volume.v_true)
        assert result["r"] > least and 0.8 < result["slope_truth_on_prediction"] < 1.15
        assert LinearField(volume).bias == pytest.approx(2.05, abs=0.2)
        few = volume.select(slice(None, None, 8))
        assert 0.35 < ksznet.scores(cube_linear_velocities(few), few.v_true)["r"] < result["r"]


def test_clusters_trace_only_where_they_cover_the_galaxies(survey):
    tracers, abundance = cluster_tracers(survey)
    assert abundance.max() == pytest.approx(2.8e-5, rel=0.2)
    assert tracers.expected.sum() * survey.mesh.cell**3 == pytest.approx(tracers.weights.sum(), rel=0.02)
    half = survey.clusters[:, 2] > np.median(survey.clusters[:, 2])
    assert cluster_tracers(replace(survey, clusters=survey.clusters[half], mass=survey.mass[half])) is None


@given(st.integers(0, 1000), st.floats(20, 130))
def test_split_keeps_its_buffer(seed, buffer):
    positions = np.random.default_rng(seed).uniform(0, 600, (2000, 3))
    parts = list(split_box(positions, 600, buffer).values())
    for a, b in ((0, 1), (0, 2), (1, 2)):
        offsets = np.abs(positions[parts[a], None] - positions[parts[b]])
        assert np.minimum(offsets, 600 - offsets)[..., :2].max(-1).min() >= buffer


def test_a_box_is_recognised_after_shuffling_rounding_and_cutting(rng):
    positions = rng.uniform(0, 500, (20_000, 3))
    mark = fingerprint(positions)
    assert shares_objects(mark, rng.permutation(positions)[:5000].round(2))
    assert not shares_objects(mark, rng.uniform(0, 500, (20_000, 3)))
