"""Results as files that are read without pickle, and fingerprints of what they were made from."""

from __future__ import annotations

import hashlib
import pickle
import secrets
import sys
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..errors import InputError
from ..files import read_npz, write_npz

UNKNOWN = "unknown"  # starts the fingerprint of what cannot be pickled
_PACKAGE = __name__.partition(".")[0]
_CONTAINERS: dict[str, Callable[[Any], Any]] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_JSON_TYPES = (type(None), bool, int, float, str)
_RUN_AGAIN = "That piece is run again."


def fingerprint(values: Iterable[object]) -> str:
    """The same in every process for equal values. Files that they name count by their content."""
    digest = hashlib.sha256()
    pickler = _Fingerprinter(SimpleNamespace(write=digest.update))
    for value in values:
        try:
            pickler.dump(value)
        except Exception:  # a user's object may raise anything
            return UNKNOWN + secrets.token_hex(8)  # it never matches, because we cannot see a change
    return digest.hexdigest()[:16]


class _Fingerprinter(pickle.Pickler):
    """Pickle visits all that a worker would be sent. What it writes is only hashed."""

    def __init__(self, sink: Any) -> None:
        super().__init__(sink, protocol=4)
        self.fast = True  # no memo: two equal objects must hash like one object used twice
        self._content = cache(_content)

    def persistent_id(self, value: Any) -> object:
        if type(value) in _JSON_TYPES:
            return None
        if hasattr(type(value), "named_files"):  # the parameters
            files = [self._content(name) for name in value.named_files]
            return repr(value), " ".join(sorted(value.given)), files
        if isinstance(value, Path):
            return str(value), self._content(str(value))
        if isinstance(value, np.ndarray):
            return value.dtype.str, value.shape, value.tobytes()
        if isinstance(value, (set, frozenset)):
            return sorted(map(repr, value))
        return None


def _content(name: str) -> str:
    try:
        return hashlib.sha256(Path(name).read_bytes()).hexdigest()
    except OSError:  # a folder, or the name of something built in
        return ""


def save_result(path: Path, result: object) -> None:
    data = bytearray()  # all arrays end to end: a batch of traces has thousands
    tree = _encode(result, data)
    write_npz(path, "journal entry", {"data": np.frombuffer(data, np.uint8)}, {"result": tree})


def load_result(path: Path) -> Any:
    arrays, meta = read_npz(path, "journal entry", _RUN_AGAIN)
    try:
        return _decode(meta["result"], arrays["data"])
    except (KeyError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error!r}. {_RUN_AGAIN}") from error


def _encode(value: Any, data: bytearray) -> Any:
    """Plain values as they are; anything else as a list that starts with its kind."""
    kind = type(value)
    if kind in _JSON_TYPES:
        return value
    if isinstance(value, (np.ndarray, np.generic)) and not value.dtype.hasobject:
        start = len(data)
        data += value.tobytes()
        return ["array" if kind is np.ndarray else "scalar", value.dtype.str, value.shape, start, len(data)]
    if kind in _CONTAINERS.values():
        return [kind.__name__, *(_encode(each, data) for each in value)]
    if kind is dict:
        return ["dict", _encode(list(value), data), _encode(list(value.values()), data)]
    if is_dataclass(value) and kind.__module__.partition(".")[0] == _PACKAGE:
        given = {field.name: getattr(value, field.name) for field in fields(value)}
        return ["record", kind.__module__, kind.__name__, _encode(given, data)]
    raise TypeError(f"a journal cannot hold a {kind.__name__}")


def _decode(tree: Any, data: Any) -> Any:
    if not isinstance(tree, list):
        return tree
    match tree:
        case ["array" | "scalar" as kind, dtype, shape, start, end]:
            array = np.frombuffer(data[start:end], dtype).reshape(shape).copy()
            return array if kind == "array" else array[()]
        case ["dict", keys, values]:
            return dict(zip(_decode(keys, data), _decode(values, data), strict=True))
        case ["record", module, name, given]:
            record = getattr(sys.modules[module], name)
            if not (
                isinstance(record, type) and is_dataclass(record) and record.__module__.startswith(_PACKAGE)
            ):
                raise ValueError(f"{name} is not one of our records")
            return record(**_decode(given, data))
    return _CONTAINERS[tree[0]](_decode(each, data) for each in tree[1:])
