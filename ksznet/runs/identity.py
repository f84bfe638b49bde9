"""What decides a run's result: its command, its options, its input files and the code."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, Self

from ksznet.config.common import Job
from ksznet.config.overrides import as_override
from ksznet.config.schema import find_option, flatten
from ksznet.config.section import as_list
from ksznet.io.files import existing
from ksznet.io.resources import checkpoint_path, code_digest

RESULT = "result.json"
_INCIDENTAL = ("out", "overwrite", "cache", "device", "threads", "wandb", "trainer.workers")  # they change no result
_EXTENDS_TRAINING = ("trainer.max_epochs", "trainer.patience")


@dataclass(frozen=True)
class Identity:
    """`options` go by their dotted names, and `inputs` hold each file's size and time. Release 0.1 kept no `code`."""

    command: str
    options: dict[str, Any]
    inputs: dict[str, dict[str, int]]
    code: str | None = None

    @classmethod
    def of(cls, command: str, settings: Job) -> Self:
        """The identity of a run that is about to start. An input file that is not there is refused."""
        everything = flatten(settings.model_dump(mode="json"))
        options = {name: value for name, value in everything if not _is_incidental(name)}
        inputs = dict(file_identity(path) for path in _input_files(type(settings), options))
        return cls(command, options, inputs, code_digest())

    def difference(self, earlier: Identity) -> str | None:
        """How an earlier run's request differs from this one, in words; None if it does not."""
        if earlier.command != self.command:
            return f"the command {earlier.command}"
        for name in self._changed(earlier):
            return f"{name}={as_override(earlier.options.get(name))}"
        changed = [path for path in earlier.inputs | self.inputs if earlier.inputs.get(path) != self.inputs.get(path)]
        return f"input files that have changed since ({', '.join(changed)})" if changed else None

    def extends(self, earlier: Identity) -> bool:
        """Whether this is an earlier training again, and only asks for more epochs."""
        changed = self._changed(earlier)
        if not changed or (self.command, earlier.command) != ("train", "train") or earlier.inputs != self.inputs:
            return False
        return all(name in _EXTENDS_TRAINING and self.options[name] > earlier.options[name] for name in changed)

    def _changed(self, earlier: Identity) -> list[str]:
        names = list(earlier.options | self.options)
        if earlier.code != self.code:  # another version has other options, so only those that both state can differ
            names = [name for name in names if None not in (earlier.options.get(name), self.options.get(name))]
        return [name for name in names if earlier.options.get(name) != self.options.get(name)]


def file_identity(path: str | Path) -> tuple[str, dict[str, int]]:
    """What tells a file from a changed one, without reading it."""
    file = existing(path)
    status = file.stat()
    return os.fspath(file.resolve()), {"bytes": status.st_size, "modified_ns": status.st_mtime_ns}


def _is_incidental(name: str) -> bool:
    return any(name == other or name.startswith(f"{other}.") for other in _INCIDENTAL)


def _input_files(job: type[Job], options: dict[str, Any]) -> Iterator[str | Path]:
    for name, value in options.items():
        if name.endswith("._target_") and value:
            yield from _own_source(value)
        option = find_option(job, name)
        if option is None or not option.reads_file:
            continue
        for path in as_list(value):
            if name == "checkpoint":
                yield checkpoint_path(path)
            elif name == "runs":
                yield Path(path) / RESULT
            elif isinstance(path, str):  # a beam may be a number
                yield path


def _own_source(target: str) -> list[Path]:
    """The source files behind a `_target_`, if it is the user's own code and not an installed library's."""
    package = target.partition(".")[0]
    spec = PathFinder.find_spec(package, [*sys.path, str(Path.cwd())])
    if spec is None or package == "ksznet":
        return []
    folders = [Path(folder) for folder in spec.submodule_search_locations or ()]
    places = folders or [Path(str(spec.origin))]
    if {"site-packages", "dist-packages"} & set(places[0].parts):
        return []
    files = [file for folder in folders for file in sorted(folder.rglob("*.py"))] if folders else places
    return [file for file in files if file.stat().st_size]  # an empty __init__.py is no missing input
