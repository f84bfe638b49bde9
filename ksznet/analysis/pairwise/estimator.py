"""A catalogue's pairwise velocity or momentum, its covariances, and amplitudes fitted to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ksznet.analysis.pairwise.expectation import Expectation
from ksznet.errors import InputError
from ksznet.io.catalogs import CatalogLike, as_catalog
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.stats.pairwise import Pairs
from ksznet.stats.regions import sky_regions
from ksznet.stats.running_mean import RunningMean
from ksznet.stats.significance import SPARE_SAMPLES, Significance, significance

OBJECTS_PER_REGION = 10  # at least, or leaving a region out is leaving out single objects
_PAPER_EDGES_MPC = (*range(0, 151, 10), 200, 250, 315, 395)
_ROUNDING = 1e-9  # of an edge that was converted from Mpc


@dataclass(frozen=True)
class PairwiseCurve:
    """A pairwise estimate, which is NaN in the bins that hold no information.

    Args:
        edges: The bins' edges [Mpc/h].
        values: The estimate in each bin [km/s for a velocity, µK for a momentum].
        covariance: Its covariance.
        n_samples: The number of regions that gave the covariance, if it is a jackknife.
    """

    edges: Array
    values: Array
    covariance: Array
    n_samples: int | None = None

    @property
    def radii(self) -> Array:
        """The middle of each bin [Mpc/h]."""
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def errors(self) -> Array:
        """The standard error in each bin."""
        return np.sqrt(np.diag(self.covariance))

    def test(self, template: Array | None = None, within: tuple[float, float] = (0, np.inf)) -> Significance | None:
        """The significance over the bins `within` a range [Mpc/h], or None if their covariance cannot be inverted."""
        low, high = within
        inside = (self.edges[:-1] >= low) & (self.edges[1:] <= high * (1 + _ROUNDING))
        used = np.flatnonzero(inside & np.isfinite(self.values + self.errors))
        if len(used) == 0:
            return None
        covariance = self.covariance[np.ix_(used, used)]
        shape = None if template is None else template[used]
        try:
            return significance(self.values[used], covariance, shape, self.n_samples)
        except InputError:
            return None


class Pairwise:
    """The pairs of a catalogue, summed once for its own `values`, and ready for any others.

    The estimator is v12 = Σ (vᵢ − vⱼ) cᵢⱼ / Σ cᵢⱼ², with cᵢⱼ = r̂ᵢⱼ · (r̂ᵢ + r̂ⱼ) / 2, so infall is negative. If the
    catalogue has weights, a pair's weight is the product of its two.

    Args:
        catalog: The objects: a `Catalog`, an astropy table, a data frame or a path.
        edges: The bins' edges in comoving separation [Mpc/h].
        values: Each object's v [km/s], or its `momentum_values` [µK].
        n_regions: The regions of the jackknife. There are fewer if each would hold under 10 objects.
    """

    def __init__(self, catalog: CatalogLike, edges: ArrayLike, values: ArrayLike, n_regions: int = 100) -> None:
        self.catalog = as_catalog(catalog)
        self.edges = np.asarray(edges, float)
        self.values = np.asarray(values)
        self.n_regions = n_regions
        if self.edges.ndim != 1 or len(self.edges) < 2 or self.edges[0] < 0 or not np.all(np.diff(self.edges) > 0):
            raise InputError("the edges must be two or more rising separations, from 0 or above")
        if len(self.catalog) < 2:
            raise InputError("a pair takes two objects, and the catalogue has one")
        if self.values.shape != (len(self.catalog),) or not np.isfinite(self.values).all():
            raise InputError(f"the catalogue's {len(self.catalog):,} usable objects need one finite value each")

    @classmethod
    def of_velocities(cls, catalog: CatalogLike, edges: ArrayLike, n_regions: int = 100) -> Pairwise:
        """The estimator for a catalogue's own velocities.

        Args:
            catalog: The objects, with `v_los` [km/s]. All are used; `measure_pairwise` also drops outliers.
            edges: The bins' edges in comoving separation [Mpc/h].
            n_regions: The regions of the jackknife.

        Returns:
            The estimator, whose `curve` and `jackknife` give v12 [km/s].
        """
        catalog = as_catalog(catalog)
        return cls(catalog, edges, catalog.require("v_los"), n_regions)

    @cached_property
    def pairs(self) -> Pairs:
        """The one pass over the pairs."""
        catalog = self.catalog
        n_regions = max(1, min(self.n_regions, len(catalog) // OBJECTS_PER_REGION))
        regions = sky_regions(catalog.directions, n_regions)
        pairs = Pairs.count(catalog.positions, self.edges, self.values, weights=catalog.weight, regions=regions)
        span = f"between {self.edges[0]:g} and {self.edges[-1]:g} Mpc/h"
        if not pairs.counts.any():
            raise InputError(f"no two objects lie {span}; widen pairwise.edges")
        if not pairs.informative.any():
            raise InputError(
                f"every pair {span} has one redshift, or no weight, so their infall cannot be seen; "
                "give redshifts with more digits, or widen pairwise.edges"
            )
        return pairs

    def curve(self, values: Array | None = None) -> PairwiseCurve:
        """The estimate with the covariance of Gong & Bean (2024): that of redrawing the values at fixed positions.

        Weighted objects differ in their noise, so each then keeps its own variance.
        """
        values = self.values if values is None else values
        variance = values.var() if self.catalog.weight is None else (values - values.mean()) ** 2
        return PairwiseCurve(self.edges, self.pairs(values), self.pairs.resampled_covariance(variance))

    def jackknife(self) -> PairwiseCurve | None:
        """The estimate with the covariance from sky regions, if there are enough of them."""
        n_regions = len(self.pairs.left_out)
        n_bins = len(self.edges) - 1
        if n_regions <= n_bins + SPARE_SAMPLES:
            return None
        return PairwiseCurve(self.edges, self.pairs(self.values), self.pairs.jackknife_covariance(), n_regions)

    def theory(self, bias: float | None = None) -> tuple[Array, float | None]:
        """What theory expects of this sample's velocities, in redshift space and through its redshift errors.

        Args:
            bias: The objects' linear bias; by default that of their masses and their clustering.

        Returns:
            v12 [km/s] in each bin, and the bias. If nothing tells the bias, it is None and v12 is NaN.
        """
        expected = Expectation(self.catalog, self.edges, bias)
        if expected.mean_bias is None:
            return np.full(len(self.edges) - 1, np.nan), None
        return expected.model.curve(), expected.mean_bias


def bin_edges(edges: ArrayLike | None, cosmology: Cosmology) -> Array:
    """These edges [Mpc/h], or else those of Gong & Bean (2024), which are round numbers in Mpc."""
    return np.multiply(_PAPER_EDGES_MPC, cosmology.h) if edges is None else np.array(edges, float)


def momentum_values(temperatures: Array, z: Array, sigma_z: float = 0.01) -> Array:
    """The values −δT, whose pairwise estimate is the momentum p = T₀ τ v12 / c, which is negative for infall.

    Args:
        temperatures: Each object's T [µK].
        z: Each object's redshift.
        sigma_z: The width in redshift of the mean that is taken out of T.

    Returns:
        −δT [µK].
    """
    return RunningMean(z, sigma_z)(temperatures) - temperatures
