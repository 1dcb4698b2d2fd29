"""Drives cases to their end and judges them. Every scenario and every suite goes this way."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ..backends.carla_client.planning import not_staged, road_built_for
from ..config import Params
from ..driving.controllers import Controller, side_by_side
from ..driving.episode import Episode, Tick
from ..driving.recording import Trace, TraceRecorder, trace_writer, write_trace
from ..nets.net import Net
from ..scenario.case import Case, batches
from ..scenario.format import SCENARIO_PARAMS
from ..support.execution.executor import Executor
from ..support.files import write_csv
from ..support.grouping import group_by
from .avoidable import reference_survives
from .meanings import METRICS
from .metrics import Metrics
from .verdict import check_expectations, failure

Observer = Callable[[Tick], None]
RunResult = dict[str, Any]  # what --json prints of a run: its labels, its metrics, `passed` and its `reason`
Row = dict[str, Any]  # of a table, by heading; a tuple is a figure with the two ends of its interval
_Batch = tuple[Controller, list[Case], list[str]]  # the last holds a trace file for each case, or none

# These can differ between runs even without --vary: scenarios and suites set them, and a law may raise d0.
SETUP_PARAMS = [key for key in SCENARIO_PARAMS if key != "seed"]
_FIRST_COLUMNS = ("weather", "scenario", "mean_abs_gap_error", "min_gap", "min_ttc", "mean_v_ego")


@dataclass(frozen=True)
class PlannedRun:
    case: Case
    labels: Mapping[str, Any] = field(default_factory=dict)  # more keys for its result
    trace_file: str = ""  # not a Path, because the journal takes a Path's content for an input of the job
    controller: Controller | None = None  # in place of the runner's; it must have the same `batch_key`


@dataclass(frozen=True, eq=False)
class Run:
    case: Case
    result: RunResult
    trace: Trace = field(default_factory=dict)  # empty unless it was kept
    frames: Sequence[Any] = ()  # for a replay on a page or in a GIF; empty unless they were recorded


@dataclass(frozen=True)
class Runner:
    """Drives one controller through planned runs, in batches, and writes their trace files."""

    controller: Controller
    executor: Executor = field(default_factory=Executor)
    on_cluster: bool = False  # remote workers cannot write our files, so they send the traces back
    frame_recorder: Callable[[int], Any] | None = None  # makes the observer for one row of a batch
    finished: list[RunResult] = field(default_factory=list)  # grows as runs end, to survive a Ctrl-C

    def drive(self, plan: Sequence[PlannedRun], keep_traces: bool = False) -> list[Run]:
        """The runs, in the order of the plan."""
        cases = [planned.case for planned in plan]
        check_expectations(cases)
        groups = batches(cases, self.controller.uses_radar)
        if any(case.params.uses_carla for case in cases):  # sorted by road, so that each road is loaded once
            groups = list(chain(*group_by(groups, lambda group: road_built_for(cases[group[0]])).values()))
        write_here = self.on_cluster and any(planned.trace_file for planned in plan)
        pieces = [self._batch([plan[index] for index in group], write_here) for group in groups]
        work = partial(_drive_batch, keep_traces or write_here, self.frame_recorder)
        runs = {}
        for number, outputs in self.executor.map(work, pieces, self.controller.name):
            for index, (result, trace, frames) in zip(groups[number], outputs, strict=True):
                result.update(plan[index].labels, controller=(plan[index].controller or self.controller).name)
                self.finished.append(result)
                if write_here and trace:
                    write_trace(Path(plan[index].trace_file), trace)
                runs[index] = Run(cases[index], result, trace if keep_traces or frames else {}, frames)
        return [runs[index] for index in range(len(plan))]

    def _batch(self, plan: Sequence[PlannedRun], without_files: bool) -> _Batch:
        of_rows = [planned.controller or self.controller for planned in plan]
        distinct = {id(each): each for each in of_rows}
        numbers = {key: number for number, key in enumerate(distinct)}
        controller = side_by_side([*distinct.values()], [numbers[id(each)] for each in of_rows])
        files = [] if without_files else [planned.trace_file for planned in plan if planned.trace_file]
        return controller, [planned.case for planned in plan], files


def evaluate(
    cases: Sequence[Case], controller: Controller, executor: Executor | None = None, keep_traces: bool = False
) -> list[Run]:
    """A run for each case, in their order."""
    return Runner(controller, executor or Executor()).drive([*map(PlannedRun, cases)], keep_traces)


def _drive_batch(
    keep_traces: bool, frame_recorder: Callable[[int], Any] | None, batch: _Batch
) -> list[tuple[RunResult, Trace, Sequence[Any]]]:
    (controller, cases, files), recorder = batch, TraceRecorder()
    views = [frame_recorder(row) for row in range(len(cases))] if frame_recorder else []
    observers = [recorder, *views] if keep_traces or views else []
    results = drive(cases, controller, observers, trace_files=[*map(Path, files)])
    if not views:  # frames are recorded only in CARLA, or in a second drive of a run that has its verdict
        judge_collisions("reference_survives", reference_survives, cases, results)
    traces = recorder.traces() if observers else [{} for _ in cases]
    return list(zip(results, traces, [view.frames() for view in views] or [()] * len(cases), strict=True))


def drive(
    cases: Sequence[Case],
    controller: Controller,
    observers: Sequence[Observer] = (),
    with_radar: bool = False,
    trace_files: Sequence[Path] = (),
) -> list[RunResult]:
    """Run one batch, and show each tick to the observers. Give a trace file for each case, or none."""
    check_expectations(cases)
    metrics = Metrics(cases, controller.uses_radar)
    with ExitStack() as stack:
        if trace_files:
            observers = [stack.enter_context(trace_writer(*trace_files)), *observers]
        episode = stack.enter_context(Episode(cases, controller, with_radar))
        for tick in episode:
            metrics(tick)
            for observe in observers:
                observe(tick)
    return results_of(episode, metrics)


def results_of(episode: Episode, metrics: Metrics) -> list[RunResult]:
    controller, results = episode.controller, []
    setups = _setups(controller, [controller.adjusted(case.params) for case in episode.cases])
    judged = zip(episode.cases, metrics.results(), metrics.completion.missing(), setups, strict=True)
    for row, (case, figures, missing, setup) in enumerate(judged):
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
            **metrics.causes.of(row),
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


def _setups(controller: Controller, each: Sequence[Params]) -> list[dict[str, Any]]:
    """How each run's car was set up, without the parts that the controller does not use."""
    selector = controller.perception_setup.selector_name
    if selector == "net" and isinstance(net := controller.perception_setup.selector, Net):
        selector += f" {net.fingerprint[:6]}"
    shared: dict[tuple[Any, ...], dict[str, Any]] = {}  # equal set-ups are one object, to save memory
    setups = []
    for params in each:
        setup = {key: getattr(params, key) for key in SETUP_PARAMS} | {"vehicle": Path(params.vehicle).name}
        if controller.uses_radar:
            setup["selector"] = selector
        else:
            del setup["radar"], setup["lane"]
        setups.append(shared.setdefault(tuple(setup.values()), setup))
    return setups


