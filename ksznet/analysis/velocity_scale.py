"""What is known of the scale of a catalogue's velocities, on which every kSZ amplitude rests."""

from dataclasses import dataclass
from typing import Self

from ksznet.catalog import Provenance
from ksznet.errors import InputError


@dataclass(frozen=True)
class VelocityScale:
    """How a catalogue's velocities relate to the true ones.

    Attributes:
        slope: The expected true velocity over the catalogue's; None if that is not known.
        r: Their correlation; 1 if that is not known.
        unknown_because: Why there is no `slope`, with the remedy.
    """

    slope: float | None
    r: float = 1.0
    unknown_because: str | None = None

    @classmethod
    def of(cls, origin: Provenance, r_v: float | None = None) -> Self:
        """The scale that the velocities' record gives, or else the one that the user states.

        Args:
            origin: Where the velocities came from.
            r_v: For velocities with the true rms, their correlation with the true ones, which is then also the
                slope. 1 says that they are calibrated. It never overrides what `origin` records.

        Returns:
            The scale, whose `slope` is None if neither says what it is.
        """
        if r_v is not None and not 0 < r_v <= 1:
            raise InputError(f"stack.r_v is a correlation, above 0 and at most 1, not {r_v:g}")
        if is_calibrated(origin):
            return cls(slope=1.0, r=origin.r or r_v or 1.0)
        if r_v is not None:
            return cls(slope=r_v, r=r_v)

        if origin.model:
            cause = f"the velocities of {origin.model} are not calibrated"
        else:
            cause = "the calibration of these velocities is not known"
        remedy = (
            "give stack.r_v=1 if the true velocity on them has slope 1, or, if they have the true rms, "
            "their correlation with the truth as stack.r_v"
        )
        return cls(slope=None, unknown_because=f"{cause}; {remedy}")


def is_calibrated(origin: Provenance) -> bool:
    """Whether the velocities' record says that the true velocity on them has slope 1."""
    return origin.source == "truth" or origin.calibration in ("posterior", "theory")


def refuse_second_calibration(origin: Provenance, r_v: float | None) -> None:
    """Refuse to scale velocities by `r_v` if they are calibrated already."""
    if is_calibrated(origin) and r_v not in (None, 1):
        raise InputError(
            "these velocities are already calibrated, so stack.r_v would count their errors twice; drop it"
        )
