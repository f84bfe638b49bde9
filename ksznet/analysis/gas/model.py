"""The forward model: from the parameters of the gas and of the sample to the stacked profile."""

from collections.abc import Mapping

import numpy as np
from scipy.interpolate import CubicSpline

from ksznet.analysis.gas import radial
from ksznet.analysis.gas.families import FEEDBACK, GasFamily, Values
from ksznet.analysis.gas.host_masses import HostMasses
from ksznet.analysis.gas.measured import MeasuredProfile
from ksznet.analysis.gas.priors import Normal, Prior, Uniform, fixed
from ksznet.analysis.gas.response import Response
from ksznet.analysis.gas.two_halo import EXCLUSIONS
from ksznet.errors import InputError
from ksznet.physics.constants import Array

MASS_BIAS = Normal(0.0, 0.1)  # ln of the true mean mass over the stated one
_ALLOWED = {  # the range in which each shared parameter has a meaning, and the basis holds the halos
    "exclusion": (0.0, EXCLUSIONS[-1]),
    "mass_bias": (-1.5, 1.5),
    "mass_scatter": (0.0, 1.5),
    "satellites": (0.0, 1.0),
    "miscentred": (0.0, 1.0),
}


def shared_priors(measured: MeasuredProfile) -> dict[str, Prior]:
    """The priors on what is not the gas's shape. docs/gas.md says what each parameter means."""
    hosts = measured.hosts
    are_galaxies = hosts.are_galaxies or hosts.share_one_mass
    return {
        "two_halo": Normal(1.0, 0.35),
        "exclusion": Uniform(1.0, 2.5),
        "mass_bias": MASS_BIAS,
        "mass_scatter": Uniform(0.95, 1.2) if hosts.share_one_mass else Uniform(0.0, 0.5),
        "mass_slope": Normal(0.05, 0.06),
        "satellites": Uniform(0.06, 0.2) if are_galaxies else fixed(0.0),
        "miscentred": fixed(0.0) if are_galaxies else Uniform(0.0, 0.6),
        "calibration": Normal(1.0, measured.calibration_error),
    }


