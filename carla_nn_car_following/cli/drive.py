"""--mode scene and --mode run: drive, with a line every half second, then the result and a plot."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..config import Params
from ..control.supervisor import REASONS
from ..controllers import Controller
from ..episode import Tick
from ..evaluation.runs import Observer, Run, drive
from ..evaluation.summary import summarise
from ..files import prepare_folder
from ..recording import Trace, TraceRecorder, write_trace
from ..report.plots import plot_run
from ..report.replay import Replay, ReplayRecorder
from ..report.table import format_table
from ..scenario.case import Case
from . import output
from .extras import open_extras
from .options import Options
from .pages import write_pages
from .selection import select_cases, select_controller

LINE_EVERY = 0.5  # s
_STATES = ("free", "following", "too close")


def run(params: Params, options: Options) -> int:
    controller = select_controller(params, "nn" if options.mode == "run" else "classic")
    cases = select_cases(params, options, controller)
    prepare_folder(Path(params.out))
    # An embedded run can be driven again for a page, which is cheaper than recording many.
    records = options.wants_pages and (params.uses_carla or len(cases) == 1)
    runs, replays = [], []
    for case, label in zip(cases, output.labels(cases), strict=True):
        view = ReplayRecorder()
        finished, trace = _drive_one(case, controller, options, label, [view] if records else [])
        runs.append(finished)
        replays += [Replay(finished, trace, view.frames())] if records else []
    results = [run.result for run in runs]
    output.document.update(runs=results, summary=summarise(results))
    print(f"\nbackend: {results[0]['backend']}\n{format_table(output.document['summary'])}")
    write_pages(params, options, [controller], runs, replays)
    return 1 if options.strict and not all(result["passed"] for result in results) else 0


def _drive_one(
    case: Case,
    controller: Controller,
    options: Options,
    label: Sequence[object],
    watchers: Sequence[Observer],
) -> tuple[Run, Trace]:
    params = case.params
    title = f"{controller.name} in {case.scenario.name} ({params.backend_name}, seed {params.seed})"
    print(title)
    recorder = TraceRecorder()
    extras = open_extras(case, controller, options, label)
    try:
        with extras as observers:
            observers = [*observers, *watchers]
            (result,) = drive(
                [case], controller, [recorder, _Commentary(params.dt), *observers], bool(observers)
            )
    finally:  # what was driven is saved however the run ends
        if recorder.ticks:
            (trace,) = recorder.traces()
            _save(trace, title, controller, case, options, label)
    print(f"FAILED: {result['reason']}" if result["reason"] else "no collision")
    for reason, ticks in result["interventions"].items():
        print(f"supervisor: {reason} for {ticks * params.dt:.2f} s")
    if result["clipped_share"]:
        print(f"inputs were clipped to the trained range in {result['clipped_share']:.1%} of ticks")
    return Run(case, result), trace


def _save(
    trace: Trace, title: str, controller: Controller, case: Case, options: Options, label: Sequence[object]
) -> None:
    if options.trace:
        write_trace(output.announce(output.labelled(Path(options.trace), label)), trace)
    name = output.run_name(controller.name, case, label)
    plot_run(output.announce(Path(case.params.out) / f"{name}.png"), trace, title)


class _Commentary:
    def __init__(self, dt: float) -> None:
        self._dt, self._every = dt, round(LINE_EVERY / dt)

    def __call__(self, tick: Tick) -> None:
        if round(tick.t / self._dt) % self._every:
            return
        lead, decision, estimate = tick.truth.lead, tick.decision, tick.decision.estimate
        parts = [f"t {tick.t:5.1f} s", f"v {tick.observation.speed[0]:5.2f} m/s"]
        parts.append(
            f"gap {lead.gap[0]:6.2f} m  v_rel {lead.v_rel[0]:+6.2f}"
            if lead.present[0]
            else "no lead".ljust(26)
        )
        if estimate:
            error = f"({estimate.gap[0] - lead.gap[0]:+.2f})" if lead.present[0] else ""
            parts.append(
                (f"est {estimate.gap[0]:6.2f} m {error}" if estimate.present[0] else "no estimate").ljust(20)
            )
        parts.append(f"throttle {decision.command.throttle[0]:.2f}  brake {decision.command.brake[0]:.2f}")
        reason = REASONS[decision.reason[0]]
        print(
            *parts,
            f"supervisor: {reason}" if reason else _STATES[decision.follow_state[0]],
            sep="  ",
            flush=True,
        )
