import numpy as np
import pytest
from colossus.cosmology import cosmology as colossus
from colossus.lss import mass_function

import ksznet
from ksznet.mocks.box import simulate_box
from ksznet.mocks.lightcone import light_cone
from ksznet.mocks.nbody import evolve, linear_field
from ksznet.mocks.seeds import stream
from ksznet.physics.theory import matter_power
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


def test_the_momentum_field_follows_the_particles_and_linear_theory():
    recipe = ksznet.BoxRecipe(size=900, mesh=48, min_halo_mass=2e14)
    snapshot = simulate_box(recipe, COSMOLOGY, np.random.default_rng(3))
    mesh, particles = snapshot.mesh, snapshot.particles
    assert snapshot.momentum.shape == (3, 48, 48, 48)

    # A Fourier mode of the field is a plain sum over the particles, times the cloud-in-cell window.
    for axis in range(3):
        k = 2 * np.pi / recipe.size
        direct = particles.velocities[:, axis] @ np.exp(-1j * k * particles.positions[:, axis].astype(float))
        mode = mesh.forward(snapshot.momentum[axis])[tuple(np.eye(3, dtype=int)[axis])]
        assert mode == pytest.approx(direct * np.sinc(1 / 48) ** 2, rel=0.01)

    # On large scales the continuity equation gives ∇·q = −aHf δ.
    k = np.sqrt(sum(np.square(k) for k in mesh.wavevectors))
    large = (k > 0) & (k < 0.03)
    divergence = sum(1j * k * mesh.forward(q) for k, q in zip(mesh.wavevectors, snapshot.momentum, strict=True))[large]
    density = mesh.forward(mesh.deposit(particles.positions))[large]
    rate = COSMOLOGY.conformal_hubble(recipe.redshift) * COSMOLOGY.growth_rate(recipe.redshift)
    assert np.vdot(density, divergence).real / np.vdot(density, density).real == pytest.approx(-rate, rel=0.03)

    flow = mesh.sample(snapshot.momentum[2], snapshot.halos.positions)
    assert np.corrcoef(flow, snapshot.halos.velocities[:, 2])[0, 1] > 0.85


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


def test_named_streams_repeat_and_differ():
    assert stream(1, "train").random() == stream(1, "train").random()
    assert len({stream(*words).random() for words in ((1, "train"), (1, "test"), (2, "train"))}) == 3
