"""Drives cases to their end and judges them."""

from __future__ import annotations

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
from ..support.execution import Executor
from ..support.files import write_csv
from ..support.grouping import group_by
from .metrics import METRICS, Metrics
from .reference import reference_survives
from .setups import setups_of
from .verdict import check_expectations, failure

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
    metrics = Metrics(cases, controller.uses_radar)
    with Episode(cases, controller, with_radar) as episode:
        for tick in episode:
            metrics(tick)
            for observe in observers:
                observe(tick)
    return results_of(episode, metrics)


def results_of(episode: Episode, metrics: Metrics) -> list[Result]:
    controller, results = episode.controller, []
    setups = setups_of(controller, [case.params for case in episode.cases])
    judged = zip(episode.cases, metrics.results(), metrics.completion.missing(), setups, strict=True)
    for case, figures, missing, setup in judged:
        params, reason = case.params, failure(case, figures, missing)
        result = {
            "weather": params.weather,
            "scenario": case.scenario.name,
            "controller": controller.name,
            "backend": episode.backend.name,
            "seed": params.seed,
            "passed": not reason,
            "reason": reason,
            **figures,
            "nothing_happened": bool(missing),
            "perception": controller.perception_setup.name,
            "supervisor": controller.supervised,
            "sees": controller.sees,
            "radar": params.radar,
            "vehicle": Path(params.vehicle).name,
            "headway": params.headway,
            "lane": params.lane,
            "selector": controller.perception_setup.selector_name if controller.uses_radar else None,
            "setup": setup,
        }
        if params.uses_carla:
            result["not_staged"] = not_staged(case)
        results.append(dict.fromkeys(_FIRST_COLUMNS) | result)
    return results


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


def with_varied_columns(results: Sequence[Result]) -> list[Result]:
    """Each varied value under its name, or as "NAME (varied)" if a result already has that name."""
    taken = {*METRICS}
    for result in results:
        taken |= {
            name for name, value in result.get("varied", {}).items() if result.get(name, value) != value
        }
    return [
        result | {f"{k} (varied)" if k in taken else k: v for k, v in result.get("varied", {}).items()}
        for result in results
    ]


def write_results(path: Path, results: Sequence[Result]) -> None:
    results = with_varied_columns(results)
    columns = list(dict.fromkeys(key for result in results for key in result))

    def cell(value: object) -> object:
        if isinstance(value, dict):
            return " ".join(f"{k}:{v}" for k, v in value.items())
        return "; ".join(value) if isinstance(value, list) else value

    write_csv(path, columns, ([cell(result.get(column)) for column in columns] for result in results))
