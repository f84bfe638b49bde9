"""The gas profile, as the settings describe it."""

from ksznet.config.gas import GasOptions
from ksznet.physics.gas import PROFILES, GasProfile


def gas_profile(options: GasOptions) -> GasProfile:
    """The profile of the `gas` section."""
    return PROFILES[options.profile](**options.shape)
