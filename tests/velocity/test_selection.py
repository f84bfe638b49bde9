"""Galaxies with randoms or a mask that do not belong to them: the clean velocities, or a refusal."""

from dataclasses import replace

import healpy as hp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ksznet
from ksznet import Catalog, Cuts, InputError, Selection
from ksznet.mocks.lightcone import random_catalog
from ksznet.velocity.clustering import chance_of_none, surprise
from ksznet.velocity.clusters import cluster_tracers
from ksznet.velocity.coverage import beyond_the_galaxy
from ksznet.velocity.radial import Shells, find_steps, main_range

COSMOLOGY = ksznet.Cosmology()
MASK = ksznet.cap(1500, nside=64)
EAST = hp.pix2ang(64, np.arange(len(MASK)), lonlat=True)[0] > 190
TRUE = Selection.from_table(MASK, np.array([[0.12, 3e-4], [0.26, 3e-4]]), COSMOLOGY)


def join(*parts):
    return Catalog(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("ra", "dec", "z")))


def one(ra, dec, z):
    return Catalog(np.array([ra], float), np.array([dec], float), np.array([z], float))


def removed(cuts):
    return {entry["cut"]: entry["removed"] for entry in cuts.entries}


class Survey:
    """A clean mock, and the velocities that it gives."""

    def __init__(self, box):
        (self.galaxies,), self.targets = ksznet.observe_survey(box, [TRUE], (0.13, 0.25), np.random.default_rng(21))
        self.selection = TRUE.refitted(self.galaxies)
        self.randoms = self.draw(self.selection)
        self.clean = self.velocities(self.galaxies, self.selection)

    def draw(self, selection, times=5):
        return random_catalog(selection, times * len(self.galaxies), COSMOLOGY, np.random.default_rng(22))

    def velocities(self, galaxies, selection, cuts=None):
        """NaN where there are no galaxies around."""
        volume = ksznet.survey_volume([galaxies], [selection], self.targets, cuts)
        return np.where(volume.observed, ksznet.linear_velocities(volume), np.nan)


@pytest.fixture(scope="module")
def survey(box):
    return Survey(box)


def assert_same_flow(found, clean, within_kms=25):
    """The randoms' own shot noise makes about 13 km/s, and the flow itself about 200."""
    both = np.isfinite(found + clean)
    assert both.sum() > 0.97 * np.isfinite(clean).sum()
    assert np.sqrt(np.mean((found - clean)[both] ** 2)) < within_kms
    assert np.polyfit(found[both], clean[both], 1)[0] == pytest.approx(1, abs=0.04)


def test_clean_files_are_taken_as_they_stand(survey):
    cuts = Cuts()
    from_mask = Selection.from_mask(survey.galaxies, MASK)
    from_randoms = Selection.from_randoms(survey.galaxies, survey.randoms)
    np.testing.assert_array_equal(from_mask.density, survey.selection.density)
    assert_same_flow(survey.velocities(survey.galaxies, from_randoms, cuts), survey.clean)
    assert from_mask.notes == from_randoms.notes == () and from_randoms.variation is None and not cuts.entries


@pytest.mark.parametrize(
    ("area", "density", "times", "seed"),
    [(40, 3e-4, 1, 1), (900, 1e-5, 2, 2), (600, 3e-4, 20, 3), (4000, 5e-5, 1, 4), (41_000, 3e-6, 3, 5)],
)
def test_clean_surveys_of_any_size_pass(box, area, density, times, seed):
    rng = np.random.default_rng(seed)
    mask = ksznet.cap(area, *rng.uniform(-60, 60, 2), nside=32)
    true = Selection.from_table(mask, np.array([[0.02, density / 2], [0.1, density], [0.2, density / 9]]), COSMOLOGY)
    (galaxies,), _ = ksznet.observe_survey(box, [true], (0.1, 0.11), rng)
    galaxies = replace(galaxies, weight=rng.lognormal(0, 0.3, len(galaxies)))
    randoms = random_catalog(true, times * len(galaxies), COSMOLOGY, rng)
    assert Selection.from_mask(galaxies, mask).notes == Selection.from_randoms(galaxies, randoms).notes == ()


