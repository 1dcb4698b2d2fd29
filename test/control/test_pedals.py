"""The pedal loop, closed round the embedded car."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.backends.embedded.plant import Plant
from carla_nn_car_following.car.vehicle import VEHICLES
from carla_nn_car_following.config import Params
from carla_nn_car_following.control.pedals import PedalLoop
from carla_nn_car_following.signals import Observation

DT = Params.dt
both_cars = pytest.mark.parametrize("vehicle", VEHICLES)


def drive(wanted, seconds, speed=20.0, grade=0.0, override=None, noise=0.0, seen_grade=None, **changes):
    """The acceleration and pedal of each tick. `wanted` and `override` (a pedal or None) take the time."""
    params = Params(**changes)
    loop, plant = PedalLoop(VEHICLES[params.vehicle], DT, 1, params.decel_limit), Plant(params, 1)
    lane = np.array([[[0.0, 0.0, 0.0], [1.0, 0.0, grade if seen_grade is None else seen_grade]]])
    speed, accel, zero = np.array([speed]), np.zeros(1), np.zeros(1)
    rng, log = np.random.default_rng(0), []
    for t in np.arange(0, seconds, DT):
        loop.observe(Observation(None, speed, accel + noise * rng.normal(), zero, zero, lane))
        forced = override(t) if override else None
        pedal = loop.pedal(wanted(t)) if forced is None else np.array([forced])
        loop.applied(pedal)
        before, speed = speed, plant.next_speed(pedal, speed, zero + grade)
        accel = (speed - before) / DT
        log.append((accel[0], pedal[0]))
    return np.array(log).T


@both_cars
@given(accel=st.floats(-5, 1.5), speed=st.floats(0, 35))
def test_the_inverse_map_gives_the_acceleration_asked_for(vehicle, accel, speed):
    car, speed = VEHICLES[vehicle], np.array([speed])
    assert car.acceleration(car.pedal_for(accel, speed), speed)[0] == pytest.approx(accel, abs=1e-9)


@both_cars
def test_on_the_modelled_car_a_step_is_just_its_lag(vehicle):
    car = VEHICLES[vehicle]
    accel, _ = drive(lambda _: -2.0, 3, vehicle=vehicle)
    since = np.maximum(DT * np.arange(1, len(accel) + 1) - car.delay, 0)
    assert accel == pytest.approx(-2 * (1 - np.exp(-since / car.lag)), abs=1e-6)


@both_cars
@pytest.mark.parametrize("gain", [0.7, 1.3])
@pytest.mark.parametrize("wanted, speed", [(0.3, 8.0), (-1.0, 30.0), (-6.0, 55.0)])
def test_a_wrong_gain_is_learnt(vehicle, gain, wanted, speed):
    accel, _ = drive(lambda _: wanted, 5, speed, vehicle=vehicle, pedal_gain=gain)
    assert accel[-1] == pytest.approx(wanted, abs=0.05)


def test_a_weak_throttle_does_not_soften_the_next_braking():
    accel, _ = drive(lambda t: 0.0 if t < 10 else -4.5, 10.5, 16.0, pedal_gain=0.7)
    assert accel[-1] == pytest.approx(-4.5, abs=0.3)


@both_cars
@pytest.mark.parametrize("grade", [-0.06, 0.06])
def test_a_slope_is_met_at_once_if_seen_and_learnt_if_not(vehicle, grade):
    seen, _ = drive(lambda _: 0.0, 2, grade=grade, vehicle=vehicle)
    unseen, _ = drive(lambda _: 0.0, 5, grade=grade, seen_grade=0.0, vehicle=vehicle)
    assert abs(seen[-1]) < 0.005
    assert abs(unseen[0]) > 0.5
    assert abs(unseen[-1]) < 0.02


@both_cars
@pytest.mark.parametrize(
    "hindrance",
    [
        {"wanted": lambda t: 1.5 if t < 4 else 0.0, "override": lambda t: 0.0 if t < 4 else None},
        {"wanted": lambda t: 15.0 if t < 4 else 0.0},
        {"wanted": lambda t: -7.0 if t < 4 else 0.0, "decel_limit": 3.0},
    ],
    ids=["overruled", "pedal at its stop", "deceleration clamped"],
)
def test_nothing_winds_up(vehicle, hindrance):
    accel, pedal = drive(seconds=8, speed=30.0, vehicle=vehicle, **hindrance)
    assert np.abs(accel[round(6.2 / DT) :]).max() < 0.02
    assert np.ptp(pedal[round(4.1 / DT) :]) < 0.02


def test_a_minute_on_the_brake_does_not_change_the_start():
    waited, _ = drive(lambda t: -2.0 if t < 60 else 1.0, 62, 0.0)
    assert waited[round(61 / DT) :] == pytest.approx(1.0, abs=0.05)


@pytest.mark.parametrize("gain", [0.7, 1.3])
def test_full_braking_is_the_whole_pedal_whatever_was_learnt(gain):
    _, pedal = drive(lambda t: -3.0 if t < 4 else -20.0, 4.2, 30.0, vehicle="sedan", pedal_gain=gain)
    assert pedal[-1] == -1.0


@both_cars
def test_no_chatter_with_noise_more_delay_and_more_gain(vehicle):
    accel, pedal = drive(lambda _: 0.0, 20, noise=0.3, vehicle=vehicle, extra_delay=0.2, pedal_gain=1.3)
    settled = slice(round(5 / DT), None)
    assert (pedal[settled] > 0).all()
    assert np.abs(np.diff(pedal[settled])).max() < 0.03
    assert accel[settled].std() < 0.1
