"""A run's report: one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(command: str, result: Mapping[str, Any], numbers: Mapping[str, float], figures: Sequence[Path]) -> str:
    """Every value is escaped, so names from users' files stay text."""
    environment = Environment(loader=PackageLoader("ksznet.report", "."), autoescape=True, undefined=StrictUndefined)
    images = [(path.stem.replace("_", " "), b64encode(path.read_bytes()).decode()) for path in figures]
    shown = {name: value for name, value in numbers.items() if not name.startswith("nulls/")}
    return environment.get_template("page.html").render(command=command, result=result, numbers=shown, images=images)
