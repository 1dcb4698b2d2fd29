"""Radar frames made by hand, for a car that drives straight along a level lane."""

from dataclasses import replace

import numpy as np

from carla_nn_car_following.car.radar import radar_of
from carla_nn_car_following.config import load_params
from carla_nn_car_following.perception.selector import Selector, load_selector
from carla_nn_car_following.perception.tracker import Tracker
from carla_nn_car_following.signals import LANE_STATIONS, Observation, RadarFrame

DT = 0.05
LANE = np.stack([LANE_STATIONS, 0 * LANE_STATIONS, 0 * LANE_STATIONS], axis=1)[None] * 1.0


def rear(x, y=0.0, speed=0.0, width=1.8, height=1.0, sideways=0.0, count=6):
    """Returns across a body's rear: x from the radar, y, height above the road, and two ground speeds."""
    return [(x, y + across, height, speed, sideways) for across in np.linspace(-0.4, 0.4, count) * width]


class Bench:
    """The tracker, with the shipped selector."""

    def __init__(self, speed, lane=LANE, turned=0.0, speedometer_scale=1.0, **sheet):
        self.radar = replace(radar_of(load_params(radar="automotive")), delay=0.0, **sheet)
        self.tracker, self._selector = (
            Tracker(self.radar, DT, 1),
            Selector(load_selector(load_params()), 1),
        )
        self.table, self.t = self.tracker.table, 0.0
        self._speed, self._lane, self._turned, self._speedometer_scale = (
            speed,
            lane,
            turned,
            speedometer_scale,
        )

    def show(self, seconds, points_at):
        """`points_at` takes the time since this call."""
        for tick in range(round(seconds / DT)):
            self.t += DT
            speed, zero = np.array([self._speed * self._speedometer_scale]), np.zeros(1)
            self.tracker.update(
                Observation(self._frame(points_at(tick * DT)), speed, zero, zero, zero, self._lane)
            )
            self.confirmed = self._selector(self.tracker).confirmed
        return self

    def _frame(self, points):
        x, y, height, speed, sideways = np.reshape(points, (-1, 5)).T
        z = height - self.radar.mount.z
        depth = np.sqrt(x * x + y * y + z * z)
        velocity = ((speed - self._speed) * x + sideways * y) / depth
        columns = np.zeros((4, 1, self.radar.columns), np.float32)
        altitude = np.arcsin(z / depth) * self.radar.has_elevation
        columns[:, 0, : len(x)] = depth, np.arctan2(y, x) - self._turned, altitude, velocity
        return RadarFrame(*columns, columns[0] > 0, np.ones(1, bool), np.array([self.t]))

    @property
    def tracks(self):
        """Those that exist, nearest first."""
        table, state = self.table, self.table.state
        (left, right), speeds = table.edges.mean
        columns = {
            "distance": table.distance,
            "speed": table.speed,
            "accel": table.accel,
            "left": left,
            "right": right,
            "sideways": speeds.mean(axis=0),
            "age": state.age,
            "moved": state.moved,
            "confirmed": self.confirmed,
        }
        found = np.rec.fromarrays(list(columns.values()), names=list(columns))
        return np.sort(found[state.existence > 0], order="distance")
