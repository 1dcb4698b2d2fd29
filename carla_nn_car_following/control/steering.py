"""Pure pursuit of the lane, or of the lead's trail. Steering is not learned."""

from collections import deque

import numpy as np

from ..car.driver_models import MIN_LOOK_AHEAD, aiming_distance
from ..car.vehicle import MAX_STEER, WHEELBASE
from ..signals import Array, Observation, Truth

TRAIL_AGE = 1.2  # s
_MIN_AHEAD = 3.0  # m: a point of the trail that is nearer than this is under the car
_MAX_AHEAD = 40.0  # m: steering straight at a farther one would cut across bends


def pure_pursuit(x: Array, y: Array, look_ahead: Array) -> Array:
    """The steering, as a share of full lock, whose arc leads to a point in the car's frame."""
    angle = np.arctan(2 * WHEELBASE * y / (np.sqrt(x * x + y * y) * look_ahead))
    return np.minimum(np.maximum(angle / MAX_STEER, -1.0), 1.0)


def steer_along_lane(now: Observation) -> Array:
    if now.lane is None:
        return np.zeros_like(now.speed)
    look_ahead = aiming_distance(now.speed)
    (x, y), episodes = now.lane.T[:2, :10], len(look_ahead)
    squares = x * x + y * y
    # Interpolate between the last point that is nearer than the look-ahead, and the next one.
    nearer = np.add.reduce(squares[1:-1] < (look_ahead**2).astype(squares.dtype), dtype=np.int8)
    index = (nearer + np.array([[0], [1]])) * episodes + np.arange(episodes)
    x, y, distance = x.take(index), y.take(index), np.sqrt(squares.take(index))
    share = (look_ahead - distance[0]) / np.maximum(distance[1] - distance[0], 0.01)
    return pure_pursuit(x[0] + (x[1] - x[0]) * share, y[0] + (y[1] - y[0]) * share, look_ahead)


class Breadcrumbs:
    """Aims at where the lead was a moment ago, so that the ego takes the lead's branch at a junction."""

    def __init__(self, dt: float) -> None:
        self._trail: deque[tuple[Array, Array, Array]] = deque(maxlen=round(TRAIL_AGE / dt) + 1)

    def restart(self, rows: Array) -> None:
        for whose, _, _ in self._trail:
            whose[rows] = -1

    def steer(self, now: Observation, truth: Truth) -> Array:
        lead = np.arange(len(now.speed)), truth.lead_index
        self._trail.append((truth.lead_index.copy(), truth.others.x[lead], truth.others.y[lead]))
        whose, x, y = self._trail[0]
        east, north = x - truth.ego.x, y - truth.ego.y
        cos, sin = np.cos(truth.ego.yaw), np.sin(truth.ego.yaw)
        ahead, left = east * cos + north * sin, north * cos - east * sin
        # A lead that turns off leaves our lane before we reach its trail, so its trail still counts.
        same_lead = (whose >= 0) & ((whose == truth.lead_index) | ~truth.lead.present)
        usable = same_lead & (ahead > _MIN_AHEAD) & (ahead < _MAX_AHEAD)
        usable &= len(self._trail) == self._trail.maxlen
        ahead = np.maximum(ahead, _MIN_AHEAD)
        towards_crumb = pure_pursuit(ahead, left, np.maximum(np.hypot(ahead, left), MIN_LOOK_AHEAD))
        return np.where(usable, towards_crumb, steer_along_lane(now))
