"""The manual's page of options, made from the settings' own declarations: `python -m ksznet.config.reference`."""

from collections.abc import Iterator

from ksznet.config.common import Job
from ksznet.config.compose import load, presets
from ksznet.config.describe import option_rows
from ksznet.config.jobs import JOBS
from ksznet.config.request import Request

_INTRODUCTION = """# Options

Every option with its default. `make options` writes this page from `ksznet/config/`, and
[configuration](configuration.md) says how options are given."""
_OF_SEVERAL_KINDS = {"model": "cnn3d", "data": "rsd", "gas": "beta"}  # their options depend on the preset


def reference() -> str:
    """The page, as Markdown."""
    commands: dict[str, list[str]] = {}
    for command, job in JOBS.items():
        for section in job.model_fields:
            commands.setdefault(section, []).append(command)
    common = load("compare", ["cache=~/.cache/ksznet"])
    parts = [_INTRODUCTION, "## Every command", _table(_rows(common, *Job.model_fields))]
    for section, readers in commands.items():
        if section not in Job.model_fields:
            parts += _section(section, readers)
    return "\n\n".join(parts) + "\n"


def _section(section: str, commands: list[str]) -> Iterator[str]:
    choices = presets(Request(commands[-1])).get(section, [])
    yield f"## {section}"
    yield f"Read by {_listed(commands)}." + (f" Presets: {_listed(choices)}." if choices else "")
    if section not in _OF_SEVERAL_KINDS:
        yield _table(_rows(load(commands[-1]), section))
        return
    shown = set()
    for choice in (_OF_SEVERAL_KINDS[section], *choices):
        settings = load(commands[-1], [f"{section}={choice}"])
        kind = type(getattr(settings, section))
        if kind not in shown:
            shown.add(kind)
            yield f"### {section}={choice}"
            yield _table(_rows(settings, section))


def _rows(settings: Job, *sections: str) -> list[tuple[str, str]]:
    return [row for row in option_rows(settings) if row[0].replace("=", ".").partition(".")[0] in sections]


def _table(rows: list[tuple[str, str]]) -> str:
    lines = [f"| `{setting}` | " + text.replace("|", r"\|") + " |" for setting, text in rows]
    return "\n".join(["| option and default | meaning |", "|---|---|", *lines])


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    print(reference(), end="")
