"""A run's output folder. The same config resumes or reuses it, and another needs `overwrite=true`."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig

from ksznet.errors import InputError
from ksznet.io.cache import digest
from ksznet.io.files import FORMAT_VERSION, check_version, existing, reading, write_text
from ksznet.io.resources import checkpoint_path
from ksznet.workflows.config import plain
from ksznet.workflows.options import PATHS, flatten

RESULT, CONFIG, MANIFEST = "result.json", "config.yaml", ".ksznet.json"
_INCIDENTAL = r"out|overwrite|cache|device|threads|wandb\..*|trainer\.workers"  # they do not change a result


@dataclass
class Folder:
    """Nothing on disk changes until the first `claim`, so a run that fails on its input costs nothing."""

    path: Path
    config: dict[str, Any]
    identity: dict[str, Any]
    previous: dict[str, Any] | None
    files: list[str] | None = None

    @classmethod
    def open(cls, command: str, cfg: DictConfig) -> "Folder":
        config = plain(cfg)
        options = {name: value for name, value in flatten(config) if not re.fullmatch(_INCIDENTAL, name)}
        identity = {"command": command, "options": options, "inputs": _inputs(options)}
        path = Path(cfg.out or f"outputs/{command}-{digest(identity)[:8]}").expanduser()
        if path.is_file():
            raise InputError(f"out={path} is a file; name a folder")
        folder = cls(path, config, identity, read_json(path / MANIFEST) if (path / MANIFEST).exists() else None)
        if folder.previous and not cfg.overwrite and not folder.resumes:
            raise InputError(
                f"{path} holds a run with {folder.difference()}; choose another out=, "
                "or add overwrite=true to replace its results"
            )
        for name in (RESULT, CONFIG):
            folder._check_foreign(name)
        return folder

    @property
    def resumes(self) -> bool:
        """Whether this is the earlier run again. Even under overwrite=true, an unfinished one is not thrown away."""
        redone = self.config["overwrite"] and (self.path / RESULT).exists()
        return bool(self.previous and self.previous["identity"] == self.identity and not redone)

    def finished(self) -> dict[str, Any] | None:
        """The result of an earlier run with this config, if all its files are still there."""
        names = self.previous["files"] if self.previous and self.resumes else []
        return (
            read_json(self.path / RESULT) if RESULT in names and all((self.path / n).exists() for n in names) else None
        )

    def claim(self, name: str) -> Path:
        """The path for the output `name`. The first claim clears what an overwritten run wrote."""
        self._check_foreign(name)
        if self._is_input(name):
            raise InputError(
                f"{self.path / name} is an input of this run and would be overwritten; choose another out="
            )
        if self.files is None:
            self._start()
        if name not in (files := self.files or []):
            (self.path / name).unlink(missing_ok=True)  # a stranger's file, which overwrite=true gave up
            self.files = [*files, name]
            self._write_manifest()
        return self.path / name

    def difference(self) -> str:
        before = self.previous["identity"] if self.previous else {}
        if before["command"] != self.identity["command"]:
            return f"the command {before['command']}"
        changed = [name for name, value in before["options"].items() if self.identity["options"].get(name) != value]
        return f"{changed[0]}={before['options'][changed[0]]}" if changed else "input files that have changed since"

    def _start(self) -> None:
        before = self.previous["files"] if self.previous else []
        self.path.mkdir(parents=True, exist_ok=True)
        # Only training replaces a checkpoint, and nothing replaces an input.
        training = self.identity["command"] == "train"
        kept = [n for n in before if self.resumes or (n.endswith(".ckpt") and not training) or self._is_input(n)]
        for path in [*(self.path / name for name in before if name not in kept), *self.path.glob(".partial-*")]:
            if path.is_file() and path.resolve().is_relative_to(self.path.resolve()):
                path.unlink()
        self.files = list(dict.fromkeys([CONFIG, *kept]))
        self._write_manifest()
        write_text(self.path / CONFIG, yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True))

    def _is_input(self, name: str) -> bool:
        return os.fspath((self.path / name).resolve()) in self.identity["inputs"]

    def _write_manifest(self) -> None:
        write_json(self.path / MANIFEST, {"identity": self.identity, "files": self.files})

    def _check_foreign(self, name: str) -> None:
        ours = [*(self.previous["files"] if self.previous else []), *(self.files or [])]
        if (self.path / name).exists() and name not in ours and not self.config["overwrite"]:
            raise InputError(f"{self.path / name} is not from this run; choose another out=, or add overwrite=true")


def write_json(path: Path, contents: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION} | contents, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    with reading(path, "ksznet result"):
        contents = json.loads(path.read_text(encoding="utf-8"))
        check_version(contents["format_version"])
        return contents


def file_identity(path: str | Path) -> tuple[str, dict[str, int]]:
    """What tells a file from a changed one, without reading it."""
    status = (path := existing(path)).stat()
    return os.fspath(path.resolve()), {"bytes": status.st_size, "modified_ns": status.st_mtime_ns}


def _inputs(options: dict[str, Any]) -> dict[str, Any]:
    paths: list[str | Path] = [beam for beam in options.get("map.other_beams", []) if isinstance(beam, str)]
    for name, value in options.items():
        if value and re.fullmatch(PATHS, name):
            for path in value if isinstance(value, list) else [value]:
                paths.append(
                    checkpoint_path(path) if name == "checkpoint" else Path(path) / RESULT if name == "runs" else path
                )
    return dict(map(file_identity, paths))