def judge_collisions(
    key: str, judge: Callable[[list[Case]], list[Any]], cases: Sequence[Case], results: Sequence[RunResult]
) -> None:
    """Add `judge`'s verdict to each result under `key`. It is None without a collision, and in CARLA."""
    rows = [row for row, each in enumerate(results) if each["collision"] and each["backend"] == "embedded"]
    verdicts = dict(zip(rows, judge([cases[row] for row in rows]) if rows else [], strict=True))
    for row, result in enumerate(results):
        result[key] = verdicts.get(row)
        if result[key]:  # somebody avoids it, so it was not unavoidable after all
            result["cause"] = result["late_stage"]


def user_seed(result: RunResult) -> int:
    """The seed as the user gives it. In a suite, each case derives its own `seed` from that one."""
    return result["suite_seed" if "suite_seed" in result else "seed"]


def with_varied_columns(results: Sequence[RunResult]) -> list[RunResult]:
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


def write_results(path: Path, results: Sequence[RunResult]) -> None:
    results = with_varied_columns(results)
    columns = list(dict.fromkeys(key for result in results for key in result))

    def cell(value: object) -> object:
        if isinstance(value, dict):
            return " ".join(f"{k}:{v}" for k, v in value.items())
        return "; ".join(value) if isinstance(value, list) else value

    write_csv(path, columns, ([cell(result.get(column)) for column in columns] for result in results))
