"""Redshift errors for a twin's objects, spread over the sky and over redshift as the data's are."""

from dataclasses import dataclass

import healpy as hp
import numpy as np

from ksznet.catalog import Catalog
from ksznet.mocks.cone_survey import PhotometricErrors, SigmaZ
from ksznet.physics.constants import Array

_CLASSES = 8  # of σ_z / (1 + z), with equally many objects where the values allow it
_Z_BINS = 8
_PER_PIXEL = 100  # objects
_FINEST_NSIDE = 256


def errors_like(examples: Catalog) -> SigmaZ | None:
    """What gives other objects redshift errors like those of `examples`; None if they have none."""
    if examples.z_err is None:
        return None
    relative = examples.z_err / (1 + examples.z)
    if np.ptp(relative) < 1e-4:
        return PhotometricErrors(float(relative.mean()))
    return _MixedErrors.of(examples, relative)


@dataclass(frozen=True)
class _MixedErrors:
    """The chance of each class of error is its share in a pixel, times its excess in a bin of redshift.

    Copying the errors of an object's neighbours in space would be simpler, but it would print the data's structure
    and shot noise on the twin's spectroscopic galaxies.
    """

    sigma_z: Array  # of each class
    on_sky: Array  # (pixels, classes)
    z_edges: Array
    by_redshift: Array  # (bins, classes)

    @classmethod
    def of(cls, examples: Catalog, relative: Array) -> _MixedErrors:
        edges = np.unique([1e-3, *np.quantile(relative, np.arange(1, _CLASSES) / _CLASSES).round(4) + 1e-4])
        kind = np.unique(np.digitize(relative, edges), return_inverse=True)[1]
        counts = np.bincount(kind)
        overall = counts / len(kind)

        def shares(group: Array, n_groups: int) -> Array:
            """Each group's share of each class. One object's worth of the overall shares fills the empty groups."""
            found = np.bincount(group * len(counts) + kind, minlength=n_groups * len(counts)).reshape(n_groups, -1)
            return (found + overall) / (found.sum(axis=1, keepdims=True) + 1)

        nside = _FINEST_NSIDE
        while nside > 1 and len(examples) < _PER_PIXEL * len(np.unique(_pixels(examples, nside))):
            nside //= 2
        z_edges = np.quantile(examples.z, np.arange(1, _Z_BINS) / _Z_BINS)
        return cls(
            sigma_z=np.sqrt(np.bincount(kind, relative**2) / counts),
            on_sky=shares(_pixels(examples, nside), hp.nside2npix(nside)),
            z_edges=z_edges,
            by_redshift=shares(np.digitize(examples.z, z_edges), _Z_BINS) / overall,
        )

    def __call__(self, objects: Catalog, rng: np.random.Generator) -> Array:
        pixels = _pixels(objects, hp.npix2nside(len(self.on_sky)))
        below = np.cumsum(self.on_sky[pixels] * self.by_redshift[np.digitize(objects.z, self.z_edges)], axis=1)
        draw = rng.random(len(objects)) * below[:, -1]
        return self.sigma_z[np.sum(below < draw[:, None], axis=1)] * (1 + objects.z)


def _pixels(objects: Catalog, nside: int) -> Array:
    return hp.ang2pix(nside, objects.ra, objects.dec, lonlat=True)