class ForwardModel:
    """The profile that a measurement should find, T = calibration × (one-halo + two_halo × linear theory's term).

    The response to the radial basis is worked out once. After that, a model is a few small matrix products.

    Args:
        measured: The measurement. Its values play no part.
        family: The gas profiles.
        priors: Priors by the parameters' names, in place of the default ones.

    Attributes:
        priors: The prior of every parameter but a free f_gas, which has none.
    """

    def __init__(
        self, measured: MeasuredProfile, family: GasFamily = FEEDBACK, priors: Mapping[str, Prior] | None = None
    ) -> None:
        self.measured = measured
        self.family = family
        defaults = family.priors | shared_priors(measured) | family.priors  # the family's come first, and prevail
        self._check_names(priors or {}, list(defaults))
        self.priors = defaults | dict(priors or {})
        self._check_ranges()
        self.response = Response.of(measured)
        self._two_halo = CubicSpline(EXCLUSIONS, self.response.two_halo)
        self._host_masses = HostMasses(self.priors)
        self._masses = np.outer(self.response.masses, np.exp(self._host_masses.nodes))  # (groups, nodes)
        self._ripples = np.vstack([np.ones(len(radial.RADII)), family.ripples(radial.RADII)])
        self._within_r500 = radial.mass_within(1.0)
        by_node = np.array([self.response.to_density(node) for node in self._host_masses.nodes])
        with_ripples = np.einsum("ngkrb,pr->gnrkpb", by_node, self._ripples)
        self._matrix = with_ripples.reshape(self._masses.size, len(radial.RADII), -1)

    @property
    def free(self) -> list[str]:
        """The parameters whose priors have a width."""
        return [name for name, prior in self.priors.items() if not prior.is_fixed]

    def curve(self, **parameters: float) -> Array:
        """One model without ripples, in the measurement's unit.

        Args:
            parameters: Values by name. Any other takes the middle of its prior, and a free `f_gas` is 1.

        Returns:
            The profile, with one value for each bin.
        """
        self._check_names(parameters, [*self.priors, "f_gas"] if self.family.has_free_amplitude else list(self.priors))
        middle = self.values(np.zeros((1, len(self.free))))
        values = middle | {name: np.full((1, 1), value) for name, value in parameters.items()}
        self._host_masses.check(values)
        one_halo, two_halo = self.terms(values)
        return parameters.get("f_gas", 1.0) * one_halo[0, 0] + two_halo[0]

    def values(self, standard: Array) -> dict[str, Array]:
        """Every parameter as a (models, 1) column, from the `free` ones as standard normal numbers, (models, free)."""
        columns = dict(zip(self.free, standard.T[:, :, None], strict=True))
        middle = np.zeros((len(standard), 1))
        return {name: prior(columns.get(name, middle)) for name, prior in self.priors.items()}

    def terms(self, values: Values) -> tuple[Array, Array]:
        """The one-halo term and its ripples, (models, profiles, bins); and the two-halo term, (models, bins)."""
        shares = self._host_masses.shares(values)
        densities = self._densities(values, shares)
        n_models, n_groups, n_nodes, n_radii = densities.shape
        by_halo = densities.reshape(n_models, -1, n_radii).swapaxes(0, 1) @ self._matrix
        by_place = by_halo.reshape(n_groups, n_nodes, n_models, shares.shape[1], len(self._ripples), -1).sum(0)
        one_halo = np.einsum("nmkpb,mkn->mpb", by_place, shares)
        two_halo = values["two_halo"] * self._two_halo(values["exclusion"][:, 0])
        return values["calibration"][:, None] * one_halo, values["calibration"] * two_halo

    def mean_density(self, values: Values, cell_values: Array, power: float) -> Array:
        """The mean over the objects of c × (M / M_stated)^power × the gas density [M500 / R500³].

        Args:
            values: The parameters. A free f_gas is 1.
            cell_values: c, for each of the hosts' cells.
            power: That of the true mass.

        Returns:
            The density and then each of its ripples, (models, profiles, radii).
        """
        densities = self._densities(values, self._host_masses.shares(values))
        mean = self._mean(densities, cell_values, self._host_masses.shares(values, power))
        return mean[:, None] * self._ripples

    def _densities(self, values: Values, shares: Array) -> Array:
        """Each halo's gas density [M500 / R500³], (models, groups, nodes, radii). A free f_gas is 1."""
        hosts = self.measured.hosts
        columns = {name: column[:, None] for name, column in values.items()}
        masses = self._masses.reshape(-1, 1)
        trend = (masses / hosts.mean(hosts.masses)) ** columns["mass_slope"]
        densities = trend * self.family.density(radial.RADII, masses, columns, hosts.cosmology)
        densities = densities.reshape(-1, *self._masses.shape, len(radial.RADII))
        if self.family.has_free_amplitude:
            gas = self._mean((densities @ self._within_r500)[..., None], hosts.masses, shares)
            densities *= (hosts.mean(hosts.masses) * np.exp(values["mass_bias"]) / gas)[:, None, None]
        return densities

    def _mean(self, by_halo: Array, cell_values: Array, shares: Array) -> Array:
        counts = self.measured.hosts.counts
        by_group = np.bincount(self.response.groups, counts * cell_values) / counts.sum()
        return np.einsum("mgnr,mgn->mr", by_halo, by_group[:, None] * shares.sum(1)[:, None])

    def _check_names(self, given: Mapping[str, object], known: list[str]) -> None:
        for name in given.keys() - set(known):
            raise InputError(f"the {self.family.name} model has no parameter '{name}'; choose from {', '.join(known)}")

    def _check_ranges(self) -> None:
        for name, (low, high) in _ALLOWED.items():
            least, greatest = self.priors[name](np.array([-3.0, 3.0]))
            if least < low or greatest > high:
                raise InputError(f"the prior on {name}, {self.priors[name]}, must lie between {low:g} and {high:g}")
