"""The installed package: the folders that ship with it, the one that it caches in, and the state of its source."""

import hashlib
import os
from functools import cache
from pathlib import Path


def bundled(name: str) -> Path:
    """`conf` or `checkpoints`: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def checkpoint_path(name: str | Path) -> Path:
    """The file of that name, or else the reference checkpoint of that name."""
    path = Path(name).expanduser()
    reference = bundled("checkpoints") / f"{name}.ckpt"
    return reference if not path.is_file() and reference.is_file() else path


def default_cache() -> str:
    """The folder for mocks and shards, unless a run names another."""
    return os.environ.get("KSZNET_CACHE", "~/.cache/ksznet")


@cache
def code_digest() -> str:
    """A short name for the package's source, which changes with any edit to it."""
    package = Path(__file__).resolve().parents[1]
    source = b"".join(path.read_bytes() for path in sorted(package.rglob("*.py")))
    return hashlib.sha256(source).hexdigest()[:16]
