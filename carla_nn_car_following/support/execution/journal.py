"""Keeps each finished piece on disk, so that an interrupted job can go on.

A job's folder is named after its settings. It has a subfolder for each call of `map`, named after the
arguments of that call. In it is a file for each finished piece. Files appear whole or not at all,
and are read without pickle.
"""

from __future__ import annotations

import hashlib
import json
import logging
import pickle
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..errors import InputError
from ..files import read_npz, write_npz, write_text
from ..warnings import ADVICE

_SETTINGS = "settings.json"
_RESUME_HINT = "Put that back, or leave out --resume to start again."

log = logging.getLogger(__name__)
UNKNOWN = "unknown"  # starts the fingerprint of what cannot be pickled
_PACKAGE = __name__.partition(".")[0]
_CONTAINERS: dict[str, Callable[[Any], Any]] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_JSON_TYPES = (type(None), bool, int, float, str)
_RUN_AGAIN = "That piece is run again."


class Journal:
    """Use it as a context manager: it is removed if the block succeeds."""

    def __init__(self, parent: Path, name: str, settings: Mapping[str, Any], resume: bool) -> None:
        self._folder = parent / f"{name}-{fingerprint(sorted(settings.items()))}.journal"
        self._resume, self._settings, self._maps, self._writable = resume, settings, 0, True
        if resume and not self._folder.is_dir():
            self._refuse_other_job(parent.glob(f"{name}-*.journal/{_SETTINGS}"))
            log.warning(
                "%s holds no interrupted %s, so it starts from the beginning.", parent, name, extra=ADVICE
            )

    def begin_map(self, inputs: Iterable[object]) -> Path:
        """The folder for the pieces of the next call of `map`."""
        self._maps += 1
        folder = self._folder / f"{self._maps}-{fingerprint(inputs)}"
        if not folder.is_dir() and any(self._folder.glob(f"{self._maps}-*")):
            if self._resume and UNKNOWN in folder.name:
                raise InputError(
                    "cannot resume: your class or instance cannot be pickled, so a change in it would go "
                    "unnoticed. Leave out resume. To resume later jobs, give it as FILE.py."
                )
            if self._resume:
                raise InputError(
                    "cannot resume: a model, scenario, recording, or vehicle or controller file has changed "
                    f"since the job began. {_RESUME_HINT}"
                )
            shutil.rmtree(self._folder, ignore_errors=True)  # it belongs to the job before that change
        return folder

    def read(self, folder: Path, pieces: int) -> Iterator[tuple[int, Any]]:
        """The index and result of each piece that need not run again."""
        for index in range(pieces if self._resume else 0):
            if (path := folder / f"{index}.npz").is_file():
                try:
                    yield index, load_result(path)
                except InputError as error:
                    log.warning("%s", error, extra=ADVICE)

    def write(self, folder: Path, index: int, result: object) -> None:
        """If the journal cannot be written, the job goes on without it."""
        if not self._writable:
            return
        try:
            if not (self._folder / _SETTINGS).exists():
                write_text(self._folder / _SETTINGS, json.dumps(self._settings, indent=1))
            save_result(folder / f"{index}.npz", result)
        except InputError as error:
            self._writable = False
            log.warning(
                "%s The job goes on, but --resume would have to repeat its work from here.",
                error,
                extra=ADVICE,
            )

    def __enter__(self) -> Journal:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            shutil.rmtree(self._folder, ignore_errors=True)
        elif not issubclass(failure, InputError) and self._folder.is_dir():
            log.info("what is finished is kept in %s; add --resume to go on.", self._folder)

    def _refuse_other_job(self, others: Iterable[Path]) -> None:
        now = self._settings
        changes: list[list[str]] = []
        for path in others:
            with suppress(OSError, ValueError, AttributeError):  # damaged: it cannot be resumed anyway
                then = json.loads(path.read_text(encoding="utf-8"))
                changes.append([f"{k} {then.get(k)!r}, not {now[k]!r}" for k in now if then.get(k) != now[k]])
        if changes:
            fewest = min(changes, key=len)
            nearest = "; ".join(fewest) or "other settings"
            raise InputError(f"cannot resume: the interrupted job had {nearest}. {_RESUME_HINT}")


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