def test_a_footprint_for_two_caps_with_galaxies_in_one(survey):
    both = MASK + ksznet.cap(1500, 10, -20, nside=64)
    np.testing.assert_array_equal(Selection.from_mask(survey.galaxies, both).completeness, MASK)

    cuts = Cuts()
    randoms = survey.draw(replace(survey.selection, completeness=both), 10)
    selection = Selection.from_randoms(survey.galaxies, randoms, cuts)
    assert_same_flow(survey.velocities(survey.galaxies, selection), survey.clean)
    assert removed(cuts)["where there are no galaxies"] == np.count_nonzero(randoms.dec < 5)
    assert "holds no galaxies" in selection.notes[0]


@pytest.mark.parametrize("gone", [EAST, ksznet.cap(60, 195, 33, nside=64) > 0], ids=["half", "hole"])
def test_a_region_without_galaxies_leaves_the_footprint(survey, gone):
    galaxies = survey.galaxies.select(~gone[hp.vec2pix(64, *survey.galaxies.directions.T)])
    clean = survey.velocities(galaxies, replace(TRUE, completeness=MASK * ~gone).refitted(galaxies))
    assert_same_flow(survey.velocities(galaxies, Selection.from_mask(galaxies, MASK)), clean)


@pytest.mark.parametrize("slip", ["stop short", "uniform in z", "gap", "tilt"])
def test_randoms_with_another_n_of_z(survey, rng, slip):
    z = survey.randoms.z
    randoms = {
        "stop short": survey.randoms.select(z < 0.22),
        "uniform in z": replace(survey.randoms, z=rng.uniform(0.12, 0.26, len(z))),
        "gap": survey.randoms.select(np.abs(z - 0.2) > 0.005),
        "tilt": replace(survey.randoms, weight=1 + 3 * (z - 0.2)),
    }[slip]
    selection = Selection.from_randoms(survey.galaxies, randoms)
    assert_same_flow(survey.velocities(survey.galaxies, selection), survey.clean)
    assert "the galaxies' own was used" in selection.notes[0]


def test_randoms_past_the_galaxies_cuts_are_counted(survey):
    beyond = replace(survey.randoms, z=survey.randoms.z + 0.2)
    cuts = Cuts()
    selection = Selection.from_randoms(survey.galaxies, join(survey.randoms, beyond), cuts)
    assert_same_flow(survey.velocities(survey.galaxies, selection), survey.clean)
    assert removed(cuts)["outside the galaxies' redshifts"] == pytest.approx(len(beyond), abs=2)


@pytest.mark.parametrize("weight", [lambda z: 1 + 8 * (z - 0.12), lambda z: 1 + 0.6 * (z > 0.2)], ids=["rise", "step"])
def test_a_weight_on_the_galaxies_only(survey, weight):
    galaxies = replace(survey.galaxies, weight=weight(survey.galaxies.z))
    density = survey.selection.density * weight(COSMOLOGY.redshift(survey.selection.radii))
    clean = survey.velocities(galaxies, replace(survey.selection, density=density))
    for selection in (Selection.from_randoms(galaxies, survey.randoms), Selection.from_mask(galaxies, MASK)):
        assert_same_flow(survey.velocities(galaxies, selection), clean, within_kms=30)


def test_a_gap_in_z_stays_sharp(survey):
    def observed(z):
        return (z < 0.17) | (z > 0.2)

    galaxies = survey.galaxies.select(observed(survey.galaxies.z))
    density = survey.selection.density * observed(COSMOLOGY.redshift(survey.selection.radii))
    clean = survey.velocities(galaxies, replace(survey.selection, density=density))
    selections = [
        Selection.from_mask(galaxies, MASK),
        Selection.from_randoms(galaxies, survey.randoms),
        Selection.from_randoms(galaxies, survey.randoms.select(observed(survey.randoms.z))),
    ]
    for selection in selections:
        assert_same_flow(survey.velocities(galaxies, selection), clean, within_kms=30)


