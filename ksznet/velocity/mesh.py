"""A periodic Cartesian mesh: cloud-in-cell deposit, interpolation and Fourier transforms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import ducc0
import numba
import numpy as np

from ksznet.physics.constants import Array

_TABLE = 8192  # wavenumbers at which a filter is worked out, to be interpolated between them
_BLOCK = 4  # cells along each side of a block whose points are taken together


@dataclass(frozen=True)
class Mesh:
    """Node (i, j, k) lies at `cell` × (i, j, k). Fields are float32."""

    shape: tuple[int, int, int]
    cell: float

    @classmethod
    def cubic(cls, size: float, nodes: int) -> Mesh:
        """A cube of `size` Mpc/h with `nodes` along each side."""
        return cls((nodes, nodes, nodes), size / nodes)

    @property
    def lengths(self) -> Array:
        """The three sides [Mpc/h]."""
        return np.array(self.shape) * self.cell

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return int(np.prod(self.shape))

    @cached_property
    def wavevectors(self) -> list[Array]:
        """k_x, k_y and k_z [h/Mpc], each shaped to broadcast over a spectrum."""
        nx, ny, nz = self.shape
        frequencies = np.ix_(np.fft.fftfreq(nx), np.fft.fftfreq(ny), np.fft.rfftfreq(nz))
        return [(2 * np.pi / self.cell * f).astype(np.float32) for f in frequencies]

    def offsets_from(self, point: Array) -> list[Array]:
        """The nodes' coordinates [Mpc/h] along each axis, measured from a point."""
        return [np.arange(n) * self.cell - start for n, start in zip(self.shape, point, strict=True)]

    def deposit(self, positions: Array, weights: Array | None = None) -> Array:
        """The weight that falls on each node."""
        field = np.zeros(self.shape, np.float32)
        _deposit(field, positions, weights, 1 / self.cell)
        return field

    def sample(self, field: Array, positions: Array) -> Array:
        """`field` at `positions`, interpolated linearly."""
        return _sample(field, positions, 1 / self.cell)

    def nearby_order(self, positions: Array) -> Array:
        """The rows in an order that keeps neighbours together, so that they share what the processor has cached."""
        blocks = (positions / (_BLOCK * self.cell)).astype(int)
        return np.argsort(np.ravel_multi_index(tuple(blocks.T), self.shape, mode="wrap"))

    def forward(self, field: Array) -> Array:
        """The spectrum Σ f(x) exp(−i k·x) of a real field, for k_z ≥ 0."""
        # NumPy asks the system for large pages, which are far quicker to fill than those that ducc0 would allocate.
        spectrum = np.empty((*field.shape[:2], field.shape[2] // 2 + 1), np.result_type(field, np.complex64))
        return ducc0.fft.r2c(field, out=spectrum, nthreads=numba.get_num_threads())

    def backward(self, spectrum: Array) -> Array:
        """The inverse of `forward`. It overwrites `spectrum`."""
        return ducc0.fft.c2r(
            spectrum,
            lastsize=self.shape[2],
            forward=False,
            inorm=2,  # divide by the number of nodes
            nthreads=numba.get_num_threads(),
            allow_overwriting_input=True,
        )

    def filter(self, spectrum: Array, kernel: Callable[[Array], Array], axis: int | None = None) -> Array:
        """`spectrum` times `kernel`(|k|), without its mean, and differentiated along `axis` if one is given."""
        highest = np.pi / self.cell * np.sqrt(3)
        step = highest / (_TABLE - 2)  # two spare entries keep the interpolation inside the table
        table = np.append(0, kernel(np.arange(1, _TABLE + 1) * step)).astype(np.float32)
        kx, ky, kz = (k.ravel() for k in self.wavevectors)
        filtered = np.empty_like(spectrum)
        _filter(filtered, spectrum, kx, ky, kz, table, np.float32(1 / step))
        if axis is not None:
            filtered *= np.complex64(1j) * self.wavevectors[axis]
        return filtered


@numba.njit(inline="always", fastmath=True)
def corner(x: float, n: int) -> tuple[np.uint64, np.uint64, np.float32]:
    """The nodes below and above x, and the upper one's weight. Unsigned indices skip numba's check for wrapping."""
    floor = np.floor(x)
    low = int(floor)
    if not 0 <= low < n:
        low %= n
    high = low + 1 if low + 1 < n else 0
    return np.uint64(low), np.uint64(high), np.float32(x - floor)


@numba.njit(inline="always", fastmath=True)
def interpolate(field: Array, x: float, y: float, z: float) -> float:
    """`field` at a position in units of cells."""
    i, i1, u = corner(x, field.shape[0])
    j, j1, v = corner(y, field.shape[1])
    k, k1, w = corner(z, field.shape[2])
    a = field[i, j, k] + w * (field[i, j, k1] - field[i, j, k])
    b = field[i, j1, k] + w * (field[i, j1, k1] - field[i, j1, k])
    c = field[i1, j, k] + w * (field[i1, j, k1] - field[i1, j, k])
    d = field[i1, j1, k] + w * (field[i1, j1, k1] - field[i1, j1, k])
    low = a + v * (b - a)
    high = c + v * (d - c)
    return low + u * (high - low)


@numba.njit(cache=True, fastmath=True, parallel=True)
def _sample(field: Array, positions: Array, scale: float) -> Array:
    values = np.empty(len(positions), np.float32)
    for p in numba.prange(len(positions)):
        values[p] = interpolate(field, positions[p, 0] * scale, positions[p, 1] * scale, positions[p, 2] * scale)
    return values


@numba.njit(cache=True, fastmath=True)
def _deposit(field: Array, positions: Array, weights: Array | None, scale: float) -> None:
    for p in range(len(positions)):
        i, i1, u = corner(positions[p, 0] * scale, field.shape[0])
        j, j1, v = corner(positions[p, 1] * scale, field.shape[1])
        k, k1, w = corner(positions[p, 2] * scale, field.shape[2])
        weight = np.float32(1) if weights is None else np.float32(weights[p])
        for a, plane in ((i, weight - weight * u), (i1, weight * u)):
            for b, line in ((j, plane - plane * v), (j1, plane * v)):
                field[a, b, k] += line - line * w
                field[a, b, k1] += line * w


@numba.njit(cache=True, fastmath=True, parallel=True)
def _filter(filtered: Array, spectrum: Array, kx: Array, ky: Array, kz: Array, table: Array, scale: float) -> None:
    """The four rows at ±k_x and ±k_y share their gains, which are therefore looked up once."""
    for row in numba.prange(len(kx) // 2 + 1):
        i = np.int64(row)
        gains = np.empty(len(kz), np.float32)
        for j in range(len(ky) // 2 + 1):
            for k in range(len(kz)):
                x = np.sqrt(kx[i] ** 2 + ky[j] ** 2 + kz[k] ** 2) * scale
                node = np.uint32(x)
                gains[k] = table[node] + (x - np.float32(node)) * (table[node + 1] - table[node])
            for a, b in ((i, j), (i, -j), (-i, j), (-i, -j)):
                source = spectrum[a, b]
                result = filtered[a, b]
                for k in range(len(kz)):
                    result[k] = complex(source[k].real * gains[k], source[k].imag * gains[k])
