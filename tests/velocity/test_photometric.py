"""Linear theory and the check on the tracers, where redshifts are photometric."""

from dataclasses import replace

import numpy as np
import pytest

import ksznet
from ksznet.errors import InputError
from ksznet.io.catalogs import as_catalog
from ksznet.mocks.lightcone import random_catalog
from ksznet.physics.theory import matter_power
from ksznet.velocity.blur import require_stated_errors
from ksznet.velocity.coverage import beyond_the_galaxy
from ksznet.velocity.linear import LinearField, overdensity
from ksznet.velocity.lines import RING_DEPTHS, RINGS, Lines, Rings
from ksznet.velocity.photometric import LineFlow, target_lines
from ksznet.velocity.shares import spectroscopic_part

COSMOLOGY = ksznet.Cosmology()


def r_and_slope(velocities, volume):
    scores = ksznet.scores(velocities, volume.v_true)
    return scores["r"], scores["slope_truth_on_prediction"]


@pytest.fixture(scope="module")
def exact(box):
    return ksznet.box_volume(box, redshift_space=True)


@pytest.fixture(scope="module")
def half_spectroscopic():
    """Unclustered galaxies, of which half of those north of Dec 30° and nearer than z = 0.3 are spectroscopic."""
    rng = np.random.default_rng(3)
    selection = ksznet.Selection.from_table(ksznet.cap(2000), np.array([[0.15, 1e-3], [0.4, 1e-3]]), COSMOLOGY)
    galaxies = random_catalog(selection, 250_000, COSMOLOGY, rng)
    is_exact = (galaxies.dec > 30) & (galaxies.z < 0.3) & (rng.random(len(galaxies)) < 0.5)
    galaxies = replace(galaxies, z_err=np.where(is_exact, 0, 0.02))
    targets = galaxies.select(slice(3000))
    return targets, ksznet.survey_volume([galaxies], [selection.refitted(galaxies)], targets)


def test_an_error_in_redshift_is_one_in_distance(half_spectroscopic):
    targets, volume = half_spectroscopic
    expected = COSMOLOGY.distance(targets.z + targets.z_err / 2) - COSMOLOGY.distance(targets.z - targets.z_err / 2)
    np.testing.assert_allclose(volume.sigma, expected, rtol=2e-3)
    np.testing.assert_array_equal(volume.tracer_sigma[:3000], volume.sigma)


def test_the_spectroscopic_share_follows_direction_and_distance(half_spectroscopic):
    targets, volume = half_spectroscopic
    field = LinearField(volume)
    share = LineFlow(field).spectroscopic_share(volume.targets)
    assert share[(targets.dec > 33) & (targets.z < 0.29)].mean() == pytest.approx(0.5, abs=0.03)
    assert share[(targets.dec < 27) | (targets.z > 0.31)].max() < 0.02

    few = replace(volume, tracer_sigma=np.where(np.arange(len(volume.tracers)) < 100, 0, 50.0))
    assert spectroscopic_part(few) is None


@pytest.mark.parametrize("step", [1.0, 9.0])
def test_rings_hold_what_a_loop_over_all_tracers_finds(half_spectroscopic, step):
    volume = half_spectroscopic[1]
    centres = volume.targets[:6]
    directions = volume.lines_of_sight(centres)
    lines = Lines(centres, directions, np.full(6, step), 45)
    profiles = Rings(volume).profiles(lines)
    moments = Rings(volume).moments(centres, directions, np.full(6, 30.0), tracer_sigma=50.0)

    for line, (centre, direction) in enumerate(zip(centres, directions, strict=True)):
        along = (volume.tracers - centre) @ direction
        across = np.linalg.norm(np.cross(volume.tracers - centre, direction), axis=1)
        for ring, width in enumerate(np.maximum(RING_DEPTHS, step)):
            inside = np.digitize(across, RINGS) == ring
            triangles = np.maximum(1 - np.abs(lines.offsets[line, :, None] - along[inside]) / width, 0) / width
            np.testing.assert_allclose(profiles[line, :, ring], triangles.sum(axis=1), atol=1e-4)

            others = inside & (np.abs(along) < 2.5 * np.hypot(30, 50)) & (np.arange(len(along)) != line)
            spread = np.sqrt(30**2 + volume.tracer_sigma[others] ** 2 + RING_DEPTHS[0] ** 2)
            gaussian = np.exp(-0.5 * (along[others] / spread) ** 2) / (np.sqrt(2 * np.pi) * spread)
            expected = [gaussian.sum(), (gaussian * along[others] / spread).sum()]
            np.testing.assert_allclose(moments[line, :, ring], expected, atol=1e-5)


