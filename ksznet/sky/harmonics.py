"""Spherical harmonic transforms on any ring geometry, and Gaussian skies."""

from collections.abc import Iterator
from typing import Any

import ducc0
import healpy as hp
import numba
import numpy as np

from ksznet.physics.constants import Array
from ksznet.sky.geometry import Geometry

_BAND_PIXELS = 2**26


def analyse(values: Array, geometry: Geometry, lmax: int) -> Array:
    """a_ℓm (in healpy's order) of a map, taken as zero outside its geometry."""
    alm = np.zeros(hp.Alm.getsize(lmax), np.result_type(values, np.complex64))
    for rings in _bands(geometry):
        source, start = values, geometry.start[rings]
        if geometry.is_patch:
            rows, circle = values.reshape(len(geometry.theta), -1)[rings], geometry.circle[0]
            source, start = np.pad(rows, ((0, 0), (0, circle - rows.shape[1]))).ravel(), circle * np.arange(len(rows))
        layout = _layout(geometry, rings, start, lmax)
        alm += ducc0.sht.adjoint_synthesis(map=source[None], ringfactor=geometry.area[rings], **layout)[0]
    return alm


def synthesise(alm: Array, geometry: Geometry, gain: Array | None = None) -> Array:
    """The map of `alm`, each times `gain`[ℓ] if that is given."""
    values = np.empty(geometry.n_pixels, alm.real.dtype)
    for pixels, part in synthesise_parts(alm if gain is None else scale(alm, gain), geometry):
        values[pixels] = part
    return values


def synthesise_parts(alm: Array, geometry: Geometry) -> Iterator[tuple[slice, Array]]:
    """The map of `alm` as ranges of pixels and their values, for a caller that need not hold it all."""
    for rings in _bands(geometry):
        circle, length = geometry.circle[rings], geometry.length[rings]
        layout = _layout(geometry, rings, np.cumsum(circle) - circle, hp.Alm.getlmax(len(alm)))
        values = ducc0.sht.synthesis(alm=alm[None], **layout)[0]
        if geometry.is_patch:
            values = values.reshape(len(rings), -1)[:, : length[0]].ravel()
        gaps = np.flatnonzero(np.diff(rings) > 1) + 1
        for run, part in zip(np.split(rings, gaps), np.split(values, np.cumsum(length)[gaps - 1]), strict=True):
            yield slice(first := geometry.start[run[0]], first + len(part)), part


def scale(alm: Array, gain: Array) -> Array:
    """a_ℓm × `gain`[ℓ]."""
    return _scale(alm, gain.astype(np.float32))


def gaussian_alm(spectrum: Array, rng: np.random.Generator) -> Array:
    """A Gaussian draw of a_ℓm with the spectrum C_ℓ."""
    alm = rng.standard_normal(2 * hp.Alm.getsize(len(spectrum) - 1), dtype=np.float32).view(np.complex64)
    alm[: len(spectrum)] = np.sqrt(2) * alm[: len(spectrum)].real
    return scale(alm, np.sqrt(spectrum / 2))


def _bands(geometry: Geometry) -> list[Array]:
    """Groups of rings whose transform takes little memory. Mirror rings share their work, so they stay together."""
    by_latitude = np.argsort(np.abs(geometry.theta - np.pi / 2))
    return [np.sort(rings) for rings in np.array_split(by_latitude, -(-geometry.circle.sum() // _BAND_PIXELS))]


def _layout(geometry: Geometry, rings: Array, start: Array, lmax: int) -> dict[str, Any]:
    return {
        "theta": geometry.theta[rings], "phi0": geometry.phi0[rings], "nphi": geometry.circle[rings].astype(np.uint64),
        "ringstart": start.astype(np.uint64), "lmax": lmax, "spin": 0, "nthreads": numba.get_num_threads(),
    }  # fmt: skip


@numba.njit(cache=True)
def _scale(alm: Array, gain: Array) -> Array:
    scaled, index = np.empty_like(alm), 0
    for m in range(len(gain)):
        for ell in range(m, len(gain)):
            scaled[index] = alm[index] * gain[ell]
            index += 1
    return scaled
