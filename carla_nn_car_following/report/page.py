"""The HTML pages of runs and of a graded folder. Their size is bounded, however much was driven."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..config import Params
from ..evaluation.grading import RANKING_RULE, Submission
from ..evaluation.metrics import METRICS
from ..evaluation.runs import Row, Run, RunResult
from ..evaluation.summary import NOTES, summarise, variant_name, without_gap_columns
from ..evaluation.verdict import explained
from ..support.declared import specs
from ..support.grouping import group_by
from .cases import by_case, by_side, case_name, case_table, closest_run, maps_of, severity_rank, waves_of
from .rendering import player_data, render
from .replay import road_layout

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
    replays: Mapping[Run, Run]  # for each run that is shown, worst first: the same run with its frames
    commands: Sequence[str]  # for each replay, the one that drives it again
    provenance: Mapping[str, str]
    params: Params
    document: Mapping[str, Any]  # the job's JSON, for its tables, notes, set-up and unplayed cases
    warnings: Sequence[str]


def write_page(path: Path, page: Page) -> None:
    sides, document = by_side(page.runs), page.document
    # Single runs have no intervals, so then only the summary is shown.
    compares = 0 < len(document.get("intervals", ())) < len(page.runs)
    keys = ["summary", "comparison", "perception", *(("intervals", "paired") if compares else ())]
    case_number = {run: number for number, case in enumerate(by_case(page.runs)) for run in case}
    replay_number = {run: number for number, run in enumerate(page.replays)}
    replays = [
        player_data(each.trace, each.frames, road_layout(each), FRAME_BUDGET // len(page.replays))
        | {"driver": variant_name(run.result), "case": case_number.get(run), "reason": explained(run.result)}
        for run, each in page.replays.items()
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
        tables=map(
            without_gap_columns, _bounded([document[key] for key in keys if document.get(key)], page.runs)
        ),
        notes=[*document.get("notes", ()), *(NOTES if compares else ())],
        cases=case_table(page.runs),
        maps=maps_of(page.runs),
        parameters={name: (getattr(page.params, name), spec.unit) for name, spec in specs(Params).items()},
        replay_of=replay_number.get,
        replays_of=lambda runs: [replay_number[run] for run in runs if run in replay_number],
        case_name=case_name,
        explained=explained,
    )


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


def write_ranking_page(
    path: Path, ranking: list[Row], pages: Mapping[str, Path], warnings: Sequence[str]
) -> None:
    """`pages` has each file's page of feedback."""
    relative = {name: Path(os.path.relpath(page, path.parent)) for name, page in pages.items()}
    links = {name: quote(page.as_posix(), errors="replace") for name, page in relative.items()}
    title = f"Ranking of {len(ranking)} controller {'files' if len(ranking) > 1 else 'file'}"
    render(
        path,
        "ranking.html.j2",
        warnings=warnings,
        title=title,
        rule=RANKING_RULE,
        ranking=ranking,
        links=links,
    )


def write_failure_page(path: Path, submission: Submission) -> None:
    file = submission.path.name if submission.path.suffix.lower() == ".py" else "FILE.py"
    command = shlex.join(["python", "main.py", "--mode", "run", f"--controller={file}"])
    render(path, "failure.html.j2", title=submission.name, submission=submission, command=command)
