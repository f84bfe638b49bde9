"""A Planck-like observation of a cluster sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ksznet.catalog import Catalog
from ksznet.mocks.sky import ClusterGas, PointSources, cmb_alm, galactic_mask, observe_alm, white_noise
from ksznet.physics.constants import Array
from ksznet.physics.gas import GasProfile
from ksznet.sky.geometry import Geometry
from ksznet.sky.maps import Beam, SkyMap


class Band(NamedTuple):
    beam_arcmin: float
    noise_uk_arcmin: float
    tsz_uk: float  # per unit Compton y. The bandpass is included, so 217 GHz is not a null.

    def blank(self, geometry: Geometry) -> SkyMap:
        """A map with this band's beam and no values yet."""
        return SkyMap.blank(geometry, Beam(self.beam_arcmin))


BANDS = {
    100: Band(9.69, 77.4, -4.031e6), 143: Band(7.30, 33.0, -2.785e6),
    217: Band(5.02, 46.8, 0.187e6), 353: Band(4.94, 154.0, 6.205e6),
}  # fmt: skip
TSZ_SCATTER = 0.3  # in ln Y at fixed mass
_HOLE_ARCMIN = 15.0


@dataclass(frozen=True)
class PlanckSky:
    """`noise` and `tsz` scale those parts: 1 is as Planck sees them, and 0 leaves them out."""

    f_gas: float = 0.09
    bands: tuple[int, ...] = (217,)
    cmb: bool = True
    noise: float = 1.0
    tsz: float = 1.0
    point_sources: int = 2000
    galactic_cut_deg: float = 20.0

    def observe(
        self, clusters: Catalog, profile: GasProfile, geometry: Geometry, rng: np.random.Generator
    ) -> Iterator[tuple[SkyMap, Array]]:
        """Each band's masked map, and its half-difference: the two half maps are the map plus and minus that."""
        cmb_rng, source_rng, tsz_rng, *noise_rngs = rng.spawn(3 + len(self.bands))
        sharpest = min(BANDS[band] for band in self.bands).blank(geometry)
        alm = cmb_alm(sharpest, clusters.cosmology, cmb_rng) if self.cmb else None
        sources = PointSources.draw(self.point_sources, source_rng)
        good = galactic_mask(geometry, self.galactic_cut_deg) & sources.mask(geometry, _HOLE_ARCMIN)
        pressure = self.f_gas * tsz_rng.lognormal(-(TSZ_SCATTER**2) / 2, TSZ_SCATTER, len(clusters))

        for band, noise_rng in zip((BANDS[band] for band in self.bands), noise_rngs, strict=True):
            like = band.blank(geometry).masked(good)
            values = ClusterGas(clusters, profile, self.f_gas).ksz(like)
            if self.tsz:
                values += ClusterGas(clusters, profile, self.tsz * band.tsz_uk * pressure).compton_y(like)
            if self.point_sources:
                values += sources.paint(like)
            if alm is not None:
                values += observe_alm(alm, like)
            values += white_noise(geometry, self.noise * band.noise_uk_arcmin, noise_rng)
            yield like.with_values(values), white_noise(geometry, self.noise * band.noise_uk_arcmin, noise_rng)
