"""Finds the controller files in a folder that students handed in. It also lists what is not graded."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..support.errors import InputError

MAX_FILES = 20_000
_CODE_ENDINGS = {".py", ".pyw", ".ipynb", ".zip", ".rar", ".7z", ".tar", ".tgz"}  # anywhere in a name
_DEFINES_A_CONTROLLER = re.compile(rb"\bdef\s+(accel|pedal)\s*\(")
_SEARCHED_BYTES = 1 << 20


@dataclass(frozen=True)
class HandedIn:
    files: dict[str, Path]  # to grade, by name
    unusable: dict[str, Path]  # meant as a submission, but no Python file
    others: list[str]  # the folder's other entries, and the code beside a student's controller


def handed_in(folder: Path) -> HandedIn:
    """Each .py file in the folder is one controller. In a student's subfolder, helper files are skipped."""
    graded: list[Path] = []
    unusable: list[Path] = []
    others = []
    for entry in sorted(filter(_is_visible, folder.iterdir())):
        files = sorted(_files_below(entry)) if entry.is_dir() else [entry]
        own, wrong = _submissions_among(files, is_package=(entry / "__init__.py").exists())
        graded += own
        unusable += wrong
        if own or wrong:  # they may be helpers, or the work that was meant
            rest = [file for file in files if file not in (*own, *wrong) and _looks_like_code(file)]
            others += [file.relative_to(folder).as_posix() for file in rest]
        else:
            others.append(entry.name)
    if not graded:
        found = f" It holds {unusable[0].relative_to(folder)}: unpack or rename that." if unusable else ""
        raise InputError(f"the folder {folder} holds no .py file.{found}")
    whole = {path: path.relative_to(folder).as_posix() for path in (*graded, *unusable)}
    taken = Counter([*(whole[path][:-3] for path in graded), *(whole[path] for path in unusable)])
    return HandedIn(
        {whole[path][:-3] if taken[whole[path][:-3]] == 1 else whole[path]: path for path in graded},
        {whole[path]: path for path in unusable},
        others,
    )


def _submissions_among(files: list[Path], is_package: bool) -> tuple[list[Path], list[Path]]:
    """One student's files to grade, and those with a wrong ending. A package is shared helper code."""
    defining = [file for file in files if _defines_a_controller(file)]
    meant = defining or [file for file in files if _looks_like_code(file) and not is_package]
    python = [file for file in meant if file.suffix.lower() == ".py"]
    return python, [file for file in meant if file not in python and (not python or _looks_like_code(file))]


def _looks_like_code(path: Path) -> bool:
    return bool(_CODE_ENDINGS & {*map(str.lower, path.suffixes)}) and path.name != "__init__.py"


def _is_visible(path: Path) -> bool:
    """Hidden files are what editors and archives leave behind."""
    return not path.name.startswith(".") and path.name not in ("__pycache__", "__MACOSX")


def _files_below(folder: Path) -> Iterator[Path]:
    count = 0
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names:  # a virtual environment holds nobody's own work
            folders.clear()
            continue
        folders[:] = [name for name in folders if _is_visible(Path(name))]
        if (count := count + len(names)) > MAX_FILES:
            raise InputError(f"{folder} holds over {MAX_FILES:,} files. Move it out of the class's folder.")
        yield from filter(_is_visible, (Path(parent, name) for name in names))


def _defines_a_controller(path: Path) -> bool:
    """Only the text is searched, because an import would run the file. Markdown files do not count."""
    if path.suffix.lower() == ".md" or not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as stream:
        return bool(_DEFINES_A_CONTROLLER.search(stream.read(_SEARCHED_BYTES)))
