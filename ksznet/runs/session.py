"""What a command has at hand while it runs, and how it ends: result.json, figures, the report and W&B."""

import logging
import os
import shlex
from dataclasses import asdict, dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ksznet.catalog import Cuts
from ksznet.config.common import Job
from ksznet.config.request import Request
from ksznet.config.schema import flatten
from ksznet.errors import InputError
from ksznet.io.cache import Cache
from ksznet.io.files import write_text
from ksznet.io.results import serialise, write_json
from ksznet.mocks.seeds import stream
from ksznet.physics.cosmology import Cosmology
from ksznet.runs import tracking
from ksznet.runs.folder import CONFIG, REPORT, Folder
from ksznet.runs.identity import RESULT

if TYPE_CHECKING:
    import torch
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)
_LIBRARIES = ("ksznet", "numpy", "torch", "pytorch-lightning", "lightgbm", "healpy", "ducc0", "astropy", "camb")


@dataclass(frozen=True)
class Run[Settings: Job]:
    """One run of a command. It gathers the rows that were cut, the notes and the figures for its result."""

    request: Request
    settings: Settings
    folder: Folder
    cuts: Cuts = field(default_factory=Cuts)
    notes: list[str] = field(default_factory=list)
    figures: list[Path] = field(default_factory=list)

    def __enter__(self) -> Self:
        tracking.mode_of(self.settings.wandb)  # a mode that cannot work shows before the computation
        for name in ("pytorch_lightning", "lightning_fabric"):
            logging.getLogger(f"{name}.utilities.rank_zero").setLevel(logging.WARNING)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if vars(self).get("tracker"):
            self.tracker.finish(exit_code=int(kind is not None))

    @property
    def cache(self) -> Cache:
        """Where mocks and shards are kept."""
        return Cache(self.settings.cache)

    @cached_property
    def device(self) -> "torch.device":
        """Where torch computes."""
        import torch

        has_gpu = self.settings.device != "cpu" and torch.cuda.is_available()
        if self.settings.device == "cuda" and not has_gpu:
            raise InputError("device=cuda, but torch finds no GPU; use device=auto")
        return torch.device("cuda" if has_gpu else "cpu")

    @property
    def is_main(self) -> bool:
        """False in the further processes that Slurm or torchrun start for one distributed run. They write nothing."""
        rank = os.environ.get("RANK", os.environ.get("SLURM_PROCID", "0"))
        return self.settings.processes == 1 or rank == "0"

    @cached_property
    def tracker(self) -> Any:
        """The W&B run, which starts on first use; None if there is none."""
        if not self.is_main:
            return None
        return tracking.start(self.settings, self.request.command, self.output(CONFIG).parent)

    def rng(self, *names: object) -> np.random.Generator:
        """The random stream of that name."""
        return stream(self.settings.seed, *names)

    def note(self, text: str) -> None:
        """Tell the user something that the result must also record."""
        self.notes.append(text)
        log.info("Note: %s", text)

    def output(self, name: str) -> Path:
        """The path to write the output `name` to."""
        return self.folder.claim(name) if self.is_main else self.folder.path / name

    def figure(self, name: str, figure: "Figure") -> None:
        """Save a figure as PNG and PDF, and show it in the report."""
        from ksznet.report.style import save

        self.figures.append(self.output(f"{name}.png"))
        save(figure, self.figures[-1], self.output(f"{name}.pdf"))

    def finish(self, summary: str, findings: Any, cosmology: Cosmology | None = None) -> dict[str, Any]:
        """Write the report and then result.json, whose presence marks a finished run.

        Args:
            summary: A sentence or two for the user.
            findings: The command's result, a dataclass whose fields become keys of result.json.
            cosmology: The one that the result assumes; by default that of the options.

        Returns:
            The contents of result.json.
        """
        from ksznet.report.page import render

        command = self.request.command
        numbers = serialise(findings)
        summary = f"{summary} {self.cuts.assumed()}".strip()
        result = {"summary": summary, **numbers, **self._record(cosmology)}
        scalars = {name.replace(".", "/"): value for name, value in flatten(numbers) if type(value) in (int, float)}

        write_text(self.output(REPORT), render(command, result, numbers, self.figures))
        if self.tracker:
            checkpoint = numbers.get("checkpoint") if command == "train" else None
            tracking.record(self.tracker, scalars, self.figures, checkpoint)
        write_json(self.output(RESULT), result)

        for cut in self.cuts.entries:
            log.info("Cut from %(table)s: %(removed)d rows (%(cut)s), leaving %(left)d.", cut)
        log.info("%s\nResults are in %s; open %s.", summary, self.folder.path, REPORT)
        return self.folder.result()

    def _record(self, cosmology: Cosmology | None) -> dict[str, Any]:
        """The keys that every result has, which say how it came about."""
        return {
            "cuts": self.cuts.entries,
            "assumptions": self.cuts.assumptions,
            "notes": self.notes,
            "command": shlex.join(self.request.words),
            "seed": self.settings.seed,
            "cosmology": asdict(cosmology or Cosmology(**self.settings.cosmology.given)),
            "inputs": self.folder.identity.inputs,
            "versions": {name: version(name) for name in _LIBRARIES},
        }
