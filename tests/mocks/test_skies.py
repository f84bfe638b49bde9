import re
from dataclasses import replace
from pathlib import Path

import healpy as hp
import numpy as np
import pytest

import ksznet
from ksznet.config.mock import MockSky
from ksznet.mocks.band import Band
from ksznet.mocks.cluster_sky import SkyRecipe
from ksznet.mocks.components import Cmb, DiffuseGas, KineticSz, PureSky, Sources, ThermalSz
from ksznet.mocks.gas import GAS_MODELS
from ksznet.mocks.instruments import INSTRUMENTS, PLANCK, SIMONS_OBSERVATORY
from ksznet.mocks.sky import PointSources
from ksznet.physics.constants import ARCMIN
from ksznet.physics.gas import integrated_tau, ksz_temperature
from ksznet.physics.theory import cmb_spectrum
from ksznet.sky.modes import Modes

COSMOLOGY = ksznet.Cosmology()
PATCH = ksznet.equatorial_band(2, 0.5, 4)
PIXEL = (0.5 * ARCMIN) ** 2


def test_planck_sky_has_its_spectrum_and_its_halves_are_independent(rng, scattered):
    planck = PLANCK.with_bands([217], noise=20)
    (sky,) = SkyRecipe(point_sources=0).observe(scattered(10), planck, ksznet.healpix(256, "galactic"), rng)
    ell, noise = np.arange(401), (20 * 46.8 * ARCMIN) ** 2
    beam = hp.gauss_beam(4.90 * ARCMIN, 400)
    np.testing.assert_allclose(sky.beam(ell), beam)
    expected = cmb_spectrum(400, COSMOLOGY) * sky.response(ell) ** 2 + noise
    assert np.mean((hp.anafast(sky.values, lmax=400, iter=0) / expected)[100:]) == pytest.approx(1, abs=0.02)
    assert sky.good.mean() == pytest.approx(1 - np.sin(np.radians(20)), abs=0.005)

    first, second = planck.band(217).halves(sky, rng)
    np.testing.assert_allclose((first.values + second.values) / 2, sky.values, atol=1e-3)
    assert np.var((first.values - second.values) / 2) * hp.nside2pixarea(256) == pytest.approx(noise, rel=0.01)


@pytest.mark.parametrize("name", INSTRUMENTS)
def test_every_instrument_sees_the_flux_of_each_component(rng, scattered, name):
    """Whatever the beam, a component's integral over the sky is the same."""
    cluster = replace(scattered(1, z=(0.4, 0.5)), ra=np.array([2.0]), dec=np.array([0.0]))
    gas = ksznet.ClusterGas(cluster, ksznet.BetaProfile(extent=1), 0.1)
    tau = integrated_tau(0.1 * cluster.m500, cluster.z, COSMOLOGY)[0]
    kev = 5 * (cluster.m500[0] * COSMOLOGY.expansion(cluster.z[0]) / 3e14) ** (2 / 3)
    diffuse = DiffuseGas.draw(cluster, PATCH, rng, envelope_mass=0.3 * cluster.m500[0], power_uk2=0)
    source = PointSources(cluster.directions, np.array([1e-3]))
    for band in INSTRUMENTS[name].bands:
        fluxes = [
            (KineticSz(gas), ksz_temperature(tau, cluster.v_los[0])),
            (diffuse, 3 * ksz_temperature(tau, cluster.v_los[0])),
            (ThermalSz(gas, pressure=2), 2 * band.tsz_uk * tau * kev / 511),
            (Sources(source), 1e-3),
        ]
        for component, flux in fluxes:
            assert band.see([component], PATCH).values.sum() * PIXEL == pytest.approx(flux, rel=0.02)


