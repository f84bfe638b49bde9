import healpy as hp
import numpy as np
import pytest
from colossus.cosmology import cosmology as colossus
from colossus.lss import mass_function

import ksznet
from ksznet.mocks.highres import GAS_MODELS
from ksznet.mocks.lightcone import light_cone
from ksznet.mocks.nbody import evolve, linear_field
from ksznet.mocks.planck import PlanckSky
from ksznet.mocks.seeds import stream
from ksznet.physics.constants import ARCMIN
from ksznet.physics.theory import cmb_spectrum, matter_power
from ksznet.velocity.mesh import Mesh

COSMOLOGY = ksznet.Cosmology()


@pytest.mark.parametrize("z", [0.0, 1.0])
def test_large_scales_follow_linear_theory(rng, z):
    mesh = Mesh.cubic(1200, 96)
    k, linear = np.sqrt(sum(np.square(k) for k in mesh.wavevectors)), linear_field(mesh, COSMOLOGY, rng)
    modes = (k > 0) & (k < 0.1)
    power = np.abs(linear[modes]) ** 2 * mesh.cell**3 / mesh.n_nodes
    assert np.mean(power / matter_power(k[modes], 0, COSMOLOGY)) == pytest.approx(1, abs=0.03)

    particles, large = evolve(mesh, linear, z, COSMOLOGY), (k > 0) & (k < 0.025)

    def response(field, expected):
        return (
            np.vdot(expected[large], mesh.forward(field)[large]).real / np.vdot(expected[large], expected[large]).real
        )

    assert response(mesh.deposit(particles.positions), linear) == pytest.approx(COSMOLOGY.growth(z), rel=0.03)
    flow = 1j * mesh.wavevectors[2] / np.maximum(k, 1e-9) ** 2 * linear
    rate = COSMOLOGY.conformal_hubble(z) * COSMOLOGY.growth_rate(z) * COSMOLOGY.growth(z)
    assert response(particles.velocities[:, 2].reshape(mesh.shape), flow) == pytest.approx(rate, rel=0.03)


def test_clusters_have_tinkers_abundance_and_linear_dispersion(box):
    colossus.setCosmology("WMAP7", persistence="")
    mass = np.geomspace(10**13.5, 3e15, 200)
    expected = np.trapezoid(
        mass_function.massFunction(mass, 0.47, mdef="500c", model="tinker08", q_out="dndlnM"), np.log(mass)
    )
    assert len(box.clusters) / box.size**3 == pytest.approx(expected, rel=0.2)
    assert len(box.tracers) / box.size**3 == pytest.approx(3e-4, rel=0.02)
    k = np.linspace(np.pi / box.size, 2, 4000)
    sigma = np.sqrt(np.trapezoid(matter_power(k, 0.47, COSMOLOGY), k) / (6 * np.pi**2))
    assert box.clusters.velocities.std() == pytest.approx(
        sigma * COSMOLOGY.conformal_hubble(0.47) * COSMOLOGY.growth_rate(0.47), rel=0.15
    )


def test_light_cone_fills_its_volume_and_redshifts_hold_the_velocities(box):
    observer, footprint = np.array([10.0, 200, 340]), ksznet.cap(6000, ra=5, dec=-60)
    cone = light_cone(box, box.clusters, footprint, (300, 1100), observer)
    volume = footprint.mean() * 4 * np.pi / 3 * (1100**3 - 300**3)
    assert len(cone) == pytest.approx(volume * len(box.clusters) / box.size**3, rel=0.05)
    heaviest = cone.select(cone.m500 == box.clusters.mass[0])
    real = heaviest.positions - (heaviest.v_los / COSMOLOGY.conformal_hubble(heaviest.z))[:, None] * heaviest.directions
    assert len(heaviest) and np.abs((real + observer - box.clusters.positions[0] + 250) % 500 - 250).max() < 0.05
    np.testing.assert_allclose(heaviest.v_los, heaviest.directions @ box.clusters.velocities[0])


def test_planck_sky_has_its_spectrum(rng, scattered):
    ((sky, difference),) = PlanckSky(point_sources=0, noise=20).observe(
        scattered(10), ksznet.BetaProfile(), ksznet.healpix(256, "galactic"), rng
    )
    ell, noise = np.arange(401), (20 * 46.8 * ARCMIN) ** 2
    expected = cmb_spectrum(400, COSMOLOGY) * sky.response(ell) ** 2 + noise
    assert np.mean((hp.anafast(sky.values, lmax=400, iter=0) / expected)[100:]) == pytest.approx(1, abs=0.02)
    assert difference.var() * hp.nside2pixarea(256) == pytest.approx(noise, rel=0.01)
    assert sky.good.mean() == pytest.approx(1 - np.sin(np.radians(20)), abs=0.005)


def test_gas_models_are_a_fifth_apart(rng, scattered):
    fiducial, rich = (model.draw(scattered(5000), rng).f_gas.mean() for model in GAS_MODELS.values())
    assert rich / fiducial > 1.2


def test_named_streams_repeat_and_differ():
    assert stream(1, "train").random() == stream(1, "train").random()
    assert len({stream(*words).random() for words in ((1, "train"), (1, "test"), (2, "train"))}) == 3
