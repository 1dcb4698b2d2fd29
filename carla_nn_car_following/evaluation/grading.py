"""Grades a folder of controller files. One that is broken fails with its reason, and the others go on."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from ..control.laws.custom import Now
from ..driving.controllers import Controller
from ..support.errors import InputError
from ..support.execution.isolation import map_isolated
from .runs import Run
from .suites.suite import Row, values

LEAST_TIME_LIMIT, PATIENCE = 60.0, 6  # s for each file; times what a sound controller takes
RULE = (
    "Ranked by the fewest collisions, then the most runs passed, then the smoothest ride (RMS jerk). "
    "A file that did not run to the end comes last, without a rank."
)

Load = Callable[[object], Controller]  # from a class, or from the name of a file
Examine = Callable[[Controller], tuple[list[Run], Any]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Submission:
    """One file: its runs, or the `error` that ended it."""

    name: str
    path: Path
    error: str = ""
    printed: str = ""  # the start of what it printed, with our warnings about it
    runs: list[Run] = field(default_factory=list)
    extra: Any = None  # whatever else its examination gave

    @property
    def collisions(self) -> int:
        return sum(values(self.runs, "collision"))

    @property
    def passes(self) -> int:
        return sum(values(self.runs, "passed"))

    @property
    def jerk(self) -> float:
        """As the table shows it, so that files with equal rows have equal ranks."""
        return round(fmean(values(self.runs, "rms_jerk") or [0.0]), 2)

    @property
    def standing(self) -> tuple[float, ...]:
        """Lower is better."""
        return bool(self.error), self.collisions, -self.passes, self.jerk


@dataclass(frozen=True)
class Grading:
    entries: list[Submission]  # the best first
    notes: tuple[str, ...]

    @property
    def runs(self) -> list[Run]:
        return [run for entry in self.entries for run in entry.runs]

    @property
    def errors(self) -> dict[str, str]:
        return {entry.name: entry.error for entry in self.entries if entry.error}

    @property
    def passed(self) -> bool:
        return not self.errors and all(values(self.runs, "passed"))

    @property
    def ranking(self) -> list[Row]:
        standings = [entry.standing for entry in self.entries]
        return [
            {"rank": None, "controller": entry.name, "error": entry.error}
            if entry.error
            else {"rank": standings.index(entry.standing) + 1, "controller": entry.name, **_figures(entry)}
            for entry in self.entries
        ]


class _Yardstick:
    """A sound controller of the slowest usual kind: on radar, and not batched."""

    perception = "radar"

    def accel(self, now: Now) -> float:
        return min(0.3 * (now.gap - now.desired_gap - 2) + 1.4 * now.v_rel, 2.0)


def fair_time_limit(load: Load, examine: Examine) -> float:
    """No fixed number suits both one scenario and all suites, on a laptop and on a busy server."""
    start = time.monotonic()
    examine(load(_Yardstick))
    return max(LEAST_TIME_LIMIT, round(PATIENCE * (time.monotonic() - start)))


def grade(
    folder: Path,
    load: Load,
    examine: Examine,
    time_limit: float | None = None,
    jobs: int = 1,
    say: Callable[[str], None] = lambda _: None,
) -> Grading:
    """`examine` drives a controller. It and `load` must be picklable: each file has a process of its own."""
    files, entries = _files(folder), []
    work = partial(_examine_file, examine, load)
    for index, ending in map_isolated(work, files, jobs, time_limit or 2 * LEAST_TIME_LIMIT):
        entry = Submission(*files[index], ending.error, ending.printed, *ending.result or ())
        entries.append(entry)
        outcome = entry.error or f"{entry.passes} of {len(entry.runs)} passed"
        say(f"[{len(entries)}/{len(files)}] {entry.name}: {outcome}")
    entries.sort(key=lambda entry: (entry.standing, entry.name))
    return Grading(entries, (RULE, *_warn_of_unequal_sight(entries)))


def _files(folder: Path) -> list[tuple[str, Path]]:
    """With the name of each. Hidden files are what editors and archives leave behind."""
    paths = [path for path in sorted(folder.iterdir()) if path.suffix.lower() == ".py" and not path.is_dir()]
    paths = [path for path in paths if not path.name.startswith(".") and path.name != "__init__.py"]
    if not paths:
        raise InputError(f"the folder {folder} holds no .py file.")
    stems = Counter(path.stem for path in paths)
    return [(path.stem if stems[path.stem] == 1 else path.name, path) for path in paths]


def _examine_file(examine: Examine, load: Load, file: tuple[str, Path]) -> tuple[list[Run], Any]:
    name, path = file
    return examine(replace(load(str(path)), name=name))


def _figures(entry: Submission) -> Row:
    return {
        "sees": entry.runs[0].result["sees"],
        "collisions": entry.collisions,
        "passed": f"{entry.passes}/{len(entry.runs)}",
        "jerk m/s3": entry.jerk,
        "reference survives": sum(values(entry.runs, "reference_survives")),
        "min clearance m": min(values(entry.runs, "min_clearance"), default=None),
    }


def _warn_of_unequal_sight(entries: Sequence[Submission]) -> list[str]:
    sights = Counter(entry.runs[0].result["perception"] for entry in entries if entry.runs)
    if len(sights) < 2:
        return []
    warning = (
        f"The ranking is unequal: {sights['truth']} of the files see the truth, and the others radar. "
        "Give --perception truth or --perception radar to treat all alike."
    )
    log.warning(warning)
    return [warning]
