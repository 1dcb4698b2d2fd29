"""Short ways to write and drive scenarios in tests."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from carla_nn_car_following.car.vehicle import load_vehicle
from carla_nn_car_following.config import load_params
from carla_nn_car_following.driving.controllers import Controller, load_controller
from carla_nn_car_following.driving.episode import Episode
from carla_nn_car_following.driving.scenarios import load_scenarios
from carla_nn_car_following.evaluation.runs import evaluate
from carla_nn_car_following.perception.selector import load_selector
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.scenario.format import parse_scenario

ROOT = Path(__file__).resolve().parents[1]
FIRST_SEED = 7000


def cases_of(scenarios, seeds=1, **parameters):
    """From a built-in name, a mapping or a list of mappings."""
    if isinstance(scenarios, str):
        parsed = load_scenarios(scenarios)
    else:
        parsed = [
            parse_scenario(each) for each in (scenarios if isinstance(scenarios, list) else [scenarios])
        ]
    params = load_params(**parameters)
    return [make_case(each, params.updated(seed=FIRST_SEED + n)) for each in parsed for n in range(seeds)]


def runs_of(scenarios, controller="nn", seeds=1, **parameters):
    cases = cases_of(scenarios, seeds, **parameters)
    if isinstance(controller, str):
        controller = load_controller(controller, cases[0].params)
    return evaluate(cases, controller, keep_traces=True)


def ticks_of(scenarios, controller=None, seeds=1, **parameters):
    """Every tick, with the radar and tracker running. By default the car holds its speed."""
    cases = cases_of(scenarios, seeds, **parameters)
    if isinstance(controller, str):
        controller = load_controller(controller, cases[0].params)
    controller = controller or steady()
    perception_setup = replace(controller.perception_setup, selector=load_selector(cases[0].params))
    return list(Episode(cases, replace(controller, perception_setup=perception_setup), with_radar=True))


def over_time(ticks, value):
    return np.array([value(tick) for tick in ticks])


class _Pedal:
    output = "pedal"

    def __init__(self, pedal):
        self.propose = pedal


def steady():
    return Controller(
        "steady", lambda params: _Pedal(lambda now: load_vehicle(params.vehicle).hold(now.speed))
    )


def fixed_pedal(pedal, **more):
    return Controller("fixed", lambda _: _Pedal(lambda now: np.full_like(now.speed, pedal)), **more)


class SeesNothing:
    def lead(self, seen):
        return None


def write_follower(path, time_gap=1.5, seconds=40.0, period=20.0):
    """A recording whose follower keeps exactly 2 m + time_gap * speed behind a lead of changing speed."""
    t, omega = np.arange(round(10 * seconds) + 1) / 10, 2 * np.pi / period
    speed, accel = 12 + 4 * np.sin(omega * t), 4 * omega * np.cos(omega * t)
    table = np.column_stack([t, speed + time_gap * accel, speed, 2 + time_gap * speed])
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(
        path, table, "%.4f", ",", header="time_s,lead_speed_mps,ego_speed_mps,clearance_m", comments=""
    )
    return path
