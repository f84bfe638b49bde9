"""Cluster gas: its profile, its optical depth, and the temperature shifts that it causes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ksznet.physics.constants import C_KMS, MPC_M, MSUN_KG, MU_E, PROTON_KG, SIGMA_T_M2, T_CMB_UK, Array
from ksznet.physics.cosmology import Cosmology


@dataclass(frozen=True)
class GasProfile(ABC):
    """A spherical gas density in x = r / R500, cut off at x = `extent`."""

    extent: float = 10.0

    @abstractmethod
    def density(self, x: Array) -> Array:
        """The density, in any unit."""

    def transform(self, q: Array) -> Array:
        """The Fourier transform at q = k R500 = ℓ θ500, in units of the gas mass within R500."""
        x, mass = self._shells(self.extent)
        return np.sinc(np.multiply.outer(q, x) / np.pi) @ mass / self._shells(1.0)[1].sum()

    @property
    def central_column(self) -> float:
        """∫₀^R500 n dr, in units of (the number within R500) / R500²."""
        x, mass = self._shells(1.0)
        return float((mass / (4 * np.pi * x**2)).sum() / mass.sum())

    def _shells(self, radius: float) -> tuple[Array, Array]:
        edges = radius * np.linspace(0, 1, 2001) ** 2
        x = (edges[1:] + edges[:-1]) / 2
        return x, 4 * np.pi * x**2 * self.density(x) * np.diff(edges)


@dataclass(frozen=True)
class BetaProfile(GasProfile):
    """n ∝ (1 + (x / core)²)^(−3β/2). The defaults are those of Tanimura et al. (2022)."""

    beta: float = 0.86
    core: float = 0.2

    def density(self, x: Array) -> Array:
        return (1 + (x / self.core) ** 2) ** (-1.5 * self.beta)


@dataclass(frozen=True)
class GnfwProfile(GasProfile):
    """n ∝ (x / scale)^−γ (1 + (x / scale)^α)^((γ − β) / α): slope −γ inside and −β outside."""

    scale: float = 0.75
    alpha: float = 0.88
    beta: float = 3.83
    gamma: float = 0.2

    def density(self, x: Array) -> Array:
        y = x / self.scale
        return y**-self.gamma * (1 + y**self.alpha) ** ((self.gamma - self.beta) / self.alpha)


PROFILES: dict[str, type[GasProfile]] = {"beta": BetaProfile, "gnfw": GnfwProfile}


def integrated_tau(gas_mass: Array, z: Array, cosmology: Cosmology) -> Array:
    """∫ τ dΩ = σ_T N_e / d_A² [steradians] of a gas mass [Msun/h]."""
    electrons = gas_mass / cosmology.h * MSUN_KG / (MU_E * PROTON_KG)
    return SIGMA_T_M2 * electrons / (cosmology.angular_distance(z) / cosmology.h * MPC_M) ** 2


def tau500(profile: GasProfile, f_gas: float, m500: Array, z: Array, cosmology: Cosmology) -> Array:
    """σ_T ∫₀^R500 n_e dr, the optical depth from the centre to R500."""
    return integrated_tau(f_gas * m500, z, cosmology) / cosmology.theta500(m500, z) ** 2 * profile.central_column


def ksz_temperature(tau: Array | float, v_los: Array | float) -> Array:
    """ΔT = −T₀ τ v / c [µK]: a receding cluster is a cold spot."""
    return -T_CMB_UK * np.multiply(tau, v_los) / C_KMS


def temperature_kev(m500: Array, z: Array, cosmology: Cosmology) -> Array:
    """The self-similar gas temperature, 5 keV at M500 E(z) = 3×10¹⁴ Msun/h."""
    return 5.0 * (m500 * cosmology.expansion(z) / 3e14) ** (2 / 3)
