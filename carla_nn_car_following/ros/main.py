"""The executables: each runs a node, and turns whatever ends it into one line and an exit status."""

import importlib
import os
import sys
from contextlib import ExitStack

from ..support.errors import INTERRUPTED, AccError, InputError
from ..support.interrupts import interrupt_pending, interrupts_deferred, stopping_on_signals
from .settings import LAUNCHED, without_flags


def scene() -> int:
    return _main("scene_node", "SceneNode")


def controller() -> int:
    return _main("controller_node", "ControllerNode")


def _main(module: str, name: str) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as on the command line: before NumPy is imported
    status = 0
    try:
        # The node looks for a signal between its callbacks. `ros2 launch` may send a second one as we exit.
        with stopping_on_signals(ignore_afterwards=True), interrupts_deferred():
            try:
                _spin(module, name)
            except (AccError, OSError) as error:
                print(f"error: {without_flags(str(error))}", file=sys.stderr)
                status = getattr(error, "exit_status", AccError.exit_status)
    except KeyboardInterrupt:
        return status or (0 if os.environ.get(LAUNCHED) else INTERRUPTED)
    return status


def _spin(module: str, name: str) -> None:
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
        node.start()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not (interrupt_pending() or node.done):
            executor.spin_once(timeout_sec=0.1)
