"""An episode's radar returns do not depend on the other episodes of its batch."""

from dataclasses import replace

import numpy as np
from drives import cases_of

from carla_nn_car_following.backends.opening import open_backend
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.scenario.randomised import random_scenario
from carla_nn_car_following.signals import Command

CROWD = {
    "ego": {"speed": 15},
    "road": {
        "guard_rails": True,
        "lanes_left": 2,
        "lane_width": 3,
        "segments": [{"straight": 30, "grade": 0.05}, {"arc": 200, "radius": -90, "grade": -0.04}],
        "overhead": [{"at": 90}, {"at": 60, "type": "sign", "height": 3.8}],
    },
    "vehicles": [
        {"type": "pedestrian", "clearance": 35, "speed": 0, "heading": 90},
        {"type": "bus", "clearance": -6, "speed": 17, "lane": 1, "events": [{"at": 0, "lane": 0}]},
        {"type": "truck", "clearance": 50, "speed": -10, "lane": 2, "heading": 30},
    ],
}


def varied(**parameters):
    (crowd,) = cases_of(CROWD, **parameters)
    rng = np.random.default_rng(5)
    return [crowd, *(make_case(random_scenario(rng), replace(crowd.params, seed=n)) for n in range(20))]


def sensed(cases, active=None, ticks=30):
    """(tick, quantity, episode, ray) returns, with NaN where there is none, and the lanes."""
    backend, returns, lanes = open_backend(cases), [], []
    if active is not None:
        backend.active = active
    for _ in range(ticks):
        now = backend.sense()[0]
        frame = now.radar
        returns.append(
            np.where(frame.valid, [frame.depth, frame.azimuth, frame.altitude, frame.velocity], np.nan)
        )
        lanes.append(now.lane)
        backend.apply(Command(np.full(len(cases), -0.1), np.full(len(cases), 0.004)))
        backend.tick()
    return np.array(returns), np.array(lanes)


def test_an_episode_alone_is_the_same_as_in_a_batch():
    cases = varied(radar="production")
    together = sensed(cases, ticks=8)[0]
    for row in (0, 7, 20):
        np.testing.assert_array_equal(sensed([cases[row]], ticks=8)[0][:, :, 0], together[:, :, row])


def test_episodes_that_have_ended_get_no_returns_and_change_no_others():
    cases = varied(radar="production")
    active = np.arange(len(cases)) % 3 > 0
    whole, part = (sensed(cases, mask, ticks=4)[0] for mask in (None, active))
    np.testing.assert_array_equal(part[:, :, active], whole[:, :, active])
    assert np.isnan(part[:, :, ~active]).all()
