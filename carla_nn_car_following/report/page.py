"""The HTML report of some runs, of bounded size however much was driven."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..config import Params
from ..evaluation.comparison import variant_name
from ..evaluation.runs import Run
from ..evaluation.summary import for_people, summarise
from ..evaluation.verdict import explained
from ..support.declared import specs
from ..support.grouping import group_by
from .advice import faults_of
from .cases import by_case, by_side, case_name, case_table
from .maps import maps_of
from .rendering import player_data, render
from .replay import Replay, scenery_of
from .table import Row
from .waves import waves_of
from .worst import badness, closest_run

FRAME_BUDGET = 2400  # shared by the replays of a page; a frame takes 1.3 kB at most
MAX_TABLE_ROWS = 200


@dataclass(frozen=True)
class Page:
    title: str
    runs: Sequence[Run]
    replays: Sequence[Replay]  # worst first
    commands: Sequence[str]  # for each replay, the one that drives it again
    provenance: Mapping[str, str]
    params: Params
    tables: Sequence[Sequence[Row]] = ()
    notes: Sequence[str] = ()
    setup: Mapping[str, str] = field(default_factory=dict)
    headline: str = ""  # such as a graded file's rank
    warnings: Sequence[str] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)  # why each case cannot be played


def write_page(path: Path, page: Page) -> None:
    sides = by_side(page.runs)
    cases = by_case(page.runs)
    case_number = {id(run): number for number, case in enumerate(cases) for run in case}
    replay_number = {id(replay.run): number for number, replay in enumerate(page.replays)}
    replays = [
        player_data(each.trace, each.frames, scenery_of(each), FRAME_BUDGET // len(page.replays))
        | {"driver": variant_name(each.run.result), "case": case_number.get(id(each.run))}
        | {"reason": explained(each.run.result)}
        for each in page.replays
    ]
    render(
        path,
        "page.html.j2",
        replays,
        waves_of(page.runs),
        page.warnings,
        page=page,
        title=page.title,
        verdicts={name: _verdict(runs) for name, runs in sides.items()},
        faults=faults_of(page.runs) if len(sides) == 1 and len(page.runs) > 1 else [],
        tables=[for_people([*map(dict, rows)]) for rows in _bounded(page) if rows],
        cases=case_table(page.runs),
        maps=maps_of(page.runs),
        parameters={name: (getattr(page.params, name), spec.unit) for name, spec in specs(Params).items()},
        replay_of=lambda run: replay_number.get(id(run)),
        replays_of=lambda runs: [replay_number[id(run)] for run in runs if id(run) in replay_number],
        case_name=case_name,
        explained=explained,
    )


def _verdict(runs: Sequence[Run]) -> dict[str, Any]:
    def total(key: str) -> Any:
        return sum(run.result[key] for run in runs)

    return {
        "sees": " / ".join(dict.fromkeys(run.result["sees"] for run in runs)),
        "runs": len(runs),
        "failed": len(runs) - total("passed"),
        "collisions": total("collision"),
        "km": total("distance") / 1e3,
        "worst": min(runs, key=badness),
        "closest": closest_run(runs),
    }


def _bounded(page: Page) -> Sequence[Sequence[Row]]:
    """Too long a table gives way to a row for each controller; the CSV file has the rest."""
    if all(len(rows) <= MAX_TABLE_ROWS for rows in page.tables):
        return page.tables
    short = [rows for rows in page.tables if len(rows) <= MAX_TABLE_ROWS]
    groups = group_by([run.result for run in page.runs], lambda result: result["controller"])
    return [summarise([*groups.values()], ["controller"]), *short]
