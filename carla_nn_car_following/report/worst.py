"""The few runs that a page shows in full."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from math import inf, isclose

from ..driving.controllers import Controller
from ..evaluation.runs import Run
from ..scenario.case import batches
from ..support.grouping import group_by
from .cases import MAX_SIDES, by_case, by_side
from .replay import Replay, record

WORST, MAX_REPLAYS = 8, 16  # the others drove the same cases, for an overlay


def badness(run: Run) -> tuple[float, ...]:
    """Lower is worse: by failure, by whether it was avoidable, by impact speed and clearance."""
    result = run.result
    return result["passed"], not result.get("avoidable"), -(result["impact_speed"] or 0.0), _clearance(run)


def closest_run(runs: Sequence[Run]) -> Run:
    return min(runs, key=lambda run: (_clearance(run), badness(run)))


def _clearance(run: Run) -> float:
    return inf if run.result["min_clearance"] is None else run.result["min_clearance"]


def worst_runs(runs: Sequence[Run]) -> list[Run]:
    """Worst first. Each side has its turn, whether it failed or not, and its closest run is among them."""
    sides = [_telling(own) for own in by_side(sorted(runs, key=badness)).values()][:MAX_SIDES]
    worst = sorted(_in_turns(sides)[: max(WORST, len(sides))], key=badness)
    same_case = {id(run): case for case in by_case(runs) for run in case}
    partners = _in_turns([[other for other in same_case[id(run)] if other is not run] for run in worst])
    return list({id(run): run for run in (*worst, *partners)}.values())[:MAX_REPLAYS]


def _telling(ranked: list[Run]) -> list[Run]:
    """The closest; then failures before passes, and within each the first of every kind of test first."""
    closest, found = closest_run(ranked), []
    for alike in group_by(ranked, lambda run: run.result["passed"]).values():
        kinds = group_by(alike, lambda run: run.result.get("group", run.result["scenario"]))
        found += _in_turns(list(kinds.values()))
    return [closest, *(run for run in found if run is not closest)]


def _in_turns(groups: Sequence[Sequence[Run]]) -> list[Run]:
    return [run for run in chain(*zip_longest(*groups)) if run]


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
