"""One code path serves both devices, so a GPU must give the CPU's results."""

import numpy as np
import pytest
import torch

import ksznet
from ksznet.models.nn.cnn3d import Cnn3d
from ksznet.models.nn.hardware import Hardware

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
DEVICES = [torch.device("cpu"), torch.device("cuda")]


@pytest.fixture(params=[ksznet.healpix(512), ksznet.equatorial_band(10, 2.0, 40)], ids=["healpix", "car"])
def sky(request, rng):
    return ksznet.SkyMap(request.param, ksznet.white_noise(request.param, 100, rng), None, ksznet.Beam(7.0))


def test_stack_bootstrap_and_gas_fit(sky, scattered):
    clusters, results = scattered(2000, ra=(1, 39), dec=(-9, 9)), []
    for device in DEVICES:
        stack, rng = ksznet.Stack.build(clusters, sky, device=device), np.random.default_rng(0)
        profile, fit = stack.profile(rng), ksznet.GasModel(stack, clusters, ksznet.BetaProfile()).fit_matched(rng)
        results.append(
            [*(profile.values / profile.errors), fit.snr, stack.stacker.shuffled(stack.temperatures, 10, rng)[0, 0]]
        )
    np.testing.assert_allclose(*results, atol=0.02)


@pytest.mark.parametrize("checkpoint", ["cnn3d_rsd", "best_rsd"])
def test_prediction(box, checkpoint):
    volume = ksznet.box_volume(box, True).select(slice(500))
    cpu, gpu = (ksznet.load_model(checkpoint, Hardware(device.type)).predict(volume).v_los for device in DEVICES)
    np.testing.assert_allclose(cpu, gpu, atol=0.02)


def test_prediction_with_photometric_redshifts(box, blurred):
    volume = blurred(ksznet.box_volume(box, True), tracers=50, targets=50, share=0.5).select(slice(500))
    cpu, gpu = (ksznet.load_model("best_rsd", Hardware(device.type)).predict(volume) for device in DEVICES)
    np.testing.assert_allclose([cpu.v_los, cpu.v_los_err], [gpu.v_los, gpu.v_los_err], atol=0.02)


@pytest.mark.parametrize("probe", ["apertures", "thumbstack"])
def test_from_galaxies_through_the_twin_to_the_posterior(run, probe):
    files = run("simulate", "experiment=desi_act_smoke")["files"]
    survey = [f"galaxies.path={files['galaxies'][0]}", f"galaxies.randoms={files['randoms'][0]}"]
    sky = [f"map.path={files['maps'][0]}", f"map.beam_file={files['beams'][0]}", f"map.mask={files['mask']}"]

    def analyse(device):
        on_it = [f"device={device}", f"cache=cache-{device}"]
        run("evaluate", "checkpoint=best_rsd", "experiment=smoke", *survey, *on_it, f"out={device}")
        sample = [f"catalog.path={device}/velocities.fits", "catalog.mean_m500=1.3e13"]
        return run("stack", *sample, *sky, f"stack.probe={probe}", *on_it)

    cpu, gpu = (analyse(device.type) for device in DEVICES)
    assert cpu["snr"] > 5 and gpu["snr"] == pytest.approx(cpu["snr"], rel=0.01)
    np.testing.assert_allclose(gpu["profile_uk"], cpu["profile_uk"], rtol=0.005)
    assert abs(gpu["f_gas"] - cpu["f_gas"]) < 0.2 * cpu["f_gas_err"]  # rounding sends the chains different ways


def test_the_trees(run):
    words = ["evaluate", "checkpoint=lightgbm", "data=pairwise", "experiment=smoke"]
    for device in DEVICES:
        run(*words, f"device={device.type}", f"out={device.type}", f"cache=cache-{device.type}")
    cpu, gpu = (ksznet.read_catalog(f"{device.type}/velocities.fits").v_los for device in DEVICES)
    assert np.std(gpu - cpu) < 0.001 * np.std(cpu)


@pytest.mark.parametrize("model", ["cnn3d", "flownet"])
def test_training(run, model):
    words = ["train", f"model={model}", "experiment=smoke", "trainer.max_epochs=5", "trainer.batch_size=32"]
    cpu, gpu = (run(*words, f"device={d.type}", f"out={d.type}")["r"] for d in DEVICES)
    assert cpu > 0.5 and gpu == pytest.approx(cpu, abs=0.03)


def test_the_cnns_gradients():
    torch.manual_seed(0)
    network, cubes, gradients = Cnn3d(), torch.randn(16, 25, 25, 25), []
    for device, mixed in zip(DEVICES, (False, True), strict=True):
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            loss = network.to(device)({"cube": cubes.to(device)})[0].square().mean()
        gradients.append([gradient.cpu() for gradient in torch.autograd.grad(loss, list(network.parameters()))])
    assert all((gpu - cpu).norm() < 0.15 * cpu.norm() for cpu, gpu in zip(*gradients, strict=True))
