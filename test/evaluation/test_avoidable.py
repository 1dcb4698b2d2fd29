import math

import pytest
from drives import cases_of, steady

from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.evaluation.avoidable import avoidable

SPEED, DECEL = 20.0, 5.0
# 0.5 s to react, and about 0.1 s for the pedal to bite.
STOPPING = SPEED * 0.55 + SPEED**2 / (2 * DECEL)


def verdicts(*vehicles, duration=15):
    ego = {"speed": SPEED, "set_speed": SPEED}
    scenarios = [{"duration": duration, "ego": ego, "vehicles": each} for each in vehicles]
    return avoidable(cases_of(scenarios, decel_limit=DECEL), steady())


def test_a_stopped_car_is_avoidable_from_the_stopping_distance_on():
    clearances = (STOPPING - 2, STOPPING + 2, 250, 400)
    found = verdicts(*([{"clearance": clearance, "speed": 0}] for clearance in clearances))
    assert found == [False, True, True, None]


def test_the_danger_starts_when_the_lead_brakes():
    def braking(clearance):
        return [{"clearance": clearance, "speed": SPEED, "events": [{"at": 4, "speed": 0, "rate": 8}]}]

    needed = STOPPING - SPEED**2 / (2 * 8)
    assert verdicts(braking(needed - 2), braking(needed + 3)) == [False, True]


def test_an_earlier_danger_does_not_make_a_late_cut_in_avoidable():
    leaves = {"clearance": 50, "speed": 10, "events": [{"at": 1, "lane": 1, "over": 1}]}
    event = {"when_clearance_below": 20, "lane": 0, "over": 0.5}
    assert verdicts([leaves, {"clearance": 200, "speed": 0, "lane": -1, "events": [event]}]) == [False]


def test_a_blow_from_the_side_is_not_avoidable():
    swerves = {"clearance": -4, "speed": SPEED, "lane": 1, "events": [{"at": 3, "lane": 0, "over": 1}]}
    assert verdicts([swerves]) == [False]


def test_the_end_of_the_scenario_does_not_save_a_car_that_is_still_braking():
    clearance = STOPPING - 2
    duration = math.ceil(clearance / SPEED * 10 + 1) / 10
    assert verdicts([{"clearance": clearance, "speed": 0}], duration=duration) == [False]


@pytest.mark.parametrize("count", [0, 1])
def test_runs_without_a_collision_have_no_verdict(count):
    cases = cases_of("constant", duration=2)
    assert avoidable(cases[:count], load_controller("classic", cases[0].params)) == [None] * count
