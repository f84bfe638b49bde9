"""The `ksznet` command."""

import errno
import logging
import sys
from importlib.metadata import version

from ksznet.errors import InputError
from ksznet.workflows.commands import COMMANDS

_USAGE = """usage: ksznet COMMAND [option=value ...]

{commands}
  inspect   say what a FILE holds and how it would be read

`ksznet COMMAND --help` lists a command's options, and `ksznet COMMAND -m option=a,b` sweeps over values.
Start with `ksznet demo`; `experiment=smoke` shrinks any command to under a minute."""


def main(command: str | None = None) -> None:
    """Run a command. Whatever the user can mend is one line on standard error, with exit status 2."""
    handler = logging.StreamHandler(sys.stdout)
    logger = logging.getLogger("ksznet")
    logger.handlers, logger.propagate = [handler], False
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


def _dispatch(command: str = "--help", *arguments: str) -> None:
    wants_help = bool({"-h", "--help"} & set(arguments))
    if command in ("-h", "--help", "help"):
        print(_USAGE.format(commands="\n".join(f"  {name:9} {c.purpose}" for name, c in COMMANDS.items())))
    elif command == "--version":
        print(f"ksznet {version('ksznet')}")
    elif command == "inspect":
        from ksznet.workflows.inspect import inspect

        if wants_help or not arguments:
            print("usage: ksznet inspect FILE [catalog=PRESET] [catalog.columns.NAME=COLUMN ...]")
        else:
            print(inspect(arguments[0], arguments[1:]))
    elif command not in COMMANDS:
        raise InputError(f"there is no command '{command}'; choose from {', '.join(COMMANDS)}, inspect")
    else:
        from ksznet.workflows import config, launch

        overrides = [word for word in arguments if word not in ("-m", "--multirun", "-h", "--help")]
        if wants_help:
            print(config.help_text(command, overrides))
        elif len(overrides) < len(arguments):
            launch.sweep(command, *overrides)
        else:
            launch.run(command, *overrides)


def _fail(message: str, status: int = 2) -> None:
    print("ksznet: error:", " ".join(message.split()), file=sys.stderr)
    sys.exit(status)
