"""Each stage is blamed for a collision when it is the one that was damaged."""

from dataclasses import replace

import pytest
from drives import SeesNothing, fixed_pedal, runs_of, steady

from carla_nn_car_following.config import load_params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.evaluation.verdict import explained

NN = load_controller("nn-mpc", load_params())


def stopped(clearance, speed=20, **more):
    car = {"type": "van", "clearance": clearance, "speed": 0}
    return {"duration": 6, "ego": {"speed": speed, "set_speed": speed}, "vehicles": [car], **more}


def with_selector_shifted(log_odds):
    setup = NN.perception_setup
    net = replace(setup.selector, output_mean=setup.selector.output_mean + log_odds)
    return replace(NN, perception_setup=replace(setup, selector=net))


def result_of(scenario, controller=NN, **parameters):
    return runs_of(scenario, controller, **parameters)[0].result


def test_a_radar_that_does_not_reach_far_enough():
    result = result_of(stopped(90), radar_range=20)
    assert (result["cause"], result["collided_with"]) == ("radar", "van 1")
    assert 15 < result["first_hit_at"] < 20
    # Full braking from 20 m/s takes 25 m, and 0.15 s pass before it acts. Samples are 2 m apart.
    assert 28 <= result["stopping_distance"] <= 30.1


def test_a_perception_that_has_no_track():
    result = result_of(stopped(90), load_controller("nn-mpc", load_params(), SeesNothing))
    assert result["cause"] == "tracker"
    assert result["first_hit_at"] > 80 and result["tracked_at"] is result["selected_at"] is None


def test_a_selector_that_believes_nothing():
    result = result_of(stopped(90), with_selector_shifted(-25))
    assert result["cause"] == "selector" and result["tracked_at"] > 70 and result["selected_at"] is None
    assert "Cause: selector" in explained(result)
    assert f"tracked at {result['tracked_at']:.1f} m" in explained(result)


def test_a_law_that_does_not_brake_for_what_it_is_told():
    result = result_of(stopped(90), fixed_pedal(0.5, perception_setup=NN.perception_setup))
    assert result["cause"] == "control"
    assert result["first_hit_at"] >= result["tracked_at"] >= result["selected_at"] > 50


def test_on_truth_it_is_the_law_unless_no_stop_was_possible():
    far, near, clear = (run.result for run in runs_of([stopped(60), stopped(25), stopped(600)], steady()))
    assert [each["cause"] for each in (far, near, clear)] == ["control", "unavoidable", None]
    assert far["first_hit_at"] is None


def test_the_radar_is_not_blamed_for_what_comes_from_behind_nor_the_law_for_what_hits_a_standing_car():
    from_behind = stopped(-20, 5, duration=3) | {"vehicles": [{"clearance": -20, "speed": 15}]}
    reversing = stopped(2.5, 0, duration=3) | {"vehicles": [{"clearance": 2.5, "speed": -2}]}
    for run in runs_of([from_behind, reversing], NN):
        assert (run.result["cause"], run.result["late_stage"]) == ("unavoidable", "control")


def test_a_collision_that_the_reference_driver_avoids_is_never_called_unavoidable():
    lead = {"clearance": 6, "speed": 25, "events": [{"at": 12, "speed": 0, "rate": 9}]}
    result = result_of({"duration": 16, "ego": {"speed": 25}, "vehicles": [lead]}, steady(), dt=0.1)
    assert (result["reference_survives"], result["cause"]) == (True, "control")


@pytest.mark.parametrize(("lane", "named"), [(1, "van 1 at"), (None, "nothing")])
def test_a_phantom_braking_names_its_object(lane, named):
    scenario = stopped(50, duration=3)
    scenario["vehicles"] = [scenario["vehicles"][0] | {"lane": lane}] if lane else []
    result = result_of(scenario, with_selector_shifted(25) if lane else fixed_pedal(-1.0))
    assert len(result["phantom_objects"]) == result["phantom_brakings"] > 0
    assert result["phantom_objects"][0].startswith(named)
