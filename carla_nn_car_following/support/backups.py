"""Backups of the files that a job replaces.

A file needs no backup if a quick job wrote it, and nobody has changed it since. A small ledger lists such
files. Any other file is copied first, to `earlier-N_NAME` in its own folder. There its links to other files
still work, and no pattern such as `dataset_*.npz` finds it.
"""

from __future__ import annotations

import filecmp
import json
import re
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from .errors import InputError
from .files import content_hash, replacing, shortened, write_text

QUICK_JOB = 30.0  # s; the files of a job that takes less are easy to make again
LEDGER = ".replaceable.json"
_EARLIER = re.compile(r"earlier-(\d{1,9})(_|$)")


class Backups:
    """Use it as a context manager around a job. At the end it says what it has kept."""

    def __init__(self, ledger_folder: Path, say: Callable[[str], None], overwrite: bool = False) -> None:
        self.costly = False  # set it if the job's files are worth keeping, however quick it is
        self.kept: dict[str, str] = {}  # where the earlier content of each file or folder is
        self._ledger, self._say, self._overwrite = ledger_folder / LEDGER, say, overwrite
        self._started, self._replaceable = time.monotonic(), self._read_ledger()
        self._copies: dict[Path, Path | None] = {}
        self._prefixes: dict[Path, str] = {}

    def before_writing(self, path: Path) -> None:
        if path in self._copies:
            return
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder.")
        copy = None
        if path.is_file() and path.stat().st_size and not self._may_replace(path):
            copy = keep_copy(path, self._prefix(path.parent))
        self._copies[path] = copy

    def before_writing_together(self, texts: Mapping[Path, str]) -> None:
        """For files of one folder that refer to each other. If one needs a backup, all are copied."""
        existing = [path for path in texts if path.is_file()]
        changed = [
            path for path in existing if path.read_bytes().splitlines() != texts[path].encode().splitlines()
        ]
        if not all(map(self._may_replace, changed)):
            self.keep_together({path.name: path for path in existing}, existing[0].parent)
        self._copies |= dict.fromkeys(texts)

    def keep_together(self, files: Mapping[str, Path], folder: Path, name: str = "") -> Path:
        """Copy files that belong together to a new folder within `folder`. The keys are their names there."""
        together = folder / (name or self._prefix(folder))
        for file_name, path in files.items():
            _copy(path, together / file_name)
        self.kept[str(folder)] = str(together)
        return together

    def __enter__(self) -> Backups:
        return self

    def __exit__(self, *_: object) -> None:
        for path, copy in self._copies.items():
            if copy and path.is_file() and filecmp.cmp(path, copy, shallow=False):
                copy.unlink()  # the job has changed nothing
            elif copy:
                self.kept[str(path)] = str(copy)
        self._write_ledger()
        for name, place in self.kept.items():
            self._say(f"the old {name} is kept in {place}")

    def _may_replace(self, path: Path) -> bool:
        listed = self._replaceable.get(str(path.resolve()))
        return self._overwrite or (listed is not None and listed == content_hash(path.read_bytes()))

    def _prefix(self, folder: Path) -> str:
        """All of a job's copies in a folder get the same prefix, which shows that they belong together."""
        if folder not in self._prefixes:
            self._prefixes[folder] = _next_prefix(folder)
        return self._prefixes[folder]

    def _read_ledger(self) -> dict[str, str]:
        """Without a ledger every file is kept, which is safe."""
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._ledger.read_bytes()))
        return {}

    def _write_ledger(self) -> None:
        quick = not self.costly and time.monotonic() - self._started < QUICK_JOB
        with suppress(OSError, InputError):
            listed = {name: digest for name, digest in self._replaceable.items() if Path(name).exists()}
            for path, copy in self._copies.items():
                # A protected file that this job did not change must stay protected.
                unchanged = copy and str(path) not in self.kept
                if unchanged or not path.is_file():
                    continue
                name = str(path.resolve())
                listed.pop(name, None)
                if quick:
                    listed[name] = content_hash(path.read_bytes())
            if listed != self._replaceable and self._ledger.parent.is_dir():
                write_text(self._ledger, json.dumps(listed, indent=1))


def keep_copy(path: Path, prefix: str = "") -> Path:
    """Copy a file to `earlier-N_NAME`, and give that path."""
    copy = path.with_name(f"{prefix or _next_prefix(path.parent)}_{shortened(path.stem, 200)}{path.suffix}")
    _copy(path, copy)
    return copy


def _next_prefix(folder: Path) -> str:
    matches = (_EARLIER.match(path.name) for path in folder.glob("earlier-*"))
    return f"earlier-{max((int(m[1]) for m in matches if m), default=0) + 1}"


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)
