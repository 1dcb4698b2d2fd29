"""The comfort limits, mostly round laws that have no manners of their own."""

import numpy as np
import pytest
from drives import fixed_pedal, runs_of
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.control import limits
from carla_nn_car_following.control.arbiter import SOURCES
from carla_nn_car_following.control.obstacles import further_leads
from carla_nn_car_following.signals import Lead

RECKLESS = fixed_pedal(1.0, supervised=True)


def turn(radius, after):
    return {"segments": [{"straight": after}, {"arc": 4 * abs(radius), "radius": radius}]}


def test_full_throttle_becomes_a_gentle_acceleration_and_the_share_says_so():
    scenarios = [{"duration": 4, "ego": {"speed": speed, "set_speed": 45}} for speed in (0, 12, 30)]
    for run in runs_of(scenarios, RECKLESS):
        assert 1.45 < run.result["max_accel"] <= 1.85
        assert run.result["limit_shares"] == {"accel-limit": run.result["limit_share"]}
        assert run.result["limit_share"] > 0.9
    assert runs_of(scenarios[0], fixed_pedal(1.0))[0].result["max_accel"] > 5


def test_braking_without_need_stays_gentle():
    (run,) = runs_of({"duration": 2, "ego": {"speed": 30}}, fixed_pedal(-1.0, supervised=True))
    assert run.result["max_decel"] == pytest.approx(1.0, abs=0.05)
    assert list(run.result["limit_shares"]) == ["braking-limit"]


def test_on_a_free_road_the_set_speed_is_the_source_and_not_the_net():
    for controller in ("nn", "nn-mpc"):
        (run,) = runs_of({"duration": 2, "ego": {"speed": 20, "set_speed": 20.5}}, controller)
        assert {SOURCES[index] for index in run.trace["source"][4:]} == {"set-speed"}


def test_it_slows_for_a_bend_and_a_run_that_does_not_fails():
    scenario = {"duration": 16, "road": turn(25, 200), "ego": {"speed": 33.3, "set_speed": 33.3}}
    for sideways in (3.0, 1.5):
        (run,) = runs_of(scenario, RECKLESS, max_lateral_accel=sideways, dt=0.1)
        assert run.result["passed"] and run.result["phantom_brakings"] == 0
        assert run.result["max_lateral_accel"] == pytest.approx(sideways, rel=0.12)
    (bare,) = runs_of(scenario | {"duration": 8}, "classic")
    assert "too fast for a bend" in bare.result["reason"]


@given(st.floats(15, 400), st.sampled_from([-1, 1]), st.floats(0.5, 6))
def test_in_a_circle_the_limit_holds_the_speed_of_the_closed_form(radius, side, sideways):
    angles = np.arange(0, 30, 2.0) / radius
    path = radius * np.column_stack([np.sin(angles), side * (1 - np.cos(angles))])
    speeds = np.sqrt(limits.LIMIT_SHARE * sideways * radius) * np.array([0.97, 1.03])
    slower, faster = limits.bend_limit(np.array([path, path]), speeds, sideways)
    assert slower > 0 > faster


def test_the_gap_to_a_faster_car_opens_by_itself():
    cut_in = {"lane": 1, "clearance": 1, "speed": 24.5, "events": [{"at": 0.5, "lane": 0, "over": 2}]}
    scenario = {"duration": 6, "ego": {"speed": 22, "set_speed": 22}, "vehicles": [cut_in]}
    assert runs_of(scenario)[0].result["max_decel"] < 1.5
    assert runs_of(scenario, supervisor=False)[0].result["max_decel"] > 3


def coming_over(offset, over):
    move = {"at": 1, "offset": offset, "over": over}
    bus = {"type": "bus", "width": 2.5, "lane": -1, "clearance": 42, "speed": 21, "events": [move]}
    return {"duration": 7, "ego": {"speed": 28, "set_speed": 28}, "vehicles": [bus]}


def test_it_eases_off_for_what_comes_near_the_path_and_brakes_for_what_enters_it():
    near, entering = runs_of([coming_over(0.7, 2.5), coming_over(3.5, 3)], "nn-mpc", radar="automotive")
    assert near.result["max_decel"] < 2 < entering.result["max_decel"]
    assert entering.result["min_clearance"] > 5


def test_a_supervised_law_on_truth_passes_what_is_only_over_the_line():
    def parked(offset):
        van = {"type": "van", "width": 2.0, "lane": -1, "offset": offset, "clearance": 40, "speed": 0}
        return {"duration": 6, "ego": {"speed": 10, "set_speed": 10}, "vehicles": [van]}

    clear, in_the_way = runs_of([parked(0.85), parked(1.6)], "classic", supervisor=True)
    assert clear.result["min_v_ego"] > 9
    assert in_the_way.result["final_v_ego"] < 3 and not in_the_way.result["collision"]
    assert runs_of(parked(0.85), "classic")[0].result["final_v_ego"] < 3


def test_a_lead_that_leaves_the_beam_is_no_reason_to_speed_up():
    lead = {"clearance": 17, "speed": 8}
    scenario = {
        "duration": 10,  # the lead is out of the beam for the last 6 s
        "road": turn(-32, 30),
        "ego": {"speed": 8, "set_speed": 20},
        "vehicles": [lead],
    }
    (run,) = runs_of(scenario, "nn-mpc", headway=1.8, max_lateral_accel=8)
    assert run.result["max_v_ego"] < 8.6


def test_a_creep_ends_in_a_real_stop():
    queue = {
        "duration": 12,
        "ego": {"speed": 4, "set_speed": 10},
        "vehicles": [{"clearance": 14, "speed": 0}],
    }
    (run,) = runs_of(queue)
    assert run.result["final_v_ego"] == 0
    assert 2 < run.result["final_clearance"] < 5


def test_the_pedal_is_calm_behind_a_slowing_lead():
    assert runs_of("decelerate")[0].result["pedal_travel"] < 3


@given(st.floats(-1, 1), st.floats(-1, 1))
def test_calming_stays_between_the_last_answer_and_the_new_one(wanted, last):
    (accel,) = limits.smoothed(np.array([wanted]), np.array([last]), 0.05)
    assert min(wanted, last) - 1e-12 <= accel <= max(wanted, last) + 1e-12
    assert abs(accel - wanted) <= 0.15 + 1e-12


@pytest.mark.parametrize(
    ("controller", "perception"), [("mpc", "truth"), ("idm", "radar"), ("classic", "radar")]
)
def test_a_motorcycle_does_not_mask_a_braking_car(controller, perception):
    if controller == "mpc":
        pytest.importorskip("daqp", reason="it needs the 'mpc' extra")
    rider = {"type": "motorcycle", "offset": -1.4, "clearance": 10, "speed": 19}
    car = {"clearance": 30, "speed": 18, "events": [{"at": 0.5, "speed": 0, "rate": 5}]}
    scenario = {"duration": 3, "ego": {"speed": 18}, "vehicles": [rider, car]}
    behind_both, behind_rider = runs_of(
        [scenario, scenario | {"vehicles": [rider]}], controller, perception=perception, headway=0.6
    )
    assert behind_both.result["final_v_ego"] < behind_rider.result["final_v_ego"] - 3


def test_of_many_vehicles_the_law_is_asked_about_those_that_could_stand_nearest():
    gap, v_rel = np.array([[30.0, 40, 50, 60, 70, 10]]), np.array([[0.0, 0, 0, 0, -20, -20]])
    leads = further_leads(Lead(gap > 10, gap, v_rel, 0 * gap), np.array([20.0]))
    assert [lead.gap[0] for lead in leads] == [70, 30, 40]
