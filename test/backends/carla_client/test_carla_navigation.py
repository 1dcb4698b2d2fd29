"""GNSS and IMU tell the same story on both backends: that of a car in a left-hand bend."""

import numpy as np
import pytest

from carla_nn_car_following.backends.geo import GeoReference
from carla_nn_car_following.backends.opening import open_backend
from carla_nn_car_following.car.vehicle import Vehicle
from carla_nn_car_following.config import load_params
from carla_nn_car_following.control.steering import steer_along_lane
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.scenario.format import parse_scenario
from carla_nn_car_following.signals import Command

IN_THE_BEND = 36  # a spawn point of the oval, in the outer lane: its radius is 208.75 m
CRUISE = {"duration": 5, "ego": {"speed": 20}}


def cruise(backend, ticks=60):
    readings = []
    for _ in range(ticks):
        now, truth = backend.sense()
        readings.append((now.sensors["gnss"][0], now.sensors["imu"][0], [truth.ego.x[0], truth.ego.y[0]]))
        backend.apply(Command(Vehicle().hold(now.speed), steer_along_lane(now)))
        backend.tick()
    return map(np.array, zip(*readings, strict=True))


def check_bend(gnss, imu, positions, radius, origin):
    expected = origin.to_degrees(np.column_stack([positions, gnss[:, 2]]))
    assert gnss == pytest.approx(expected, abs=9e-8)  # degrees: 1 cm
    steady = imu[40:].mean(axis=0)
    assert steady[:3] == pytest.approx([0, 20**2 / radius, 9.81], abs=0.1)
    assert steady[3:6] == pytest.approx([0, 0, 20 / radius], abs=0.004)
    east, north = positions[-1] - positions[-2]
    assert imu[-1, 6] == pytest.approx(np.arctan2(east, north) % (2 * np.pi), abs=0.02)
    assert np.abs(imu[:, :3]).max() < 11  # no jump at the start has leaked in


def test_embedded():
    road = {"segments": [{"arc": 500, "radius": 150}]}
    case = make_case(parse_scenario({**CRUISE, "road": road}), load_params(sensors="gnss,imu"))
    check_bend(*cruise(open_backend([case])), 150, GeoReference())


def test_embedded_on_a_map(oval):
    pytest.importorskip("carla")
    case = make_case(
        parse_scenario(CRUISE), load_params(sensors="imu,gnss", town=oval, spawn_index=IN_THE_BEND)
    )
    check_bend(*cruise(open_backend([case])), 208.75, GeoReference(49, 8))


def test_carla(server):
    if server.town != "Oval":
        pytest.skip("needs the stand-in's oval")
    with server.backend(CRUISE, sensors="gnss,imu", spawn_index=IN_THE_BEND) as backend:
        check_bend(*cruise(backend), 208.75, GeoReference(49, 8))


def test_a_car_that_holds_its_speed_uphill_feels_gravity_from_behind():
    road = {"segments": [{"straight": 500, "grade": 0.1}]}
    case = make_case(parse_scenario({**CRUISE, "road": road}), load_params(sensors="imu"))
    sensors = open_backend([case]).sense()[0].sensors
    assert list(sensors) == ["imu"]
    assert sensors["imu"][0, :3] == pytest.approx(9.81 * np.array([0.1, 0, 1]) / np.hypot(0.1, 1))


def test_the_embedded_simulator_says_that_it_has_no_camera(cli):
    result = cli("--sensors", "camera,gnss", "--duration", 1)
    assert result.returncode == 0 and "has no camera" in result.stderr
