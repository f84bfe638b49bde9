"""Spherical harmonic transforms on any ring geometry, and Gaussian skies."""

from typing import Any

import ducc0
import healpy as hp
import numba
import numpy as np

from ksznet.physics.constants import Array
from ksznet.sky.geometry import Geometry


def analyse(values: Array, geometry: Geometry, lmax: int) -> Array:
    """a_ℓm (in healpy's order) of a map, taken as zero outside its geometry."""
    if _is_patch(geometry):
        rows = values.reshape(len(geometry.theta), -1)
        values = np.pad(rows, ((0, 0), (0, geometry.circle[0] - rows.shape[1]))).ravel()
    return ducc0.sht.adjoint_synthesis(map=values[None], ringfactor=geometry.area, **_rings(geometry, lmax))[0]


def synthesise(alm: Array, geometry: Geometry, gain: Array | None = None) -> Array:
    """The map of `alm`, each times `gain`[ℓ] if that is given."""
    lmax = hp.Alm.getlmax(len(alm))
    values = ducc0.sht.synthesis(alm=(alm if gain is None else scale(alm, gain))[None], **_rings(geometry, lmax))[0]
    return values.reshape(len(geometry.theta), -1)[:, : geometry.length[0]].ravel() if _is_patch(geometry) else values


def scale(alm: Array, gain: Array) -> Array:
    """a_ℓm × `gain`[ℓ]."""
    return _scale(alm, gain.astype(np.float32))


def gaussian_alm(spectrum: Array, rng: np.random.Generator) -> Array:
    """A Gaussian draw of a_ℓm with the spectrum C_ℓ."""
    alm = rng.standard_normal(2 * hp.Alm.getsize(len(spectrum) - 1), dtype=np.float32).view(np.complex64)
    alm[: len(spectrum)] = np.sqrt(2) * alm[: len(spectrum)].real
    return scale(alm, np.sqrt(spectrum / 2))


def _is_patch(geometry: Geometry) -> bool:
    return bool(geometry.length[0] < geometry.circle[0])


def _rings(geometry: Geometry, lmax: int) -> dict[str, Any]:
    circle = geometry.circle.astype(np.uint64)
    return {
        "theta": geometry.theta, "phi0": geometry.phi0, "nphi": circle, "ringstart": np.cumsum(circle) - circle,
        "lmax": lmax, "spin": 0, "nthreads": numba.get_num_threads(),
    }  # fmt: skip


@numba.njit(cache=True)
def _scale(alm: Array, gain: Array) -> Array:
    scaled, index = np.empty_like(alm), 0
    for m in range(len(gain)):
        for ell in range(m, len(gain)):
            scaled[index] = alm[index] * gain[ell]
            index += 1
    return scaled
