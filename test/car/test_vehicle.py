"""The embedded car against what was measured in CARLA, and against closed forms."""

import numpy as np
import pytest
from drives import fixed_pedal, runs_of
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import carla_fit
from carla_nn_car_following.car.vehicle import VEHICLES, Actuator, Vehicle
from carla_nn_car_following.training.calibration import fit_vehicle, rms_error


def test_model3_is_the_fit_to_carlas_pedal_maps(shared_data):
    samples = carla_fit.pedal_maps(shared_data)
    assert rms_error(Vehicle(), *samples) <= 0.45
    refitted = fit_vehicle(Vehicle(drive=1, drag=1, drag_speed=2, drag_relief=0, braking=1), *samples)
    assert rms_error(Vehicle(), *samples) == pytest.approx(rms_error(refitted, *samples), abs=0.002)


def test_acceleration_time_and_braking_distance_are_carlas():
    assert carla_fit.time_to_60() == pytest.approx(2.75, rel=0.1)
    assert carla_fit.braking_distance() == pytest.approx(18.88, rel=0.1)


def test_classic_follows_the_logged_lead_as_it_did_in_carla(shared_data):
    gap_error, speed_error = carla_fit.logged_run_rmse(shared_data)
    assert gap_error <= 1.0
    assert speed_error <= 0.8


@given(st.sampled_from(sorted(VEHICLES)), st.floats(-5, 1.2), st.floats(0, 35))
def test_the_inverse_map_gives_the_acceleration_asked_for(name, accel, speed):
    vehicle, speed = VEHICLES[name], np.array([speed])
    assert vehicle.acceleration(vehicle.pedal_for(accel, speed), speed)[0] == pytest.approx(accel, abs=1e-9)


def test_the_actuator_is_a_dead_time_and_a_first_order_lag():
    actuator = Actuator(delay=0.1, lag=0.3, dt=0.05, episodes=1)
    response = [actuator.step(np.ones(1))[0] for _ in range(8)]
    assert response[:2] == [0, 0]
    assert response[7] == pytest.approx(1 - np.exp(-1))


@pytest.mark.parametrize(
    ("setting", "decel"), [({"decel_limit": 5}, 5.0), ({"friction": 0.5}, 4.0), ({}, 8.0)]
)
def test_full_braking_is_limited(setting, decel):
    (run,) = runs_of({"duration": 2, "ego": {"speed": 30}}, fixed_pedal(-1.0), **setting)
    assert run.result["max_decel"] == pytest.approx(decel, abs=0.01)


def test_a_slope_pulls_with_gravity():
    road = {"segments": [{"straight": 500, "grade": -0.06}]}
    (run,) = runs_of({"duration": 1, "ego": {"speed": 0}, "road": road}, fixed_pedal(0.0))
    assert run.trace["a_ego"][1] == pytest.approx(0.06 * 9.81, rel=0.01)
