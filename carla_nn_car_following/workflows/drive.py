"""Drives one run at a time, with a line every half second, and plots each."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from math import ceil
from pathlib import Path

from ..car.radar import radar_of
from ..driving.episode import Tick
from ..driving.recording import TraceRecorder
from ..evaluation import runs
from ..evaluation.runs import Observer, PlannedRun, Run
from ..report.replay import ReplayRecorder
from ..report.run_text import legend, remarks, tick_heading, tick_line, verdict_line
from ..report.table import printable
from ..scenario.case import Case
from ..support.errors import InputError
from ..support.files import file_name, prepare_folder
from .job import Job, Outcome
from .results import conclude, summary_of
from .variants import Variant, check_one_controller, labelled, labels, plan_scenarios, variants_of

LINE_EVERY = 0.5  # s
MAX_PLOTTED = 12_000  # ticks, so that a long run does not fill the memory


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
    finished: list[Run] = []
    for variant, plan in plans.items():
        for planned, label in zip(plan, labels([each.case for each in plan]), strict=True):
            finished.append(
                _drive_one(job, variant, planned, [*variant.label, *label], records, not finished)
            )
            if count > 1:
                job.say(verdict_line([finished[-1].result]) + "\n" * (len(finished) < count))
    return conclude(job, variants, finished, *summary_of(job, finished))


def _drive_one(
    job: Job, variant: Variant, planned: PlannedRun, label: Sequence[object], records: bool, is_first: bool
) -> Run:
    """`records` tells whether to record the frames for a page."""
    case, params, controller = planned.case, planned.case.params, variant.controller
    recorder, view = TraceRecorder(), ReplayRecorder()
    setting = variant.title.removeprefix(controller.name)
    title = f"{controller.name} in {case.scenario.name} ({params.backend_name}, seed {params.seed}{setting})"
    name = file_name(*dict.fromkeys([controller.name, case.scenario.name, *label]))
    job.say(title)
    if case.scenario.description:
        job.say(printable(case.scenario.description))
    if is_first:
        job.say(f"\n{legend(case, controller.perception_setup.on_radar)}")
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
        job.say(f"\n{tick_heading(controller.perception_setup.on_radar)}")
        (result,) = runs.drive([case], controller, [*observers, *watchers], bool(watchers), files)
    for line in remarks(result, case):
        job.say(line)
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
    if round(tick.t / dt) % round(LINE_EVERY / dt) == 0:
        say(tick_line(tick))
