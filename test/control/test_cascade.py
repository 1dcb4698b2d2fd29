"""The shipped nets in closed loop."""

from dataclasses import replace

import numpy as np
import pytest
from drives import cases_of, runs_of

from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.driving.driver import Driver
from carla_nn_car_following.driving.episode import Episode
from carla_nn_car_following.evaluation.runs import evaluate
from carla_nn_car_following.nn_controller import NNController
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.scenario.randomised import random_scenario
from carla_nn_car_following.support.errors import InputError

READING = {"d_radar": 21.2, "azimuth": 0.0, "closing_rate": 0.0, "mean_depth": 21.4, "n_points": 20}


def bend(radius, **more):
    return {"guard_rails": True, "segments": [{"straight": 50}, {"arc": 900, "radius": radius, **more}]}


def test_single_readings_and_arrays():
    nn = NNController.load("models")
    assert nn.estimate(READING, 16.7) == pytest.approx((24.8, 0.0), abs=0.15)
    throttle, brake = nn.labels(READING | {"closing_rate": np.array([6.0, -1.0])}, 16.7)
    np.testing.assert_allclose([throttle, brake], [[0, 0.86], [1, 0]], atol=0.06)
    with pytest.raises(InputError, match="d_radar"):
        nn.estimate(READING | {"d_radar": float("nan")}, 16.7)


@pytest.mark.parametrize("duration", [30, pytest.param(300, marks=pytest.mark.slow)])
def test_the_net_alone_drives_the_standard_scenarios_like_its_teacher(duration):
    teacher = {run.result["scenario"]: run.result for run in runs_of("all", "classic", duration=duration)}
    for run in runs_of("all", seeds=10, supervisor=False, duration=duration):
        result = run.result
        assert not result["collision"]
        assert result["gap_rmse"] <= 0.25
        assert result["v_rel_rmse"] <= 0.2
        # On radar a cut-in is foreseen, so the car reaches the law's steady error sooner than on truth.
        taught = teacher[result["scenario"]]
        steady = abs(taught["final_gap_error"]) * (result["scenario"] == "cutin")
        assert result["mean_abs_gap_error"] <= max(taught["mean_abs_gap_error"], steady) + 0.3


def test_it_stops_for_a_stopped_car_from_90_kmh():
    scenarios = [
        {"duration": 35, "road": road, "ego": {"speed": speed, "set_speed": speed}}
        | {"vehicles": [{"type": kind, "clearance": 200, "speed": 0}]}
        for road in ({}, bend(250), bend(-250))
        for speed, kind in ((14, "truck"), (25, "car"))
    ]
    for run in runs_of(scenarios, seeds=4, supervisor=False):
        assert not run.result["collision"]
        assert run.result["final_v_ego"] < 0.3


def test_it_never_brakes_for_rails_slopes_or_parked_cars():
    parked = [{"lane": (-1) ** n, "clearance": 60 * n, "speed": 0} for n in range(1, 8)]
    scenarios = [
        {"duration": 20, "road": bend(radius, grade=grade), "ego": {"speed": speed}, "vehicles": parked}
        for speed in (10, 24, 38)
        for radius, grade in ((250, 0.06), (-400, -0.06))
    ]
    for run in runs_of(scenarios, seeds=4, max_lateral_accel=10):
        assert run.result["max_brake"] == 0
        assert not run.trace["estimated"].any()


@pytest.mark.slow
def test_another_headway_and_d0_shift_the_gap_that_it_keeps():
    near, far = (
        runs_of("constant", **goal)[0].trace["gap_true"][-1] for goal in ({}, {"headway": 2, "d0": 7})
    )
    assert far - near == pytest.approx(2 + 0.8 * 16.67, abs=0.2)


@pytest.mark.parametrize("radar", ["standard", "automotive"])
def test_an_episode_is_the_same_alone_and_in_a_batch(radar):
    params = cases_of("constant", radar=radar, duration=8)[0].params
    rng = np.random.default_rng(5)
    cases = [make_case(random_scenario(rng), replace(params, seed=seed)) for seed in range(9)]
    controller = load_controller("nn", params)
    together = evaluate(cases, controller, keep_traces=True)
    for index in (0, 4, 8):
        (alone,) = evaluate([cases[index]], controller, keep_traces=True)
        for name in ("gap_est", "pedal", "v_ego"):
            np.testing.assert_allclose(alone.trace[name], together[index].trace[name], atol=1e-8)


def test_the_cascade_and_supervisor_drive_the_same_without_the_truth():
    cases = cases_of("cutin", duration=5)
    controller = load_controller("nn", cases[0].params)
    episode = Episode(cases, controller)
    driver = Driver(controller, episode.params, episode.goal)
    for tick in episode:
        command = driver.decide(tick.observation, None).command
        assert (command.pedal, command.steer) == (tick.decision.command.pedal, tick.decision.command.steer)
