"""The options of `twin`: the mock of your own survey on which `evaluate` calibrates its velocities."""

from typing import Annotated

from pydantic import Field, PositiveInt

from ksznet.config.section import InputFile, InputFiles, Section

Fraction = Annotated[float, Field(ge=0, le=0.6)]


class TwinSettings(Section):
    """The twin. Its N-body box has the size and the resolution of mock.box."""

    enabled: bool = True
    """Without a twin, only spectroscopic clusters keep a calibration: the one that the model was trained with."""
    satellite_fractions: list[Fraction] = Field(default=[0.06, 0.24], min_length=2, max_length=2)
    """The least and the greatest share of satellites that the galaxies may have. The range enters the errors."""
    precision: float = Field(default=0.015, gt=0, le=1)
    """The twin is observed from further places until its own noise in the slope is below this."""
    views: PositiveInt = Field(default=6, le=100)
    """The most places that it is observed from."""
    galaxies: InputFiles | None = None
    """Your own mock, in place of the twin: one file for each of galaxies.path, read with the same options."""
    randoms: InputFiles | None = None
    """That mock's randoms; by default the survey's own randoms or masks."""
    catalog: InputFile | None = None
    """That mock's targets, with v_true; by default its galaxies."""
