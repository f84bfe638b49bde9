"""The gas fraction that a stack implies."""

from dataclasses import dataclass

import numpy as np
import torch

from ksznet.analysis.stack import StackedProfile
from ksznet.catalog import Catalog
from ksznet.mocks.sky import ClusterGas
from ksznet.physics.constants import Array
from ksznet.physics.gas import GasProfile, tau500
from ksznet.sky.maps import SkyMap
from ksznet.sky.measure import CPU


@dataclass(frozen=True)
class GasFit:
    """f_gas within R500, with the sample's mean gas mass [Msun/h] and mean σ_T ∫₀^R500 n_e dr."""

    f_gas: float
    f_gas_err: float
    m_gas: float
    m_gas_err: float
    tau500: float
    tau500_err: float

    @classmethod
    def of(cls, f_gas: float, error: float, catalog: Catalog, profile: GasProfile) -> "GasFit":
        m500 = catalog.require("m500")
        mass, tau = float(m500.mean()), float(tau500(profile, 1.0, m500, catalog.z, catalog.cosmology).mean())
        return cls(f_gas, error, f_gas * mass, error * mass, f_gas * tau, error * tau)


def model_sky(catalog: Catalog, profile: GasProfile, like: SkyMap, device: torch.device = CPU) -> Array:
    """The kSZ map expected for f_gas = 1, given calibrated velocities.

    Stacking it like the data carries the model through the beam, the pixels, the mask, the filter, the bins and the
    weights. It includes each cluster's neighbours, and gives the velocity factor Σ w v̂² / Σ w |v̂| by construction.
    """
    return ClusterGas(catalog, profile, 1.0, device).ksz(like)


def fit_profile(data: StackedProfile, template: Array, catalog: Catalog, profile: GasProfile) -> tuple[GasFit, float]:
    """Fit the stack of `model_sky` to the data. Returns the fit and its reduced χ²."""
    result = data.significance(template)
    reduced = (result.residual_chi2 or 0.0) / (result.dof - 1) if result.dof > 1 else np.nan
    return GasFit.of(result.amplitude or 0.0, result.amplitude_err or np.nan, catalog, profile), reduced
