"""The options of `pairwise`, and of the studies that use it."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ksznet.config.section import Rising, Section


class PairwiseSettings(Section):
    """The pairwise estimator."""

    edges: Annotated[Rising, Field(min_length=2, max_length=1001)] | None = None
    """The edges of the bins [Mpc/h]; by default Gong & Bean's 19 bins to 395 Mpc."""
    covariance: Literal["resampled", "jackknife"] = "resampled"
    """Gong & Bean's, without cosmic variance, or a jackknife."""
    regions: PositiveInt = 100
    """The regions of the jackknife."""
    linear_from: NonNegativeFloat = 40.0
    """Linear theory is fitted beyond this separation [Mpc/h]."""
    sigma_z: PositiveFloat = 0.01
    """The width in z of the mean temperature that is taken out for the momentum."""
    tau: PositiveFloat | None = None
    """A mean optical depth, which turns the momentum into a velocity."""
    tau_systematic: NonNegativeFloat = 0.18
    """The relative error of v12 from the training mock's τ(M, z)."""


class StudySettings(Section):
    """One of Gong & Bean's tests."""

    name: Literal["correlation", "noise", "features", "miscentring", "mass_scatter", "other_gas"] = "noise"
    """The test."""
    realisations: int = Field(default=10, ge=2)
    """For noise and other_gas: the draws of the noise. Each is also used with its sign flipped."""
    sigma: PositiveFloat = 0.2
    """For mass_scatter: the error in ln M."""
