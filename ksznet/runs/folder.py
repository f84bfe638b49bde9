"""A run's output folder. The same config resumes or reuses it, and another needs `overwrite=true`."""

import os
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Self

from ksznet.config.commands import COMMANDS
from ksznet.config.common import Job
from ksznet.config.describe import as_yaml
from ksznet.errors import InputError
from ksznet.io.cache import digest
from ksznet.io.files import write_text
from ksznet.io.results import read_json, write_json
from ksznet.runs.identity import RESULT, Identity

CONFIG = "config.yaml"
REPORT = "report.html"
_MANIFEST = ".ksznet.json"  # the identity of the run in the folder, and the names of its files


@dataclass
class Folder:
    """Nothing on disk changes until the first `claim`, so a run that fails on its input costs nothing.

    `earlier` is the run that the folder already holds, with its `earlier_files`. Any other file there is the user's
    own, and is never replaced.
    """

    path: Path
    settings: Job
    identity: Identity
    earlier: Identity | None
    earlier_files: list[str]
    files: list[str] | None = None

    @classmethod
    def open(cls, command: str, settings: Job) -> Self:
        """The folder that `settings.out` names. Whatever would stop the run from writing there is refused now."""
        identity = Identity.of(command, settings)
        path = Path(settings.out or f"outputs/{command}-{digest(identity)[:8]}").expanduser()
        if (path / _MANIFEST).is_file():
            manifest = read_json(path / _MANIFEST)
            folder = cls(path, settings, identity, Identity(**manifest["identity"]), manifest["files"])
        else:
            folder = cls(path, settings, identity, None, [])
        folder._check_earlier_run()
        if not folder.is_finished:
            check_writable(path)
            for name in folder._outputs_in_place():
                folder._check_free(name)
        return folder

    @cached_property
    def resumes(self) -> bool:
        """Whether the earlier run goes on. Even under overwrite=true, an unfinished one is not thrown away."""
        if self.earlier is None or (self.settings.overwrite and self._holds_result):
            return False
        return self.identity.difference(self.earlier) is None or self.identity.extends(self.earlier)

    @property
    def is_finished(self) -> bool:
        """Whether this very run has finished here before, and all its files are still there."""
        is_same = self.earlier == self.identity and self.resumes
        return is_same and self._holds_result and all((self.path / name).exists() for name in self.earlier_files)

    def result(self) -> dict[str, Any]:
        """The contents of result.json."""
        return read_json(self.path / RESULT)

    def claim(self, name: str) -> Path:
        """The path for the output `name`. The first claim clears what an overwritten run wrote."""
        self._check_free(name)
        if self.files is None:
            self.files = self._start()
        if name not in self.files:
            self.files.append(name)
            self._write_manifest(self.files)
        return self.path / name

    @property
    def _holds_result(self) -> bool:
        return RESULT in self.earlier_files and (self.path / RESULT).exists()

    def _check_earlier_run(self) -> None:
        if self.earlier is None or self.settings.overwrite or self.identity.extends(self.earlier):
            return
        remedy = "choose another out=, or add overwrite=true to replace its results"
        if difference := self.identity.difference(self.earlier):
            raise InputError(f"{self.path} holds a run with {difference}; {remedy}")
        if self._holds_result and self.earlier.code != self.identity.code:
            raise InputError(f"{self.path} holds the result of another version of ksznet, which may differ; {remedy}")

    def _outputs_in_place(self) -> list[str]:
        """The files in the folder whose names this command may write to."""
        command = COMMANDS[self.identity.command]
        figures = [f"{figure}.{suffix}" for figure in command.figures for suffix in ("png", "pdf")]
        patterns = [RESULT, CONFIG, REPORT, *command.files, *figures]
        return [path.relative_to(self.path).as_posix() for pattern in patterns for path in self.path.glob(pattern)]

    def _check_free(self, name: str) -> None:
        path = self.path / name
        if self._is_input(name):
            raise InputError(f"{path} is an input of this run and would be overwritten; choose another out=")
        if os.path.lexists(path) and name not in (*self.earlier_files, *(self.files or ())):
            raise InputError(
                f"{path} is not from this run or an earlier one here, so ksznet will not replace it; "
                "move it, or choose another out="
            )

    def _start(self) -> list[str]:
        """Make the folder this run's own, and return the files that it has so far."""
        self.path.mkdir(parents=True, exist_ok=True)
        kept = [name for name in self.earlier_files if self._keeps(name)]
        outdated = [self.path / name for name in self.earlier_files if name not in kept]
        for path in [*outdated, *self.path.glob(".partial-*")]:
            if path.is_file() and path.resolve().is_relative_to(self.path.resolve()):
                path.unlink()
        files = list(dict.fromkeys([CONFIG, *kept]))
        self._write_manifest(files)
        write_text(self.path / CONFIG, as_yaml(self.settings))
        return files

    def _keeps(self, name: str) -> bool:
        """Whether a file of the earlier run stays. Only training replaces a checkpoint, and nothing an input."""
        if self._is_input(name):
            return True
        if name.endswith(".ckpt") and self.identity.command != "train":
            return True
        return self.resumes and name != RESULT  # the result marks a finished run, which this is not yet

    def _is_input(self, name: str) -> bool:
        return os.fspath((self.path / name).resolve()) in self.identity.inputs

    def _write_manifest(self, files: list[str]) -> None:
        write_json(self.path / _MANIFEST, {"identity": asdict(self.identity), "files": files})


def check_writable(folder: Path) -> None:
    """Refuse a folder that can be neither made nor written to, and leave no trace of the trial."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise InputError(f"out={folder}: {nearest} is a file; name a folder")
    try:
        with TemporaryFile(dir=nearest):
            pass
    except OSError as error:
        raise InputError(f"out={folder}: cannot write in {nearest} ({error.strerror}); choose another out=") from None
