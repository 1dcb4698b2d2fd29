"""What scene, run and eval do with their runs: the summary, the warnings, the files and the verdict."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from ..car.radar import radar_of
from ..evaluation.columns import chosen_metrics, heading_of, perception_metrics, unused_metrics
from ..evaluation.runs import Row, Run, RunResult, user_seed, write_results
from ..evaluation.summary import (
    NOTES,
    intervals,
    paired,
    summarise,
    variant_name,
    varied_texts,
    without_gap_columns,
)
from ..evaluation.verdict import explained
from ..report.cases import mixed_by_test
from ..report.console import console_table
from ..report.junit import write_junit
from ..report.run_text import run_list, verdict_line
from ..report.table import printable, write_table
from ..signals import GAP_OFFSET
from ..support.files import file_name, prepare_folder
from ..support.grouping import group_by
from .job import Job, Outcome
from .pages import write_pages
from .reproduce import replay_command
from .variants import Variant, case_name

MAX_LISTED = 10  # variants that failed, and failures of each
MAX_PRINTED_ROWS = 200
# The console leaves these columns out, in this order, where a table would otherwise have to be split.
_MINOR = (
    *("collision rate", "limits", "supervisor", "v_rel RMSE m/s", "gap RMSE m", "speed m/s"),
    *("mean max decel m/s2", "max decel m/s2", "reference survives", "jerk m/s3"),
    *("gap error m", "least TTC s"),
)
_BRACKETS = re.compile(r"\d \[-?\d")  # a printed interval
# Each of these says nearly the same as another column. It is minor if the table has that other column.
_SECOND_FORM_OF = {"pass rate": "passed", "mean min clearance m": "min clearance m"}
_IN_A_SUITES_SUMMARY = ("sees", "runs", "collisions", "reference survives")

log = logging.getLogger(__name__)


def conclude(
    job: Job, variants: Sequence[Variant], runs: Sequence[Run], document: dict[str, Any], text: str
) -> Outcome:
    """Write the files that the options ask for. Add the comparison, failures and verdict to the text."""
    results, by_name = [run.result for run in runs], {variant.name: variant for variant in variants}
    groups = group_by(runs, lambda run: (run.result.get("suite"), variant_name(run.result)))
    _warn_of_limits(by_name, runs)
    _warn_of_unused_values(job, results)
    failures = _failures(job, by_name, groups) if job.options.mode == "eval" else []
    tables = _comparison(job, results) if len(groups) > 1 or job.options.table else {}
    document = {"runs": results, **document, **tables, "left_out": job.left_out}
    write_junit_and_plot(job, runs, errors={})
    if job.options.report or job.options.gif:
        write_pages(job, by_name, runs, document)
    verdict = verdict_line(results, len(job.left_out))
    passed = all(result["passed"] for result in results) and not job.left_out
    parts = [text, *_comparison_text(job, results, tables)]
    if _BRACKETS.search("".join(parts)):
        parts.append("\n".join(NOTES if tables.get("paired") else NOTES[:-1]))
    lines = ["\n\n".join(parts), *failures, *not_played(job.left_out), "", verdict]
    return Outcome(document, "\n".join(lines), passed, runs)


@contextmanager
def saving_results(job: Job, *label: str, folder: str = "") -> Iterator[list[RunResult]]:
    """The results that the block adds go to a CSV file for each controller, or to one for a graded `folder`.

    If the block is cut short, they go to NAME.partial.csv. One --case does not replace a whole job's file.
    """
    results: list[RunResult] = []
    if not job.writes_to("data_dir"):
        yield results
        return
    prepare_folder(data_dir := Path(job.params.data_dir))
    label, ending = (*label, *filter(None, [job.options.case])), ".partial.csv"
    try:
        yield results
        ending = ".csv"
    finally:
        for name, own in group_by(results, lambda result: folder or result["controller"]).items():
            write_results(job.writing(data_dir / (file_name("eval", name, *label) + ending)), own)


def with_varied_values(job: Job, result: RunResult, rows: Sequence[Row]) -> list[Row]:
    """The rows of the variant that gave this result, with its controller and the values that vary."""
    figures = {heading for row in rows for heading, value in row.items() if not isinstance(value, str)}
    values = {
        f"{name} (varied)" if name in figures else name: text
        for name, text in varied_texts(result).items()
        if name in job.options.swept
    }
    return [{"controller": result["controller"], **values, **row} for row in rows]


def summary_of(job: Job, runs: Sequence[Run]) -> tuple[dict[str, Any], str]:
    """The document and the text for runs of scenarios."""
    by = ("controller", "scenario", "weather") if job.options.weather_all else ("controller", "scenario")
    results = [run.result for run in runs]
    groups = list(group_by(results, lambda result: (variant_name(result), itemgetter(*by)(result))).values())
    chosen = chosen_metrics(job.options.columns)
    rows = zip(groups, summarise(groups, by, chosen), strict=True)
    summary = [with_varied_values(job, group[0], [row])[0] for group, row in rows]
    if len(results) == 1:
        lines = [run_list(results[0], chosen)]
    else:  # a row gets its intervals in place, so that no second table repeats the variants
        shown = summary if chosen else without_gap_columns(summary)
        shown = [
            row | _with_brackets(group, chosen) if number < MAX_PRINTED_ROWS else row
            for number, (row, group) in enumerate(zip(shown, groups, strict=True))
        ]
        lines = [f"backend: {job.params.backend_name}", printed_table(job, results, shown)]
    if job.options.weather_all:
        lines.append(
            "The weather changes only CARLA's picture. It changes neither the radar nor the tyres' grip."
        )
    return {"summary": summary}, "\n" + "\n\n".join(lines)


def _with_brackets(group: Sequence[RunResult], chosen: Sequence[str]) -> Row:
    """The figures of these runs that have an interval."""
    (row,) = intervals(group, chosen) if len(group) > 1 else [{}]
    return {key: value for key, value in row.items() if isinstance(value, tuple)}


def printed_table(job: Job, results: Sequence[RunResult], rows: Sequence[Row]) -> str:
    """A wide table may lose its minor columns.

    A column always stays if the user chose it, if it holds a setting, or if it compares perceptions.
    """
    wanted = {*map(heading_of, perception_metrics(results))}
    second_forms = [key for key, first in _SECOND_FORM_OF.items() if first in rows[0]]
    wanted |= {key for key, value in rows[0].items() if job.options.columns or isinstance(value, str)}
    minor = [key for key in (*second_forms, *_MINOR) if key not in wanted]
    hidden = len(rows) - MAX_PRINTED_ROWS
    more = f"\n{hidden:,} more rows are not printed. --table and --json give all." if hidden > 0 else ""
    unused = dict.fromkeys({*map(heading_of, unused_metrics(results))} - wanted)
    return console_table([row | unused for row in rows[:MAX_PRINTED_ROWS]], minor) + more


def not_played(left_out: Mapping[str, str]) -> list[str]:
    lines = [
        f"NOT PLAYED {printable(name)}: {reason}" for name, reason in islice(left_out.items(), MAX_LISTED)
    ]
    if len(left_out) > MAX_LISTED:
        lines.append(
            f"{len(left_out) - MAX_LISTED:,} more cases were not played. --json lists all, under left_out."
        )
    return ["", *lines] if lines else []


def plots_over_time(job: Job) -> bool:
    """Whether --plot draws time series, provided that each controller has one run of the same scenario."""
    options = job.options
    return bool(options.plot) and not options.metric and not {*options.swept} - {"controller"}


def write_junit_and_plot(job: Job, runs: Sequence[Run], errors: Mapping[str, str]) -> None:
    """`errors` holds why controllers could not be driven."""
    results = [run.result for run in runs]
    if job.options.junit:
        write_junit(job.writing(job.options.junit), results, errors, job.left_out, job.warnings)
    if not (job.options.plot and runs):
        return
    from ..report.sweep import write_plot  # only here: they take long to import
    from ..report.time_series import write_time_series

    one_each = len({(variant_name(result), result["scenario"]) for result in results}) == len(runs)
    sources = {result["recording" if "real_follower" in result else "scenario"] for result in results}
    if plots_over_time(job) and one_each and len(sources) == 1 and all(run.trace for run in runs):
        write_time_series(job.writing(job.options.plot), runs)
    else:
        write_plot(job.writing(job.options.plot), results, job.options.metric)


def _comparison(job: Job, results: Sequence[RunResult]) -> dict[str, list[Row]]:
    """The document's tables of all variants. It also writes the file of --table."""
    chosen = chosen_metrics(job.options.columns)
    tables = {"intervals": intervals(results, chosen), "paired": paired(results, chosen)}
    notes = NOTES if tables["paired"] else NOTES[:-1]
    if job.options.table:
        where = f"Backend: {job.params.backend_name}."
        write_table(job.writing(job.options.table), list(tables.values()), [where, *notes])
    return tables


