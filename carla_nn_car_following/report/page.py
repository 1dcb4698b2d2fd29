"""The HTML report of some runs, of bounded size however much was driven."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isclose
from pathlib import Path
from typing import Any

from ..config import Params
from ..driving.controllers import Controller
from ..evaluation.comparison import NOTES, variant_name
from ..evaluation.metrics import METRICS
from ..evaluation.runs import PlannedRun, Row, Run, Runner, RunResult
from ..evaluation.summary import for_people, summarise
from ..evaluation.verdict import explained
from ..support.declared import specs
from ..support.grouping import group_by
from .cases import by_case, by_side, case_name, case_table, closest_run, severity_rank
from .rendering import player_data, render
from .replay import Replay, ReplayRecorder, road_layout
from .suite_charts import maps_of, waves_of

FRAME_BUDGET = 2400  # shared by the replays of a page; a frame takes 1.3 kB at most
MAX_TABLE_ROWS = 200

# The kinds of failure, with advice. Collisions are keyed by `reference_survives`.
_COLLISIONS = {
    True: (
        "collisions that the reference driver survives",
        "A plain law that reacts after 0.5 s avoids these. Keep more distance, or brake earlier and harder.",
    ),
    False: (
        "collisions in which the reference driver collides too",
        "These are hard, and some cannot be avoided. Look at the others first.",
    ),
    None: ("collisions", "Watch the seconds before the impact."),
}
_RULES = {
    "stayed behind": "The car was far slower than the set speed, the bends and the traffic allowed.",
    "nothing happened": "These runs ended before their test took place. Check the duration and the triggers.",
}


@dataclass(frozen=True)
class Page:
    title: str
    runs: Sequence[Run]
    replays: Sequence[Replay]  # worst first
    commands: Sequence[str]  # for each replay, the one that drives it again
    provenance: Mapping[str, str]
    params: Params
    document: Mapping[str, Any]  # the job's JSON, for its tables, notes, set-up and unplayed cases
    warnings: Sequence[str]


def write_page(path: Path, page: Page) -> None:
    sides, document = by_side(page.runs), page.document
    # Single runs have no intervals, so the summary says it all.
    compares = 0 < len(document.get("intervals", ())) < len(page.runs)
    keys = ["summary", "comparison", *(("intervals", "paired") if compares else ())]
    case_number = {run: number for number, case in enumerate(by_case(page.runs)) for run in case}
    replay_number = {replay.run: number for number, replay in enumerate(page.replays)}
    replays = [
        player_data(each.trace, each.frames, road_layout(each), FRAME_BUDGET // len(page.replays))
        | {"driver": variant_name(each.run.result), "case": case_number.get(each.run)}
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
        failures=_failures_by_kind(page.runs) if len(sides) == 1 and len(page.runs) > 1 else {},
        tables=map(for_people, _bounded([document[key] for key in keys if document.get(key)], page.runs)),
        notes=[*document.get("notes", ()), *(NOTES if compares else ())],
        cases=case_table(page.runs),
        maps=maps_of(page.runs),
        parameters={name: (getattr(page.params, name), spec.unit) for name, spec in specs(Params).items()},
        replay_of=replay_number.get,
        replays_of=lambda runs: [replay_number[run] for run in runs if run in replay_number],
        case_name=case_name,
        explained=explained,
    )


def driven_again(runs: Sequence[Run], controller: Controller) -> list[Replay]:
    """An embedded episode depends on its case alone, so only the runs that are shown need recording."""
    plan = [PlannedRun(replace(run.case, params=replace(run.case.params, realtime=False))) for run in runs]
    replays = []
    for run, again in zip(runs, Runner(controller, frame_recorder=ReplayRecorder).drive(plan), strict=True):
        assert again.trace
        same = isclose(again.result["distance"], run.result["distance"], abs_tol=0.01)
        note = "" if same else "Driven again for this replay, the run went differently from the scored one."
        replays.append(Replay(run, again.trace, list(again.frames), note))
    return replays


def _failures_by_kind(runs: Sequence[Run]) -> dict[tuple[str, str], list[Run]]:
    """By the kind's name and its advice. The worst run comes first."""
    failed = sorted((run for run in runs if not run.result["passed"]), key=severity_rank)
    return group_by(failed, lambda run: _kind_and_advice(run.result))


def _kind_and_advice(result: RunResult) -> tuple[str, str]:
    if result["collision"]:
        return _COLLISIONS[result.get("reference_survives")]
    if (kind := result["reason"].partition(":")[0]) in _RULES:
        return kind, _RULES[kind]
    metric = result["reason"].partition(" ")[0]  # a bound that was missed is named first
    if metric in METRICS:
        return f"{metric} out of bounds", f"{metric}: {METRICS[metric]}."
    return "other failures", ""


def _verdict(runs: Sequence[Run]) -> dict[str, Any]:
    def total(key: str) -> Any:
        return sum(run.result[key] for run in runs)

    return {
        "sees": " / ".join(dict.fromkeys(run.result["sees"] for run in runs)),
        "runs": len(runs),
        "failed": len(runs) - total("passed"),
        "collisions": total("collision"),
        "km": total("distance") / 1e3,
        "worst": min(runs, key=severity_rank),
        "closest": closest_run(runs),
    }


def _bounded(tables: list[list[Row]], runs: Sequence[Run]) -> list[list[Row]]:
    """A table that is too long is replaced by a row for each controller. The CSV file has the rest."""
    short = [rows for rows in tables if len(rows) <= MAX_TABLE_ROWS]
    if len(short) == len(tables):
        return tables
    groups = group_by([run.result for run in runs], lambda result: result["controller"])
    return [summarise([*groups.values()], ["controller"]), *short]
