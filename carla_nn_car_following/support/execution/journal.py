"""Keeps each finished piece on disk, so that an interrupted job can go on.

A job's folder is named after its settings. It has a chapter for each call of `map`, named after all that
the call was given, and in it a file for each finished piece. Files appear whole or not at all.
"""

from __future__ import annotations

import json
import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import write_text
from ..warnings import ADVICE
from .storage import UNKNOWN, fingerprint, load_result, save_result

_SETTINGS = "settings.json"
_REMEDY = "Put that back, or leave out --resume to start again."

log = logging.getLogger(__name__)


class Journal:
    """Use it as a context manager: it is removed if the block succeeds."""

    def __init__(self, parent: Path, name: str, settings: Mapping[str, Any], resume: bool) -> None:
        self.folder = parent / f"{name}-{fingerprint(sorted(settings.items()))}.journal"
        self.resume, self._settings, self._chapters, self._writable = resume, settings, 0, True
        if resume and not self.folder.is_dir():
            self._refuse_other_job(parent.glob(f"{name}-*.journal/{_SETTINGS}"))
            log.warning(
                "%s holds no interrupted %s, so it starts from the beginning.", parent, name, extra=ADVICE
            )

    def next_chapter(self, inputs: Iterable[object]) -> Chapter:
        self._chapters += 1
        folder = self.folder / f"{self._chapters}-{fingerprint(inputs)}"
        if not folder.is_dir() and any(self.folder.glob(f"{self._chapters}-*")):
            if self.resume and UNKNOWN in folder.name:
                raise InputError(
                    "cannot resume: your class or instance cannot be pickled, so a change in it would go "
                    "unnoticed. Leave out resume. To resume later jobs, give it as FILE.py."
                )
            if self.resume:
                raise InputError(
                    "cannot resume: a model, scenario, recording, or vehicle or controller file has changed "
                    f"since the job began. {_REMEDY}"
                )
            shutil.rmtree(self.folder, ignore_errors=True)  # it is of the job before that change
        return Chapter(self, folder)

    def write(self, path: Path, result: object) -> None:
        """A job that cannot keep a journal is still worth finishing."""
        if not self._writable:
            return
        try:
            if not (self.folder / _SETTINGS).exists():
                write_text(self.folder / _SETTINGS, json.dumps(self._settings, indent=1))
            save_result(path, result)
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
            shutil.rmtree(self.folder, ignore_errors=True)
        elif not issubclass(failure, InputError) and self.folder.is_dir():
            log.info("what is finished is kept in %s; add --resume to go on.", self.folder)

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
            raise InputError(f"cannot resume: the interrupted job had {nearest}. {_REMEDY}")


class Chapter:
    """The pieces of one call of `map`."""

    def __init__(self, journal: Journal, folder: Path) -> None:
        self._journal, self._folder = journal, folder

    def read(self, pieces: int) -> Iterator[tuple[int, Any]]:
        for index in range(pieces if self._journal.resume else 0):
            if self._path(index).is_file():
                try:
                    result = load_result(self._path(index))
                except InputError as error:
                    log.warning("%s", error, extra=ADVICE)
                else:
                    yield index, result

    def write(self, index: int, result: object) -> None:
        self._journal.write(self._path(index), result)

    def _path(self, index: int) -> Path:
        return self._folder / f"{index}.npz"
