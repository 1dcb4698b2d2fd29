"""What scene, run and eval do with their runs: the summary, the warnings, the files and the verdict."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..car.radar import radar_of
from ..evaluation.runs import Result, Run, write_results
from ..evaluation.summary import for_people, summarise
from ..evaluation.verdict import explained
from ..report.table import printable
from ..scenario.case import Case
from ..signals import GAP_OFFSET
from ..support.files import prepare_folder
from ..support.grouping import group_by
from .comparing import compared, printed, write_figures
from .job import Job, Outcome
from .names import file_name, labelled, labels
from .reproduce import replay_command
from .variants import Variant, swept_names

if TYPE_CHECKING:
    from ..report.replay import Replay

MAX_LISTED = 10  # variants that failed, and failures of each

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Driven:
    """One variant's runs, in the scenarios or in one suite."""

    variant: Variant
    runs: list[Run]


def trace_paths(
    job: Job, variants: Sequence[Variant], cases: Sequence[Sequence[Case]], suite: Sequence[str] = ()
) -> Sequence[Sequence[Path | None]]:
    """For each variant, where --trace puts each case."""
    if not job.options.trace:
        return [[None] * len(own) for own in cases]
    paths = [
        [labelled(Path(job.options.trace), [*variant.label, *suite, *label]) for label in labels(own)]
        for variant, own in zip(variants, cases, strict=True)
    ]
    for path in chain(*paths):
        job.keeper.before_writing(path)
    return paths


@contextmanager
def saving_runs(job: Job, *names: str) -> Iterator[list[Run]]:
    """The runs that the block lists go to a CSV file; if it is cut short, to another beside that one."""
    runs: list[Run] = []
    if not job.fills("data_dir"):
        yield runs
        return
    table = Path(job.params.data_dir) / f"{file_name('eval', *names)}.csv"
    prepare_folder(table.parent)
    try:
        yield runs
    except BaseException:
        table = table.with_suffix(".partial.csv")
        raise
    finally:
        if runs:
            write_results(job.writing(table), [run.result for run in runs])


