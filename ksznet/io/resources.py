"""The folders that ship with the package."""

from pathlib import Path


def bundled(name: str) -> Path:
    """`conf` or `checkpoints`: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def checkpoint_path(name: str | Path) -> Path:
    """The file of that name, or else the reference checkpoint of that name."""
    path, reference = Path(name).expanduser(), bundled("checkpoints") / f"{name}.ckpt"
    return reference if not path.is_file() and reference.is_file() else path
