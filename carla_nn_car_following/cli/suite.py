"""--mode eval --suite NAME: the set-up, the tables, and a way to replay each failure."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path

from ..config import Params
from ..controllers import Controller, load_controller
from ..errors import InputError
from ..evaluation.runs import Run
from ..evaluation.suites import SuiteResult, run_suite
from ..evaluation.suites.suite import CAR_PARAMS, grouped
from ..files import prepare_folder
from ..report.table import format_table
from ..scenario.format import write_scenario
from . import output
from .options import Options
from .saving import keeping_partial, save_runs, table_path
from .selection import select_executor

MAX_SAVED = 10  # failures of a controller


def run_suites(params: Params, options: Options) -> list[SuiteResult]:
    if options.weather_all:
        raise InputError(
            "weather changes only CARLA's picture, and suites run without it. Leave out --weather-all."
        )
    names = [
        name for name in dict.fromkeys(map(str.strip, (params.controller or "").split(","))) if name
    ] or ["nn"]
    controllers = [load_controller(name, params) for name in names]
    results = [_run_one(each, params, options, len(controllers) > 1) for each in controllers]
    first = results[0]
    print(f"\n{first.name}: {first.title}")
    print("; ".join(f"{key} {value}" for key, value in first.setup.items()))
    summary = [row for result in results for row in result.summary]
    comparison = [row for result in results for row in result.comparison]
    for rows in filter(None, (summary, comparison)):
        print(f"\n{format_table(rows)}")
    print("", *first.notes, sep="\n")
    for name, result in zip(names, results, strict=True):
        _report_failures(name, result, params)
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
            executor=select_executor(params, options),
            keep_traces=bool(options.trace),
            on_run=finished.append,
        )
    save_runs(table, result.runs, options, [controller.name] * several)
    return result


def _report_failures(controller: str, result: SuiteResult, params: Params) -> None:
    failures = result.failures
    shown = _varied(failures)[:MAX_SAVED]
    more = f"; {len(shown)} of the {len(failures)} failures follow" if len(shown) < len(failures) else ""
    print(f"\n{result.controller}: {len(result.runs) - len(failures)} of {len(result.runs)} passed{more}")
    for run in shown:
        kind = {True: " (avoidable)", False: " (not avoidable)", None: ""}[run.result.get("avoidable")]
        print(
            f"FAILED {run.result['scenario']}, seed {run.result['suite_seed']}: {run.result['reason']}{kind}"
        )
        run.result["replay"] = shlex.join([*_program(), *_replay_flags(controller, run, params)])
        print(f"  {run.result['replay']}")


def _varied(failures: Sequence[Run]) -> list[Run]:
    """One of each group in turn, with avoidable collisions first, and then the other collisions."""
    ranked = sorted(failures, key=lambda run: (not run.result.get("avoidable"), not run.result["collision"]))
    return [run for run in chain(*zip_longest(*grouped(ranked).values())) if run]


def _program() -> list[str]:
    return ["python", sys.argv[0]] if Path(sys.argv[0]).name == "main.py" else ["carla-acc"]


def _replay_flags(controller: str, run: Run, params: Params) -> list[str]:
    """A failed case is saved as a scenario file, unless it replays recorded speeds, which none can hold."""
    scenario, result = run.case.scenario, run.result
    given = {key: getattr(params, key) for key in CAR_PARAMS if key in params.given}
    if not any(actor.profile for actor in scenario.vehicles):
        name = output.file_name(result["controller"], scenario.name, f"seed{result['suite_seed']}")
        path = Path(params.out) / "failed" / f"{name}.yaml"
        write_scenario(path, scenario)
        flags = {"mode": "run", "scenario": path} | {
            k: v for k, v in given.items() if k not in scenario.params
        }
    else:
        given |= {key: getattr(params, key) for key in ("lead_column", "speed_unit") if key in params.given}
        if "recording" in result:
            flags = {"mode": "run", "lead_trace": result["recording"], **given, **scenario.params}
        else:  # a car of a platoon needs those ahead of it
            flags = {
                "mode": "eval",
                "suite": result["suite"],
                "lead_trace": params.lead_trace or None,
                **given,
            }
            flags |= {"seed": result["suite_seed"], "seeds": 1}
    return [
        word for key, value in (flags | {"controller": controller}).items() for word in _words(key, value)
    ]


def _words(key: str, value: object) -> list[str]:
    flag = key.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if value is None:
        return []
    return [f"--{flag}={value}"] if str(value).startswith("-") else [f"--{flag}", str(value)]
