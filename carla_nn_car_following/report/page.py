"""The HTML pages of runs and of a graded folder. Their size is bounded, however much was driven."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from ..config import Params
from ..driving.recording import Trace
from ..evaluation.grading import RANKING_RULE, Submission
from ..evaluation.runs import Row, Run
from ..evaluation.summary import NOTES, summarise, without_gap_columns
from ..signals import GAP_OFFSET
from ..support.declared import specs
from ..support.grouping import group_by
from .cases import by_case, by_side, case_table, closest_run, maps_of, severity_rank, waves_of
from .failures import cause_of, evidence_of, kind_and_advice, sentence
from .names import names_of
from .overlay import overlay_of
from .rendering import CLOSEST, marks_of, player_data, render
from .replay import road_layout

MAX_TABLE_ROWS = 200
# The tables of a job's document, with their titles and notes.
_TABLES = {
    "summary": ("", ()),
    "comparison": ("Further figures", ()),
    "perception": ("How well the lead was found", ()),
    "intervals": ("Means and their uncertainty", NOTES[:-1]),
    "paired": ("Paired differences", NOTES[-1:]),
}


@dataclass(frozen=True)
class Feedback:
    """What a page for one student has in addition to a usual report."""

    name: str
    rank: str = ""
    ranking: str = ""  # the link back to the class's ranking, if there is one


@dataclass(frozen=True)
class Page:
    title: str
    runs: Sequence[Run]
    replays: Mapping[Run, Run]  # for each run that is shown, worst first: the same run with its frames
    command: Callable[[Run], str]  # gives the command that drives a run again
    provenance: Mapping[str, str]
    params: Params
    document: Mapping[str, Any]  # the job's JSON, for its tables, notes, set-up and unplayed cases
    warnings: Sequence[str]
    feedback: Feedback | None = None


def write_page(path: Path, page: Page) -> None:
    sides, names = by_side(page.runs), names_of(page.runs)
    number_of = {run: number for number, run in enumerate(page.replays)}
    shown = [[run for run in case if run in page.replays] for case in by_case(page.runs)]
    partners = {run: case for case in shown for run in case}
    failed = sorted((run for run in page.runs if not run.result["passed"]), key=severity_rank)
    render(
        path,
        "page.html.j2",
        [_replay_data(page, run, partners[run], number_of) for run in page.replays],
        waves_of(page.runs),
        page.warnings,
        page=page,
        title=page.feedback.name if page.feedback else page.title,
        feedback=page.feedback,
        names=names,
        verdicts={name: _verdict(runs) for name, runs in sides.items()},
        failures=group_by(failed, kind_and_advice) if len(sides) == 1 else {},
        tables=_tables(page),
        settings=_settings(page),
        cases=case_table(page.runs, page.replays),
        maps=maps_of(page.runs),
        parameters={name: (getattr(page.params, name), spec.unit) for name, spec in specs(Params).items()},
        replay_of=number_of.get,
        replays_of=lambda runs: [number_of[run] for run in runs if run in number_of],
        closest_mark=CLOSEST,
        cause_of=cause_of,
        evidence_of=evidence_of,
    )


def _replay_data(page: Page, run: Run, case: Sequence[Run], number_of: Mapping[Run, int]) -> dict[str, Any]:
    """`case` has the runs of this run's case that have a replay."""
    recorded = page.replays[run]
    trace = recorded.trace | _real_follower(recorded)
    return player_data(trace, recorded.frames, road_layout(recorded), marks_of(trace), len(page.replays)) | {
        "label": names_of(case)[run],
        "cause": cause_of(run),
        "overlays": {
            number_of[other]: overlay_of(recorded, page.replays[other]) for other in case if other is not run
        },
    }


def _real_follower(run: Run) -> Trace:
    if not (real := run.case.scenario.real_follower):
        return {}
    signals = {"gap_real": real.clearance + GAP_OFFSET, "v_real": real.speed}
    return {name: np.interp(run.trace["t"], real.t, values, right=np.nan) for name, values in signals.items()}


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
        "names": names_of(runs),
    }


def _tables(page: Page) -> list[tuple[str, list[Row], Sequence[str]]]:
    """Each table with its title and its notes. A table that is too long is replaced by a short summary."""
    document = page.document
    # Single runs have no intervals, so then only the summary is shown.
    compares = 0 < len(document.get("intervals", ())) < len(page.runs)
    keys = [key for key, (_, notes) in _TABLES.items() if document.get(key) and (compares or not notes)]
    tables = {key: document[key] for key in keys if len(document[key]) <= MAX_TABLE_ROWS}
    if len(tables) < len(keys):
        groups = group_by([run.result for run in page.runs], lambda result: result["controller"])
        tables = {"summary": summarise([*groups.values()], ["controller"])} | tables
    titled = [(_TABLES[key][0], rows, _TABLES[key][1]) for key, rows in tables.items()]
    # Each suite has its own columns and rules, so it gets its own table.
    if "suites" in document and tables.get("summary") is document["summary"]:
        titled[:1] = [(part["suite"], part["summary"], part["notes"]) for part in document["suites"]]
    return [(title, without_gap_columns(rows), notes) for title, rows, notes in titled]


def _settings(page: Page) -> dict[str, str]:
    """The description of each parameter that the set-up lists, or in which the runs differ."""
    first, known = page.runs[0].result, specs(Params)
    names = [*page.document.get("setup", ()), *first.get("varied", ())]
    names += [
        key
        for key, value in first["setup"].items()
        if any(run.result["setup"].get(key, value) != value for run in page.runs)
    ]
    return {
        name + f" ({known[name].unit})" * bool(known[name].unit): sentence(known[name].help)
        for name in names
        if name in known
    }


def link(source: Path, target: Path) -> str:
    """From one page to another. It still works when both are moved together."""
    return quote(Path(os.path.relpath(target, source.parent)).as_posix(), errors="replace")


def write_ranking_page(
    path: Path, ranking: list[Row], pages: Mapping[str, Path], warnings: Sequence[str]
) -> None:
    """`pages` has each file's page of feedback."""
    title = f"Ranking of {len(ranking)} controller {'files' if len(ranking) > 1 else 'file'}"
    render(
        path,
        "ranking.html.j2",
        warnings=warnings,
        title=title,
        rule=RANKING_RULE,
        ranking=ranking,
        links={name: link(path, page) for name, page in pages.items()},
    )


def write_failure_page(path: Path, submission: Submission, feedback: Feedback, command: str) -> None:
    """`command` tests the file as it was graded. It is empty for a file that is not Python."""
    render(
        path,
        "failure.html.j2",
        title=feedback.name,
        feedback=feedback,
        submission=submission,
        command=command,
    )
