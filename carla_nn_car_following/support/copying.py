"""Copies of a user's instance: each has its own state, and all share what cannot be copied."""

from __future__ import annotations

import copy
import copyreg
import pickle
from types import FunctionType, GeneratorType, SimpleNamespace
from typing import Any

# Their objects wrap a lock, a file or a session. A copy of the wrapper would not work, or would close it.
_SHARED_WHOLE = {
    "concurrent",
    "logging",
    "multiprocessing",
    "onnxruntime",
    "queue",
    "subprocess",
    "tempfile",
    "threading",
}
_SKIP = int, ()  # what the pickler writes for an object that it need not look into


def independent_copy(instance: Any) -> Any:
    finder = _ResourceFinder()
    finder.dump(instance)
    finder.found.pop(id(instance), None)  # the instance itself must be copied, or all cars would share it
    return copy.deepcopy(instance, finder.found)  # deepcopy does not copy the objects in its memo


class _ResourceFinder(pickle.Pickler):
    """Pickle takes objects apart as deepcopy does, and lets us see each one. What it writes is dropped."""

    def __init__(self) -> None:
        super().__init__(SimpleNamespace(write=len), protocol=4)
        self.found: dict[int, Any] = {}

    def reducer_override(self, value: Any) -> Any:
        if value is int:
            return NotImplemented
        # A generator is state, so it must not be shared. deepcopy will refuse it.
        if isinstance(value, (type, FunctionType, GeneratorType)):
            return _SKIP
        kind = type(value)
        if kind.__module__.partition(".")[0] not in _SHARED_WHOLE:
            try:
                reducer = copyreg.dispatch_table.get(kind)
                parts = reducer(value) if reducer else value.__reduce_ex__(4)
                return _SKIP if isinstance(parts, str) else parts
            except Exception:  # each library refuses in its own way
                if hasattr(kind, "__deepcopy__"):
                    return _SKIP
        self.found[id(value)] = value
        return _SKIP