def _comparison_text(job: Job, results: Sequence[RunResult], tables: Mapping[str, list[Row]]) -> list[str]:
    """What the summary has not shown yet. That of scenarios holds the intervals, but a suite's does not."""
    means = [
        {key: value for key, value in row.items() if key not in _IN_A_SUITES_SUMMARY}
        for row in tables.get("intervals", ())
        if "suite" in row
    ]
    titled = {"Means over the cases": means, "Paired differences": tables.get("paired", [])}
    if len(results) == len(tables.get("intervals", results)):  # single runs have no intervals
        return []
    return [f"{title}:\n\n{printed_table(job, results, rows)}" for title, rows in titled.items() if rows]


def _failures(job: Job, variants: Mapping[str, Variant], groups: Mapping[Any, list[Run]]) -> list[str]:
    """A few failures of each suite and variant, with the commands that replay them."""
    failing = [key for key, runs in groups.items() if not all(run.result["passed"] for run in runs)]
    lines = []
    for suite, name in failing[:MAX_LISTED]:
        variant, runs = variants[name], groups[suite, name]
        failures = [run for run in runs if not run.result["passed"]]
        failures.sort(key=lambda run: (not run.result.get("avoidable"), not run.result["collision"]))
        more = f". {MAX_LISTED} of the {len(failures)} failures follow." if len(failures) > MAX_LISTED else ""
        title = f"{variant.title} in {suite}" if suite else variant.title
        lines.append(f"\n{title}: {len(runs) - len(failures)} of {len(runs)} runs passed{more}")
        for run in mixed_by_test(failures)[:MAX_LISTED]:
            result = run.result
            case = case_name(printable(result["scenario"]), user_seed(result))
            lines.append(f"\nFAILED {case}: {explained(result)}.")
            if job.writes_to("out"):
                result["replay"] = replay_command(job, variant, run)
                lines.append(f"  {result['replay']}")
    if len(failing) > MAX_LISTED:
        lines.append(f"\n{len(failing) - MAX_LISTED} more variants failed. --json gives each reason.")
    return lines