def test_bands_share_the_sky_and_not_the_noise(rng):
    twins = replace(PLANCK, bands=(Band.narrow(90, 9.0, 100.0), Band.narrow(150, 9.0, 100.0)))
    geometry = ksznet.healpix(64, "galactic")
    cmb = Cmb.draw(twins.sharpest.blank(geometry), COSMOLOGY, rng)
    first, second = twins.observe([cmb], geometry, rng)
    pixel_noise = 100 * ARCMIN / hp.nside2resol(64)
    assert np.std(first.values - second.values) == pytest.approx(np.sqrt(2) * pixel_noise, rel=0.02)
    assert first.values.std() > 20 * pixel_noise


def test_sources_are_masked(rng):
    source = PointSources(ksznet.catalog.unit_vectors(np.array([2.0]), np.array([0.0])), np.array([1.0]))
    good = SIMONS_OBSERVATORY.mask([Sources(source)], PATCH)
    assert np.sum(~good) * 0.5**2 == pytest.approx(np.pi * 5**2, rel=0.03)


def test_a_pure_map_and_a_painted_sky_go_through_the_same_beam(scattered):
    gas = KineticSz(ksznet.ClusterGas(scattered(5, ra=(1, 3), dec=(-1, 1)), ksznet.GnfwProfile(extent=3), 0.1))
    band = SIMONS_OBSERVATORY.band(145)
    pure = replace(band, beam_arcmin=0).see([gas], PATCH)
    painted = band.see([gas], PATCH).values
    np.testing.assert_allclose(band.see([PureSky(pure)], PATCH).values, painted, atol=0.01 * np.abs(painted).max())
    with pytest.raises(ksznet.InputError, match="own pixels"):
        band.see([PureSky(pure)], ksznet.healpix(16))


def test_the_diffuse_field_has_a_flat_spectrum(rng, scattered):
    field = DiffuseGas.draw(scattered(1), PATCH, rng, envelope_mass=0, power_uk2=0.15).field.sky
    modes = Modes.of(PATCH)
    coefficients = modes.forward(field.values)
    flat = modes.spectrum(coefficients, coefficients) * modes.ell**2 / (2 * np.pi)
    assert flat[2000:10_000].mean() == pytest.approx(0.15, rel=0.03)


def test_the_thermal_sz_of_a_narrow_band():
    assert Band.narrow(1, 1, 1).tsz_uk == pytest.approx(-2 * 2.7255e6, rel=1e-3)
    assert Band.narrow(217, 1, 1).tsz_uk < 0 < Band.narrow(218, 1, 1).tsz_uk


def test_a_band_that_the_instrument_lacks_is_refused():
    with pytest.raises(ksznet.InputError, match="no band at 150 GHz; choose among 100, 143, 217, 353"):
        PLANCK.with_bands([150])


def test_gas_models_are_a_fifth_apart(rng, scattered):
    halos = replace(scattered(5000), m500=np.full(5000, 1e14))
    fiducial, rich = (model.halo_gas(halos, rng).f_gas for model in GAS_MODELS.values())
    assert fiducial.mean() == pytest.approx(0.085, rel=0.01) and np.log(fiducial).std() == pytest.approx(0.2, rel=0.03)
    assert rich.mean() / fiducial.mean() > 1.2


def test_the_manuals_component_and_instrument():
    page = (Path(__file__).resolve().parents[2] / "docs/mocks.md").read_text()
    names = {"__name__": "__main__"}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    # The CMB cancels between the bands, and the galaxies are 2³ times brighter in the second.
    difference = names["high"].values - names["low"].values
    flux = names["sky"][1].at_150_ghz.flux.sum()
    assert difference.sum() * hp.nside2pixarea(128) == pytest.approx(7 * flux, rel=0.05)


@pytest.mark.parametrize("name", INSTRUMENTS)
def test_the_options_offer_every_band(name):
    frequencies = [band.ghz for band in INSTRUMENTS[name].bands]
    assert MockSky(instrument=name, bands=frequencies).frequencies == frequencies
    assert MockSky(instrument=name).frequencies[0] in frequencies
