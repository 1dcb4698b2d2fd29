"""The few runs that a page shows in full."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from math import inf, isclose

from ..controllers import Controller
from ..evaluation.runs import Run
from ..scenario.case import batches
from .replay import Replay, record

MAX_REPLAYS = 8


def _badness(run: Run) -> tuple[float, ...]:
    """Lower is worse: by failure, by whether it was avoidable, by impact speed, TTC and clearance."""
    result = run.result
    margins = (inf if result[key] is None else result[key] for key in ("min_ttc_bumper", "min_clearance"))
    return (result["passed"], not result.get("avoidable"), -(result["impact_speed"] or 0.0), *margins)


def worst_runs(runs: Sequence[Run], group: str = "scenario") -> list[Run]:
    """Worst first. Controllers and groups take turns, so that one kind of failure does not fill the list."""
    ranked = _in_turns(_in_turns(sorted(runs, key=_badness), "controller", group), "controller")
    return sorted(ranked[:MAX_REPLAYS], key=_badness)


def _in_turns(runs: Sequence[Run], *keys: str) -> list[Run]:
    """Failures first; among them, the first of each kind, then the second of each, and so on."""
    seen: defaultdict[object, Iterator[int]] = defaultdict(count)

    def turn(run: Run) -> tuple[bool, int]:
        return run.result["passed"], next(seen[tuple(run.result[key] for key in ("passed", *keys))])

    return sorted(runs, key=turn)


def driven_again(runs: Sequence[Run], controller: Controller) -> list[Replay]:
    """An embedded episode depends on its case alone, so only the runs that are shown need recording."""
    cases = [replace(run.case, params=replace(run.case.params, realtime=False)) for run in runs]
    replays = {}
    for batch in batches(cases):
        recorded = record([cases[index] for index in batch], controller)
        for index, (result, trace, frames) in zip(batch, recorded, strict=True):
            same = isclose(result["distance"], runs[index].result["distance"], abs_tol=0.01)
            note = (
                "" if same else "Driven again for this replay, the run went differently from the scored one."
            )
            replays[index] = Replay(runs[index], trace, frames, note)
    return [replays[index] for index in range(len(runs))]
