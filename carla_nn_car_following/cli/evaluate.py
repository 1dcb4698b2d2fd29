"""--mode eval: many runs for each controller, a table, and a CSV file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..config import Params
from ..controllers import Controller
from ..evaluation.runs import Run, evaluate_as_finished, write_results
from ..evaluation.summary import summarise
from ..files import prepare_folder
from ..recording import write_trace
from ..report.table import format_table
from . import output
from .options import Options
from .selection import select_cases, select_controllers, select_executor


def run(params: Params, options: Options) -> int:
    controllers = select_controllers(params, "classic,nn")
    runs: list[Run] = []
    for controller in controllers:
        runs += _evaluate(controller, params, options, several=len(controllers) > 1)
    results = [run.result for run in runs]
    by = ("controller", "scenario", "weather") if options.weather_all else ("controller", "scenario")
    print(f"\nbackend: {params.backend_name}\n{format_table(summarise(results, by))}")
    if options.weather_all:
        print("Weather changes CARLA's picture only: not the radar, and not the tyres (see --friction).")
    output.document["runs"] = results
    return 1 if options.strict and not all(result["passed"] for result in results) else 0


def _evaluate(controller: Controller, params: Params, options: Options, several: bool) -> Sequence[Run]:
    cases = select_cases(params, options, controller)
    prepare_folder(Path(params.data_dir))
    table = Path(params.data_dir) / f"{output.file_name('eval', controller.name)}.csv"
    finished: dict[int, Run] = {}
    try:
        finished.update(
            evaluate_as_finished(cases, controller, select_executor(params, options), bool(options.trace))
        )
    except BaseException:
        if finished:
            write_results(
                output.announce(table.with_suffix(".partial.csv")), [r.result for r in finished.values()]
            )
        raise
    runs = [finished[index] for index in range(len(cases))]
    write_results(output.announce(table), [run.result for run in runs])
    for run, label in zip(runs, output.labels(cases), strict=True):
        if run.trace:
            write_trace(output.labelled(Path(options.trace), [controller.name] * several + label), run.trace)
    return runs
