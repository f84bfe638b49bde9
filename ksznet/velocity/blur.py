"""Whether the tracers' redshifts are as sharp as they are said to be.

Structure has no preferred direction, so about a third of the variance of ∇δ lies along the line of sight. Velocities
change that share a little. Redshift errors erase the radial gradients, and so lower it by far more.
"""

from dataclasses import replace

import numpy as np
from scipy.fft import next_fast_len
from scipy.optimize import brentq

from ksznet.errors import InputError
from ksznet.physics.constants import C_KMS, Array
from ksznet.physics.theory import matter_power
from ksznet.velocity.linear import gaussian, overdensity
from ksznet.velocity.mesh import Mesh
from ksznet.velocity.photometric import mean_damping
from ksznet.velocity.volume import FLOOR, Volume

_SMOOTHING = 12.0  # Mpc/h, beyond the fingers of God
_CELL = 14.0  # Mpc/h
_POINTS = 200_000  # at which the gradients are measured
_BLOCK = 80.0  # Mpc/h, the side of regions whose small-scale structure is independent
_FEWEST_BLOCKS = 20  # with fewer, their scatter gives no error
_SIGNIFICANT = 5.0  # σ

# The orbits in the richest clusters blur a sample by up to 8 Mpc/h, and a mesh's anisotropy mimics a little more.
_HARMLESS_BLUR = 12.0  # Mpc/h
_HARMLESS_FACTOR = 2.0  # by which stated errors may be off either way, as outliers and tails make them
_USUAL_BETA = 0.4  # f / b, from 0.25 for quasars to 0.7 for blue galaxies; it changes the share by 0.03
_MOST_BLUR = 500.0  # Mpc/h


def require_stated_errors(volume: Volume) -> None:
    """Refuse tracers whose clustering shows much larger or much smaller redshift errors than `tracer_sigma`."""
    radial, total = gradient_variances(volume)
    if len(total) < _FEWEST_BLOCKS or _significance(total) < _SIGNIFICANT:
        return  # too little clustering is seen to tell

    stated = np.zeros(1) if volume.tracer_sigma is None else volume.tracer_sigma
    lowest = radial_share(volume, np.hypot(_HARMLESS_FACTOR * stated, _HARMLESS_BLUR))
    highest = radial_share(volume, stated / _HARMLESS_FACTOR**2)
    if _significance(lowest * total - radial) > _SIGNIFICANT:
        fault = "are not spectroscopic" if volume.tracer_sigma is None else "have larger errors than are stated"
    elif volume.tracer_sigma is not None and _significance(radial - highest * total) > _SIGNIFICANT:
        fault = "have much smaller errors than are stated"
    else:
        return
    sigma_z = _implied_sigma(volume, radial.sum() / total.sum()) * volume.cosmology.conformal_hubble(volume.redshift)
    raise InputError(
        f"the galaxies' redshifts {fault}: their clustering along the line of sight is that of redshift errors of "
        f"about {sigma_z / C_KMS:.3f} (1 + z); give the true σ_z / (1 + z) as galaxies.sigma_z, or σ_z in a "
        "z_err column"
    )


def gradient_variances(volume: Volume) -> tuple[Array, Array]:
    """Σ (∂δ/∂r)² and Σ |∇δ|² in each of many blocks, without shot noise.

    Each is a product of two random halves of the tracers, which share their structure but not their noise.
    """
    rng = np.random.default_rng(0)  # so that the same data always get the same verdict
    coarse = _on_coarse_mesh(volume)
    mesh = coarse.mesh
    points = rng.random((min(_POINTS, mesh.n_nodes), 3)) * mesh.lengths
    points = points[coarse.relative_density(points) > FLOOR]
    steps = coarse.frames(points).transpose(1, 0, 2) * mesh.cell / 2

    in_first = rng.random(len(volume.tracers)) < 0.5
    products = np.ones((3, len(points)))
    for half in (in_first, ~in_first):
        delta = overdensity(replace(coarse, weights=volume.weights * half))
        smooth = mesh.backward(mesh.filter(mesh.forward(delta), gaussian(_SMOOTHING)))
        products *= [mesh.sample(smooth, points + step) - mesh.sample(smooth, points - step) for step in steps]

    cells = (points // _BLOCK).astype(int)
    _, block = np.unique(np.ravel_multi_index(cells.T, cells.max(axis=0, initial=0) + 1), return_inverse=True)
    return np.bincount(block, products[2]), np.bincount(block, products.sum(axis=0))


def radial_share(volume: Volume, sigma: Array) -> float:
    """∫ μ² k² P_s W² d³k / ∫ k² P_s W² d³k, where P_s = (1 + β μ²)² D² P for the errors `sigma` [Mpc/h]."""
    k = np.linspace(0.002, 0.3, 60)[:, None]
    mu = (np.arange(100) + 0.5) / 100
    # Depositing, interpolating and differencing each smooth the field a little more.
    window = gaussian(np.hypot(_SMOOTHING, _CELL * np.sqrt(5 / 12)))(k)
    kaiser = 1 + _USUAL_BETA * volume.redshift_space * mu**2
    amplitude = window * kaiser * mean_damping(sigma, k * mu)
    variance = k**4 * matter_power(k, 0.0, volume.cosmology) * amplitude**2
    return float(np.sum(variance * mu**2) / np.sum(variance))


def _implied_sigma(volume: Volume, share: float) -> float:
    """The one error [Mpc/h] for all tracers that gives this radial share."""

    def excess(sigma: float) -> float:
        return radial_share(volume, np.array([sigma])) - share

    if excess(0) < 0:
        return 0.0
    return _MOST_BLUR if excess(_MOST_BLUR) > 0 else brentq(excess, 0, _MOST_BLUR, xtol=0.5)


def _significance(values: Array) -> float:
    """The sum of independent `values` over its error."""
    return float(values.sum() / (values.std(ddof=1) * np.sqrt(len(values)) + 1e-30))


def _on_coarse_mesh(volume: Volume) -> Volume:
    if volume.expected is None:
        size = volume.mesh.lengths[0]
        return replace(volume, mesh=Mesh.cubic(size, next_fast_len(round(size / _CELL), real=True)))
    # The weights ¼, ½, ¼ give the n̄ that a deposit on a mesh of twice the cell would see. The faces are empty.
    expected = volume.expected
    for axis in range(3):
        planes = np.moveaxis(expected, axis, 0)
        halved = planes[::2] / 2
        halved[: len(planes) // 2] += planes[1::2] / 4
        halved[1:] += planes[1:-1:2] / 4
        expected = np.moveaxis(halved, 0, axis)
    return replace(volume, mesh=Mesh(expected.shape, 2 * volume.mesh.cell), expected=np.ascontiguousarray(expected))
