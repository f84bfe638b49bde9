"""Cluster gas: its profile, its optical depth, and the temperature shifts that it causes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ksznet.errors import InputError
from ksznet.physics.constants import C_KMS, MPC_M, MSUN_KG, MU_E, PROTON_KG, SIGMA_T_M2, T_CMB_UK, Array
from ksznet.physics.cosmology import Cosmology

_SHELLS = 2000  # their edges go as the square of their number, so that they resolve a cusp


@dataclass(frozen=True)
class GasProfile(ABC):
    """A spherical gas density in x = r / R500. A new profile is a frozen dataclass that defines `density`.

    Args:
        extent: The x at which the gas ends.
    """

    extent: float = 10.0

    @abstractmethod
    def density(self, x: Array) -> Array:
        """The density at each x = r / R500, in any unit."""

    @property
    def name(self) -> str:
        """What results call this profile: "beta" for `BetaProfile`."""
        return type(self).__name__.removesuffix("Profile").lower()

    def transform(self, q: Array) -> Array:
        """The Fourier transform, u(q) = ∫ 4π x² n(x) sin(qx) / (qx) dx / ∫₀¹ 4π x² n(x) dx.

        Args:
            q: The wavenumber times R500, which is also ℓ θ500.

        Returns:
            u(q), in units of the gas mass within R500.
        """
        x, shell_masses = self._shells(self.extent)
        _, inner_masses = self._shells(1.0)
        waves = np.sinc(np.multiply.outer(q, x) / np.pi)
        return waves @ shell_masses / inner_masses.sum()

    @property
    def central_column(self) -> float:
        """∫₀^R500 n dr, in units of (the number within R500) / R500²."""
        x, shell_masses = self._shells(1.0)
        column = (shell_masses / (4 * np.pi * x**2)).sum()
        return float(column / shell_masses.sum())

    def check(self) -> None:
        """Refuse a `density` that no gas has."""
        x, _ = self._radii(max(self.extent, 1.0))
        density = np.asarray(self.density(x))
        usable = density.shape == x.shape and np.isfinite(density).all() and (density >= 0).all()
        if not usable or not density[x < 1].any():
            raise InputError(
                f"{type(self).__name__}.density must give a finite number of 0 or more for each x up to "
                f"{self.extent:g}, with some gas inside x = 1; check it and its parameters"
            )

    def _shells(self, radius: float) -> tuple[Array, Array]:
        """The radii and masses of thin shells out to `radius`."""
        x, widths = self._radii(radius)
        return x, 4 * np.pi * x**2 * self.density(x) * widths

    @staticmethod
    def _radii(radius: float) -> tuple[Array, Array]:
        edges = radius * np.linspace(0, 1, _SHELLS + 1) ** 2
        return (edges[1:] + edges[:-1]) / 2, np.diff(edges)


@dataclass(frozen=True)
class BetaProfile(GasProfile):
    """The β model, n ∝ (1 + (x / core)²)^(−3β/2). The defaults are those of Tanimura et al. (2022).

    Args:
        extent: Where the gas ends [R500].
        beta: A third of the outer slope.
        core: The core radius [R500].
    """

    beta: float = 0.86
    core: float = 0.2

    def density(self, x: Array) -> Array:
        """The density at each x = r / R500, over that at the centre."""
        return (1 + (x / self.core) ** 2) ** (-1.5 * self.beta)


@dataclass(frozen=True)
class GnfwProfile(GasProfile):
    """The generalised NFW profile, n ∝ (x / scale)^−γ (1 + (x / scale)^α)^((γ − β) / α).

    Args:
        extent: Where the gas ends [R500].
        scale: Where the slope turns [R500].
        alpha: How sharply it turns.
        beta: Minus the outer slope.
        gamma: Minus the inner slope.
    """

    scale: float = 0.75
    alpha: float = 0.88
    beta: float = 3.83
    gamma: float = 0.2

    def density(self, x: Array) -> Array:
        """The density at each x = r / R500, in an arbitrary unit."""
        y = x / self.scale
        cusp = y**-self.gamma
        return cusp * (1 + y**self.alpha) ** ((self.gamma - self.beta) / self.alpha)


PROFILES: dict[str, type[GasProfile]] = {"beta": BetaProfile, "gnfw": GnfwProfile}


def integrated_tau(gas_mass: Array, z: Array, cosmology: Cosmology) -> Array:
    """The optical depth summed over the sky, ∫ τ dΩ = σ_T N_e / d_A².

    Args:
        gas_mass: The mass of ionised gas [Msun/h].
        z: Its redshift.
        cosmology: Gives h and the angular diameter distance d_A.

    Returns:
        ∫ τ dΩ [steradians].
    """
    electrons = gas_mass / cosmology.h * MSUN_KG / (MU_E * PROTON_KG)
    distance_m = cosmology.angular_distance(z) / cosmology.h * MPC_M
    return SIGMA_T_M2 * electrons / distance_m**2


def tau500(profile: GasProfile, f_gas: float, m500: Array, z: Array, cosmology: Cosmology) -> Array:
    """The optical depth from a cluster's centre to R500, σ_T ∫₀^R500 n_e dr.

    Args:
        profile: The shape of the gas.
        f_gas: The gas mass within R500, over M500.
        m500: M500c [Msun/h].
        z: The redshift.
        cosmology: Gives R500 and the distance.

    Returns:
        The optical depth, which has no unit.
    """
    within_r500 = integrated_tau(f_gas * m500, z, cosmology)
    return within_r500 / cosmology.theta500(m500, z) ** 2 * profile.central_column


def ksz_temperature(tau: Array | float, v_los: Array | float) -> Array:
    """The kinetic SZ shift, ΔT = −T₀ τ v / c.

    Args:
        tau: Optical depth along the line of sight.
        v_los: Peculiar velocity [km/s], positive when receding.

    Returns:
        ΔT [µK], which is negative for a receding cluster.
    """
    return -T_CMB_UK * np.multiply(tau, v_los) / C_KMS


def temperature_kev(m500: Array, z: Array, cosmology: Cosmology) -> Array:
    """The self-similar gas temperature, kT = 5 keV × (M500 E(z) / 3×10¹⁴ Msun/h)^(2/3).

    Args:
        m500: M500c [Msun/h].
        z: The redshift.
        cosmology: Gives E(z) = H(z) / H0.

    Returns:
        kT [keV].
    """
    return 5.0 * (m500 * cosmology.expansion(z) / 3e14) ** (2 / 3)
