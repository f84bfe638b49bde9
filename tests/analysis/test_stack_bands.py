"""Several bands, splits and ThumbStack's cuts, on a small patch whose parts are known."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ksznet
from ksznet.physics.constants import ARCMIN
from ksznet.report.stack_summary import summary
from ksznet.sky.paint import Stamps

GEOMETRY = ksznet.equatorial_band(3, 1.0, 10)
SHARP, WIDE = (ksznet.SkyMap.blank(GEOMETRY, ksznet.Beam(fwhm)) for fwhm in (3.0, 4.5))
SETTINGS = ksznet.StackSettings(ksznet.Apertures((4, 8)), None, "uniform", bootstraps=100)
NO_NULLS = ksznet.NullSettings(0, 0, False)
Y = 2e-5  # arcmin², of each object
# ΔT / y [µK], and dust with β = 1.5 at 15 K over that at 150 GHz.
TSZ = {150: -2.598e6, 90: -4.371e6}
DUST = {150: 1.0, 90: 0.363}


@pytest.fixture(scope="module")
def galaxies(scattered):
    """They lie too far apart to reach each other's apertures."""
    row, column = np.divmod(np.arange(300), 25)
    catalog = replace(scattered(300, z=(0.4, 0.6)), ra=0.5 + 0.373 * column, dec=-2.3 + 0.407 * row, m500=None)
    return catalog.with_columns({"bright": np.arange(300) % 2})


def band(galaxies, like, flux, seed=0, noise=0.2):
    """Point sources of a `flux` [µK arcmin²], with a little noise."""
    stamps = Stamps.build(np.ones_like, np.full(len(galaxies), ARCMIN), like, 1.0)
    values = stamps.paint(GEOMETRY, galaxies.directions, np.broadcast_to(flux, len(galaxies)) * ARCMIN**2)
    return like.with_values(values + ksznet.white_noise(GEOMETRY, noise, np.random.default_rng(seed)))


def analyse(galaxies, maps, settings=SETTINGS, **options):
    return ksznet.stack_catalog(galaxies, maps, settings, nulls=NO_NULLS, image=False, **options)


def two_bands(galaxies, dust, stated_beam=WIDE.beam):
    ksz = -0.1 * galaxies.v_los
    first = band(galaxies, SHARP, ksz + Y * TSZ[150] + dust * DUST[150], seed=1)
    second = band(galaxies, WIDE, ksz + Y * TSZ[90] + dust * DUST[90], seed=2)
    maps = ksznet.Observation(first, other_bands=[replace(second, beam=stated_beam)], frequencies_ghz=[150, 90])
    return analyse(galaxies, maps)


def test_two_bands_give_the_thermal_sz_without_the_dust(galaxies):
    """The dust cancels more than half of the thermal SZ at 150 GHz, and has another spectrum than the one assumed."""
    still = replace(galaxies, v_los=0.01 * galaxies.v_los)
    result = two_bands(still, dust=30)
    variance = (4.5**2 / (8 * np.log(2))) + 1 / 12
    share = (1 - np.exp(-(result.radii**2) / (2 * variance))) ** 2  # of a Gaussian, in the disc less the ring
    assert result.thermal.bands[0].profile == pytest.approx((Y * TSZ[150] + 30) * share, rel=0.04)
    assert result.thermal.compton_y.profile == pytest.approx(Y * share, rel=0.04)


def test_the_bands_difference_passes_unless_a_beam_is_wrong_or_the_dust_follows_the_velocities(galaxies):
    clean = two_bands(galaxies, dust=30)
    assert clean.snr > 8 and clean.nulls["band_difference"].passed
    assert np.all(np.abs(clean.nulls["band_difference"].profile) < 0.04 * np.abs(clean.profile_uk))
    assert not two_bands(galaxies, dust=0, stated_beam=ksznet.Beam(3.5)).nulls["band_difference"].passed
    assert not two_bands(galaxies, dust=30 + 0.05 * galaxies.v_los).nulls["band_difference"].passed


