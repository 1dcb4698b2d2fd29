"""--mode eval --suite NAME: the set-up, the tables, and a way to replay each failure."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path

from ..config import Params
from ..controllers import Controller
from ..errors import InputError
from ..evaluation.runs import Run
from ..evaluation.suites import SuiteResult, run_suite
from ..evaluation.suites.suite import grouped
from ..files import prepare_folder
from ..report.table import format_table
from . import job, output
from .options import Options
from .replaying import replay_command
from .saving import keeping_partial, save_runs, table_path

MAX_SAVED = 10  # failures of a controller


def run_suites(controllers: Sequence[Controller], params: Params, options: Options) -> list[SuiteResult]:
    if options.weather_all:
        raise InputError(
            "weather changes only CARLA's picture, and suites run without it. Leave out --weather-all."
        )
    results = [_run_one(each, params, options, len(controllers) > 1) for each in controllers]
    first = results[0]
    print(f"\n{first.name}: {first.title}")
    print("; ".join(f"{key} {value}" for key, value in first.setup.items()))
    summary = [row for result in results for row in result.summary]
    comparison = [row for result in results for row in result.comparison]
    for rows in filter(None, (summary, comparison)):
        print(f"\n{format_table(rows)}")
    print("", *first.notes, sep="\n")
    for controller, result in zip(controllers, results, strict=True):
        _report_failures(controller, result, params)
    output.document.update(
        suite=first.name, setup=first.setup, notes=first.notes, summary=summary, comparison=comparison
    )
    return results


def _run_one(controller: Controller, params: Params, options: Options, several: bool) -> SuiteResult:
    table = table_path(params, controller.name, options.suite)
    prepare_folder(Path(params.out))
    finished: list[Run] = []
    with keeping_partial(table, finished):
        result = run_suite(
            options.suite,
            controller,
            params,
            sample=options.sample,
            km=options.km,
            seeds=options.seeds,
            executor=job.executor(params, options),
            keep_traces=bool(options.trace),
            on_run=finished.append,
        )
    save_runs(table, result.runs, options, [controller.name] * several)
    return result


def _report_failures(controller: Controller, result: SuiteResult, params: Params) -> None:
    failures = result.failures
    shown = _varied(failures)[:MAX_SAVED]
    more = f"; {len(shown)} of the {len(failures)} failures follow" if len(shown) < len(failures) else ""
    print(f"\n{result.controller}: {len(result.runs) - len(failures)} of {len(result.runs)} passed{more}")
    for run in shown:
        kind = {True: " (avoidable)", False: " (not avoidable)", None: ""}[run.result.get("avoidable")]
        print(
            f"FAILED {run.result['scenario']}, seed {run.result['suite_seed']}: {run.result['reason']}{kind}"
        )
        run.result["replay"] = replay_command(controller, run, params)
        print(f"  {run.result['replay']}")


def _varied(failures: Sequence[Run]) -> list[Run]:
    """One of each group in turn, with avoidable collisions first, and then the other collisions."""
    ranked = sorted(failures, key=lambda run: (not run.result.get("avoidable"), not run.result["collision"]))
    return [run for run in chain(*zip_longest(*grouped(ranked).values())) if run]
