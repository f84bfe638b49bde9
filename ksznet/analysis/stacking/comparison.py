"""Several finished stacks, side by side."""

from collections.abc import Mapping
from dataclasses import dataclass

from ksznet.analysis.stacking.result import StackResult
from ksznet.errors import InputError


@dataclass(frozen=True)
class Headline:
    """One stack's S/N and gas fraction; None for what it does not have."""

    snr: float | None
    f_gas: float | None = None
    f_gas_err: float | None = None


@dataclass(frozen=True)
class Comparison:
    """The headline of each of the `stacks`, by name. They are those of the plain means if `plain`."""

    stacks: dict[str, Headline]
    plain: bool


def compare_stacks(results: Mapping[str, StackResult]) -> Comparison:
    """Compare the velocity-weighted stacks or, if any result has only its plain mean, the plain means of all."""
    if len({(result.radii_unit, result.profile_unit) for result in results.values()}) > 1:
        raise InputError("these stacks differ in stack.unit, stack.probe or map.unit, so they cannot share axes")
    plain = any(result.is_plain for result in results.values())
    stacks = {}
    for name, result in results.items():
        if not plain:
            stacks[name] = Headline(result.snr, result.f_gas, result.f_gas_err)
        elif result.unweighted is None:
            raise InputError(f"{name} holds no plain mean to compare; give the folder that ksznet stack wrote")
        else:
            stacks[name] = Headline(result.unweighted.snr)
    return Comparison(stacks, plain)
