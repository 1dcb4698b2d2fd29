"""Keeps each finished piece on disk, so that an interrupted job can go on.

A job's folder is named after its settings. It has a subfolder for each call of `map`, named after the
arguments of that call. In it is a file for each finished piece. Files appear whole or not at all.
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
_RESUME_HINT = "Put that back, or leave out --resume to start again."

log = logging.getLogger(__name__)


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
