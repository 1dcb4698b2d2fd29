"""Drives each variant through the scenarios or the suites, and saves its runs as a CSV file."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ..driving.recording import write_trace
from ..evaluation.columns import chosen_metrics, combined, perception_metrics
from ..evaluation.runs import PlannedRun, Row, Run, Runner
from ..evaluation.suites.suite import Suite, SuiteContext, check_size, grouped
from ..evaluation.summary import setup_differences
from ..report.replay import ReplayRecorder
from ..scenario.format import STANDARD_SCENARIOS
from ..support.errors import InputError
from ..support.files import prepare_folder
from ..support.grouping import group_by
from ..support.terminal import listed
from .grade import grade
from .job import Job, Outcome
from .results import conclude, plots_over_time, printed_table, saving_results, summary_of, with_varied_values
from .variants import (
    Variant,
    chosen_case,
    folder_of_controllers,
    plan_scenarios,
    suites_of,
    trace_files,
    variants_of,
    without,
)

_TABLES = ("summary", "comparison", "perception")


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


def _fits_one_plot(job: Job, plan: Sequence[PlannedRun]) -> bool:
    """One run, or one run for each follower of one recording."""
    is_recording = Path(job.params.lead_trace).is_file()
    return len(plan) == (len({each.case.scenario.name for each in plan}) if is_recording else 1)


def _drive_and_save(
    job: Job,
    plans: Mapping[Variant, Sequence[PlannedRun]],
    csv_label: Sequence[str] = (),
    finish: Callable[[Variant, Runner, list[Run]], list[Run]] = lambda variant, runner, runs: runs,
) -> dict[Variant, list[Run]]:
    """Variants are driven together where they can be, so that a sweep or a list of nets fills the batches.

    `csv_label` goes into the name of each controller's file. `finish` is a suite's step of that name.
    """
    # In CARLA a second drive for the page would be slow, and might differ. A suite has too many frames.
    records = job.params.uses_carla and (job.options.report or job.options.gif) and not job.options.suite
    frame_recorder, on_cluster = ReplayRecorder if records else None, bool(job.options.scheduler)
    keep_traces, runs = plots_over_time(job) and all(_fits_one_plot(job, plan) for plan in plans.values()), {}
    for family in _families([*plans]):
        with saving_results(job, *csv_label) as saved:
            for together in group_by(family, lambda variant: variant.controller.batch_key).values():
                start = len(saved)
                runner = Runner(together[0].controller, job.executor, on_cluster, frame_recorder, saved)
                plan = [replace(each, controller=v.controller) for v in together for each in plans[v]]
                driven = iter(runner.drive(plan, keep_traces))
                for variant in together:
                    own = list(islice(driven, len(plans[variant])))
                    runs[variant] = finish(variant, replace(runner, controller=variant.controller), own)
                saved[start:] = [run.result for variant in together for run in runs[variant]]  # now in order
    return {variant: runs[variant] for variant in plans}


def _families(variants: Sequence[Variant]) -> list[list[Variant]]:
    """The variants whose results are saved at once: those with one name, and those that may share batches."""
    keys = {variant.controller.name: variant.controller.batch_key for variant in variants}
    return list(group_by(variants, lambda variant: keys[variant.controller.name]).values())


def _evaluate_suites(job: Job, variants: Sequence[Variant]) -> Outcome:
    suites, options = suites_of(job), job.options
    for suite in suites:
        check_size(suite.size(options.sample, options.km) * (options.seeds or suite.seeds) * len(variants))
    if job.writes_to("out"):
        prepare_folder(Path(job.params.out))
    runs, parts, lines = [], [], []
    for suite in suites:
        contexts = _contexts(job, suite, suites, variants)
        driven = _drive_suite(job, suite, contexts, [suite.name] if len(suites) > 1 else [])
        runs += [run for own in driven.values() for run in own]
        parts.append(part := _document(job, contexts[variants[0]], driven))
        setup = listed("Set-up", [f"{key} {value}" for key, value in part["setup"].items()])
        lines += [f"\n{suite.name}: {suite.title}", setup]
        results = [run.result for own in driven.values() for run in own]
        summary, *others = (part[table] for table in _TABLES)
        others = [[row | {"sees": None} for row in rows] for rows in others]  # the summary has said it
        lines += [f"\n{printed_table(job, results, rows)}" for rows in (summary, *others) if rows]
        lines += ["", *part["notes"]]
    document = parts[0]
    if len(parts) > 1:
        document = {"suite": ",".join(part["suite"] for part in parts), "suites": parts}
        for table in _TABLES:
            document[table] = [{"suite": part["suite"], **row} for part in parts for row in part[table]]
    return conclude(job, variants, runs, document, "\n".join(lines))


def _contexts(
    job: Job, suite: Suite, suites: Sequence[Suite], variants: Sequence[Variant]
) -> dict[Variant, SuiteContext]:
    options, contexts = job.options, {}
    amounts = options.sample, options.km, options.seeds
    keep_traces = bool(options.trace) or (plots_over_time(job) and Path(job.params.lead_trace).is_file())
    cache: dict[Any, Any] = {}
    for variant in variants:
        params = variant.params
        if not suite.takes_recordings and any(each.takes_recordings for each in suites):
            params = without(params, ["lead_trace"])  # the recordings are meant for the other suites
        contexts[variant] = SuiteContext(
            suite, variant.controller, params, *amounts, keep_traces, variant.declared, len(variants), cache
        )
    return contexts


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
        plan = chosen_case(job, suite.plan(context))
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
    document |= {"left_out": first.left_out} | {table: [] for table in _TABLES}
    chosen = chosen_metrics(job.options.columns)
    summarise = partial(_chosen_summary, chosen) if chosen else suite.summarise
    of_perception = (
        [] if chosen else perception_metrics([run.result for own in driven.values() for run in own])
    )
    for (variant, own), cells in zip(driven.items(), differing, strict=True):
        for table, tabulate in (("summary", summarise), ("comparison", suite.compare)):
            rows = [{"sees": variant.controller.sees, **cells, **row} for row in tabulate(own)]
            document[table] += with_varied_values(job, own[0].result, rows) if rows else []
        if of_perception:
            row = {
                "sees": variant.controller.sees,
                **cells,
                **combined([run.result for run in own], of_perception),
            }
            document["perception"] += with_varied_values(job, own[0].result, [row])
    return document


def _chosen_summary(metrics: Sequence[str], runs: Sequence[Run]) -> list[Row]:
    groups = grouped(runs)
    return [
        {"test": name, **combined([run.result for run in group], metrics)}
        for name, group in ((groups if len(groups) > 1 else {}) | {"all": runs}).items()
    ]
