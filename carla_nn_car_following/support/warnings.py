"""Collects the warnings that the package logs, so that they can travel with a result."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# log.warning(..., extra=ADVICE) is shown but not collected. Use it if the result is not affected.
ADVICE = {"is_advice": True}

package_log = logging.getLogger(__name__.partition(".")[0])

# The open blocks, innermost first. Each thread has its own, since a Dask worker runs pieces side by side.
_blocks: ContextVar[tuple[tuple[list[str], bool], ...]] = ContextVar("blocks", default=())


@contextmanager
def collected_warnings(pass_on: bool = True) -> Iterator[list[str]]:
    """The list grows with each distinct warning that this thread logs, whatever the logging level.

    A warning is printed only the first time. Without `pass_on`, it is neither printed nor given to an
    enclosing block.
    """
    messages: list[str] = []
    token = _blocks.set(((messages, pass_on), *_blocks.get()))
    try:
        with _interceptor.installed():
            yield messages
    finally:
        _blocks.reset(token)


def log_again(messages: Iterable[str]) -> None:
    """Log warnings that were collected in another process."""
    for message in messages:
        package_log.warning("%s", message)


class _Interceptor(logging.Handler):
    """Stands between the package's logger and the user's handlers while any thread collects."""

    def __init__(self) -> None:
        super().__init__()
        self._users, self._guard = 0, threading.Lock()
        self._original = logging.Logger(package_log.name)  # keeps the user's settings meanwhile

    @contextmanager
    def installed(self) -> Iterator[None]:
        with self._guard:
            if not self._users:
                self._copy_settings(package_log, self._original)
                package_log.setLevel(min(package_log.getEffectiveLevel(), logging.WARNING))
                package_log.handlers, package_log.propagate = [self], False
            self._users += 1
        try:
            yield
        finally:
            with self._guard:
                self._users -= 1
                if not self._users:
                    self._original.handlers += [each for each in package_log.handlers if each is not self]
                    self._copy_settings(self._original, package_log)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING and not hasattr(record, "is_advice"):
            message = record.getMessage()
            for messages, pass_on in _blocks.get():
                if message in messages:
                    return
                messages.append(message)
                if not pass_on:
                    return
        # We lowered the level only as far as WARNING, so anything below it was asked for.
        if record.levelno < logging.WARNING or record.levelno >= self._original.getEffectiveLevel():
            self._original.callHandlers(record)

    @staticmethod
    def _copy_settings(source: logging.Logger, target: logging.Logger) -> None:
        target.parent, target.handlers, target.propagate = source.parent, source.handlers, source.propagate
        target.setLevel(source.level)


_interceptor = _Interceptor()
