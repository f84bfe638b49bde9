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
        r: Their correlation; None if that is not known.
        error: The slope's relative error, where a twin measured it.
        v_rms: The rms of the true velocities [km/s], where a twin measured it.
        unknown_because: Why there is no `slope`, with the remedy.
    """

    slope: float | None
    r: float | None = None
    error: float = 0.0
    v_rms: float | None = None
    unknown_because: str | None = None

    @classmethod
    def of(cls, origin: Provenance, r_v: float | None = None) -> Self:
        """The scale that the velocities' record gives, unless the user states another.

        Velocities v̂ with the correlation r have the slope r σ(v) / σ(v̂). Calibrated ones have σ(v̂) = r₀ σ(v), for
        their recorded correlation r₀, so another r changes their slope to r / r₀. Others are taken to have σ(v̂) = σ(v).

        Args:
            origin: Where the velocities came from.
            r_v: Their correlation with the true ones. 1 says only that they are calibrated.

        Returns:
            The scale, whose `slope` is None if neither says what it is.
        """
        if r_v is not None and not 0 < r_v <= 1:
            raise InputError(f"stack.r_v is a correlation, above 0 and at most 1, not {r_v:g}")
        if origin.source == "truth" and r_v not in (None, 1):
            raise InputError("these are true velocities, which are already calibrated; drop stack.r_v")
        if is_calibrated(origin):
            recorded = 1.0 if origin.source == "truth" else origin.r
            if r_v is None or r_v == 1:
                return cls(slope=1.0, r=recorded, error=origin.error or 0.0, v_rms=origin.v_rms)
            return cls(slope=r_v / (recorded or r_v), r=r_v, v_rms=origin.v_rms)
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