def test_each_part_has_its_own_normalised_profile_and_needs_its_own_mass(galaxies):
    """The bright galaxies have three times the gas."""
    sky = band(galaxies, SHARP, -0.01 * galaxies.v_los * (1 + 2 * galaxies["bright"]), noise=0.01)
    joint = ksznet.Split("bright", within=ksznet.Split("z", [0, 0.5, 1]))
    parts = analyse(galaxies, sky, split=[ksznet.Split("bright"), joint]).splits
    per_kms = [part.thumbstack.profile[1] / part.thumbstack.v_rms_kms for part in parts]
    assert per_kms == pytest.approx([0.01, 0.03] * 3, rel=0.04)
    assert parts[5].n_objects == np.sum(galaxies["bright"] & (galaxies.z >= 0.5))
    assert parts[5].label == "0.5 ≤ z < 1, 1 ≤ bright"

    gas = ksznet.GasFitSettings(mean_m500=1e13, estimator="profile")
    one_bin = replace(SETTINGS, probe=ksznet.Apertures((8,)))
    splits = [ksznet.Split("bright", [1, 2]), ksznet.Split("bright", [1, 2], mean_m500=[1.5e13])]
    result = analyse(galaxies, sky, one_bin, gas=gas, split=splits)
    unknown, known = result.splits
    assert unknown.f_gas is None and re.search("no f_gas for 1 ≤ bright < 2, .*split_mean_m500", summary(result))
    assert re.search(r"The parts have f_gas = [\d.]+ ± [\d.]+ for 1 ≤ bright < 2\.", summary(result))
    assert known.f_gas > 0 and known.m_gas == pytest.approx(1.5e13 * known.f_gas, rel=0.05)


def test_a_range_of_redshift_without_its_own_mass_has_that_doubt_in_its_error(galaxies):
    sky = band(galaxies, SHARP, -0.01 * galaxies.v_los, noise=0.01)
    gas = ksznet.GasFitSettings(mean_m500=1e13, estimator="profile")
    one_bin = replace(SETTINGS, probe=ksznet.Apertures((8,)))
    splits = [ksznet.Split("z", [0, 0.5]), ksznet.Split("z", [0, 0.5], mean_m500=[1e13])]
    unknown, known = analyse(galaxies, sky, one_bin, gas=gas, split=splits).splits
    doubt, stated = (part.posterior.f_gas_err_parts["masses"] / part.f_gas for part in (unknown, known))
    assert unknown.f_gas == pytest.approx(known.f_gas, rel=0.1)
    assert 0.1 < np.sqrt(doubt**2 - stated**2) < 0.3


def test_thumbstacks_cuts_drop_and_count_what_they_should(galaxies):
    flux = np.zeros(300)
    flux[7] = 1e4
    good = np.ones(GEOMETRY.n_pixels, bool)
    good[GEOMETRY.pixels(galaxies.directions[3:4])] = False
    sky = band(galaxies, SHARP, flux).masked(good)
    assert len(ksznet.Stack.build(galaxies, sky, SETTINGS).catalog) == 300

    cuts = ksznet.Cuts()
    kept = ksznet.Stack.build(galaxies, sky, replace(SETTINGS, max_masked=0, cut_outliers=True), cuts=cuts).catalog
    hole = GEOMETRY.directions(np.flatnonzero(~good))[0]
    touching = galaxies.directions @ hole > np.cos(8 * 2**0.5 * ARCMIN)
    assert galaxies.z[7] not in kept.z and cuts.entries[0]["removed"] == touching.sum()
    assert cuts.entries[1]["cut"] == "a bin over 6.0σ from the mean" and len(kept) == 298


@given(st.lists(st.tuples(st.floats(0.1, 1), st.integers(0, 5)), min_size=4, max_size=30))
def test_a_joint_split_holds_each_object_once(rows):
    z, kind = np.array(rows).T
    catalog = ksznet.Catalog(z, z, z, extra={"kind": kind})
    parts = ksznet.Split("kind", within=ksznet.Split("z")).parts(catalog)
    assert sorted(np.concatenate([part.rows for part in parts])) == list(range(len(z)))
