"""A cache of files named by the parameters that made them, which several runs can share."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from ksznet.io.files import FORMAT_VERSION, atomic, remove

RECIPES = 1  # raise this when a change alters what the same parameters produce


def digest(parameters: Any) -> str:
    """A short name for JSON-like parameters."""
    return hashlib.sha256(json.dumps(parameters, sort_keys=True, default=repr).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Cache:
    folder: Path

    def entry(self, name: str, parameters: Any, make: Callable[[Path], object]) -> Path:
        """The file or folder for `parameters`. If it is missing, `make` writes it at the path that it is given."""
        path = self.folder / f"{digest([RECIPES, FORMAT_VERSION, parameters])}-{name}"
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_name(f".{path.name}.lock")):
                for abandoned in self.folder.glob(f".partial-*-{path.name}"):
                    remove(abandoned)
                if not path.exists():
                    with atomic(path) as scratch:
                        make(scratch)
        return path