def test_the_posterior_is_the_gaussian_times_the_sum_of_the_pair_correlations(exact, blurred):
    """Against ξ = (r₀ / r)^1.8 summed pair by pair in three dimensions, which the rings only approximate."""
    volume = blurred(exact, targets=50.0).select(slice(0, 3000, 20))
    field = LinearField(volume)
    lines = target_lines(volume)
    found = LineFlow(field).posterior(lines)

    amplitude = field.bias * COSMOLOGY.sigma8 * COSMOLOGY.growth(volume.redshift)
    expected = np.empty_like(found)
    for line, target in enumerate(volume.targets):
        offsets = (volume.tracers - target + 250) % 500 - 250
        offsets = offsets[np.hypot(offsets[:, 0], offsets[:, 1]) < RINGS[-1]]
        squared = offsets[:, 0] ** 2 + offsets[:, 1] ** 2 + (offsets[:, 2] - lines.offsets[line, :, None]) ** 2
        correlation = amplitude**2 * (5.6**2 / (squared + 2**2)) ** 0.9  # softened, as velocities blur it
        expected[line] = np.exp(-0.5 * (lines.offsets[line] / 50) ** 2) * (1 + correlation.sum(axis=1))
    expected /= expected.sum(axis=1, keepdims=True)

    np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-5)
    shifts = [np.sum(posterior * lines.offsets, axis=1) for posterior in (found, expected)]
    assert np.corrcoef(shifts)[0, 1] > 0.85


def test_a_photometric_target_averages_a_plane_wave_by_the_gaussians_transform(exact):
    """The tracers are a grid, weighted by a wave along the line of sight. The targets keep clear of its rows."""
    k = 2 * np.pi / 250
    rows = np.arange(0, 500, 25.0)
    tracers = np.stack(np.meshgrid(rows, rows, np.arange(0, 500, 2.0)), axis=-1).reshape(-1, 3)
    targets = np.column_stack([np.full(20, 12.5), np.full(20, 12.5), rows])
    wave = replace(
        exact,
        tracers=tracers,
        weights=1 + 0.2 * np.cos(k * tracers[:, 2]),
        density=len(tracers) / 500**3,
        clusters=targets,
        rows=np.arange(20),
    )
    sharp = ksznet.linear_velocities(wave, bias=2.0)
    averaged = ksznet.linear_velocities(replace(wave, sigma=np.full(20, 40.0)), bias=2.0)
    assert np.corrcoef(sharp, -np.sin(k * rows))[0, 1] > 0.999
    np.testing.assert_allclose(averaged, sharp * np.exp(-0.5 * (k * 40) ** 2), atol=0.02 * sharp.max())


def test_photometric_tracers_come_close_to_the_exact_wiener_filter(exact, blurred):
    volume = blurred(exact, tracers=40.0)
    field = LinearField(volume)
    assert field.bias == pytest.approx(LinearField(exact).bias, rel=0.15)
    assert LinearField(replace(volume, tracer_sigma=None)).bias < 0.6 * field.bias

    kx, ky, kz = volume.mesh.wavevectors
    k = np.sqrt(kx**2 + ky**2 + kz**2) + 1e-9
    power = matter_power(k, volume.redshift, COSMOLOGY)
    response = (field.bias + field.growth_rate * (kz / k) ** 2) * np.exp(-0.5 * (kz * 40) ** 2)
    wiener = response * power / (response**2 * power + 1 / volume.density)
    flow = volume.mesh.backward(field.spectrum * wiener * 1j * kz / k**2 * np.exp(-0.5 * (5 * k) ** 2))
    best, _ = r_and_slope(volume.mesh.sample(flow, volume.targets), volume)
    r, slope = r_and_slope(ksznet.linear_velocities(volume), volume)
    assert r > best - 0.02 and slope == pytest.approx(1, abs=0.2)


