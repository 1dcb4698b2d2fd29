"""The few runs that a page shows in full."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import inf, isclose

from ..controllers import Controller
from ..evaluation.runs import Run, drive
from ..recording import TraceRecorder
from ..scenario.case import batches
from .replay import Replay, ReplayRecorder

MAX_REPLAYS = 8


def _badness(run: Run) -> tuple[float, ...]:
    """Lower is worse: failures first, then by impact speed, time to collision and clearance."""
    result = run.result
    margins = (inf if result[key] is None else result[key] for key in ("min_ttc_bumper", "min_clearance"))
    return (result["passed"], -(result["impact_speed"] or 0.0), *margins)


def worst_runs(runs: Sequence[Run], group: str = "scenario") -> list[Run]:
    """Worst first. Controllers and groups take turns, so that one kind of failure does not fill the list."""
    seen: Counter[tuple[object, ...]] = Counter()
    turns = []
    for place, run in enumerate(sorted(runs, key=_badness)):
        own = run.result["passed"], run.result["controller"]
        kind = *own, run.result[group]
        turns.append((own[0], seen[kind], own, place, run))
        seen[kind] += 1
    ranked = []
    for passed, turn, own, place, run in sorted(turns, key=lambda each: (each[1], each[3])):
        ranked.append((passed, turn, seen[own], place, run))
        seen[own] += 1
    return sorted((each[-1] for each in sorted(ranked)[:MAX_REPLAYS]), key=_badness)


def driven_again(runs: Sequence[Run], controller: Controller) -> list[Replay]:
    """An embedded episode depends on its case alone, so only the runs that are shown need recording."""
    cases = [replace(run.case, params=replace(run.case.params, realtime=False)) for run in runs]
    replays = {}
    for batch in batches(cases):
        traces, views = TraceRecorder(), [ReplayRecorder(row) for row in range(len(batch))]
        results = drive([cases[index] for index in batch], controller, [traces, *views], with_radar=True)
        for index, result, trace, view in zip(batch, results, traces.traces(), views, strict=True):
            same = isclose(result["distance"], runs[index].result["distance"], abs_tol=0.01)
            note = (
                "" if same else "Driven again for this replay, the run went differently from the scored one."
            )
            replays[index] = Replay(runs[index], trace, view.frames(), note)
    return [replays[index] for index in range(len(runs))]
