"""Many runs for each controller, a table, and a CSV file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..driving.controllers import Controller
from ..driving.recording import trace_writer, write_trace
from ..evaluation import runs
from ..evaluation.runs import Result, Run
from ..report.replay import Replay, record
from ..scenario.case import Case, batches
from ..scenario.format import STANDARD
from ..support.errors import InputError
from ..support.grouping import group_by
from .grade import grade
from .job import Job, Outcome
from .results import Driven, concluded, saving_runs, summary_of, trace_paths
from .suites import evaluate_suites
from .variants import Variant, cases_of, folder_of_controllers, swept_names, variants_of, without


class _Planned(NamedTuple):
    variant: Variant
    case: Case
    trace: Path | None


def evaluate(job: Job) -> Outcome:
    job = _with_distribution_as_suite(job)
    if folder := folder_of_controllers(job):
        return grade(job, folder)
    if job.options.suite:
        return evaluate_suites(job, variants_of(job, "nn"))
    if job.options.sample and not any(isinstance(each, (str, Path)) for each in job.scenarios):
        raise InputError("--sample picks among a suite's cases. Give --suite too.")
    replays: list[Replay] = []
    driven = _drive_scenarios(job, variants_of(job, "nn" if job.from_python else "classic,nn"), replays)
    return concluded(job, driven, *summary_of(job, driven), replays)


def _with_distribution_as_suite(job: Job) -> Job:
    source = job.params.scenario
    if (
        job.options.suite
        or job.scenarios
        or "scenario" in swept_names(job)
        or source.lower() in (*STANDARD, "all")
    ):
        return job
    from ..openscenario.distribution import distribution_files  # the standard scenarios need no XML

    if not distribution_files(Path(source)):
        return job
    return replace(job, params=without(job.params, ["scenario"]), options=replace(job.options, suite=source))


def _drive_scenarios(job: Job, variants: Sequence[Variant], replays: list[Replay]) -> list[Driven]:
    """The variants of one controller are driven together, so that a sweep fills the batches."""
    cases = cases_of(job, variants)
    planned = [
        _Planned(variant, case, path)
        for variant, own, paths in zip(variants, cases, trace_paths(job, variants, cases), strict=True)
        for case, path in zip(own, paths, strict=True)
    ]
    driven = {variant: Driven(variant, []) for variant in variants}
    for name, namesakes in group_by(planned, lambda each: each.variant.controller.name).items():
        with saving_runs(job, name) as saved:
            for plan in group_by(namesakes, lambda each: id(each.variant.controller)).values():
                finished, start = {}, len(saved)
                for index, run in _as_finished(job, plan, replays):
                    variant, _, path = plan[index]
                    run.result.update(variant.result_keys)
                    if path and run.trace:
                        write_trace(path, run.trace)
                    finished[index] = replace(run, trace=None)
                    saved.append(finished[index])
                saved[start:] = [finished[index] for index in range(len(plan))]
                for each, run in zip(plan, saved[start:], strict=True):
                    driven[each.variant].runs.append(run)
    return list(driven.values())


def _as_finished(job: Job, plan: Sequence[_Planned], replays: list[Replay]) -> Iterator[tuple[int, Run]]:
    """A run comes with its trace only if that is still to be written."""
    options, controller, cases = job.options, plan[0].variant.controller, [each.case for each in plan]
    if job.params.uses_carla and (options.report or options.gif):
        # In CARLA a second drive for the page would be slow, and need not go the same way.
        work, alone = partial(record, controller=controller), [[case] for case in cases]
        for index, [(result, trace, frames)] in job.executor.map(work, alone, controller.name):
            replays.append(Replay(Run(cases[index], result, trace), trace, frames))
            yield index, replays[-1].run
    elif options.trace and not (options.scheduler or job.params.uses_carla):  # a cluster has other disks
        groups = batches(cases)
        pieces = [{str(plan[index].trace): cases[index] for index in group} for group in groups]
        for number, results in job.executor.map(partial(_drive_traced, controller), pieces, controller.name):
            yield from ((i, Run(cases[i], result)) for i, result in zip(groups[number], results, strict=True))
    else:
        yield from runs.evaluate_as_finished(cases, controller, job.executor, bool(options.trace))


def _drive_traced(controller: Controller, by_file: dict[str, Case]) -> list[Result]:
    cases = list(by_file.values())
    with trace_writer(*map(Path, by_file)) as write:
        results = runs.drive(cases, controller, [write])
    runs.add_reference_verdicts(cases, results)
    return results
