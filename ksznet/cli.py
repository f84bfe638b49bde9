"""The `ksznet` command."""

import errno
import logging
import os
import sys

from ksznet.config.commands import COMMANDS
from ksznet.config.request import Request
from ksznet.errors import InputError

_USAGE = """usage: ksznet COMMAND [option=value ...]

{commands}
  inspect   say what a FILE holds and how it would be read

`ksznet COMMAND --help` lists a command's options, and `ksznet COMMAND -m option=a,b` sweeps over values.
Start with `ksznet demo`; `experiment=smoke` shrinks any command to under a minute."""


def main(command: str | None = None) -> None:
    """Run a command. Whatever the user can mend is one line on standard error, with exit status 2."""
    handler = logging.StreamHandler(sys.stdout)
    logger = logging.getLogger("ksznet")
    logger.handlers = [handler]
    logger.propagate = False
    logger.setLevel(logging.INFO)
    try:
        _dispatch(*([command] if command else []), *sys.argv[1:])
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory; use a smaller input or a larger machine")
    except OSError as error:
        remedy = "free some space and run the same command again" if error.errno == errno.ENOSPC else "check that place"
        _fail(f"{error.filename or 'writing a file'}: {error.strerror or error}; {remedy}")
    except KeyboardInterrupt:
        _fail("interrupted; the same command resumes", status=130)


def _dispatch(command: str = "--help", *words: str) -> None:
    """Each branch imports only what it needs, so that help and mistakes come back at once."""
    if command in ("-h", "--help", "help"):
        lines = [f"  {name:9} {about.purpose}" for name, about in COMMANDS.items()]
        _show(_USAGE.format(commands="\n".join(lines)))
    elif command == "--version":
        from importlib.metadata import version

        _show(f"ksznet {version('ksznet')}")
    elif command == "inspect":
        _inspect(*words)
    else:
        _serve(Request.parse(command, words))


def _inspect(name: str = "--help", *words: str) -> None:
    if {"-h", "--help"} & {name, *words}:
        _show("usage: ksznet inspect FILE [catalog=PRESET] [catalog.columns.NAME=COLUMN ...]")
        return
    from ksznet.commands.inspect import inspect

    _show(inspect(name, words))


def _serve(request: Request) -> None:
    from ksznet.config.compose import settings_of
    from ksznet.config.describe import as_yaml, help_text

    if request.wants_help:
        _show(help_text(request))
    elif request.wants_config:
        _show(as_yaml(settings_of(request), request.package).removesuffix("\n"))
    elif request.multirun:
        from ksznet.commands.sweep import sweep

        sweep(request)
    else:
        from ksznet.commands.launch import execute

        execute(request, settings_of(request))


def _show(text: str) -> None:
    """Print for a reader that may stop early, as `head` does."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it ends


def _fail(message: str, status: int = 2) -> None:
    print("ksznet: error:", " ".join(message.split()), file=sys.stderr)
    sys.exit(status)
