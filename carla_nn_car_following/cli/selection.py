"""From flags to the controllers and cases that they ask for."""

from __future__ import annotations

from ..config import ALL_WEATHERS, Params
from ..controllers import Controller
from ..errors import InputError
from ..evaluation.selection import cross, load_controllers
from ..scenario.case import Case
from ..scenario.sources import scenarios_of
from .options import Options


def select_controllers(params: Params, default: str) -> list[Controller]:
    return load_controllers(params.controller or default, params)


def select_controller(params: Params, default: str) -> Controller:
    controller, *others = select_controllers(params, default)
    if others:
        raise InputError("a list of controllers needs --mode eval.")
    return controller


def select_cases(
    params: Params, options: Options, controller: Controller, default_seeds: int = 1
) -> list[Case]:
    scenarios = scenarios_of(controller.adjusted(params), say=print)
    weathers = ALL_WEATHERS if options.weather_all else ()
    return cross(scenarios, controller, params, options.seeds or default_seeds, weathers)
