"""--mode eval: many runs for each controller, a table, and a CSV file."""

from __future__ import annotations

from collections.abc import Sequence

from ..config import Params
from ..controllers import Controller
from ..errors import InputError
from ..evaluation.runs import Run, evaluate_as_finished
from ..evaluation.summary import summarise
from ..report.replay import Replay
from ..report.table import format_table
from . import job, output
from .options import Options
from .pages import record_as_finished, write_pages
from .saving import keeping_partial, save_runs, table_path
from .selection import select_cases, select_controllers
from .suite import run_suites


def run(params: Params, options: Options) -> int:
    controllers = select_controllers(params, "nn" if options.suite else "classic,nn")
    replays: list[Replay] = []
    if options.suite:
        runs = [run for result in run_suites(controllers, params, options) for run in result.runs]
    elif options.sample:
        raise InputError("--sample picks among a suite's cases. Give --suite too.")
    else:
        runs = _run_scenarios(controllers, params, options, replays)
    output.document["runs"] = [run.result for run in runs]
    write_pages(params, options, controllers, runs, replays)
    return 1 if options.strict and not all(run.result["passed"] for run in runs) else 0


def _run_scenarios(
    controllers: Sequence[Controller], params: Params, options: Options, replays: list[Replay]
) -> list[Run]:
    runs: list[Run] = []
    for controller in controllers:
        runs += _evaluate(controller, params, options, replays, several=len(controllers) > 1)
    by = ("controller", "scenario", "weather") if options.weather_all else ("controller", "scenario")
    output.document["summary"] = summary = summarise([run.result for run in runs], by)
    print(f"\nbackend: {params.backend_name}\n{format_table(summary)}")
    if options.weather_all:
        print("Weather changes CARLA's picture only: not the radar, and not the tyres (see --friction).")
    return runs


def _evaluate(
    controller: Controller, params: Params, options: Options, replays: list[Replay], several: bool
) -> Sequence[Run]:
    cases = select_cases(params, options, controller)
    table = table_path(params, controller.name)
    finished: dict[int, Run] = {}
    with keeping_partial(table, finished.values()):
        executor = job.executor(params, options)
        if params.uses_carla and (options.report or options.gif):
            finished.update(record_as_finished(cases, controller, executor, replays))
        else:
            finished.update(evaluate_as_finished(cases, controller, executor, bool(options.trace)))
    runs = [finished[index] for index in range(len(cases))]
    save_runs(table, runs, options, [controller.name] * several)
    return runs
