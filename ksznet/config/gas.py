"""The options of `gas`: the shape of the gas around each cluster."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from ksznet.config.section import Section


class GasOptions(Section):
    """What all profiles share."""

    profile: str
    """The profile's name."""
    extent: PositiveFloat = 10.0
    """Where the gas ends [R500]."""
    injected: NonNegativeFloat | None = None
    """A mock's true f_gas, to draw beside the fit. It needs a v_true column."""

    @property
    def shape(self) -> dict[str, Any]:
        """The arguments of the profile's class."""
        return self.model_dump(exclude={"profile", "injected"})


class BetaGas(GasOptions):
    """The β model of Tanimura et al. (2022)."""

    profile: Literal["beta"] = "beta"
    """The profile's name."""
    beta: PositiveFloat = 0.86
    """A third of the outer slope."""
    core: PositiveFloat = 0.2
    """The core radius [R500]."""


class GnfwGas(GasOptions):
    """A generalised NFW profile."""

    profile: Literal["gnfw"] = "gnfw"
    """The profile's name."""
    scale: PositiveFloat = 0.75
    """Where the slope turns [R500]."""
    alpha: PositiveFloat = 0.88
    """How sharply it turns."""
    beta: PositiveFloat = 3.83
    """The outer slope."""
    gamma: float = Field(default=0.2, ge=0, le=2)
    """The inner slope."""


GasSettings = Annotated[BetaGas | GnfwGas, Field(discriminator="profile")]
