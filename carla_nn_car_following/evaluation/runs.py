"""Drives cases to their end and judges them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ..backends.carla_client.limits import not_staged
from ..backends.carla_client.own_road import road_built_for
from ..driving.controllers import Controller
from ..driving.episode import Episode, Tick
from ..driving.recording import Trace, TraceRecorder
from ..scenario.case import Case, batches
from ..support import fast
from ..support.errors import InputError, unknown
from ..support.execution import Executor
from ..support.files import write_csv
from ..support.grouping import group_by
from .metrics import METRICS, Metrics, beyond_grip
from .reference import reference_survives

__all__ = ["Run"]

Observer = Callable[[Tick], None]
Result = dict[str, Any]

_ROUNDING = 1e-9  # a car that keeps exactly to a limit passes
_LONG_JOB = 500_000  # ticks: about a minute
_FIRST_COLUMNS = ("weather", "scenario", "mean_abs_gap_error", "min_gap", "min_ttc", "mean_v_ego")
# With no closing, or no lead at all, nothing came near. JSON has no infinity, so results say None.
_INFINITE_WITHOUT_VALUE = ("min_ttc", "min_ttc_bumper", "min_gap", "min_clearance", "min_time_gap")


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
            "perception": controller.sight.name,
            "supervisor": controller.supervised,
            "sees": controller.sees,
            "radar": params.radar,
            "vehicle": Path(params.vehicle).name,
            "headway": params.headway,
            "lane": params.lane,
            "selector": controller.sight.selector_name if controller.uses_radar else None,
            "fast_path": fast.enabled(),
        }
        if params.uses_carla:
            result["not_staged"] = not_staged(case)
        results.append(dict.fromkeys(_FIRST_COLUMNS) | result)
    return results


def failure(case: Case, figures: Result) -> str:
    """Why a run fails its scenario, or nothing."""
    if figures["collision"]:
        return f"collision at {figures['impact_speed']:.1f} m/s after {figures['duration']:.1f} s"
    if reason := beyond_grip(case, figures):
        return reason
    if figures["nothing_happened"]:
        return "nothing happened: an event never started, or the ego never came near anybody"
    for metric, (low, high) in case.scenario.expect.items():
        value = figures[metric]
        if value is None and metric in _INFINITE_WITHOUT_VALUE:
            value = math.inf
        if value is None:
            return f"{metric} has no value"
        if low is not None and value < low - _ROUNDING:
            return f"{metric} {_told_apart(value, 'is under', low)}"
        if high is not None and value > high + _ROUNDING:
            return f"{metric} {_told_apart(value, 'is over', high)}"
    return ""


def explained(result: Result) -> str:
    """A failure's reason, with what is known of who is to blame for a collision."""
    verdicts = {
        "avoidable": ("not avoidable", "avoidable"),
        "reference_survives": ("the reference driver collides too", "the reference driver survives"),
    }
    known = [words[result[key]] for key, words in verdicts.items() if result.get(key) is not None]
    return result["reason"] + (f" ({'; '.join(known)})" if known else "")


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
    if any(case.params.uses_carla for case in cases):  # those on one road in a row, so that it is loaded once
        groups = list(chain(*group_by(groups, lambda group: road_built_for(cases[group[0]])).values()))
    if controller.uses_radar and sum(case.ticks for case in cases) > _LONG_JOB:
        fast.mention()
    work = partial(_drive_batch, controller=controller, keep_traces=keep_traces)
    pieces = [[cases[index] for index in group] for group in groups]
    for number, outcomes in (executor or Executor()).map(work, pieces, controller.name):
        for index, (result, trace) in zip(groups[number], outcomes, strict=True):
            yield index, Run(cases[index], result, trace)


def _drive_batch(
    cases: list[Case], controller: Controller, keep_traces: bool
) -> list[tuple[Result, Trace | None]]:
    recorder = TraceRecorder()
    results = drive(cases, controller, [recorder] if keep_traces else [])
    add_reference_verdicts(cases, results)
    return list(zip(results, recorder.traces() if keep_traces else [None] * len(cases), strict=True))


def add_reference_verdicts(cases: Sequence[Case], results: Sequence[Result]) -> None:
    """Add `reference_survives` to the results of one batch: None without a collision, and in CARLA."""
    rows = [row for row, each in enumerate(results) if each["collision"] and each["backend"] == "embedded"]
    verdicts = dict(zip(rows, reference_survives([cases[row] for row in rows]) if rows else [], strict=True))
    for row, result in enumerate(results):
        result["reference_survives"] = verdicts.get(row)


def write_results(path: Path, results: Sequence[Result]) -> None:
    columns = list(dict.fromkeys(key for result in results for key in result))

    def cell(value: object) -> object:
        if isinstance(value, dict):
            return " ".join(f"{k}:{v}" for k, v in value.items())
        return "; ".join(value) if isinstance(value, list) else value

    write_csv(path, columns, ([cell(result.get(column)) for column in columns] for result in results))
