"""Opening files with clear errors, writing them whole or not at all, and the version that each one carries."""

import gzip
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from uuid import uuid4
from zipfile import BadZipFile

from ksznet.cards import FORMAT_VERSION
from ksznet.errors import InputError, blaming

# What the libraries raise for a file that they cannot parse.
_PARSING_ERRORS = (OSError, EOFError, ValueError, TypeError, KeyError, IndexError, RuntimeError, zlib.error, BadZipFile)


def existing(path: str | Path) -> Path:
    """The path of a file that must be there and hold something."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: {'is a folder, not a file' if path.is_dir() else 'no such file'}; check the path")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty; fetch or write it again")
    return path


@contextmanager
def reading(path: str | Path, kind: str) -> Iterator[Path]:
    """Name the file in every error raised while it is read as a `kind`."""
    path = existing(path)
    with blaming(path):
        try:
            yield path
        except InputError:
            raise
        except PermissionError:
            raise InputError("permission denied; make the file readable") from None
        except UnicodeError:
            raise InputError(f"not UTF-8 text, or not a {kind}; save it again as UTF-8") from None
        except _PARSING_ERRORS as error:
            lines = str(error).strip().splitlines() or [type(error).__name__]
            cause = lines[0].split(". ")[0]
            raise InputError(
                f"truncated, or not a {kind} that ksznet reads ({cause}); fetch or write it again"
            ) from None


def open_bytes(path: Path) -> BufferedIOBase:
    """Open a file for reading, through gzip if it needs that."""
    return gzip.open(path) if is_gzipped(path) else path.open("rb")


def is_gzipped(path: Path) -> bool:
    """By its first bytes: browsers often unpack a download and keep its name."""
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        if scratch.is_file():
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        remove(scratch)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def check_version(version: int) -> None:
    """Refuse a file that a later release wrote."""
    if version > FORMAT_VERSION:
        raise InputError(
            f"it has format version {version}, and this ksznet reads up to {FORMAT_VERSION}; upgrade ksznet"
        )
