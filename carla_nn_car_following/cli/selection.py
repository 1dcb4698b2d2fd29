"""From flags to the controllers and cases that they ask for."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ..config import ALL_WEATHERS, Params
from ..controllers import Controller, load_controller
from ..errors import InputError
from ..execution import Executor
from ..scenario.case import Case, make_case
from ..scenario.sources import scenarios_of
from . import job
from .options import Options

MAX_CASES = 1_000_000


def select_controllers(params: Params, default: str) -> list[Controller]:
    names = dict.fromkeys(name.strip() for name in (params.controller or default).split(",") if name.strip())
    controllers = [load_controller(name, params) for name in names or [default]]
    for name, count in Counter(controller.name.lower() for controller in controllers).items():
        if count > 1:  # their results would go to one file
            raise InputError(f"two controllers are called '{name}'. Rename one class, or name it only once.")
    return controllers


def select_cases(
    params: Params, options: Options, controller: Controller, default_seeds: int = 1
) -> list[Case]:
    """Scenarios x weathers x seeds."""
    scenarios = scenarios_of(controller.adjusted(params), say=print)
    weathers = ALL_WEATHERS if options.weather_all else (params.weather,)
    seeds = options.seeds or default_seeds
    if len(scenarios) * len(weathers) * seeds > MAX_CASES:
        raise InputError(f"that is over the limit of {MAX_CASES:,} runs. Give fewer --seeds.")
    cases = []
    for scenario in scenarios:
        own = params.defaulting(scenario.params)
        controller.warn_of_differences(own)
        for weather in weathers:
            for seed in range(own.seed, own.seed + seeds):
                cases.append(
                    make_case(scenario, replace(own, weather=weather, seed=seed, given=own.given | {"seed"}))
                )
    return cases


def select_executor(params: Params, options: Options) -> Executor:
    return job.executor(params, options)
