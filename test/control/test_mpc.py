"""The model-predictive ACC, its easing, and the shipped student."""

import sys

import numpy as np
import pytest
from drives import runs_of
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.config import Params
from carla_nn_car_following.control import comfort
from carla_nn_car_following.control.laws import mpc
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.training.states import situation_of

PARAMS = Params(d0=mpc.MIN_D0)
NAMES = ("gap", "v_rel", "speed", "lead_accel", "accel", "headway")
both = pytest.mark.parametrize("controller", ["mpc", "nn-mpc"])
states = st.tuples(
    *(st.floats(*span) for span in ((0, 400), (-70, 40), (0, 70), (-30, 10), (-10, 6), (0.5, 5)))
)


def decide(*rows, controller="mpc", params=PARAMS):
    columns = dict(zip(NAMES, np.array(rows, dtype=float).T, strict=True))
    return load_controller(controller, params).make_law(params).propose(situation_of(columns, params))


def following(speed, clearance, lead_speed, *events, duration=20, **ego):
    lead = {"clearance": clearance, "speed": lead_speed, "events": list(events)}
    return {"duration": duration, "ego": {"speed": speed, **ego}, "vehicles": [lead]}


def test_the_motion_matrices_agree_with_small_steps():
    lag, dt, start = 0.3, 1e-3, 1.5
    commands = np.random.default_rng(0).uniform(-3, 2, len(mpc.STEP_LENGTHS))
    accel, speed, travel, simulated = start, 0.0, 0.0, []
    for command, step in zip(commands, mpc.STEP_LENGTHS, strict=True):
        for _ in range(round(step / dt)):
            accel += (command - accel) * dt / lag
            speed += accel * dt
            travel += speed * dt
        simulated.append((speed, travel))
    predicted = [matrix @ np.append(start, commands) for matrix in mpc.lagged_motion(lag)]
    assert np.transpose(predicted) == pytest.approx(np.array(simulated), abs=0.03)


def test_a_lead_that_brakes_hard_is_expected_to_stop_and_stay():
    speed, travel = mpc.lead_motion(np.array([[20.0]]), np.array([[-10.0]]))
    assert speed[0, -1] == pytest.approx(0.0)
    assert travel[0, -1] == pytest.approx(20**2 / (2 * 10), rel=0.1)
    assert (np.diff(travel) >= -1e-9).all()


@given(speed=st.floats(0, 50), headway=st.floats(0.8, 2.5))
def test_steady_following_needs_no_acceleration(speed, headway):
    assert decide((mpc.MIN_D0 + headway * speed, 0, speed, 0, 0, headway))[0] == pytest.approx(0, abs=1e-6)


@given(states, states)
def test_a_decision_is_within_the_car_s_reach_and_depends_on_its_own_state_alone(state, other):
    (alone,) = decide(state)
    assert -8 - 1e-5 <= alone <= comfort.max_accel(state[2])
    assert decide(other, state)[1] == pytest.approx(alone, abs=1e-5)


def test_a_state_that_is_not_finite_is_left_to_the_supervisor():
    accel = decide((np.nan, 0, 20, 0, 0, 1.2), (30.75, 0, 20, 0, 0, 1.2))
    assert np.isnan(accel[0])
    assert accel[1] == pytest.approx(0, abs=1e-6)


def test_it_brakes_harder_for_a_braking_lead_and_for_slower_pedals():
    steady, braking = decide((30.75, 0, 20, 0, 0, 1.2), (30.75, 0, 20, -5, 0, 1.2))
    assert braking < steady - 2
    tight = (52, -20, 20, 0, 0, 1.2)
    assert decide(tight, params=Params(d0=mpc.MIN_D0, vehicle="sedan"))[0] < decide(tight)[0] - 0.3


def test_beyond_comfort_it_brakes_as_kinematics_demand():
    room, closing, lag = 45.0, 20.0, 0.15
    (accel,) = decide((room + mpc.MIN_CLEARANCE + 4.25, -closing, closing, 0, 0, 1.2))
    assert -accel == pytest.approx(closing**2 / (2 * (room - closing * lag)), rel=0.05)


