"""What a network's checkpoint holds, and how it is read without running any code that it might name."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from pytorch_lightning import LightningModule

from ksznet.errors import InputError
from ksznet.io.checkpoints import load_checkpoint
from ksznet.io.files import FORMAT_VERSION, reading
from ksznet.io.resources import checkpoint_path as find_checkpoint
from ksznet.models.base import Domain


class StoredNetwork(LightningModule):
    """A module whose checkpoints hold its `name`, its arguments and its `domain` beside its weights."""

    name: ClassVar[str]  # in checkpoints and results; by default the name of the class

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.save_hyperparameters()  # it finds the subclass's arguments too
        self.domain: Domain | None = None

    def take_domain(self, domain: Domain | None) -> None:
        """Hold for this range of data from now on. A box that trained the network before stays marked as seen."""
        if domain and self.domain and not domain.split:
            domain = replace(domain, split=self.domain.split)
        self.domain = domain or self.domain

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that build this network, as the plain values that a checkpoint may hold."""
        try:
            return json.loads(json.dumps(self._own_arguments(self.hparams)))
        except TypeError as error:
            raise InputError(f"{self.name}'s arguments must be numbers, text, or lists of those: {error}") from None

    @classmethod
    def _own_arguments(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Without those that a subclass fixes for its parent."""
        signature = inspect.getfullargspec(cls.__init__)
        names = signature.args + signature.kwonlyargs
        return {name: value for name, value in values.items() if signature.varkw or name in names}

    def to_checkpoint(self) -> dict[str, Any]:
        """All that prediction needs, without the optimiser's state."""
        domain = self.domain and asdict(self.domain)
        return {
            "ksznet": {"model": self.name, "settings": self.settings, "domain": domain},
            "state_dict": self.state_dict(),
        }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Make whatever a Trainer saves a ksznet checkpoint."""
        checkpoint.update(self.to_checkpoint(), format_version=FORMAT_VERSION)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Restore the domain. The calibration comes with the weights."""
        domain = checkpoint["ksznet"]["domain"]
        self.domain = Domain(**domain) if domain else None

    @classmethod
    def from_checkpoint(cls, contents: dict[str, Any], strict: bool = True, **changes: Any) -> Self:
        """The network in a checkpoint's `contents`, which this class or one of its parents must have written."""
        stored = contents["ksznet"]["model"]
        if stored not in [vars(parent).get("name") for parent in cls.__mro__]:
            raise InputError(
                f"it holds the model '{stored}', not a {cls.__name__}; use that model's class, or ksznet.load_model"
            )
        network = cls(**cls._own_arguments(contents["ksznet"]["settings"]) | changes)
        network.on_load_checkpoint(contents)
        try:
            network.load_state_dict(contents["state_dict"], strict=strict)
        except RuntimeError as error:
            cause = str(error).splitlines()[-1].strip()
            raise InputError(
                f"its weights do not fit this {cls.__name__} ({cause}); use the layers that it was trained with"
            ) from None
        return network

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | Path,
        map_location: Any = None,
        strict: bool | None = None,
        weights_only: bool | None = None,
        **changes: Any,
    ) -> Self:
        """The network in a checkpoint, with its calibration and its domain.

        Args:
            checkpoint_path: A file, or the name of a reference checkpoint such as "best_rsd".
            map_location: The device to put the network on; by default the CPU.
            strict: False allows weights that the class lacks, and the reverse.
            weights_only: It has no effect: only tensors and plain values are ever read, and never a name of code.
            changes: Arguments that replace the stored ones, such as `learning_rate`.
        """
        path = find_checkpoint(checkpoint_path)
        contents = load_checkpoint(path)
        for name in changes.keys() - cls._own_arguments(changes).keys():
            raise TypeError(f"{cls.__name__} has no argument '{name}'")
        with reading(path, "checkpoint"):
            network = cls.from_checkpoint(contents, strict=strict is not False, **changes)
        return network.to(map_location) if isinstance(map_location, str | torch.device) else network
