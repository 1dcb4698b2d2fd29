"""The tests by which ACCs are judged. Each module holds one suite, as its `SUITE`."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass

from ...config import SUITES, Params
from ...controllers import Controller
from ...errors import unknown
from ...execution import Executor
from ..runs import Run
from .suite import Job, Row, Suite

__all__ = ["SuiteResult", "load_suite", "run_suite"]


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

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if not run.result["passed"]]

    @property
    def passed(self) -> bool:
        return not self.failures


def load_suite(name: str) -> Suite:
    if name.lower() not in SUITES:
        raise unknown("suite", name, SUITES)
    return importlib.import_module(f".{name.lower()}", __name__).SUITE


def run_suite(
    name: str,
    controller: Controller,
    params: Params,
    *,
    sample: int | None = None,
    km: float = 1000.0,
    seeds: int | None = None,
    executor: Executor | None = None,
    keep_traces: bool = False,
    on_run: Callable[[Run], None] = lambda _: None,
) -> SuiteResult:
    """Drive a suite, `seeds` times over from `params.seed` on. `on_run` sees each run as it ends."""
    suite = load_suite(name)
    job = Job(suite, controller, params, sample, km, seeds, executor or Executor(), keep_traces, on_run)
    runs = suite.drive(job)
    summary, comparison = (
        [{"controller": controller.name, "sees": controller.sees, **row} for row in table(runs)]
        for table in (suite.summarise, suite.compare)
    )
    return SuiteResult(
        suite.name, suite.title, controller.name, job.describe(), suite.notes, runs, summary, comparison
    )
