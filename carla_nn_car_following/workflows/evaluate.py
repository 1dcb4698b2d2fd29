"""Drives each variant through the scenarios or the suites, and saves its runs as a CSV file."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from ..driving.recording import write_trace
from ..evaluation.runs import PlannedRun, Run, Runner
from ..evaluation.suites.suite import Suite, SuiteContext, check_size
from ..evaluation.summary import setup_differences
from ..report.replay import ReplayRecorder
from ..report.table import format_table
from ..scenario.format import STANDARD_SCENARIOS
from ..support.errors import InputError
from ..support.files import prepare_folder
from ..support.grouping import group_by
from .grade import grade
from .job import Job, Outcome
from .results import conclude, saving_results, summary_of, with_varied_values
from .variants import (
    Variant,
    folder_of_controllers,
    plan_scenarios,
    suites_of,
    trace_files,
    variants_of,
    without,
)

_TABLES = ("summary", "comparison")


def evaluate(job: Job) -> Outcome:
    job = _with_distribution_as_suite(job)
    if folder := folder_of_controllers(job):
        return grade(job, folder)
    if job.options.suite:
        return _evaluate_suites(job, variants_of(job, "nn"))
    if job.options.sample and not any(isinstance(each, (str, Path)) for each in job.scenarios):
        raise InputError("--sample picks among a suite's cases. Give --suite too.")
    variants = variants_of(job, "nn" if job.from_python else "classic,nn")
    runs = [run for own in _drive_and_save(job, plan_scenarios(job, variants)).values() for run in own]
    return conclude(job, variants, runs, *summary_of(job, runs))


def _with_distribution_as_suite(job: Job) -> Job:
    source = job.params.scenario
    is_standard = source.lower() in (*STANDARD_SCENARIOS, "all")
    if job.options.suite or job.scenarios or "scenario" in job.options.swept or is_standard:
        return job
    from ..openscenario.distribution import distribution_files  # the standard scenarios need no XML

    if not distribution_files(Path(source)):
        return job
    return replace(job, params=without(job.params, ["scenario"]), options=replace(job.options, suite=source))


def _drive_and_save(
    job: Job,
    plans: Mapping[Variant, Sequence[PlannedRun]],
    csv_label: Sequence[str] = (),
    finish: Callable[[Variant, Runner, list[Run]], list[Run]] = lambda variant, runner, runs: runs,
) -> dict[Variant, list[Run]]:
    """The variants of one controller are driven together, so that a sweep fills the batches.

    `csv_label` goes into the name of each controller's file. `finish` is a suite's step of that name.
    """
    # In CARLA a second drive for the page would be slow, and might differ. A suite has too many frames.
    records = job.params.uses_carla and (job.options.report or job.options.gif) and not job.options.suite
    frame_recorder, on_cluster = ReplayRecorder if records else None, bool(job.options.scheduler)
    runs = {}
    for name, namesakes in group_by(plans, lambda variant: variant.controller.name).items():
        with saving_results(job, name, *csv_label) as saved:
            for together in group_by(namesakes, lambda variant: variant.controller_key).values():
                start = len(saved)
                runner = Runner(together[0].controller, job.executor, on_cluster, frame_recorder, saved)
                driven = iter(runner.drive([planned for variant in together for planned in plans[variant]]))
                for variant in together:
                    runs[variant] = finish(variant, runner, list(islice(driven, len(plans[variant]))))
                saved[start:] = [run.result for variant in together for run in runs[variant]]  # now in order
    return {variant: runs[variant] for variant in plans}


def _evaluate_suites(job: Job, variants: Sequence[Variant]) -> Outcome:
    suites, options = suites_of(job), job.options
    for suite in suites:
        check_size(suite.size(options.sample, options.km) * (options.seeds or suite.seeds) * len(variants))
    if job.writes_to("out"):
        prepare_folder(Path(job.params.out))
    runs, parts, lines = [], [], []
    for suite in suites:
        contexts = {variant: _context(job, suite, suites, variant, len(variants)) for variant in variants}
        driven = _drive_suite(job, suite, contexts, [suite.name] if len(suites) > 1 else [])
        runs += [run for own in driven.values() for run in own]
        parts.append(part := _document(job, contexts[variants[0]], driven))
        lines += [f"\n{suite.name}: {suite.title}", "; ".join(f"{k} {v}" for k, v in part["setup"].items())]
        lines += [*(f"\n{format_table(part[table])}" for table in _TABLES if part[table]), "", *part["notes"]]
    document = parts[0]
    if len(parts) > 1:
        document = {"suite": ",".join(part["suite"] for part in parts), "suites": parts}
        for table in _TABLES:
            document[table] = [{"suite": part["suite"], **row} for part in parts for row in part[table]]
    return conclude(job, variants, runs, document, "\n".join(lines))


def _context(job: Job, suite: Suite, suites: Sequence[Suite], variant: Variant, count: int) -> SuiteContext:
    params, options = variant.params, job.options
    if not suite.takes_recordings and any(each.takes_recordings for each in suites):
        params = without(params, ["lead_trace"])  # the recordings are meant for the other suites
    amounts = options.sample, options.km, options.seeds
    return SuiteContext(
        suite, variant.controller, params, *amounts, bool(options.trace), variant.declared, count
    )


def _drive_suite(
    job: Job, suite: Suite, contexts: Mapping[Variant, SuiteContext], trace_label: Sequence[str]
) -> dict[Variant, list[Run]]:
    def files(variant: Variant, runs: Sequence[Run | PlannedRun]) -> list[str]:
        return trace_files(job, [*variant.label, *trace_label], [run.case for run in runs])

    def finish(variant: Variant, runner: Runner, runs: list[Run]) -> list[Run]:
        runs = suite.finish(contexts[variant], runner, runs)
        job.left_out.update(contexts[variant].left_out)
        for run in runs:
            run.result.update(variant.result_keys)
        if job.options.trace and not plans[variant]:  # without a plan, the file names are known only now
            for run, file in zip(runs, files(variant, runs), strict=True):
                write_trace(Path(file), run.trace)
        return runs

    plans = {}
    for variant, context in contexts.items():
        plan = suite.plan(context)
        plans[variant] = [replace(p, trace_file=f) for p, f in zip(plan, files(variant, plan), strict=True)]
    return _drive_and_save(job, plans, [suite.name], finish)


def _document(job: Job, first: SuiteContext, driven: Mapping[Variant, list[Run]]) -> dict[str, Any]:
    """One suite's part of the JSON. The set-up and the notes are those of the first variant."""
    suite, runs = first.suite, next(iter(driven.values()))
    differing = setup_differences([[run.result for run in own] for own in driven.values()])
    setup = first.describe() | {name: "varied" for name in job.options.swept if name != "controller"}
    setup |= dict.fromkeys(differing[0].keys() & setup.keys(), "differs, see the table")
    notes = [*suite.notes, *first.notes]
    for part, count in Counter(part for run in runs for part in run.result.get("not_staged", ())).items():
        notes.append(f"CARLA did not stage {part}, in {count} of {len(runs)} runs.")
    document: dict[str, Any] = {"suite": suite.name, "setup": setup, "notes": tuple(dict.fromkeys(notes))}
    document |= {"left_out": first.left_out, "summary": [], "comparison": []}
    for (variant, own), cells in zip(driven.items(), differing, strict=True):
        for table, tabulate in zip(_TABLES, (suite.summarise, suite.compare), strict=True):
            rows = [{"sees": variant.controller.sees, **cells, **row} for row in tabulate(own)]
            document[table] += with_varied_values(job, own[0].result, rows) if rows else []
    return document