def test_each_kind_of_redshift_adds_to_the_other(exact, blurred):
    mixed = blurred(exact, tracers=60.0, share=0.9)
    r, slope = r_and_slope(ksznet.linear_velocities(mixed), mixed)
    alone, _ = r_and_slope(ksznet.linear_velocities(spectroscopic_part(mixed)), mixed)
    as_they_stand, _ = r_and_slope(ksznet.linear_velocities(replace(mixed, tracer_sigma=None)), mixed)
    assert r > max(alone, as_they_stand) + 0.02 and slope == pytest.approx(1, abs=0.2)


def test_spectroscopic_targets_keep_their_velocities_beside_photometric_ones(exact, blurred):
    mixed = blurred(exact, targets=60.0, share=0.5)
    velocities = ksznet.linear_velocities(mixed)
    photometric = mixed.photometric_targets
    np.testing.assert_allclose(velocities[~photometric], ksznet.linear_velocities(exact)[~photometric], atol=1e-3)

    rest = mixed.select(photometric)
    r, slope = r_and_slope(velocities[photometric], rest)
    assert r > 1.4 * r_and_slope(ksznet.linear_velocities(rest, smoothing=12.5), rest)[0]
    assert slope == pytest.approx(1, abs=0.3)


def test_a_masks_edge_raises_no_wall_where_a_flux_limited_survey_is_dense(rng):
    z = np.linspace(0.002, 0.06, 30)
    table = np.column_stack([z, np.exp(-z / 0.012)])
    selection = ksznet.Selection.from_table(beyond_the_galaxy(15.0), table, COSMOLOGY)
    galaxies = random_catalog(selection, 200_000, COSMOLOGY, rng)
    volume = ksznet.survey_volume([galaxies], [selection], galaxies.select(slice(10)))
    delta = overdensity(volume)
    nodes = np.moveaxis(np.indices(delta.shape), 0, -1) * volume.mesh.cell
    distance = np.linalg.norm(nodes - volume.observer, axis=-1)
    assert abs(delta[(distance > 15) & (distance < 50)].mean()) < 0.04


@pytest.mark.parametrize(
    ("true", "stated", "fault"),
    [
        (0.0, 0.0, None),
        (60.0, 60.0, None),
        (60.0, 40.0, None),
        (60.0, 0.0, r"not spectroscopic.* about 0\.0(1[2-9]|2[0-3]) .*galaxies\.sigma_z"),
        (60.0, 8.0, "larger errors than are stated"),
        (0.0, 60.0, "smaller errors than are stated"),
    ],
)
def test_tracers_must_be_as_sharp_as_they_are_said_to_be(exact, blurred, true, stated, fault):
    sigma = np.full(len(exact.tracers), stated) if stated else None
    volume = replace(blurred(exact, tracers=true), tracer_sigma=sigma)
    if fault is None:
        require_stated_errors(volume)
        return
    with pytest.raises(InputError, match=fault):
        require_stated_errors(volume)


def test_unclustered_tracers_say_nothing_of_their_errors(half_spectroscopic):
    require_stated_errors(replace(half_spectroscopic[1], tracer_sigma=None))


def test_the_fingers_of_god_of_2mrs_are_no_redshift_errors(shared):
    galaxies = as_catalog(shared / "local" / "2MRS_group_member_catalog.dat", tracers=True)
    selection = ksznet.Selection.from_mask(galaxies, beyond_the_galaxy(5.0, 8.0))
    require_stated_errors(ksznet.survey_volume([galaxies], [selection], galaxies))
