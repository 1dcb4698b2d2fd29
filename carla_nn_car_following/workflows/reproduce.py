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
from .options import Options, program
from .variants import Variant, case_name

_WITHOUT_EFFECT_ON_A_RUN = ("out", "data_dir", "realtime", "train_epochs", "train_lr", "train_batch")


def replay_command(job: Job, variant: Variant, run: Run, as_file: bool = True) -> str:
    """With `as_file`, a case that is not built in is saved as a scenario file, which the command names.

    Without it, the command picks the case from the job's own suite or files. A page needs thousands of those.
    """
    flags = (_suite_flags if "suite" in run.result else _scenario_flags)(job, variant, run, as_file)
    return command(variant.controller, flags)


def job_command(job: Job, controller: Path) -> str:
    """The whole job, for one controller file."""
    options = job.options
    values = [f"{name}={each[0]}" for name, each in (options.vary or {}).items() if name not in specs(Params)]
    flags = _job_flags(job, job.params, options.suite) | {"weather_all": options.weather_all or None}
    return _command_line(flags | {"case": options.case or None, "controller": controller, "vary": values})


def command(controller: Controller, flags: dict[str, Any]) -> str:
    values = [*flags.get("vary", []), *(f"{name}={text}" for name, text in controller.values)]
    flags = flags | {"controller": controller.source or controller.name, "vary": values}
    setup = controller.perception_setup
    for key, own in (("perception", setup.own), ("selector", setup.selector)):
        if isinstance(own, UserClass):
            flags[key] = own.argument
    return _command_line(flags)


def _command_line(flags: dict[str, Any]) -> str:
    return shlex.join([*program(), *(word for key, value in flags.items() for word in _words(key, value))])


def given(params: Params, keys: Iterable[str] = specs(Params)) -> dict[str, Any]:
    """What the user set. A value that equals its default counts only if it may override a scenario's own."""
    matter = params.given & {*params.changed(), *SCENARIO_PARAMS, "town"} - {*_WITHOUT_EFFECT_ON_A_RUN}
    return {key: getattr(params, key) for key in keys if key in matter}


def _job_flags(job: Job, params: Params, suite: str) -> dict[str, Any]:
    """These make the same cases as the job did. Which cases are drawn depends on the seeds and the sample."""
    options = job.options
    km = options.km if options.km != Options.km and ("random" in suite or suite == "all") else None
    amounts = {"seeds": options.seeds, "sample": options.sample, "km": km}
    return {"mode": "eval", "suite": suite or None, **given(params), **amounts}


def _case_flags(job: Job, variant: Variant, run: Run, suite: str = "") -> dict[str, Any]:
    case = case_name(run.case.scenario.name, user_seed(run.result))
    return _job_flags(job, variant.params, suite) | {"case": case, **_scenario_values(variant)}


def _scenario_values(variant: Variant) -> dict[str, Any]:
    return {"vary": [f"{name}={value}" for name, value in variant.scenario_values.items()]}


def _scenario_flags(job: Job, variant: Variant, run: Run, as_file: bool) -> dict[str, Any]:
    params, own = variant.params, run.case.params
    weather = own.weather if own.weather != Params.weather else None
    flags = {"mode": "run", "scenario": None, **given(params), "weather": weather, "seed": own.seed}
    if params.lead_trace:
        return flags | _scenario_values(variant)
    if params.scenario.lower() in (*STANDARD_SCENARIOS, "all") and not job.scenarios:
        return flags | {"scenario": run.case.scenario.name} | _scenario_values(variant)
    if not (as_file or job.scenarios):  # a scenario that was given in Python has no file yet
        return _case_flags(job, variant, run) | {"mode": "run", "weather": weather}
    # Save a copy, since the user's file may change. These parameters are already applied in the copy.
    built_in = ["duration", "initial_speed", "lead_distance", *([] if params.uses_carla else ["traffic"])]
    return (
        flags | dict.fromkeys(built_in) | {"scenario": _saved_scenario(job, run, params, shared=not as_file)}
    )


def _suite_flags(job: Job, variant: Variant, run: Run, as_file: bool) -> dict[str, Any]:
    """A case with recorded speeds is never saved, since a scenario file cannot hold those."""
    scenario, result, params = run.case.scenario, run.result, variant.params
    flags = given(params, (*CAR_PARAMS, "backend", "host", "port"))
    if not any(actor.profile for actor in scenario.vehicles):
        if as_file:
            flags = {key: value for key, value in flags.items() if key not in scenario.params}
            return {"mode": "run", "scenario": _saved_scenario(job, run, params), **flags}
        of_recordings = dict.fromkeys(("lead_trace", "follower", *LEAD_TRACE_PARAMS, *RECORDING_PARAMS))
        return (
            _case_flags(job, variant, run, _suite_argument(job.options.suite, result["suite"]))
            | of_recordings
        )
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


def _suite_argument(suites: str, name: str) -> str:
    """What --suite takes for one of the job's suites. An OpenSCENARIO suite is named after its path."""
    paths = [suites] if Path(suites).exists() else map(str.strip, suites.split(","))
    return next((path for path in paths if Path(path).resolve().stem == name), name)


def _saved_scenario(job: Job, run: Run, params: Params, shared: bool = False) -> Path:
    """Named by its content, so that a later job cannot change what an earlier report points to.

    A `shared` file serves all controllers and seeds.
    """
    scenario, result = run.case.scenario, run.result
    digest, folder = content_hash(repr(scenario).encode()), "passed" if result["passed"] else "failed"
    name = file_name(result["controller"], scenario.name, f"seed{user_seed(result)}", digest)
    if shared:
        folder, name = "cases", file_name(scenario.name, digest)
    path = Path(params.out) / folder / f"{name}.yaml"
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
