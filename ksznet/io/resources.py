"""The folders that ship with the package."""

from pathlib import Path


def bundled(name: str) -> Path:
    """`conf` or `checkpoints`: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
