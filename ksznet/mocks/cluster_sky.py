"""The sky behind a survey's clusters: which components it has, and how much of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ksznet.catalog import Catalog
from ksznet.mocks.band import Component
from ksznet.mocks.components import Cmb, KineticSz, Sources, ThermalSz
from ksznet.mocks.gas import lognormal_factors
from ksznet.mocks.instruments import Instrument
from ksznet.mocks.sky import ClusterGas, PointSources
from ksznet.physics.gas import BetaProfile, GasProfile
from ksznet.sky.geometry import Geometry
from ksznet.sky.maps import SkyMap

_PRESSURE_SCATTER = 0.3  # in ln Y at fixed mass


@dataclass(frozen=True)
class SkyRecipe:
    """A sky whose only gas is that of a catalogue's clusters, so that a stack's right answer is known.

    Args:
        f_gas: The gas within R500, over M500.
        profile: The gas's radial profile.
        cmb: Whether there is a CMB.
        tsz: A factor on the thermal SZ; 0 leaves it out.
        point_sources: How many bright sources there are on the whole sky.
    """

    f_gas: float = 0.09
    profile: GasProfile = field(default_factory=BetaProfile)
    cmb: bool = True
    tsz: float = 1.0
    point_sources: int = 2000

    def draw(self, clusters: Catalog, like: SkyMap, rng: np.random.Generator) -> list[Component]:
        """The components of one such sky, with all the detail that the beam and the pixels of `like` resolve."""
        # Each component has its own stream, so that leaving one out does not change the others.
        cmb_rng, source_rng, pressure_rng = rng.spawn(3)
        gas = ClusterGas(clusters, self.profile, self.f_gas)
        sky: list[Component] = [KineticSz(gas)]
        if self.tsz:
            scatter = lognormal_factors(_PRESSURE_SCATTER, len(clusters), pressure_rng)
            sky.append(ThermalSz(gas, pressure=self.tsz * scatter))
        if self.point_sources:
            sky.append(Sources(PointSources.draw(self.point_sources, source_rng)))
        if self.cmb:
            sky.append(Cmb.draw(like, clusters.cosmology, cmb_rng))
        return sky

    def observe(
        self, clusters: Catalog, instrument: Instrument, geometry: Geometry, rng: np.random.Generator
    ) -> Iterator[SkyMap]:
        """One such sky in each band of `instrument`."""
        sky = self.draw(clusters, instrument.sharpest.blank(geometry), rng)
        return instrument.observe(sky, geometry, rng)
