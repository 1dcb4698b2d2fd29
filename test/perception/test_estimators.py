"""The filters and the path, against closed forms."""

from operator import attrgetter

import numpy as np
import pytest
from drives import over_time, ticks_of
from frames import DT, Bench
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from carla_nn_car_following.perception.course import course_offset
from carla_nn_car_following.perception.kalman import KalmanFilter
from carla_nn_car_following.perception.path import path_of_lane
from carla_nn_car_following.perception.road_filter import RoadFilter
from carla_nn_car_following.signals import LANE_STATIONS

radii = st.floats(80, 3000).flatmap(lambda radius: st.sampled_from([radius, -radius]))


def on_arc(radius, station, lateral=0.0):
    angle = station / radius
    return (radius - lateral) * np.sin(angle), radius - (radius - lateral) * np.cos(angle)


@pytest.mark.parametrize("order", [2, 3])
def test_a_step_of_the_kalman_filter_is_van_loans(order):
    motion, drift = np.eye(order, k=1), np.diag(np.eye(order)[-1])
    block = expm(0.3 * np.block([[-motion, drift], [0 * motion, motion.T]]))
    step = block[order:, order:].T
    kalman = KalmanFilter(order, 0.3)
    np.testing.assert_allclose(kalman.step, step, atol=1e-12)
    np.testing.assert_allclose(kalman.unit_noise, step @ block[:order, order:], atol=1e-12)


def test_without_drift_the_kalman_filter_is_least_squares():
    t = 0.1 * np.arange(-19, 1)
    measured = 3 + 2 * t + np.random.default_rng(0).normal(0, 0.5, len(t))
    kalman = KalmanFilter(2, 0.1)
    kalman.append([np.zeros(1)], (1e3, 1e3))
    for value in measured:
        kalman.predict(0.0)
        kalman.update(0, value - kalman.mean[0], np.array([0.25]))
    np.testing.assert_allclose(kalman.mean[:, 0], np.polyfit(t, measured, 1)[::-1], atol=1e-4)


@given(radii, st.floats(3, 100), st.floats(-5, 5))
def test_road_coordinates_on_a_circle(radius, station, lateral):
    path = path_of_lane(np.stack(on_arc(radius, LANE_STATIONS), axis=1)[None])
    place = path.locate(*(np.array([each]) for each in on_arc(radius, station, lateral)), np.zeros(1, int))
    assert place.station[0] == pytest.approx(station, abs=0.3)
    assert place.lateral[0] == pytest.approx(lateral, abs=0.08)


@given(radii.filter(lambda radius: abs(radius) > 300))
def test_a_lane_that_ends_runs_on_along_its_bend(radius):
    points = np.stack(on_arc(radius, LANE_STATIONS), axis=1)[None]
    np.testing.assert_allclose(path_of_lane(points[:, :15]).points, points, atol=0.1)


@given(radii.filter(lambda radius: abs(radius) > 200))
def test_without_a_lane_a_steady_yaw_rate_gives_its_circle_nearby(radius):
    road = RoadFilter(1, DT)
    for _ in range(60):
        path = road.path(np.array([20.0]), np.array([20 / radius]))
    known = path.points[0, : path.known]
    np.testing.assert_allclose(known.T, on_arc(radius, LANE_STATIONS[: path.known]), atol=0.1)


def rails(radius, rng):
    x, y = on_arc(radius, rng.uniform(10, 120, 40), rng.choice([-5.75, 5.75], 40))
    return np.stack([x - 2, y, 0 * x + 0.6, 0 * x, 0 * x], axis=1)


def test_rails_show_a_bend_before_the_car_turns():
    rng = np.random.default_rng(2)
    path = Bench(20, lane=None).show(2, lambda t: rails(1500, rng)).tracker.path
    x, y = path.points[0, 13]
    assert y == pytest.approx(x * x / 3000, abs=0.7)


@pytest.mark.parametrize(("degrees", "speedometer_scale"), [(1.0, 1.01), (-2.0, 0.99)])
def test_the_scenery_tells_the_radars_yaw_and_the_speedometers_error(degrees, speedometer_scale):
    rng = np.random.default_rng(3)
    bench = Bench(20, turned=np.radians(degrees), speedometer_scale=speedometer_scale).show(
        1, lambda t: rails(1e6, rng)
    )
    assert np.degrees(bench.tracker.alignment.yaw[0]) == pytest.approx(degrees, abs=0.05)
    assert bench.tracker.alignment.scale[0] == pytest.approx(1 / speedometer_scale, abs=0.001)


def test_a_radar_that_aligns_itself_is_left_alone():
    rng = np.random.default_rng(3)
    bench = Bench(20, turned=0.02, aligns_itself=True).show(1, lambda t: rails(1e6, rng))
    assert bench.tracker.alignment.yaw[0] == 0


@pytest.mark.parametrize("radius", [22, -40])
def test_the_predicted_course_is_the_one_that_the_steering_takes(radius):
    road = {"segments": [{"straight": 25}, {"arc": 30, "radius": radius}, {"straight": 99}]}
    ticks = ticks_of({"duration": 10, "ego": {"speed": 7}, "road": road})
    lanes, speeds = (over_time(ticks, attrgetter(f"observation.{name}"))[:, 0] for name in ("lane", "speed"))
    later, now = 50, np.arange(len(ticks) - 50)
    predicted = course_offset(path_of_lane(lanes), speeds, now, speeds[now] * later * DT)
    assert np.abs(lanes[:, 0, 1]).max() > 0.25
    np.testing.assert_allclose(predicted, -lanes[later:, 0, 1], atol=0.27)
    assert np.corrcoef(predicted, -lanes[later:, 0, 1])[0, 1] > 0.95
