"""Building an object that a user's config names with `_target_`. Nothing read from a checkpoint ever comes here."""

import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from ksznet.config.overrides import all_literal
from ksznet.errors import InputError


def build[Kind](config: Mapping[str, Any], kind: type[Kind], option: str, **more: Any) -> Kind:
    """Call the class that `config["_target_"]` names, with the rest of `config` and `more` as its arguments.

    Args:
        config: A section of the settings, as a dictionary.
        kind: The class that the object must be an instance of.
        option: The section's name, for messages.
        more: Arguments that only the run knows.

    Returns:
        The object.
    """
    target = f"{option}._target_={config['_target_']}"
    make = factory(config, option)
    try:
        built = make(**more)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{target} refuses its options ({error}); correct them") from None
    if not isinstance(built, kind):
        raise InputError(f"{target} is not a {kind.__name__}; make it a subclass of that")
    return built


def factory(config: Mapping[str, Any], option: str) -> partial:
    """The class that `config["_target_"]` names, with the rest of `config` as arguments, not yet called."""
    if str(Path.cwd()) not in sys.path:  # as under `python train.py`, a module in the working folder can be named
        sys.path.append(str(Path.cwd()))
    try:
        return instantiate(all_literal(dict(config)), _convert_="all", _partial_=True)
    except InstantiationException as error:
        cause = error.__cause__ or error
        raise InputError(
            f"{option}._target_={config['_target_']} cannot be loaded ({cause.__cause__ or cause}); name it as "
            "module.Class, with the module in the working folder or on PYTHONPATH"
        ) from None
