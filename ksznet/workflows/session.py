"""What a command has at hand while it runs, and how it ends: result.json, figures, the report and W&B."""

import logging
import math
import os
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, is_dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from omegaconf import DictConfig

from ksznet.catalog import Cuts
from ksznet.errors import InputError
from ksznet.io.cache import Cache
from ksznet.io.files import write_text
from ksznet.mocks.seeds import stream
from ksznet.physics.cosmology import Cosmology
from ksznet.workflows import tracking
from ksznet.workflows.config import option_name, plain
from ksznet.workflows.folder import RESULT, Folder, read_json, write_json
from ksznet.workflows.options import flatten

if TYPE_CHECKING:
    import torch
    from matplotlib.figure import Figure

    from ksznet.models.nn.hardware import Hardware

log = logging.getLogger(__name__)
_LIBRARIES = ("ksznet", "numpy", "torch", "pytorch-lightning", "lightgbm", "healpy", "ducc0", "astropy", "camb")


@dataclass
class Run:
    command: str
    cfg: DictConfig
    overrides: Sequence[str]
    folder: Folder
    cuts: Cuts = field(default_factory=Cuts)
    notes: list[str] = field(default_factory=list)
    figures: list[Path] = field(default_factory=list)
    stored_cosmology: dict[str, float] = field(default_factory=dict)

    def __enter__(self) -> Self:
        for name in ("pytorch_lightning", "lightning_fabric"):
            logging.getLogger(f"{name}.utilities.rank_zero").setLevel(logging.WARNING)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.__dict__.get("tracker"):
            self.tracker.finish(exit_code=int(kind is not None))

    @property
    def cosmology(self) -> Cosmology:
        """Each parameter as the user gave it, else as the input catalogue carries it, else WMAP7's."""
        given = {name: value for name, value in plain(self.cfg.cosmology).items() if value is not None}
        return Cosmology(**self.stored_cosmology | given)

    @property
    def cache(self) -> Cache:
        return Cache(Path(self.cfg.cache).expanduser())

    @cached_property
    def device(self) -> "torch.device":
        import torch

        if self.cfg.device == "cuda" and not torch.cuda.is_available():
            raise InputError("device=cuda, but torch finds no GPU; use device=auto")
        return torch.device("cuda" if self.cfg.device != "cpu" and torch.cuda.is_available() else "cpu")

    @property
    def hardware(self) -> "Hardware":
        from ksznet.models.nn.hardware import Hardware

        trainer = self.cfg.trainer
        return Hardware(self.device.type, trainer.devices, trainer.nodes, str(trainer.precision))

    @property
    def is_main(self) -> bool:
        """False in the further processes that Slurm or torchrun start for one distributed run. They write nothing."""
        several = "trainer" in self.cfg and self.cfg.trainer.devices * self.cfg.trainer.nodes > 1
        return not several or os.environ.get("RANK", os.environ.get("SLURM_PROCID", "0")) == "0"

    @cached_property
    def tracker(self) -> Any:
        return (
            tracking.start(plain(self.cfg), self.command, self.output("config.yaml").parent) if self.is_main else None
        )

    def rng(self, *names: object) -> np.random.Generator:
        return stream(self.cfg.seed, *names)

    def given(self, name: str) -> bool:
        """Whether the command line set the option `name`, or one under it."""
        return any(f"{option_name(override)}.".startswith(f"{name}.") for override in self.overrides)

    def refuse(self, sections: list[str], reason: str) -> None:
        """Stop if the command line set options that this run would ignore."""
        for section in filter(self.given, sections):
            raise InputError(f"the {section} options would be ignored, because {reason}")

    def note(self, text: str) -> None:
        """Tell the user something that the result must also record."""
        self.notes.append(text)
        log.info("Note: %s", text)

    def output(self, name: str) -> Path:
        return self.folder.claim(name) if self.is_main else self.folder.path / name

    def figure(self, name: str, figure: "Figure") -> None:
        from ksznet.report.style import save

        self.figures.append(self.output(f"{name}.png"))
        save(figure, self.figures[-1], self.output(f"{name}.pdf"))

    def finish(self, summary: str, numbers: dict[str, Any]) -> dict[str, Any]:
        """Write the report and then result.json, whose presence marks a finished run."""
        from ksznet.report.page import render

        numbers, words = _jsonable(numbers), [word for word in self.overrides if option_name(word) != "overwrite"]
        result = {
            "summary": summary, **numbers, "cuts": self.cuts.entries, "notes": self.notes,
            "command": shlex.join(["ksznet", self.command, *words]),
            "seed": self.cfg.seed, "cosmology": asdict(self.cosmology), "inputs": self.folder.identity["inputs"],
            "versions": {name: version(name) for name in _LIBRARIES},
        }  # fmt: skip
        scalars = {name.replace(".", "/"): value for name, value in flatten(numbers) if type(value) in (int, float)}
        write_text(self.output("report.html"), render(self.command, result, scalars, self.figures))
        if self.tracker:
            tracking.record(
                self.tracker, scalars, self.figures, numbers.get("checkpoint") if self.command == "train" else None
            )
        write_json(self.output(RESULT), result)
        for cut in self.cuts.entries:
            log.info("Cut from %(table)s: %(removed)d rows (%(cut)s), leaving %(left)d.", cut)
        log.info("%s\nResults are in %s; open report.html.", summary, self.folder.path)
        return read_json(self.folder.path / RESULT)


def _jsonable(value: Any) -> Any:
    """Plain values, with null for what could not be computed."""
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(name): _jsonable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
