"""The command that drives one run again."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..config import Params
from ..control.custom import OwnLawMaker
from ..controllers import Controller
from ..declared import specs
from ..evaluation.runs import Run
from ..evaluation.suites.suite import CAR_PARAMS
from ..scenario.case import make_case
from ..scenario.format import read_scenario, write_scenario
from . import output

_NO_BEARING = ("out", "data_dir", "realtime", "train_epochs", "train_lr", "train_batch")


def replay_command(controller: Controller, run: Run, params: Params) -> str:
    """For a case of a suite, this also writes the scenario file that the command names."""
    flags = _suite_flags(run, params) if "suite" in run.result else _scenario_flags(run, params)
    maker = controller.make_law
    own = isinstance(maker, OwnLawMaker) and f"{maker.path}:{maker.name}"
    flags["controller"] = own or controller.name
    program = ["python", sys.argv[0]] if Path(sys.argv[0]).name == "main.py" else ["carla-acc"]
    if launcher := os.environ.get("ACC_LAUNCHER"):  # main.sh or main.bat, as the user typed it
        program = [launcher]
    return shlex.join([*program, *(word for key, value in flags.items() for word in _words(key, value))])


def _given(params: Params, keys: Iterable[str]) -> dict[str, Any]:
    return {key: getattr(params, key) for key in keys if key in params.given and key not in _NO_BEARING}


def _scenario_flags(run: Run, params: Params) -> dict[str, Any]:
    own = run.case.params
    flags = {"mode": "run", "scenario": None, **_given(params, specs(Params))}
    weather = own.weather if own.weather != Params.weather else None
    return flags | {"scenario": _scenario_argument(run, params), "weather": weather, "seed": own.seed}


def _scenario_argument(run: Run, params: Params) -> str | None:
    if params.lead_trace:
        return None
    if params.scenario.lower() == "all":
        return run.case.scenario.name
    for file in sorted(Path(params.scenario).glob("*")):  # none, unless it is a folder
        if (
            file.suffix.lower() in (".yaml", ".yml")
            and make_case(read_scenario(file), run.case.params) == run.case
        ):
            return str(file)
    return params.scenario


def _suite_flags(run: Run, params: Params) -> dict[str, Any]:
    """The case is saved as a scenario file, unless it replays recorded speeds, which none can hold."""
    scenario, result, given = run.case.scenario, run.result, _given(params, CAR_PARAMS)
    if not any(actor.profile for actor in scenario.vehicles):
        name = output.file_name(result["controller"], scenario.name, f"seed{result['suite_seed']}")
        path = Path(params.out) / ("passed" if result["passed"] else "failed") / f"{name}.yaml"
        write_scenario(path, scenario)
        return {"mode": "run", "scenario": path} | {
            k: v for k, v in given.items() if k not in scenario.params
        }
    given |= _given(params, ("lead_column", "speed_unit"))
    if "recording" in result:
        return {"mode": "run", "lead_trace": result["recording"], **given, **scenario.params}
    # A car of a platoon needs those ahead of it.
    flags = {"mode": "eval", "suite": result["suite"], "lead_trace": params.lead_trace or None}
    return flags | given | {"seed": result["suite_seed"], "seeds": 1}


def _words(key: str, value: object) -> list[str]:
    flag = key.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if value is None:
        return []
    return [f"--{flag}={value}"] if str(value).startswith("-") else [f"--{flag}", str(value)]
