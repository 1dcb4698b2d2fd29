"""--report and --gif, for scene, run and eval alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..evaluation.comparison import NOTES
from ..evaluation.runs import Run
from ..evaluation.suites import load_suite
from ..evaluation.suites.suite import grouped
from ..report.page import Page, write_page
from ..report.provenance import provenance
from ..report.replay import Replay
from ..report.worst import badness, driven_again, worst_runs
from ..support.grouping import group_by
from .job import Job
from .reproduce import replay_command
from .results import Driven
from .suites import suite_names


def write_pages(
    job: Job, driven: Sequence[Driven], document: dict[str, Any], recorded: Sequence[Replay]
) -> None:
    """The tables are those in the `document`. Runs that are shown but not `recorded` are driven again."""
    options, runs = job.options, [run for each in driven for run in each.runs]
    variant_of = {id(run): each.variant for each in driven for run in each.runs}
    suites = [load_suite(name) for name in suite_names(job)] if options.suite else []
    worst = worst_runs(runs) if options.report else [min(runs, key=badness)]
    replays = {id(replay.run.result): replay for replay in recorded}
    missing = [run for run in worst if id(run.result) not in replays]
    for own in group_by(missing, lambda run: id(variant_of[id(run)].controller)).values():
        again = driven_again(own, variant_of[id(own[0])].controller)
        replays |= {id(replay.run.result): replay for replay in again}
    shown = [replace(replays[id(run.result)], run=run) for run in worst]

    if options.report:
        page = Page(
            "; ".join(suite.title for suite in suites) or _title(runs),
            runs,
            shown,
            [replay_command(job, variant_of[id(run)], run) for run in worst],
            provenance({each.variant.title: each.variant.controller for each in driven}, runs),
            job.params.defaulting(suites[0].setup) if len(suites) == 1 else job.params,
            [document.get(key, ()) for key in ("summary", "comparison", *_compared(document))],
            [*document.get("notes", ()), *(NOTES if _compared(document) else ())],
            document.get("setup", {}),
            document.get("headline", ""),
            job.warnings,
            document["left_out"],
        )
        write_page(job.writing(options.report), page)
    if options.gif:
        from ..report.gif import write_gif  # only here: matplotlib takes long to import

        write_gif(job.writing(options.gif), shown[0])


def _compared(document: dict[str, Any]) -> tuple[str, ...]:
    """Single runs have no intervals, so the summary says it all."""
    return ("intervals", "paired") if 0 < len(document.get("intervals", ())) < len(document["runs"]) else ()


def _title(runs: Sequence[Run]) -> str:
    controllers, scenarios = (list(grouped(runs, key)) for key in ("controller", "scenario"))
    where = scenarios[0] if len(scenarios) == 1 else f"{len(scenarios)} scenarios"
    return f"{', '.join(controllers)} in {where}"