def _warn_of_limits(variants: Mapping[str, Variant], runs: Sequence[Run]) -> None:
    """Warn if a net's inputs left its trained range, or if the desired gap is beyond the radar's reach."""
    for name, own in group_by(runs, lambda run: run.result["controller"]).items():
        if clipped := [share for run in own if (share := run.result["clipped_share"])]:
            log.warning(
                "%s: inputs were clipped to the trained range in %d of %d runs, in up to %.1f%% of ticks.",
                *(name, len(clipped), len(own), 100 * max(clipped)),
            )
        for run in own:
            controller = variants[variant_name(run.result)].controller
            params = controller.adjusted(run.case.params)
            speed = max(run.case.scenario.ego.speed, run.result["mean_v_ego"])
            wanted, reach = params.d0 - GAP_OFFSET + params.headway * speed, radar_of(params).reach
            if controller.uses_radar and wanted > reach:
                log.warning(
                    "%s: the desired gap leaves %.0f m of clearance, beyond the radar's reach of %.0f m. "
                    "Give a shorter --headway, or a radar with more range.",
                    *(name, wanted, reach),
                )
                break


def _warn_of_unused_values(job: Job, results: Sequence[RunResult]) -> None:
    """Warn if a varied setting changes no result. Usually the controller does not use that setting."""
    figures = itemgetter("distance", "min_clearance", "gap_rmse")
    for name in job.options.swept:
        by_value: dict[object, list[Any]] = {}
        for result in results:
            by_value.setdefault(result["varied"][name], []).append(figures(result))
        if len(by_value) > 1 and len({*map(tuple, by_value.values())}) == 1:
            log.warning("every value of %s gave the same runs. Check that this set-up uses it.", name)
