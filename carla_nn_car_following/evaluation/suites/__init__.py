"""The tests by which ACCs are judged. Each module holds one suite, as its `SUITE`."""

from __future__ import annotations

import importlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ...config import SUITES, Params
from ...driving.controllers import Controller
from ...support.errors import unknown
from ...support.execution import Executor
from ..runs import Run
from .suite import Job, Listed, Row, Suite

__all__ = ["SuiteResult", "load_suite", "run_suite", "run_suites"]


@dataclass(frozen=True)
class SuiteResult:
    """One controller in one suite. Each result also holds `suite`, `suite_seed`, `group` and `axes`."""

    name: str
    title: str
    controller: str
    setup: dict[str, str]  # ready to print; it says what the user overrode
    notes: tuple[str, ...]
    runs: list[Run]
    summary: list[Row]  # a table, with the headings as keys
    comparison: list[Row]  # a second one, against outside figures; it may be empty
    left_out: dict[str, str]  # why each case that could not be played was refused

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if not run.result["passed"]]

    @property
    def passed(self) -> bool:
        return not (self.failures or self.left_out)


def load_suite(name: str) -> Suite:
    """By its name, or from an OpenSCENARIO parameter distribution or a folder of them."""
    if name.lower() in SUITES:
        return importlib.import_module(f".{name.lower()}", __name__).SUITE
    if not (name.lower().endswith(".xosc") or Path(name).is_dir()):
        raise unknown("suite", name, SUITES)
    from .distribution import suite_of

    return suite_of(Path(name))


def run_suite(name: str, controller: Controller, params: Params, **options: Any) -> SuiteResult:
    """`run_suites` with one set of parameters."""
    return run_suites(name, controller, [params], **options)[0]


def run_suites(
    name: str,
    controller: Controller,
    variants: Sequence[Params],
    *,
    sample: int | None = None,
    km: float = 1000.0,
    seeds: int | None = None,
    executor: Executor | None = None,
    keep_traces: bool = False,
    on_run: Callable[[Run], None] = lambda _: None,
    declared: Sequence[Mapping[str, Any]] = (),
    all_variants: int = 0,
) -> list[SuiteResult]:
    """Drive a suite for each variant, `seeds` times over from its seed on.

    `on_run` sees each run end, with its trace if `keep_traces` is set.
    `declared` has, for each variant, values for the parameters that a distribution file declares.
    `all_variants` counts those of other controllers too, for the limit on the number of runs.
    """
    suite, executor = load_suite(name), executor or Executor()
    jobs = [
        Job(
            suite,
            controller,
            params,
            sample,
            km,
            seeds,
            executor,
            keep_traces,
            on_run,
            own,
            all_variants or len(variants),
        )
        for params, own in zip(variants, declared or [{}] * len(variants), strict=True)
    ]
    driven = _together(suite.drive, jobs) if isinstance(suite.drive, Listed) else map(suite.drive, jobs)
    return list(map(_result, jobs, driven))


def _together(listed: Listed, jobs: Sequence[Job]) -> list[list[Run]]:
    plans = [listed.seeded(job) for job in jobs]
    cases = [case for job, plan in zip(jobs, plans, strict=True) for case in job.cases(plan)]
    runs = iter(jobs[0].drive_cases(cases, list(chain(*plans))))
    return [list(islice(runs, len(plan))) for plan in plans]


def _result(job: Job, runs: list[Run]) -> SuiteResult:
    suite, controller = job.suite, job.controller
    summary, comparison = (
        [{"controller": controller.name, "sees": controller.sees, **row} for row in table(runs)]
        for table in (suite.summarise, suite.compare)
    )
    notes = tuple(dict.fromkeys([*suite.notes, *job.notes, *_not_staged(runs)]))
    return SuiteResult(
        suite.name,
        suite.title,
        controller.name,
        job.describe(),
        notes,
        runs,
        summary,
        comparison,
        job.left_out,
    )


def _not_staged(runs: Sequence[Run]) -> Iterator[str]:
    for part, count in Counter(part for run in runs for part in run.result.get("not_staged", ())).items():
        yield f"CARLA did not stage {part}, in {count} of {len(runs)} runs."
