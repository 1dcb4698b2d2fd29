"""From what a user names to the controllers and cases that it stands for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from ..config import Params
from ..controllers import Controller, load_controller
from ..errors import InputError
from ..scenario.case import Case, make_case
from ..scenario.model import Scenario

MAX_CASES = 1_000_000


def load_controllers(wanted: str | Sequence[object], params: Params) -> list[Controller]:
    """From a comma list of names, or a list of names and classes."""
    if isinstance(wanted, str):
        wanted = list(dict.fromkeys(name.strip() for name in wanted.split(",") if name.strip())) or [wanted]
    controllers = [load_controller(each, params) for each in wanted]
    for name, count in Counter(controller.name.lower() for controller in controllers).items():
        if count > 1:  # their results would go to one file
            raise InputError(f"two controllers are called '{name}'. Rename one class, or name it only once.")
    return controllers


def cross(
    scenarios: Sequence[Scenario],
    controller: Controller,
    params: Params,
    seeds: int,
    weathers: Sequence[str] = (),
) -> list[Case]:
    """Scenarios x weathers x seeds."""
    weathers = weathers or (params.weather,)
    if len(scenarios) * len(weathers) * seeds > MAX_CASES:
        raise InputError(f"that is over the limit of {MAX_CASES:,} runs. Give fewer seeds.")
    cases = []
    for scenario in scenarios:
        own = params.defaulting(scenario.params)
        controller.warn_of_differences(own)
        for weather, seed in product(weathers, range(own.seed, own.seed + seeds)):
            cases.append(
                make_case(scenario, replace(own, weather=weather, seed=seed, given=own.given | {"seed"}))
            )
    return cases
