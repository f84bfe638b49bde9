"""The options of `stack` and of its null tests."""

from typing import Annotated, Literal

from pydantic import Field

from ksznet.config.section import Range, Rising, Section


class StackOptions(Section):
    """How the map is measured around each object, and how the objects are combined."""

    probe: Literal["profile", "apertures"] = "profile"
    """A radial profile, or compensated aperture photometry."""
    bins: Annotated[Rising, Field(min_length=1, max_length=201)] | None = None
    """The edges of the profile (by default 0 to 10 θ500), or the radii of the apertures (1′ to 6′); 200 at most."""
    unit: Literal["theta500", "arcmin", "deg"] | None = None
    """The unit of the bins."""
    filter: Range | Literal["auto"] | None = "auto"
    """The multipoles between which a high-pass rises, or null. auto is [360,720]; null for apertures and y maps."""
    weights: Literal["smooth", "paper", "uniform"] = "smooth"
    """One over a smooth model of each object's variance, one over its measured variance, or equal."""
    max_masked: float = Field(default=0.2, ge=0, le=1)
    """The share of its disc that an object may lose to the mask."""
    bootstraps: int = Field(default=1000, ge=100, le=10**6)
    """The resamples that give the covariance."""
    estimator: Literal["matched", "profile"] = "matched"
    """f_gas from a matched filter, or from a fit to the profile as in Tanimura et al."""
    r_v: float | None = Field(default=None, ge=0.01, le=1)
    """For f_gas from velocities of unknown origin: 1 if calibrated, else their correlation with the true ones."""
    split: str | None = None
    """A column to split the sample by."""
    split_edges: list[float] | None = Field(default=None, min_length=2)
    """The edges of its ranges; by default its thirds."""
    image: bool = True
    """Draw the stack in two dimensions."""
    table: bool = True
    """Write each object's measurements to objects.fits."""


class NullOptions(Section):
    """The null tests. A count of 0 leaves a test out."""

    random_positions: int = Field(default=1000, ge=0, le=10**6)
    """Stacks at random positions. A plain mean takes only one."""
    shuffles: int = Field(default=1000, ge=0, le=10**6)
    """Stacks with the velocities dealt to other objects."""
    simulated_cmb: bool = True
    """A stack on a simulated CMB."""