@pytest.mark.parametrize("headway", [0.8, 1.2, 2.5])
def test_its_linear_gains_damp_waves_of_every_length(headway):
    steady = np.array([mpc.MIN_D0 + headway * 20, 0, 20, 0, 0, headway])
    kp, kv, k_speed, _, k_accel, _ = decide(*(steady + 1e-3 * np.eye(6))) / 1e-3
    s = 1j * np.geomspace(0.01, 20, 200)
    response = (kv * s + kp) / (0.15 * s**3 + (1 - k_accel) * s**2 + (kv - k_speed) * s + kp)
    assert np.abs(response).max() <= 1


@both
def test_it_settles_at_each_time_gap(controller):
    for headway in (0.8, 2.5, 3.5):
        scenario = following(15, 15 * headway + 6, 15, set_speed=20, duration=25)
        (run,) = runs_of(scenario, controller, headway=headway)
        assert run.result["final_clearance"] == pytest.approx(2.5 + 15 * headway, abs=0.6)


@both
def test_it_comes_to_rest_well_clear(controller):
    scenarios = [following(20, 26.5, 20, {"at": 1, "speed": 0, "rate": rate}) for rate in (3, 8)]
    for run in runs_of(scenarios, controller):
        assert run.result["final_v_ego"] < 0.1
        assert run.result["min_clearance"] > (2.0 if controller == "mpc" else 1.5)
        assert run.result["final_clearance"] < 3.2


@both
def test_with_room_to_spare_it_keeps_every_comfort_limit(controller):
    """It is speeding up when a slower car moves in: unless eased, braking would set in at once."""
    scenario = following(22, 62, 18, {"at": 1, "lane": 0, "over": 2}, set_speed=35, duration=10)
    scenario["vehicles"][0]["lane"] = 1
    (run,) = runs_of(scenario, controller)
    assert np.ptp(run.trace["a_ego"]) > 2.8  # the limit is 2.5 in a second
    assert run.result["comfort_share"] == 1


@both
def test_without_room_jerk_limit_does_not_hold_it_back(controller):
    (run,) = runs_of(following(25, 30, 10, duration=6), controller, perception="truth", supervisor=False)
    assert run.trace["a_ego"][8] < -4
    assert run.result["min_clearance"] > 1.5


@both
def test_it_keeps_a_reserve_for_a_slow_car_that_cuts_in_and_then_brakes(controller):
    """Braking only as hard as a steady lead needs ends in a collision here."""
    events = {"at": 0.5, "lane": 0, "over": 2}, {"after": 1.8, "speed": 0, "rate": 7}
    scenario = following(25, 52, 13, *events, duration=9)
    scenario["vehicles"][0]["lane"] = 1
    (run,) = runs_of(scenario, controller, supervisor=False)
    assert run.result["min_clearance"] > 1.0


def test_the_student_agrees_with_its_teacher_in_ordinary_following():
    rng, count = np.random.default_rng(0), 500
    speed, headway = rng.uniform(5, 35, count), rng.uniform(0.8, 2.5, count)
    gap = mpc.MIN_D0 + headway * speed * rng.uniform(0.8, 1.3, count)
    rows = np.column_stack([gap, rng.normal(0, 1, count), speed, rng.normal(0, 1, count), 0 * gap, headway])
    error = decide(*rows, controller="nn-mpc") - decide(*rows)
    assert np.sqrt(np.mean(error**2)) < 0.1


@pytest.mark.parametrize("change", [{"pedal_gain": 0.7}, {"extra_delay": 0.2}, {"vehicle": "sedan"}], ids=str)
@pytest.mark.slow
def test_the_student_drives_another_car_without_retraining(change, caplog):
    load_controller("nn-mpc", PARAMS).warn_of_differences(Params(**change))
    assert "control net" not in caplog.text
    for run in runs_of("all", "nn-mpc", **change):
        assert not run.result["collision"]
        assert abs(run.result["final_gap_error"]) < 0.5


def test_only_the_teacher_needs_the_solver(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "daqp", None)
    assert cli("--mode", "run", "--controller", "nn-mpc", "--duration", 1).status == 0
    for arguments in (("--controller", "mpc"), ("--mode", "train", "--teacher", "mpc")):
        outcome = cli(*arguments)
        assert outcome.status == 2
        assert "pip install '.[mpc]'" in outcome.err
