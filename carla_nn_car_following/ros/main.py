"""The executables: each runs a node, and turns whatever ends it into one line and an exit status."""

from __future__ import annotations

import importlib
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ..support.errors import INTERRUPTED, AccError, InputError
from .settings import LAUNCHED, without_flags

__all__ = ["controller", "scene"]

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def scene() -> int:
    return _main("scene_node", "SceneNode")


def controller() -> int:
    return _main("controller_node", "ControllerNode")


class Stop:
    """Takes SIGINT and SIGTERM as a request, so that no number of them can cut the clean-up short."""

    def __init__(self) -> None:
        self.requested = self._at_once = False
        for number in _SIGNALS:
            signal.signal(number, self._receive)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For long work that cleans up after itself: the first signal raises KeyboardInterrupt in it."""
        self._at_once = True
        try:
            if self.requested:
                raise KeyboardInterrupt
            yield
        finally:
            self._at_once = False

    def _receive(self, *_: object) -> None:
        first, self.requested = not self.requested, True
        if first and self._at_once:
            raise KeyboardInterrupt


def _main(module: str, name: str) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as on the command line: before NumPy is imported
    stop = Stop()
    try:
        _spin(module, name, stop)
    except (AccError, OSError) as error:
        print(f"error: {without_flags(str(error))}", file=sys.stderr)
        return getattr(error, "exit_status", AccError.exit_status)
    except KeyboardInterrupt:
        pass
    finally:
        for number in _SIGNALS:  # Python drops our handlers as it exits, and launch may signal twice
            signal.signal(number, signal.SIG_IGN)
    return INTERRUPTED if stop.requested and not os.environ.get(LAUNCHED) else 0


def _spin(module: str, name: str, stop: Stop) -> None:
    try:
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions
    except ImportError as error:
        raise InputError(f"this needs ROS 2 ({error}). Source its setup.bash; see docs/ros.md.") from error
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS cannot read the arguments: {' '.join(str(error).split())}") from error

    with ExitStack() as stack:  # never shut down from a callback: Humble would wait for it for ever
        stack.callback(rclpy.try_shutdown)
        node = getattr(importlib.import_module(f".{module}", __package__), name)()
        stack.callback(node.destroy_node)
        stack.callback(node.finish)
        node.start(stop)
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not (stop.requested or node.done):
            executor.spin_once(timeout_sec=0.1)
