"""Measuring and filtering a map's power by multipole, on the sphere (HEALPix) or in flat strips (CAR)."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numba
import numpy as np
import scipy.fft

from ksznet.physics.constants import ARCMIN, Array
from ksznet.sky.geometry import Geometry
from ksznet.sky.harmonics import analyse, scale, synthesise

_STRIP = 360 * ARCMIN  # the height of a strip, across which a CAR pixel's width changes little
_MARGIN = 20 * ARCMIN  # by which strips overlap: wider than a filter for clusters reaches
_BAND_EDGES = 70  # of a spectrum, even in log ℓ, which makes each band 6% wide
_FIRST_BAND = 0.02  # of lmax; the few modes below that share one band


@dataclass(frozen=True)
class Modes(ABC):
    """A transform of maps on `geometry`. Gains and spectra are arrays over ℓ = 0 … `lmax`."""

    geometry: Geometry
    lmax: int

    @staticmethod
    def of(geometry: Geometry, lmax: int | None = None) -> Modes:
        """The transform that suits `geometry`, up to `lmax` or as far as its pixels resolve."""
        kind = _Sphere if geometry.nside else _Strips
        return kind(geometry, min(lmax or geometry.lmax, geometry.lmax))

    @property
    def ell(self) -> Array:
        """The multipoles, from 0."""
        return np.arange(self.lmax + 1)

    def filter(self, values: Array, gain: Array) -> Array:
        """The map with each multipole times its `gain`."""
        return self.backward([self.forward(values)], [gain])

    def spectrum(self, a: Array, b: Array) -> Array:
        """The cross-spectrum C_ℓ of two maps' coefficients, averaged in bands and interpolated."""
        total, count = self._power(a, b)
        edges = np.geomspace(_FIRST_BAND * self.lmax + 1, self.lmax, _BAND_EDGES).astype(int)
        starts = np.append(0, np.unique(edges)[:-1])
        band_power = np.add.reduceat(total, starts)
        band_modes = np.add.reduceat(count, starts)
        band_ell = np.add.reduceat(count * self.ell, starts)
        used = band_modes > 0
        return np.interp(self.ell, band_ell[used] / band_modes[used], band_power[used] / band_modes[used])

    @abstractmethod
    def forward(self, values: Array) -> Array:
        """The coefficients of a map."""

    @abstractmethod
    def backward(self, coefficients: list[Array], gains: list[Array]) -> Array:
        """The map of Σ gain × coefficients."""

    @abstractmethod
    def _power(self, a: Array, b: Array) -> tuple[Array, Array]:
        """The summed power and the number of modes at each ℓ."""


class _Sphere(Modes):
    """Spherical harmonics."""

    def forward(self, values: Array) -> Array:
        return analyse(values, self.geometry, self.lmax)

    def backward(self, coefficients: list[Array], gains: list[Array]) -> Array:
        total = reduce(iadd, map(scale, coefficients, gains, strict=True))  # summed in place, to spare memory
        return synthesise(total, self.geometry)

    def _power(self, a: Array, b: Array) -> tuple[Array, Array]:
        return _sum_over_m(a, b, self.lmax), 2.0 * self.ell + 1


class _Strip(NamedTuple):
    """Some rows of a CAR image, taken as flat."""

    rows: slice  # with its margins
    kept: slice  # without them
    stored: slice  # its place among the coefficients
    steps: tuple[float, float]  # in ℓ, from one coefficient to the next down a column and along a row


