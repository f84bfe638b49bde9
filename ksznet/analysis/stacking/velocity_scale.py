"""What is known of the scale of a catalogue's velocities, on which every kSZ amplitude rests."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ksznet.catalog import OWN_CORRELATION, Catalog, Provenance
from ksznet.errors import InputError


@dataclass(frozen=True)
class VelocityScale:
    """How a catalogue's velocities relate to the true ones.

    Attributes:
        slope: The expected true velocity over the catalogue's; None if that is not known.
        r: Their correlation; None if that is not known.
        error: The slope's relative error, where a twin measured it.
        unknown_because: Why there is no `slope`, with the remedy.
    """

    slope: float | None
    r: float | None = None
    error: float = 0.0
    unknown_because: str | None = None

    @classmethod
    def of(cls, objects: Catalog, r_v: float | None = None) -> Self:
        """The scale that the velocities' record gives, unless the user states another.

        Velocities v̂ with the correlation r have the slope r σ(v) / σ(v̂). Calibrated ones have σ(v̂) = r₀ σ(v), for
        their recorded correlation r₀, so another r changes their slope to r / r₀. Others are taken to have σ(v̂) = σ(v).

        Args:
            objects: The catalogue, with the record of where its velocities came from.
            r_v: Their correlation with the true ones. 1 says only that they are calibrated.

        Returns:
            The scale, whose `slope` is None if neither says what it is.
        """
        origin = objects.provenance
        if r_v is not None and not 0 < r_v <= 1:
            raise InputError(f"stack.r_v is a correlation, above 0 and at most 1, not {r_v:g}")
        if origin.source == "truth" and r_v not in (None, 1):
            raise InputError("these are true velocities, which are already calibrated; drop stack.r_v")
        if is_calibrated(origin):
            recorded = _recorded_correlation(objects)
            if r_v is None or r_v == 1:
                return cls(slope=1.0, r=recorded, error=origin.error or 0.0)
            return cls(slope=r_v / (recorded or r_v), r=r_v)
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


def _recorded_correlation(objects: Catalog) -> float | None:
    """A twin gives each row its own r, so that r² = ⟨rᵢ²⟩ holds for any part of the catalogue."""
    origin = objects.provenance
    if origin.source == "truth":
        return 1.0
    if origin.v_rms is None or OWN_CORRELATION not in objects.extra:
        return origin.r
    return float(np.sqrt(np.nanmean(objects.extra[OWN_CORRELATION] ** 2)))
