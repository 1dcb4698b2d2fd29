"""The command that drives one run again."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..config import LEAD_TRACE_PARAMS, RECORDING_PARAMS, Params, flag
from ..driving.controllers import Controller
from ..evaluation.runs import Run, user_seed
from ..evaluation.suites.suite import CAR_PARAMS
from ..scenario.format import SCENARIO_PARAMS, STANDARD_SCENARIOS, write_scenario
from ..support.declared import specs
from ..support.files import content_hash, file_name
from ..support.user_code import UserClass
from .job import Job
from .options import program
from .variants import Variant

_WITHOUT_EFFECT_ON_A_RUN = ("out", "data_dir", "realtime", "train_epochs", "train_lr", "train_batch")


def replay_command(job: Job, variant: Variant, run: Run) -> str:
    """Unless the case is built in or recorded, this also writes the scenario file that the command names."""
    if "suite" in run.result:
        return command(variant.controller, _suite_flags(job, variant.params, run))
    return command(variant.controller, _scenario_flags(job, variant, run))


def command(controller: Controller, flags: dict[str, Any]) -> str:
    values = [*flags.get("vary", []), *(f"{name}={text}" for name, text in controller.values)]
    flags = flags | {"controller": controller.source or controller.name, "vary": values}
    setup = controller.perception_setup
    for key, own in (("perception", setup.own), ("selector", setup.selector)):
        if isinstance(own, UserClass):
            flags[key] = own.argument
    return shlex.join([*program(), *(word for key, value in flags.items() for word in _words(key, value))])


def given(params: Params, keys: Iterable[str] = specs(Params)) -> dict[str, Any]:
    """What the user set. A value that equals its default counts only if it may override a scenario's own."""
    matter = params.given & {*params.changed(), *SCENARIO_PARAMS, "town"} - {*_WITHOUT_EFFECT_ON_A_RUN}
    return {key: getattr(params, key) for key in keys if key in matter}


def _scenario_flags(job: Job, variant: Variant, run: Run) -> dict[str, Any]:
    params, own = variant.params, run.case.params
    weather = own.weather if own.weather != Params.weather else None
    flags = {"mode": "run", "scenario": None, **given(params), "weather": weather, "seed": own.seed}
    values = {"vary": [f"{name}={value}" for name, value in variant.scenario_values.items()]}
    if params.lead_trace:
        return flags | values
    if params.scenario.lower() in (*STANDARD_SCENARIOS, "all") and not job.scenarios:
        return flags | {"scenario": run.case.scenario.name} | values
    # Save a copy, since the user's file may change. These parameters are already applied in the copy.
    built_in = ["duration", "initial_speed", "lead_distance", *([] if params.uses_carla else ["traffic"])]
    return flags | dict.fromkeys(built_in) | {"scenario": _saved_scenario(job, run, params)}


def _suite_flags(job: Job, params: Params, run: Run) -> dict[str, Any]:
    """The case is saved as a scenario file, unless it has recorded speeds, which such a file cannot hold."""
    scenario, result = run.case.scenario, run.result
    flags = given(params, (*CAR_PARAMS, "backend", "host", "port"))
    if not any(actor.profile for actor in scenario.vehicles):
        flags = {key: value for key, value in flags.items() if key not in scenario.params}
        return {"mode": "run", "scenario": _saved_scenario(job, run, params), **flags}
    flags |= given(params, (*LEAD_TRACE_PARAMS, *RECORDING_PARAMS))
    if result["suite"] == "traces":
        return {"mode": "run", "lead_trace": result["recording"], **flags, **scenario.params}
    # A car of a platoon needs those ahead of it. A follower's start is known only to its suite.
    whole = {
        "mode": "eval",
        "suite": result["suite"],
        "lead_trace": result.get("recording") or params.lead_trace or None,
    }
    flags["follower"] = result.get("real_follower")
    return whole | flags | {"seed": result["suite_seed"], "seeds": 1}


def _saved_scenario(job: Job, run: Run, params: Params) -> Path:
    """Named by its content, so that a later job cannot change what an earlier report points to."""
    scenario, result = run.case.scenario, run.result
    seed = f"seed{user_seed(result)}"
    name = file_name(result["controller"], scenario.name, seed, content_hash(repr(scenario).encode()))
    path = Path(params.out) / ("passed" if result["passed"] else "failed") / f"{name}.yaml"
    job.backups.before_writing(path)
    write_scenario(path, scenario)
    return path


def _words(key: str, value: object) -> list[str]:
    if isinstance(value, list):
        return [word for each in value for word in _words(key, each)]
    if isinstance(value, bool):
        return [flag(key)] if value else [flag(f"no_{key}")]
    if value is None:
        return []
    return [f"{flag(key)}={value}"] if str(value).startswith("-") else [flag(key), str(value)]
