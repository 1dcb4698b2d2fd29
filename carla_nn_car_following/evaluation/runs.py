"""Drives cases to their end and judges them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..controllers import Controller
from ..episode import Episode, Tick
from ..errors import InputError, unknown
from ..execution import Executor
from ..files import write_csv
from ..recording import Trace, TraceRecorder
from ..scenario.case import Case, batches
from .metrics import METRICS, Metrics

__all__ = ["Run"]

Observer = Callable[[Tick], None]
Result = dict[str, Any]

_FIRST_COLUMNS = ("weather", "scenario", "mean_abs_gap_error", "min_gap", "min_ttc", "mean_v_ego")


@dataclass(frozen=True)
class Run:
    case: Case
    result: Result  # what `--json` prints: the run's labels, its metrics, `passed` and its `reason`
    trace: Trace | None = None


def drive(
    cases: Sequence[Case],
    controller: Controller,
    observers: Sequence[Observer] = (),
    with_radar: bool = False,
) -> list[Result]:
    """Run one batch, showing each tick to the observers."""
    check_expectations(cases)
    metrics = Metrics(cases)
    with Episode(cases, controller, with_radar) as episode:
        for tick in episode:
            metrics(tick)
            for observe in observers:
                observe(tick)
    return results_of(episode, metrics)


def results_of(episode: Episode, metrics: Metrics) -> list[Result]:
    controller, results = episode.controller, []
    for case, figures in zip(episode.cases, metrics.results(), strict=True):
        params, reason = case.params, failure(case, figures)
        result = {
            "weather": params.weather,
            "scenario": case.scenario.name,
            "controller": controller.name,
            "backend": episode.backend.name,
            "seed": params.seed,
            "passed": not reason,
            "reason": reason,
            **figures,
            "perception": "radar" if controller.perception else "truth",
            "supervisor": controller.supervised,
            "sees": controller.sees,
            "radar": params.radar,
            "vehicle": Path(params.vehicle).name,
            "headway": params.headway,
        }
        results.append(dict.fromkeys(_FIRST_COLUMNS) | result)
    return results


def failure(case: Case, figures: Result) -> str:
    """Why a run fails its scenario, or nothing."""
    if figures["collision"]:
        return f"collision at {figures['impact_speed']:.1f} m/s after {figures['duration']:.1f} s"
    for metric, (low, high) in case.scenario.expect.items():
        value = figures[metric]
        if value is None:
            return f"{metric} has no value"
        if low is not None and value < low:
            return f"{metric} {_told_apart(value, 'is under', low)}"
        if high is not None and value > high:
            return f"{metric} {_told_apart(value, 'is over', high)}"
    return ""


def _told_apart(value: float, relation: str, limit: float) -> str:
    """With three digits, or as many as it takes for the two to differ."""
    digits = next((n for n in range(3, 17) if f"{value:.{n}g}" != f"{limit:.{n}g}"), 17)
    return f"{value:.{digits}g} {relation} {limit:.{digits}g}"


def check_expectations(cases: Sequence[Case]) -> None:
    for case in cases:
        for metric in case.scenario.expect.keys() - METRICS.keys():
            raise InputError(f"scenario '{case.scenario.name}', expect: {unknown('metric', metric, METRICS)}")


def evaluate(
    cases: Sequence[Case], controller: Controller, executor: Executor | None = None, keep_traces: bool = False
) -> list[Run]:
    """A run for each case, in their order."""
    finished = dict(evaluate_as_finished(cases, controller, executor, keep_traces))
    return [finished[index] for index in range(len(cases))]


def evaluate_as_finished(
    cases: Sequence[Case], controller: Controller, executor: Executor | None = None, keep_traces: bool = False
) -> Iterator[tuple[int, Run]]:
    check_expectations(cases)
    groups = batches(cases)
    work = partial(_drive_batch, controller=controller, keep_traces=keep_traces)
    pieces = [[cases[index] for index in group] for group in groups]
    for number, outcomes in (executor or Executor()).map(work, pieces, controller.name):
        for index, (result, trace) in zip(groups[number], outcomes, strict=True):
            yield index, Run(cases[index], result, trace)


def _drive_batch(
    cases: list[Case], controller: Controller, keep_traces: bool
) -> list[tuple[Result, Trace | None]]:
    if not keep_traces:
        return [(result, None) for result in drive(cases, controller)]
    recorder = TraceRecorder()
    return list(zip(drive(cases, controller, [recorder]), recorder.traces(), strict=True))


def write_results(path: Path, results: Sequence[Result]) -> None:
    columns = list(dict.fromkeys(key for result in results for key in result))

    def cell(value: object) -> object:
        return " ".join(f"{k}:{v}" for k, v in value.items()) if isinstance(value, dict) else value

    write_csv(path, columns, ([cell(result.get(column)) for column in columns] for result in results))
