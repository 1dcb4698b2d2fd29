"""The switch for the `fast` extra: numba kernels that stand beside their NumPy reference."""

from __future__ import annotations

import importlib
import logging
import os
import zlib
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from .errors import InputError
from .warnings import ADVICE

log = logging.getLogger(__name__)

SWITCH = "CARLA_ACC_FAST"  # the environment variable; 0 turns the kernels off


def enabled() -> bool:
    return os.environ.get(SWITCH, "").lower() not in ("0", "off", "no", "false") and _installed()


def kernels(module: str, package: str | None) -> ModuleType | None:
    """A module of kernels, or None if NumPy is to do the work. Only this import loads numba."""
    return importlib.import_module(module, package) if enabled() else None


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles at the first call, and keeps the result on disk.

    Arithmetic stays strict, so that an episode's numbers do not depend on its place in a batch.
    """
    return _compiled(function, cache=True)


def helper(function: Callable[..., Any]) -> Any:
    """For what only kernels call. It cannot make arrays, and so it is quick to compile and to call."""
    return _compiled(function, no_cpython_wrapper=True, _nrt=False, forceinline=True)


def _compiled(function: Callable[..., Any], **options: bool) -> Any:
    # numba names its cache by this, and would not notice a change in an imported constant or helper.
    function.__qualname__ += f"_{_fingerprint(function.__globals__):08x}"
    return _numba().njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)


def _fingerprint(module: dict[str, Any]) -> int:
    """Of a module's source, and of the constants and compiled functions that it holds so far."""
    parts = [Path(module["__file__"]).read_bytes()]
    for value in module.values():
        if isinstance(value, np.ndarray):
            parts.append(value.tobytes())
        elif isinstance(value, (int, float, tuple, np.generic)):
            parts.append(repr(value).encode())
        elif hasattr(value, "py_func") or hasattr(value, "_fields"):
            parts.append(f"{value.__qualname__}{getattr(value, '_fields', '')}".encode())
    return zlib.crc32(b"".join(parts))


@cache
def mention() -> None:
    """For a long job: says once that the extra exists, if it is not installed."""
    if not _installed():
        launcher = os.environ.get("ACC_LAUNCHER")  # main.sh or main.bat, as the user typed it
        command = f"{launcher} install fast" if launcher else "pip install '.[fast]'"
        log.warning("This job would be faster with the 'fast' extra: %s", command, extra=ADVICE)


@cache
def _numba() -> ModuleType:
    """numba, set to say why the first run waits."""
    try:
        import numba
        from numba.core import event
    except ImportError as error:  # most often it is older than NumPy
        raise InputError(
            f"numba is installed, but does not load ({error}). Upgrade it, or set {SWITCH}=0 to do without."
        ) from error

    class Notice(event.Listener):
        given = False

        def on_start(self, compiling: Any) -> None:
            ours = compiling.data["dispatcher"].py_func.__module__.startswith(__name__.partition(".")[0])
            if ours and not self.given:
                self.given = True
                log.warning(
                    "Compiling the 'fast' kernels. This takes up to a minute, and only once.", extra=ADVICE
                )

        def on_end(self, _: Any) -> None:
            """Nothing to say."""

    event.register("numba:compile", Notice())
    return numba


@cache
def _installed() -> bool:
    return find_spec("numba") is not None
