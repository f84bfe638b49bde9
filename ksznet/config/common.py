"""The options that every command has."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from ksznet.config.section import Section
from ksznet.io.resources import default_cache


class WandbSettings(Section):
    """Weights & Biases."""

    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    """auto follows WANDB_MODE and `wandb offline`, and is otherwise online only if you are logged in."""
    project: str | None = "ksznet"
    """The project that the run joins."""
    entity: str | None = None
    """Its team or user; by default your own."""
    group: str | None = None
    """The run's group. The jobs of a sweep share one."""


class CosmologySettings(Section):
    """Flat ΛCDM. A null takes the value that the input catalogue carries, or else WMAP7's."""

    omega_m: float | None = Field(default=None, ge=0.05, le=1)
    """The density of matter today; WMAP7 has 0.272."""
    h: float | None = Field(default=None, ge=0.3, le=1.5)
    """H0 over 100 km/s/Mpc; 0.704."""
    omega_b: float | None = Field(default=None, ge=0.01, le=0.1)
    """The density of baryons today; 0.0456."""
    sigma8: float | None = Field(default=None, ge=0.3, le=1.5)
    """The rms of the linear density in spheres of 8 Mpc/h; 0.809."""
    n_s: float | None = Field(default=None, ge=0.3, le=1.5)
    """The slope of the primordial spectrum; 0.963."""

    @property
    def given(self) -> dict[str, float]:
        """The parameters that are not null."""
        return self.model_dump(exclude_none=True)


class Job(Section):
    """The settings of one run. Each command adds the sections that it reads."""

    seed: NonNegativeInt = 0
    """It decides every random draw."""
    out: str | None = None
    """The output folder; by default outputs/COMMAND-HASH, where HASH names the config, the inputs and the code."""
    overwrite: bool = False
    """Replace the results of an earlier run in that folder. Your own files are never replaced."""
    cache: str = Field(default_factory=default_cache)
    """Where mocks and shards are kept; by default KSZNET_CACHE, if that is set. It is safe to delete."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """auto is cuda if there is a GPU."""
    threads: PositiveInt | None = None
    """By default, every core."""
    wandb: WandbSettings = Field(default_factory=WandbSettings)
    cosmology: CosmologySettings = Field(default_factory=CosmologySettings)

    @property
    def processes(self) -> int:
        """How many processes share the run."""
        return 1
