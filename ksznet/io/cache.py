"""A cache of files named by the parameters that made them, which several runs can share."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

from ksznet.io.files import FORMAT_VERSION, atomic, remove
from ksznet.io.resources import default_cache

RECIPES = 2  # raise this when a change alters what the same parameters produce


def digest(parameters: Any) -> str:
    """A short name for parameters: plain values, arrays, and dataclasses of those."""
    text = json.dumps(parameters, sort_keys=True, default=_describe)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _describe(value: Any) -> Any:
    if is_dataclass(value):
        return {item.name: getattr(value, item.name) for item in fields(value) if item.compare}
    if hasattr(value, "tobytes"):  # an array, whose repr leaves out most of its values
        return hashlib.sha256(value.tobytes()).hexdigest()
    return repr(value)


@dataclass(frozen=True)
class Cache:
    """A folder of mocks and shards, which is safe to delete.

    Args:
        folder: By default KSZNET_CACHE, or else ~/.cache/ksznet.
    """

    folder: str | Path = field(default_factory=default_cache)

    def entry(self, name: str, parameters: Any, make: Callable[[Path], object]) -> Path:
        """The file or folder for `parameters`. If it is missing, `make` writes it at the path that it is given."""
        folder = Path(self.folder).expanduser()
        path = folder / f"{digest([RECIPES, FORMAT_VERSION, parameters])}-{name}"
        if path.exists():
            return path
        from filelock import FileLock  # slow to load, and most commands never need it

        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            for abandoned in folder.glob(f".partial-*-{path.name}"):
                remove(abandoned)
            if not path.exists():  # another run may have made it while this one waited
                with atomic(path) as scratch:
                    make(scratch)
        return path
