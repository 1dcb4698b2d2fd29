"""Finds the controller files in a folder that students handed in, and ranks them by their runs."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from ..support.errors import InputError
from .runs import Row, Run
from .suites.suite import values
from .summary import setup_differences

RANKING_RULE = (
    "The file with the fewest collisions ranks first. If files are equal in that, the one with more passed "
    "runs wins, and then the one with the smoother ride (lower jerk). "
    "A file that did not run to the end comes last, without a rank."
)
NOT_PYTHON = "it is not a .py file. Unpack it, or save the code under a name that ends in .py."
MAX_FILES = 20_000
_CODE_ENDINGS = {".py", ".pyw", ".ipynb", ".zip", ".rar", ".7z", ".tar", ".tgz"}  # anywhere in a name
_DEFINES_A_CONTROLLER = re.compile(rb"\bdef\s+(accel|pedal)\s*\(")
_SEARCHED_BYTES = 1 << 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Submission:
    """One file: its runs, or the `error` that ended it."""

    name: str
    path: Path
    error: str = ""
    printed: str = ""  # the start of what it printed, with our warnings about it
    runs: list[Run] = field(default_factory=list)
    document: dict[str, Any] = field(default_factory=dict)  # what --json would print for this file alone

    @property
    def collisions(self) -> int:
        return sum(values(self.runs, "collision"))

    @property
    def passes(self) -> int:
        return sum(values(self.runs, "passed"))

    @property
    def jerk(self) -> float:
        """Rounded as in the table, so that files with equal rows have equal ranks."""
        return round(fmean(values(self.runs, "rms_jerk") or [0.0]), 2)

    @property
    def score(self) -> tuple[float, ...]:
        """Lower is better."""
        return bool(self.error), self.collisions, -self.passes, self.jerk


def ranking_of(submissions: Sequence[Submission]) -> list[Row]:
    """A row for each. The submissions must be sorted by their score."""
    scores = [each.score for each in submissions]
    setups = setup_differences([[run.result for run in each.runs] for each in submissions])
    return [
        {"rank": None, "controller": each.name, "error": each.error}
        if each.error
        else {
            "rank": scores.index(each.score) + 1,
            "controller": each.name,
            "sees": each.runs[0].result["sees"],
            **setup,
            "collisions": each.collisions,
            "passed": f"{each.passes}/{len(each.runs)}",
            "jerk m/s3": each.jerk,
            "reference survives": sum(values(each.runs, "reference_survives")),
            "min clearance m": min(values(each.runs, "min_clearance"), default=None),
        }
        for each, setup in zip(submissions, setups, strict=True)
    ]


def find_submissions(folder: Path) -> list[Submission]:
    """Each .py file in the folder is one controller. In a student's subfolder, helper files are skipped."""
    graded: list[Path] = []
    unusable: list[Path] = []
    others = []
    for entry in sorted(filter(_is_visible, folder.iterdir())):
        files = sorted(_files_below(entry)) if entry.is_dir() else [entry]
        own, wrong = _submissions_among(files, is_package=(entry / "__init__.py").exists())
        graded += own
        unusable += wrong
        if own or wrong:  # the other code is named too, in case it was the work that the student meant
            rest = [file for file in files if file not in (*own, *wrong) and _looks_like_code(file)]
            others += [file.relative_to(folder).as_posix() for file in rest]
        else:
            others.append(entry.name)
    if not graded:
        found = f" It holds {unusable[0].relative_to(folder)}: unpack or rename that." if unusable else ""
        raise InputError(f"the folder {folder} holds no .py file.{found}")
    if others:
        log.warning("not graded, since we found no method accel or pedal in them: %s", ", ".join(others))
    whole = {path: path.relative_to(folder).as_posix() for path in (*graded, *unusable)}
    # A name loses its .py, unless two names would then be equal.
    short = whole | {path: whole[path][:-3] for path in graded}
    taken = Counter(short.values())
    return [
        Submission(name if taken[name] == 1 else whole[path], path, NOT_PYTHON if path in unusable else "")
        for path, name in short.items()
    ]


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
        if "pyvenv.cfg" in names:  # a virtual environment holds no student's work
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
