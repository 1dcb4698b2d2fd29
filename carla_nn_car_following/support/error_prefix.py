"""Says where an error is."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import InputError


@contextmanager
def error_prefix(where: object) -> Iterator[None]:
    """Puts a place, such as a file's path, before the message of an InputError in the block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{where}: {error}") from error
