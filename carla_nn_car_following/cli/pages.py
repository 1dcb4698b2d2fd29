"""--report and --gif, for scene, run and eval alike."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ..config import Params
from ..controllers import Controller
from ..evaluation.runs import Run
from ..evaluation.suites import load_suite
from ..evaluation.suites.suite import grouped
from ..execution import Executor
from ..report.provenance import provenance
from ..report.replay import Replay, record
from ..report.worst import driven_again, worst_runs
from ..scenario.case import Case
from . import output
from .options import Options
from .replaying import replay_command


def record_as_finished(
    cases: Sequence[Case], controller: Controller, executor: Executor, replays: list[Replay]
) -> Iterator[tuple[int, Run]]:
    """`evaluate_as_finished` for CARLA, where a second drive would be slow and need not go the same way."""
    work, pieces = partial(record, controller=controller), [[case] for case in cases]
    for index, [(result, trace, frames)] in executor.map(work, pieces, controller.name):
        replays.append(Replay(Run(cases[index], result, trace), trace, frames))
        yield index, replays[-1].run


def write_pages(
    params: Params,
    options: Options,
    controllers: Sequence[Controller],
    runs: Sequence[Run],
    recorded: Sequence[Replay] = (),
) -> None:
    """The tables are those in `output.document`. Runs that are shown but not `recorded` are driven again."""
    if not options.wants_pages:
        return
    by_name = {controller.name: controller for controller in controllers}
    worst = worst_runs(runs, "group" if options.suite else "scenario")
    worst = worst if options.report else worst[:1]
    replays = {id(replay.run): replay for replay in recorded}
    for name, own in grouped([run for run in worst if id(run) not in replays], "controller").items():
        replays |= {id(replay.run): replay for replay in driven_again(own, by_name[name])}
    shown = [replays[id(run)] for run in worst]

    if options.report:
        from ..report.page import Page, write_page

        page = Page(
            _title(options, runs),
            runs,
            shown,
            [replay_command(by_name[run.result["controller"]], run, params) for run in worst],
            provenance(controllers, runs),
            params.defaulting(load_suite(options.suite).setup) if options.suite else params,
            [output.document.get(key, ()) for key in ("summary", "comparison")],
            output.document.get("notes", ()),
            output.document.get("setup", {}),
        )
        write_page(output.announce(Path(options.report)), page)
    if options.gif:
        from ..report.gif import write_gif

        write_gif(output.announce(Path(options.gif)), shown[0])


def _title(options: Options, runs: Sequence[Run]) -> str:
    if options.suite:
        return load_suite(options.suite).title
    controllers, scenarios = (list(grouped(runs, key)) for key in ("controller", "scenario"))
    where = scenarios[0] if len(scenarios) == 1 else f"{len(scenarios)} scenarios"
    return f"{', '.join(controllers)} in {where}"
