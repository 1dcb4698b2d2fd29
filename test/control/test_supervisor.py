"""The rules, mostly with a law that would otherwise drive into whatever is there."""

import numpy as np
import pytest
from drives import fixed_pedal, runs_of
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.control.stopping import decel_to_stop_short

RECKLESS = fixed_pedal(1.0, supervised=True)


def least_room(room, speed, decel, lead_speed, lead_decel):
    t = np.arange(0, 60, 0.002)
    closing = np.maximum(speed - decel * t, 0) - np.maximum(lead_speed - lead_decel * t, 0)
    return room - np.cumsum(closing).max() * 0.002


@given(st.floats(3, 80), st.floats(5, 35), st.floats(0, 1), st.floats(0.7, 8))
def test_the_needed_deceleration_uses_up_exactly_the_room(room, speed, share, lead_decel):
    decel = decel_to_stop_short(*np.array([[room], [speed], [share * speed], [lead_decel]]))[0]
    assert least_room(room, speed, decel, share * speed, lead_decel) == pytest.approx(0, abs=0.1)


@given(st.floats(3, 80), st.floats(1, 35), st.floats(0, 5))
def test_we_stand_just_as_a_reversing_lead_arrives(room, speed, backwards):
    decel = decel_to_stop_short(*np.array([[room], [speed], [-backwards], [1.5]]))[0]
    assert speed**2 / (2 * decel) + backwards * speed / decel == pytest.approx(room)


def test_the_rules_alone_avoid_the_standard_collisions():
    assert all(run.result["collision"] for run in runs_of("all", fixed_pedal(1.0), duration=15))
    for run in runs_of("all", RECKLESS, seeds=3):
        assert not run.result["collision"]
        assert run.result["interventions"].keys() & {"ttc", "stop-short", "too-near"}


def test_they_leave_the_standard_scenarios_to_the_net():
    assert max(run.result["supervisor_share"] for run in runs_of("all", seeds=5)) < 0.02


def test_the_car_is_held_downhill_and_released_when_the_lead_leaves():
    lead = {"clearance": 6, "speed": 0, "events": [{"at": 20, "speed": 8, "rate": 1.5}]}
    road = {"segments": [{"straight": 900, "grade": -0.1}]}
    scenario = {"duration": 26, "road": road, "ego": {"speed": 0, "set_speed": 10}, "vehicles": [lead]}
    assert runs_of(scenario, supervisor=False)[0].result["collision"]
    (run,) = runs_of(scenario)
    assert run.result["min_clearance"] > 0.4
    assert run.trace["v_ego"][300:400].max() == 0
    assert run.trace["v_ego"][440] > 0.5


@pytest.mark.parametrize("controller", ["nn", "nn-mpc"])
def test_there_is_room_for_a_body_that_reflects_far_behind_its_bumper(controller, tmp_path):
    (tmp_path / "model3.yaml").write_text("reflections: [{type: car, depth: 1.2}]")
    for run in runs_of(
        "emergency", controller, seeds=3, duration=25, dt=0.1, vehicle=str(tmp_path / "model3.yaml")
    ):
        assert 1.0 < run.result["min_clearance"] < 2.5


def test_a_motorcycle_that_slips_out_of_the_beam_is_not_forgotten():
    bike = {
        "type": "motorcycle",
        "offset": 1.2,
        "clearance": 12,
        "speed": 0,
        "events": [{"at": 20, "speed": 8}],
    }
    for run in runs_of({"duration": 30, "ego": {"speed": 3, "set_speed": 10}, "vehicles": [bike]}, seeds=4):
        assert not run.result["collision"]
        assert run.result["final_v_ego"] > 5


def test_nor_is_it_when_a_truck_just_beyond_it_fills_the_beam():
    queue = [
        {"type": "motorcycle", "offset": -1.3, "clearance": 9, "speed": 0},
        {"type": "truck", "clearance": 13.5, "speed": 0},
    ]
    for run in runs_of({"duration": 20, "ego": {"speed": 2}, "vehicles": queue}, seeds=4):
        assert run.result["min_clearance"] > 0.4


@pytest.mark.parametrize("fault", ["blackout", "frozen"])
def test_without_a_radar_the_car_comes_to_a_gentle_stop(fault):
    (run,) = runs_of({"duration": 14, "faults": [{"type": fault, "at": 1}]})
    assert list(run.result["interventions"]) == ["stale-radar"]
    assert run.result["final_v_ego"] == 0
    assert run.result["max_decel"] < 2.5


def test_a_law_that_gives_nan_slows_the_car_and_says_so():
    (run,) = runs_of({"duration": 3}, fixed_pedal(np.nan, supervised=True))
    assert list(run.result["interventions"]) == ["not-finite"]
    assert run.result["max_decel"] == pytest.approx(2, abs=0.2)


def test_far_outside_the_trained_range_the_car_does_not_speed_up():
    scenario = {
        "duration": 2,
        "ego": {"speed": 66, "set_speed": 70},
        "vehicles": [{"clearance": 90, "speed": 70}],
    }
    (run,) = runs_of(scenario)
    assert "out-of-range" in run.result["interventions"]
    assert run.result["clipped_share"] > 0.8
    assert run.result["final_v_ego"] < 66.1
