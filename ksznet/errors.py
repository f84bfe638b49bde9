"""The error that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that ksznet cannot use. The message names the cause and the remedy, and the command prints only that."""


@contextmanager
def blaming(name: object) -> Iterator[None]:
    """Put a file's name in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
