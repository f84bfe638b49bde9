"""A catalogue's pairwise velocity or momentum, its covariances, and amplitudes fitted to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ksznet.catalog import Catalog
from ksznet.errors import InputError
from ksznet.physics.constants import Array
from ksznet.physics.theory import halo_bias, linear_v12
from ksznet.sky.footprint import equal_regions
from ksznet.stats.pairwise import Pairs, subtract_redshift_mean
from ksznet.stats.significance import Significance, significance

PAPER_EDGES_MPC = (*range(0, 151, 10), 200, 250, 315, 395)
_OBJECTS_PER_REGION = 10


@dataclass(frozen=True)
class PairwiseCurve:
    """An estimate between `edges` [Mpc/h], NaN where a bin has no pair. `n_samples` regions gave `covariance`."""

    edges: Array
    values: Array
    covariance: Array
    n_samples: int | None = None

    @property
    def radii(self) -> Array:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def errors(self) -> Array:
        return np.sqrt(np.diag(self.covariance))

    def test(self, template: Array | None = None, within: tuple[float, float] = (0, np.inf)) -> Significance | None:
        """The significance over the bins `within` a range, or None if their covariance cannot be inverted."""
        inside = (self.edges[:-1] >= within[0]) & (self.edges[1:] <= within[1] * (1 + 1e-9))
        used = np.flatnonzero(inside & np.isfinite(self.values + self.errors))
        if len(used) == 0:
            return None
        try:
            covariance = self.covariance[np.ix_(used, used)]
            return significance(
                self.values[used], covariance, None if template is None else template[used], self.n_samples
            )
        except InputError:
            return None


@dataclass(frozen=True)
class Pairwise:
    """The pairs of a catalogue, summed once for its own `values`, and ready for any others."""

    catalog: Catalog
    edges: Array
    values: Array
    n_regions: int = 100

    @classmethod
    def of_velocities(cls, catalog: Catalog, edges: Array, n_regions: int = 100) -> "Pairwise":
        return cls(catalog, np.asarray(edges, float), catalog.require("v_los"), n_regions)

    @cached_property
    def pairs(self) -> Pairs:
        catalog = self.catalog
        regions = equal_regions(catalog, max(1, min(self.n_regions, len(catalog) // _OBJECTS_PER_REGION)))
        pairs = Pairs.count(catalog.positions, self.edges, self.values, catalog.weight, regions)
        if not pairs.counts.any():
            raise InputError(
                f"no two objects lie between {self.edges[0]:g} and {self.edges[-1]:g} Mpc/h; widen pairwise.edges"
            )
        return pairs

    def curve(self, values: Array | None = None) -> PairwiseCurve:
        """The estimate with the paper's covariance, which is that of redrawing the values at fixed positions.

        Weighted objects differ in their noise, so each then keeps its own variance.
        """
        values = self.values if values is None else values
        variance = values.var() if self.catalog.weight is None else (values - values.mean()) ** 2
        return PairwiseCurve(self.edges, self.pairs(values), self.pairs.resampled_covariance(variance))

    def jackknife(self) -> PairwiseCurve | None:
        """The estimate with the covariance from sky regions, if there are enough of them."""
        n_regions = len(self.pairs.left_out)
        if n_regions < len(self.edges) + 4:
            return None
        return PairwiseCurve(self.edges, self.pairs(self.values), self.pairs.jackknife_covariance(), n_regions)

    def theory(self) -> tuple[Array, float | None]:
        """Linear theory's v12 for halos of these masses, and their bias. Without masses, it is for a bias of 1."""
        catalog, z = self.catalog, float(np.median(self.catalog.z))
        bias = None
        if catalog.m500 is not None and (known := catalog.m500 > 0).any():
            bias = float(
                np.average(halo_bias(catalog.m500[known], z, catalog.cosmology), weights=catalog.weights[known])
            )
        return linear_v12(self.edges, z, bias or 1.0, catalog.cosmology), bias


def momentum_values(temperatures: Array, z: Array, sigma_z: float = 0.01) -> Array:
    """The values whose pairwise estimate is the momentum p [µK], which like v12 is negative for infall."""
    return -subtract_redshift_mean(temperatures, z, sigma_z)
