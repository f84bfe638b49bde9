"""Checkpoints: dictionaries of tensors and plain containers, which cannot run code when loaded."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from ksznet.errors import InputError
from ksznet.io.files import FORMAT_VERSION, atomic, check_version, reading


def save_checkpoint(path: Path, contents: dict[str, Any]) -> None:
    """Write `contents` with the format's version, whole or not at all."""
    with atomic(path) as scratch, scratch.open("wb") as file:
        torch.save({**contents, "format_version": FORMAT_VERSION}, file)


def load_checkpoint(path: str | Path) -> dict[str, Any]:
    """The contents of a ksznet checkpoint, with its tensors on the CPU."""
    with reading(path, "checkpoint") as path:
        if not zipfile.is_zipfile(path):
            raise InputError("truncated, or not a checkpoint; copy it again, or give one that ksznet train wrote")
        try:
            contents = torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError(
                "it holds objects that could run code when loaded; give one that ksznet train wrote"
            ) from None
        if not isinstance(contents, dict) or not {"format_version", "ksznet"} <= contents.keys():
            raise InputError("not a ksznet checkpoint; give one that ksznet train wrote")
        check_version(contents["format_version"])
        return contents
