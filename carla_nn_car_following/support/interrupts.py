"""The one way to handle Ctrl-C (SIGINT) and SIGTERM, so that neither can cut a clean-up short.

Inside the blocks of this module, a signal raises one KeyboardInterrupt. Further signals are dropped while
that exception exists. Python gives signals only to the main thread. In other threads the blocks do nothing.
"""

import _thread
import math
import signal
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")

CLEAN_UP_TIME = 15.0  # s after an interrupt; later signals count again, in case the clean-up hangs
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _Marker:
    """Attached to a KeyboardInterrupt. A weak reference to it shows whether that exception still exists."""


@dataclass
class _SignalState:
    open_blocks: int = 0
    replaced: dict[int, Any] = field(default_factory=dict)  # the handlers that ours has replaced
    deferring: bool = False
    pending: int | None = None  # a signal that came while deferring
    in_user_code: bool = False
    marker: weakref.ref[_Marker] | None = None  # of the latest KeyboardInterrupt
    raised_at: float = -math.inf


_state = _SignalState()


@contextmanager
def handling_signals(numbers: Iterable[int] = STOP_SIGNALS) -> Iterator[None]:
    """For code inside someone else's program. If that program has its own handler, it is still called."""
    if not _state.open_blocks:
        _state.raised_at = -math.inf  # a notebook keeps the exception of the job before
    for number in numbers:
        if _in_main_thread() and signal.getsignal(number) not in (None, signal.SIG_IGN, _receive):
            _state.replaced[number] = signal.signal(number, _receive)
    _state.open_blocks += 1
    try:
        yield
    finally:
        _state.open_blocks -= 1
        if not _state.open_blocks and _in_main_thread():
            for number, handler in _state.replaced.items():
                if signal.getsignal(number) is _receive:  # the program may have changed it since
                    signal.signal(number, handler)


@contextmanager
def stopping_on_signals(ignore_afterwards: bool = False) -> Iterator[None]:
    """Around one of our own programs. After an interrupt, signals stay ignored while the program exits."""
    marker = _state.marker
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in STOP_SIGNALS}
    # If some code catches the interrupt and drops it, that raises it again. It must not be Python code:
    # Python ignores an exception that is raised within __del__.
    _Marker.__del__ = staticmethod(_thread.interrupt_main)  # type: ignore[attr-defined]
    with handling_signals():
        try:
            yield
        finally:
            del _Marker.__del__  # type: ignore[attr-defined]
            ignore = ignore_afterwards or _state.marker is not marker
            for number, handler in handlers.items():
                signal.signal(number, signal.SIG_IGN if ignore else handler)


@contextmanager
def interrupts_deferred(defer: bool = True) -> Iterator[None]:
    """A signal takes effect only when the block ends. Within it, `defer=False` allows interrupts again."""
    if not _in_main_thread():
        yield
        return
    with handling_signals():
        outer, _state.deferring = _state.deferring, defer
        try:
            _deliver_pending()
            yield
        finally:
            _state.deferring = outer
            _deliver_pending()


def interrupt_pending() -> bool:
    return _state.pending is not None


@contextmanager
def interrupts_enforced() -> Iterator[None]:
    """Around a user's code, which may catch KeyboardInterrupt or replace our handler.

    A caught interrupt is raised again when that code returns. Until then, a second signal ends the process.
    """
    if not _in_main_thread():
        yield
        return
    with handling_signals([signal.SIGINT]):
        handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
        marker, outer, _state.in_user_code = _state.marker, _state.in_user_code, True
        try:
            yield
        finally:
            _state.in_user_code = outer
            for number, handler in handlers.items():
                if callable(handler):
                    signal.signal(number, handler)
            if _state.marker is not marker:
                _interrupt(signal.default_int_handler, signal.SIGINT, None)


def in_background(call: Callable[[], T]) -> Future[T]:
    """For a call that may never return. Ctrl-C can end the wait for it, and Python can exit without it."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome


def _receive(number: int, frame: FrameType | None) -> None:
    cleaning_up = _state.marker and _state.marker() and time.monotonic() < _state.raised_at + CLEAN_UP_TIME
    if _state.deferring:
        _state.pending = number
    elif not cleaning_up:
        handler = _state.replaced[number]
        _interrupt(handler if callable(handler) else signal.default_int_handler, number, frame)


def _deliver_pending() -> None:
    if _state.pending is not None and not _state.deferring:
        number, _state.pending = _state.pending, None
        _receive(number, None)


def _interrupt(handler: Callable[[int, FrameType | None], Any], number: int, frame: FrameType | None) -> None:
    try:
        handler(number, frame)
    except KeyboardInterrupt as error:
        vars(error)["marker"] = _Marker()
        _state.marker, _state.raised_at = weakref.ref(vars(error)["marker"]), time.monotonic()
        for each in STOP_SIGNALS:
            if _state.in_user_code and signal.getsignal(each) is _receive:
                signal.signal(each, signal.SIG_DFL)
        raise


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
