"""Returns from our own roof or bumper are no obstacle."""

import numpy as np
import pytest

from carla_nn_car_following.car.radar import radar_of
from carla_nn_car_following.config import load_params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.driving.driver import Driver
from carla_nn_car_following.ros.message_driver import as_frame
from carla_nn_car_following.signals import Goal, Observation

BUMPER = 4.792 / 2


class Nearest:
    def lead(self, seen):
        return (seen.depth.min() + 3.6, 0.0) if len(seen.depth) else None


def decisions(x, z, speed, perception=None, **mount):
    """For a second, the radar shows only a surface at this place on the car, which moves with us."""
    params = load_params(**mount)
    radar, goal = radar_of(params), Goal(np.array([20.0]), np.array([1.2]), params.d0)
    ahead, left, up = x - radar.mount.x, np.linspace(-0.2, 0.2, 20) * (x - radar.mount.x), z - radar.mount.z
    level = np.hypot(ahead, left)
    returns = np.column_stack([np.hypot(level, up), np.arctan2(left, ahead), np.arctan2(up, level), 0 * left])
    driver, zero = Driver(load_controller("nn-mpc", params, perception), params, goal), np.zeros(1)
    frames = [as_frame(returns, radar, tick * params.dt) for tick in range(20)]
    return [
        driver.decide(Observation(each, zero + speed, zero, zero, zero, None, t=each.stamp))
        for each in frames
    ]


@pytest.mark.parametrize("perception", [None, Nearest])
@pytest.mark.parametrize(
    ("x", "z", "mount"),
    [
        (0.6, 1.45, {"radar_x": -0.5, "radar_z": 1.6}),
        (2.0, 1.6, {"radar_x": 0, "radar_z": 1.6}),
        (BUMPER, 0.5, {"radar_x": 2.3, "radar_z": 0.5}),
    ],
    ids=["roof", "bonnet, with no elevation measured", "bumper"],
)
def test_the_own_body_is_no_lead(x, z, mount, perception):
    for decision in decisions(x, z, 15.0, perception, **mount):
        assert not decision.estimate.present[0] and not decision.command.brake[0]


@pytest.mark.parametrize("perception", [None, Nearest])
def test_a_vehicle_just_ahead_of_the_bumper_is_seen(perception):
    last = decisions(BUMPER + 0.15, 1.2, 5.0, perception)[-1]
    assert last.estimate.present[0] and last.estimate.clearance[0] < 0.3 and last.command.brake[0] > 0
