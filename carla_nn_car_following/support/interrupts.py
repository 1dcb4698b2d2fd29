"""Ctrl-C and SIGTERM, tamed so that they cannot leave actors behind or the world frozen."""

import _thread
import signal
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

GRACE = 15.0  # s after an interrupt in which further ones are dropped, so that the clean-up can finish
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Either signal ends the block with a KeyboardInterrupt, even if a user's controller catches that.

    The exception lives as long as the clean-up does, and meanwhile further signals are dropped.
    If it is freed within the block, somebody has swallowed it, and it is raised again.
    """

    class Stop(KeyboardInterrupt):
        __del__ = staticmethod(_thread.interrupt_main)  # not Python code, in which the new one would be lost

    raised: list[tuple[weakref.ref[Stop], float]] = []

    def noted(stop: Stop) -> Stop:
        raised[:] = [(weakref.ref(stop), time.monotonic())]
        return stop

    def receive(*_: object) -> None:
        if not any(stop() and time.monotonic() < since + GRACE for stop, since in raised):
            raise noted(Stop())

    previous = {number: signal.signal(number, receive) for number in _SIGNALS}
    try:
        yield
    finally:
        del Stop.__del__
        for number, handler in previous.items():  # a second signal must not spoil the exit either
            signal.signal(number, signal.SIG_IGN if raised else handler)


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
            for number in _SIGNALS:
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