def test_n_of_z_follows_the_randoms_over_the_sky(survey):
    """In the east, the far half of the survey is 20% sparser. The reference has each side as its own sample."""

    def thinned(catalog, seed):
        east = EAST[hp.vec2pix(64, *catalog.directions.T)]
        keep = ~(east & (catalog.z > 0.21)) | (np.random.default_rng(seed).random(len(catalog)) < 0.8)
        return catalog.select(keep), east[keep]

    galaxies, east = thinned(survey.galaxies, 1)
    randoms, _ = thinned(survey.draw(survey.selection, 10), 2)
    step = np.where(survey.selection.radii > COSMOLOGY.distance(0.21), 0.8, 1)
    sides = [
        replace(survey.selection, completeness=MASK * ~EAST),
        replace(survey.selection, completeness=MASK * EAST, density=survey.selection.density * step),
    ]
    volume = ksznet.survey_volume([galaxies.select(~east), galaxies.select(east)], sides, survey.targets)
    clean = ksznet.linear_velocities(volume)

    selection = Selection.from_randoms(galaxies, randoms)
    assert_same_flow(survey.velocities(galaxies, selection), clean, within_kms=20)
    assert np.nanstd(survey.velocities(galaxies, replace(selection, variation=None)) - clean) > 35

    redrawn = survey.draw(selection)
    for catalog in (randoms, redrawn):
        is_far = catalog.z > 0.22
        is_east = catalog.ra > 190
        odds = [np.mean(is_far[side]) / np.mean(catalog.z[side] < 0.2) for side in (is_east, ~is_east)]
        assert odds[0] / odds[1] == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize("depth", [0.0, 0.22], ids=["at all z", "at high z"])
def test_galaxies_that_thin_out_on_one_side_are_refused(survey, rng, depth):
    galaxies = survey.galaxies
    galaxies = galaxies.select((galaxies.ra < 190) | (galaxies.z < depth) | (rng.random(len(galaxies)) < 0.3))
    with pytest.raises(InputError, match=r"deg² around RA .* beyond their clustering; check that galaxies.randoms"):
        Selection.from_randoms(galaxies, survey.randoms)
    with pytest.raises(InputError, match="one mask with one n"):
        Selection.from_mask(galaxies, MASK)


def test_swapped_files_are_refused(survey):
    galaxies = survey.galaxies
    randoms = survey.randoms
    slips = [
        (galaxies, replace(randoms, dec=-randoms.dec), "100% of the galaxies lie outside"),
        (galaxies, replace(randoms, z=randoms.z + 0.3), "these randoms span z = 0.42 to 0.56"),
        (randoms, galaxies, "cluster as galaxies do"),
        (galaxies, galaxies, "cluster as galaxies do"),
        (galaxies.select(slice(20)), randoms, "20 galaxies are too few"),
    ]
    for first, second, cause in slips:
        with pytest.raises(InputError, match=cause):
            Selection.from_randoms(first, second)


def test_strays_and_repeats_change_nothing(survey):
    strays = [one(190, 30, 2.5), one(190, 30, 0.001), one(10, -30, 0.2)]
    galaxies = join(survey.galaxies, survey.galaxies.select(slice(5000)), *strays)
    cuts = Cuts()
    selection = Selection.from_mask(galaxies, MASK)
    np.testing.assert_allclose(survey.velocities(galaxies, selection, cuts), survey.clean, atol=1e-3)
    assert removed(cuts) == {"duplicate": 5000, "far from the rest in redshift": 2, "outside the footprint": 1}

    selection = Selection.from_randoms(galaxies, join(survey.randoms, *strays))
    assert selection.limits == pytest.approx(TRUE.limits, abs=3) and selection.footprint[:, 2].min() > 0