class _Strips(Modes):
    """Overlapping strips of declination, each flat at its own scale. Cosine transforms mirror the edges.

    Coefficients beyond `lmax` are not kept, which for ACT's beam spares two thirds of the memory.
    """

    def forward(self, values: Array) -> Array:
        image = values.reshape(len(self.geometry.theta), -1)
        strips = list(self._strips())
        finest_step = min(strip.steps[1] for strip in strips)
        n_columns = self._count(finest_step, image.shape[1])
        coefficients = np.empty((strips[-1].stored.stop, n_columns), np.float32)
        options = {"norm": "ortho", "workers": numba.get_num_threads()}
        for rows, _, stored, _ in strips:
            along_rows = scipy.fft.dct(image[rows], axis=1, **options)[:, :n_columns]
            coefficients[stored] = scipy.fft.dct(along_rows, axis=0, **options)[: stored.stop - stored.start]
        return coefficients

    def backward(self, coefficients: list[Array], gains: list[Array]) -> Array:
        image = np.empty((len(self.geometry.theta), self.geometry.length[0]), np.float32)
        options = {"norm": "ortho", "overwrite_x": True, "workers": numba.get_num_threads()}
        for rows, kept, stored, steps in self._strips():
            total = np.zeros_like(coefficients[0][stored])
            for source, gain in zip(coefficients, gains, strict=True):
                _add_scaled(total, source[stored], gain.astype(np.float32), *steps)
            along_columns = scipy.fft.idct(total, n=rows.stop - rows.start, axis=0, **options)
            inside = along_columns[kept.start - rows.start : kept.stop - rows.start]
            image[kept] = scipy.fft.idct(inside, n=image.shape[1], axis=1, **options)
        return image.ravel()

    def _power(self, a: Array, b: Array) -> tuple[Array, Array]:
        sums = np.zeros((2, self.lmax + 1))
        for rows, _, stored, steps in self._strips():
            _add_power(sums, a[stored], b[stored], self.geometry.area[rows].mean(), *steps)
        return sums[0], sums[1]

    def _strips(self) -> Iterator[_Strip]:
        theta = self.geometry.theta
        pixel = 2 * np.pi / self.geometry.circle[0]
        margin = int(np.ceil(_MARGIN / pixel))
        n_strips = max(1, round(len(theta) * pixel / _STRIP))
        stored = 0
        for kept in np.array_split(np.arange(len(theta)), n_strips):
            height = min(scipy.fft.next_fast_len(len(kept) + 2 * margin, real=True), len(theta))
            first = int(np.clip(kept[0] - margin, 0, len(theta) - height))
            width = self.geometry.length[0] * pixel * np.sin(theta[kept]).mean()
            steps = (np.pi / (height * pixel), np.pi / width)
            n_stored = self._count(steps[0], height)
            yield _Strip(
                rows=slice(first, first + height),
                kept=slice(kept[0], kept[-1] + 1),
                stored=slice(stored, stored + n_stored),
                steps=steps,
            )
            stored += n_stored

    def _count(self, step: float, available: int) -> int:
        """How many coefficients, `step` apart in ℓ, reach `lmax`."""
        return min(available, int((self.lmax + 1) / step) + 1)


@numba.njit(cache=True)
def _sum_over_m(a: Array, b: Array, lmax: int) -> Array:
    """Σ a_ℓm b*_ℓm at each ℓ. Only m ≥ 0 is stored, so each m above 0 counts twice.

    `healpy.alm2cl` would first copy both sets to double precision, which the largest maps have no room for.
    """
    total = np.zeros(lmax + 1)
    index = 0
    for m in range(lmax + 1):
        for ell in range(m, lmax + 1):
            total[ell] += (2 if m else 1) * (a[index] * b[index].conjugate()).real
            index += 1
    return total


@numba.njit(cache=True, fastmath=True, parallel=True)
def _add_scaled(total: Array, source: Array, gain: Array, step_y: float, step_x: float) -> None:
    for i in numba.prange(total.shape[0]):
        for j in range(total.shape[1]):
            ell = int(np.sqrt((i * step_y) ** 2 + (j * step_x) ** 2) + 0.5)
            if ell >= len(gain):
                break
            total[i, j] += source[i, j] * gain[ell]


@numba.njit(cache=True, fastmath=True)
def _add_power(sums: Array, a: Array, b: Array, area: float, step_y: float, step_x: float) -> None:
    for i in range(1, a.shape[0]):  # the first row and column hold what the mirrored edges leak
        for j in range(1, a.shape[1]):
            ell = int(np.sqrt((i * step_y) ** 2 + (j * step_x) ** 2) + 0.5)
            if ell >= sums.shape[1]:
                break
            sums[0, ell] += a[i, j] * b[i, j] * area
            sums[1, ell] += 1
