"""The gas profile, as the settings describe it."""

from ksznet.config.gas import GasOptions
from ksznet.errors import InputError
from ksznet.physics.gas import PROFILES, GasProfile
from ksznet.runs.inputs.targets import build


def gas_profile(options: GasOptions) -> GasProfile:
    """The profile of the `gas` section: a user's own class, or one of the package's."""
    shape = options.shape
    try:
        if "_target_" in shape:
            profile = build(shape, GasProfile, "gas")  # type: ignore[type-abstract]
        else:
            profile = PROFILES[options.profile](**shape)
        profile.check()
    except TypeError as error:
        raise InputError(f"the gas profile cannot use its options ({error}); correct them") from None
    return profile