def test_rounded_redshifts_and_steep_ends_are_neither_strays_nor_steps(rng):
    true = Selection.from_table(ksznet.cap(9000), np.array([[0.1, 3e-4], [0.6, 3e-4], [0.68, 3e-5]]), COSMOLOGY)
    distance = COSMOLOGY.distance(random_catalog(true, 500_000, COSMOLOGY, rng).z)
    for values in (distance, COSMOLOGY.distance(COSMOLOGY.redshift(distance).round(2))):
        shells = Shells.of(values, np.full(len(values), 2.0))
        assert main_range(values, np.ones(len(values))) == (values.min(), values.max())
        assert find_steps(shells, shells.clustering(2.7, COSMOLOGY)) == ()


def test_a_sample_that_is_listed_twice_counts_once(survey):
    galaxies = survey.galaxies
    copy = replace(galaxies, ra=galaxies.ra.round(4), dec=galaxies.dec.round(4), z=galaxies.z.round(4))
    cuts = Cuts()
    volume = ksznet.survey_volume([galaxies, copy], [survey.selection] * 2, survey.targets, cuts)
    np.testing.assert_array_equal(volume.weights, galaxies.weights)
    assert removed(cuts) == {"the same galaxies twice": len(galaxies)}

    overlapping = [galaxies.select(galaxies.z < 0.22), galaxies.select(galaxies.z > 0.18)]
    with pytest.raises(InputError, match="of the galaxies of sample 1 are also in sample 2"):
        ksznet.survey_volume(overlapping, [survey.selection] * 2, survey.targets)


def test_targets_outside_the_survey_do_not_touch_those_inside(survey, scattered):
    inside = survey.targets
    outside = scattered(3000, z=(0.5, 2.5))
    mixed = replace(join(inside, outside), m500=np.append(inside.m500, outside.m500))
    alone, among = (ksznet.survey_volume([survey.galaxies], [survey.selection], t) for t in (inside, mixed))
    assert among.mesh == alone.mesh and among.redshift == alone.redshift and not among.observed[len(inside) :].any()
    weights = cluster_tracers(among)[0].weights
    np.testing.assert_allclose(weights, np.append(cluster_tracers(alone)[0].weights, np.zeros(3000)))


def test_tables_and_data_frames_serve_as_catalogues(survey):
    selection = Selection.from_randoms(survey.galaxies.to_table(), survey.randoms.to_pandas())
    volume = ksznet.survey_volume([survey.galaxies.to_pandas()], [selection], survey.targets.to_table())
    assert_same_flow(ksznet.linear_velocities(volume), survey.clean)


def test_a_galactic_cut_has_its_area():
    band = np.sin(np.radians(5))
    bulge = (np.sin(np.radians(8)) - band) / 6
    completeness = beyond_the_galaxy(5, 8)
    assert completeness.mean() == pytest.approx(1 - band - bulge, abs=3e-4)
    centre, pole = hp.ang2pix(128, [266.4, 192.9], [-28.9, 27.1], lonlat=True)
    assert (completeness[centre], completeness[pole]) == (0, 1)


@given(st.floats(0.01, 0.3), st.floats(2, 5))
def test_surprise_follows_the_gamma_and_lognormal_laws(scatter, sigma):
    low = stats.gamma(scatter**-2, scale=scatter**2).ppf(stats.norm.sf(sigma))
    width = np.sqrt(np.log1p(scatter**2))
    high = stats.lognorm(width, scale=np.exp(-(width**2) / 2)).isf(stats.norm.sf(sigma))
    np.testing.assert_allclose(surprise(np.array([low, high]), np.array(scatter**2)), [-sigma, sigma], rtol=0.04)


@given(st.floats(1, 100), st.floats(1.1, 50))
def test_the_chance_of_an_empty_region_is_negative_binomial(mean, clump):
    assert chance_of_none(mean, clump) == pytest.approx(stats.nbinom(mean / (clump - 1), 1 / clump).pmf(0))


@given(st.lists(st.integers(1, 49), unique=True, max_size=4))
def test_smoothing_moves_no_weight_across_a_step(steps):
    shells = Shells.of(np.append(np.random.default_rng(0).uniform(100, 200, 500), [100, 200]))
    starts = [0, *sorted(steps)]
    np.testing.assert_allclose(
        np.add.reduceat(shells.smooth(tuple(starts[1:])), starts), np.add.reduceat(shells.counts, starts)
    )
