"""Results as JSON files."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from ksznet.io.files import FORMAT_VERSION, check_version, reading, write_text

# Metadata for the fields of a result's dataclass, which say how `serialise` writes them.
INLINE = {"json": "inline"}  # the field's own keys stand beside those of its parent
OPTIONAL = {"json": "optional"}  # there is no key if the value is None
HIDDEN = {"json": "hidden"}  # never written, such as an array with a row for each object


def serialise(value: Any) -> Any:
    """A result as plain values, with None for what could not be computed."""
    if is_dataclass(value):
        return _serialise_fields(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): serialise(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [serialise(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def _serialise_fields(result: Any) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for item in fields(result):
        value = getattr(result, item.name)
        if item.metadata == HIDDEN or (value is None and item.metadata in (INLINE, OPTIONAL)):
            continue
        keys |= serialise(value) if item.metadata == INLINE else {item.name: serialise(value)}
    return keys


def write_json(path: Path, contents: Mapping[str, Any]) -> None:
    """Write plain values with the format version."""
    versioned = {"format_version": FORMAT_VERSION, **contents}
    write_text(path, json.dumps(versioned, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """Read what `write_json` wrote."""
    with reading(path, "ksznet result"):
        contents = json.loads(path.read_text(encoding="utf-8"))
        check_version(contents["format_version"])
        return contents
