"""Ctrl-C and SIGTERM, tamed so that they cannot leave actors behind or the world frozen."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

GRACE = 15.0  # s after an interrupt in which further ones are dropped, so that the clean-up can finish


class Interrupts:
    """Turns both signals into one KeyboardInterrupt, and holds it back while the server is being changed.

    If the program has a handler of its own, that is called instead.
    """

    def __init__(self) -> None:
        self._holding = 0
        self._pending: int | None = None
        self._deaf_until = 0.0
        self._previous: dict = {}
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    self._previous[number] = signal.signal(number, self._receive)

    @contextmanager
    def held(self) -> Iterator[None]:
        self._holding += 1
        try:
            yield
        finally:
            self._holding -= 1
            if self._pending is not None and not self._holding:
                number, self._pending = self._pending, None
                self._receive(number, None)

    def release(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number, handler in self._previous.items():
                if signal.getsignal(number) == self._receive:  # the program may have changed it since
                    signal.signal(number, handler)

    def _receive(self, number: int, frame: object) -> None:
        if self._holding:
            self._pending = number
        elif time.monotonic() >= self._deaf_until:
            self._deaf_until = time.monotonic() + GRACE
            handler = self._previous[number]
            if not callable(handler):
                raise KeyboardInterrupt
            handler(number, frame)
