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
from ..support.execution.isolation import map_isolated
from .runs import Run
from .setups import differences
from .submissions import HandedIn
from .suites.suite import Row, values

LEAST_TIME_LIMIT, PATIENCE = 60.0, 6  # s for each file; times what a sound controller takes
RULE = (
    "Ranked by the fewest collisions, then the most runs passed, then the smoothest ride (RMS jerk). "
    "A file that did not run to the end comes last, without a rank."
)
NOT_PYTHON = "it is not a .py file. Unpack it, or save the code under a name that ends in .py."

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
    notes: tuple[str, ...] = (RULE,)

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
        setups = differences([[run.result for run in entry.runs] for entry in self.entries])
        return [
            {"rank": None, "controller": entry.name, "error": entry.error}
            if entry.error
            else {
                "rank": standings.index(entry.standing) + 1,
                "controller": entry.name,
                **_figures(entry, setup),
            }
            for entry, setup in zip(self.entries, setups, strict=True)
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
    found: HandedIn,
    load: Load,
    examine: Examine,
    time_limit: float | None = None,
    jobs: int = 1,
    say: Callable[[str], None] = lambda _: None,
) -> Grading:
    """`examine` drives a controller. It and `load` must be picklable: each file has a process of its own."""
    files = list(found.files.items())
    entries = []
    work = partial(_examine_file, examine, load)
    for index, ending in map_isolated(work, files, jobs, time_limit or 2 * LEAST_TIME_LIMIT):
        entry = Submission(*files[index], ending.error, ending.printed, *ending.result or ())
        entries.append(entry)
        outcome = entry.error or f"{entry.passes} of {len(entry.runs)} passed"
        say(f"[{len(entries)}/{len(files)}] {entry.name}: {outcome}")
    entries += [Submission(name, path, NOT_PYTHON) for name, path in found.unusable.items()]
    if found.others:
        log.warning(
            "not graded, since we found no method accel or pedal in them: %s", ", ".join(found.others)
        )
    entries.sort(key=lambda entry: (entry.standing, entry.name))
    _warn_of_unequal_sight(entries)
    return Grading(entries)


def _examine_file(examine: Examine, load: Load, file: tuple[str, Path]) -> tuple[list[Run], Any]:
    name, path = file
    return examine(replace(load(str(path)), name=name))


def _figures(entry: Submission, setup: Row) -> Row:
    return {
        "sees": entry.runs[0].result["sees"],
        **setup,
        "collisions": entry.collisions,
        "passed": f"{entry.passes}/{len(entry.runs)}",
        "jerk m/s3": entry.jerk,
        "reference survives": sum(values(entry.runs, "reference_survives")),
        "min clearance m": min(values(entry.runs, "min_clearance"), default=None),
    }


def _warn_of_unequal_sight(entries: Sequence[Submission]) -> None:
    sights = Counter(entry.runs[0].result["perception"] for entry in entries if entry.runs)
    if len(sights) > 1:
        log.warning(
            "The ranking is unequal: %d of the files see the truth, and the others radar. "
            "Give --perception truth or --perception radar to treat all alike.",
            sights["truth"],
        )
