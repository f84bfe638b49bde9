"""The gas profile, as the settings describe it."""

from typing import Any

from ksznet.config.gas import GasOptions
from ksznet.errors import InputError
from ksznet.physics.gas import PROFILES, GasProfile
from ksznet.runs.inputs.targets import build


def gas_profile(options: GasOptions) -> GasProfile:
    """The profile of the `gas` section: a user's own class, or one of the package's."""
    shape = options.shape
    try:
        profile = _own(shape) if "_target_" in shape else PROFILES[options.profile](**shape)
        profile.check()
    except TypeError as error:
        raise InputError(f"the gas profile cannot use its options ({error}); correct them") from None
    return profile


def _own(shape: dict[str, Any]) -> GasProfile:
    return build(shape, GasProfile, "gas")  # type: ignore[type-abstract]
