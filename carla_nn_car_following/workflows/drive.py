"""Drives one run at a time, with a line every half second, and plots each."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from math import ceil
from pathlib import Path

from ..car.radar import radar_of
from ..control.supervisor import REASONS
from ..driving.episode import Tick
from ..driving.recording import TraceRecorder
from ..evaluation import runs
from ..evaluation.runs import Observer, PlannedRun, Run
from ..report.replay import ReplayRecorder
from ..scenario.case import Case
from ..signals import GAP_OFFSET
from ..support.errors import InputError
from ..support.files import file_name, prepare_folder
from .job import Job, Outcome
from .results import conclude, summary_of, verdict_line
from .variants import Variant, check_one_controller, labelled, labels, plan_scenarios, variants_of

LINE_EVERY = 0.5  # s
MAX_PLOTTED = 12_000  # ticks, so that a long run does not fill the memory
_FOLLOW_STATES = ("lead far ahead", "following", "too close")


def drive(job: Job) -> Outcome:
    check_one_controller(variants := variants_of(job, "nn" if job.options.mode == "run" else "classic"))
    plans = plan_scenarios(job, variants)
    count = sum(map(len, plans.values()))
    if job.from_python and (named := count + len(job.left_out)) > 1:
        raise InputError(
            f"that names {named} scenarios or runs, where one is needed. evaluate() takes several."
        )
    if job.writes_to("out"):
        prepare_folder(Path(job.params.out))
    # An embedded run can be driven again for a page, which is cheaper than recording many.
    records = bool(job.options.report or job.options.gif) and (job.params.uses_carla or count == 1)
    finished = []
    for variant, plan in plans.items():
        for planned, label in zip(plan, labels([each.case for each in plan]), strict=True):
            finished.append(_drive_one(job, variant, planned, [*variant.label, *label], records))
            if count > 1:
                job.say(verdict_line([finished[-1].result]))
    return conclude(job, variants, finished, *summary_of(job, finished))


def _drive_one(
    job: Job, variant: Variant, planned: PlannedRun, label: Sequence[object], records: bool
) -> Run:
    """`records` tells whether to record the frames for a page."""
    case, params, controller = planned.case, planned.case.params, variant.controller
    recorder, view = TraceRecorder(), ReplayRecorder()
    setting = variant.title.removeprefix(controller.name)
    title = f"{controller.name} in {case.scenario.name} ({params.backend_name}, seed {params.seed}{setting})"
    name = file_name(*dict.fromkeys([controller.name, case.scenario.name, *label]))
    job.say(title)
    with ExitStack() as saving:  # what was driven is saved however the run ends
        if job.writes_to("out"):
            saving.callback(_plot, job, recorder, Path(params.out) / f"{name}.png", title)
        watchers = _recorders(job, case, name, label, saving) + ([view] if records else [])
        every = 1 if job.from_python or watchers else ceil(case.ticks / MAX_PLOTTED)
        observers = [
            partial(_thinned, recorder, every, params.dt),
            partial(_print_status, job.say, params.dt),
        ]
        files = [job.writing(planned.trace_file)] if planned.trace_file else []
        (result,) = runs.drive([case], controller, [*observers, *watchers], bool(watchers), files)
    for reason, ticks in result["interventions"].items():
        job.say(f"supervisor: {reason} for {ticks * params.dt:.2f} s")
    return Run(case, {**result, **planned.labels}, recorder.traces()[0], view.frames())


def _thinned(observe: Observer, every: int, dt: float, tick: Tick) -> None:
    if round(tick.t / dt) % every == 0 or tick.truth.collision[0]:
        observe(tick)


def _plot(job: Job, recorder: TraceRecorder, path: Path, title: str) -> None:
    from ..report.plots import plot_run  # not at the top: a run from Python need not wait for matplotlib

    if recorder.ticks:
        plot_run(job.writing(path), recorder.traces()[0], title)


def _recorders(job: Job, case: Case, name: str, label: Sequence[object], saving: ExitStack) -> list[Observer]:
    """The dashcam and the bag, where they are asked for."""
    observers: list[Observer] = []
    if case.params.uses_carla and "camera" in case.params.sensor_names and job.writes_to("out"):
        from ..report.gif import Dashcam

        dashcam, path = Dashcam(radar_of(case.params).mount), Path(case.params.out) / f"{name}_dashcam.gif"
        job.backups.before_writing(path)
        observers.append(dashcam.add)
        saving.callback(lambda: job.say(f"wrote {path}") if dashcam.save(path) else None)
    if job.options.bag:
        from ..report.bag import BagRecorder

        folder = labelled(Path(job.options.bag).resolve(), label) if label else Path(job.options.bag)
        observers.append(bag := BagRecorder(folder, case))
        saving.callback(lambda: job.say(f"wrote {folder}") if bag.close() else None)
    return observers


def _print_status(say: Callable[[str], None], dt: float, tick: Tick) -> None:
    if round(tick.t / dt) % round(LINE_EVERY / dt):
        return
    lead, decision, estimate = tick.truth.lead, tick.decision, tick.decision.estimate
    parts = [f"t {tick.t:5.1f} s", f"v {tick.observation.speed[0]:5.2f} m/s"]
    ahead = f"clearance {lead.gap[0] - GAP_OFFSET:6.2f} m  v_rel {lead.v_rel[0]:+6.2f}"
    parts.append(ahead if lead.present[0] else "no lead".ljust(len(ahead)))
    if estimate:
        error = f"({estimate.gap[0] - lead.gap[0]:+.2f})" if lead.present[0] else ""
        seen = f"est {estimate.gap[0] - GAP_OFFSET:6.2f} m {error}"
        parts.append((seen if estimate.present[0] else "no estimate").ljust(20))
    parts.append(f"throttle {decision.command.throttle[0]:.2f}  brake {decision.command.brake[0]:.2f}")
    state = _FOLLOW_STATES[decision.follow_state[0]] if lead.present[0] else "free road"
    if lead.present[0] and estimate and not estimate.present[0]:
        state = "lead not seen"
    reason = REASONS[decision.reason[0]]
    say("  ".join([*parts, f"supervisor: {reason}" if reason else state]))