def with_values(job: Job, variant: Variant, rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows of a table, with a column for each name that varies. As text, so that no value is rounded."""
    figures = {heading for row in rows for heading, value in row.items() if not isinstance(value, str)}
    values = {
        name + " (varied)" * (name in figures): "auto" if value is None else str(value)
        for name, value in variant.varied.items()
        if name in swept_names(job)
    }
    return [{"controller": variant.controller.name, **values, **row} for row in rows]


def summary_of(job: Job, driven: Sequence[Driven]) -> tuple[dict[str, Any], str]:
    """The document and the text for runs of scenarios."""
    by = ("controller", "scenario", "weather") if job.options.weather_all else ("controller", "scenario")
    groups = [
        (each.variant, group)
        for each in driven
        for group in group_by([run.result for run in each.runs], itemgetter(*by)).values()
    ]
    rows = summarise([group for _, group in groups], by)
    summary = [with_values(job, variant, [row])[0] for (variant, _), row in zip(groups, rows, strict=True)]
    lines = [f"\nbackend: {job.params.backend_name}", printed(for_people(summary))]
    if job.options.weather_all:
        lines.append(
            "Weather changes CARLA's picture only: not the radar, and not the tyres (see --friction)."
        )
    return {"summary": summary}, "\n".join(lines)


def verdict(results: Sequence[Result], left_out: int = 0) -> str:
    """One plain line. `left_out` counts the cases that could not be played."""
    failed = [result for result in results if not result["passed"]]
    if left_out:
        passed = f"{len(results) - len(failed):,} of {len(results):,} runs passed"
        return f"FAILED: {left_out:,} of the cases could not be played, and {passed}"
    if len(results) == 1 and failed:
        return f"FAILED: {failed[0]['reason']}"
    if failed:
        collisions = sum(result["collision"] for result in results)
        return f"FAILED: {len(failed)} of {len(results)} runs, {collisions or 'none'} of them by a collision"
    clearances = [result["min_clearance"] for result in results if result["min_clearance"] is not None]
    closest = f"least clearance {min(clearances):.2f} m" if clearances else "no vehicle was in our path"
    return f"PASSED: {f'all {len(results)} runs, ' * (len(results) > 1)}no collision, {closest}"


def concluded(
    job: Job, driven: Sequence[Driven], document: dict[str, Any], text: str, recorded: Sequence[Replay] = ()
) -> Outcome:
    """Write the files that the options ask for. The text goes on with comparison, failures and verdict."""
    runs = [run for each in driven for run in each.runs]
    results = [run.result for run in runs]
    _warn(driven)
    _warn_of_idle_values(job, driven)
    failures = _failures(job, driven) if job.options.mode == "eval" else []
    tables, comparison = compared(job, results, several=len(driven) > 1)
    document = {"runs": results, **document, **tables, "left_out": job.left_out}
    write_figures(job, results)
    if job.options.report or job.options.gif:
        from .pages import write_pages  # only here: it takes long to import

        write_pages(job, driven, document, recorded)
    lines = [text + comparison, *failures, *not_played(job.left_out), "", verdict(results, len(job.left_out))]
    passed = all(result["passed"] for result in results) and not job.left_out
    return Outcome(document, "\n".join(lines), passed, runs)


def not_played(left_out: Mapping[str, str]) -> list[str]:
    lines = [
        f"NOT PLAYED {printable(name)}: {reason}" for name, reason in islice(left_out.items(), MAX_LISTED)
    ]
    if len(left_out) > MAX_LISTED:
        lines.append(
            f"{len(left_out) - MAX_LISTED:,} more were not played; --json lists all, under left_out."
        )
    return ["", *lines] if lines else []


def _failures(job: Job, driven: Sequence[Driven]) -> list[str]:
    """A few of each variant, with the commands that replay them."""
    failing = [each for each in driven if not all(run.result["passed"] for run in each.runs)]
    lines = []
    for each in failing[:MAX_LISTED]:
        failures = _in_turns([run for run in each.runs if not run.result["passed"]])
        suite, count = each.runs[0].result.get("suite"), len(each.runs)
        more = f"; {MAX_LISTED} of the {len(failures)} failures follow" * (len(failures) > MAX_LISTED)
        title = each.variant.title + (f" in {suite}" if suite else "")
        lines.append(f"\n{title}: {count - len(failures)} of {count} passed{more}")
        for run in failures[:MAX_LISTED]:
            result = run.result
            seed = result.get("suite_seed", result["seed"])
            lines.append(f"FAILED {printable(result['scenario'])}, seed {seed}: {explained(result)}")
            if job.fills("out"):
                result["replay"] = replay_command(job, each.variant, run)
                lines.append(f"  {result['replay']}")
    if len(failing) > MAX_LISTED:
        lines.append(f"\n{len(failing) - MAX_LISTED} more variants failed; --json gives each reason.")
    return lines


def _in_turns(failures: Sequence[Run]) -> list[Run]:
    """One of each group in turn, with avoidable collisions first, and then the other collisions."""
    ranked = sorted(failures, key=lambda run: (not run.result.get("avoidable"), not run.result["collision"]))
    groups = group_by(ranked, lambda run: run.result.get("group", run.result["scenario"]))
    return [run for run in chain(*zip_longest(*groups.values())) if run]


def _warn(driven: Sequence[Driven]) -> None:
    clipped: dict[str, list[float]] = {}
    beyond: dict[str, tuple[float, float]] = {}
    for each in driven:
        controller = each.variant.controller
        for run in each.runs:
            clipped.setdefault(controller.name, []).append(run.result["clipped_share"] or 0.0)
            params = controller.adjusted(run.case.params)
            speed = max(run.case.scenario.ego.speed, run.result["mean_v_ego"])
            wanted = params.d0 - GAP_OFFSET + params.headway * speed
            reach = radar_of(params).reach
            if controller.uses_radar and wanted > reach:
                beyond.setdefault(controller.name, (wanted, reach))
    for name, shares in clipped.items():
        if count := sum(share > 0 for share in shares):
            log.warning(
                "%s: inputs were clipped to the trained range in %d of %d runs, in up to %.1f%% of ticks.",
                *(name, count, len(shares), 100 * max(shares)),
            )
    for name, (wanted, reach) in beyond.items():
        log.warning(
            "%s: the desired gap leaves %.0f m of clearance, beyond the radar's reach of %.0f m. "
            "Give a shorter --headway, or a radar with more range.",
            *(name, wanted, reach),
        )


def _warn_of_idle_values(job: Job, driven: Sequence[Driven]) -> None:
    """Warn if a varied setting changes no result. Usually the controller does not use that setting."""
    figures = itemgetter("distance", "min_clearance", "gap_rmse")
    for name in swept_names(job):
        outcomes: dict[object, list[Any]] = {}
        for each in driven:
            outcomes.setdefault(each.variant.varied[name], []).extend(
                figures(run.result) for run in each.runs
            )
        first, *others = outcomes.values()
        if others and all(other == first for other in others):
            log.warning("every value of %s gave the same runs. Check that this set-up uses it.", name)
