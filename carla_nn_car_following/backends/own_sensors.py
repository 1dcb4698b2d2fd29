"""What a car without a map knows of its lane and of its own motion."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..scenario.case import Case
from ..signals import LANE_STATIONS, Array, Observation
from ..support.seeding import RandomTables, Stream, random_table, table_offsets, within_one

DRIFT_TIME = 2.0  # s: time constant of the errors that drift slowly
CAMERA_REACH = 120.0  # m
LANE_ERRORS = 0.1, 0.2, 0.4  # m: standard deviations of the terms in 1, d / 100 m and its square
PITCH_ERROR, YAW_RATE_NOISE, YAW_RATE_BIAS = np.radians([0.15, 0.1, 0.05])  # rad, rad/s, rad/s
SPEED_SCALE_ERROR = 0.01

CAMERA_STATIONS = np.append(LANE_STATIONS[LANE_STATIONS < CAMERA_REACH], CAMERA_REACH)
_LAST = len(CAMERA_STATIONS) - 1
_AROUND_LAST = LANE_STATIONS[_LAST - 2 : _LAST + 1]
# The camera's last point lies on the parabola through these three points of the map.
_WEIGHTS = np.polyval(np.polyfit(_AROUND_LAST, np.eye(3), 2), CAMERA_REACH).tolist()
_SHAPES = [error * (CAMERA_STATIONS / 100) ** power for power, error in enumerate(LANE_ERRORS)]


class OwnSensors:
    """Call `measure` once a tick. With `lane: map` it changes nothing."""

    def __init__(self, cases: Sequence[Case]) -> None:
        params = cases[0].params
        self._lane, self._decay = params.lane, float(np.exp(-params.dt / DRIFT_TIME))
        self._normals = RandomTables(random_table("normal", 21, 5))
        self._seeds = np.zeros(len(cases), dtype=np.int64)
        self._drift = np.zeros((4, len(cases)))  # the lane's three terms, and the pitch
        self._bias, self._scale = np.zeros((2, len(cases)))
        self.restart(np.arange(len(cases)), cases)

    def restart(self, rows: Array, cases: Sequence[Case]) -> None:
        seeds = self._seeds[rows] = np.array([case.params.seed for case in cases])
        bias, scale, *_ = within_one(seeds, Stream.OWN_SENSORS - 2)
        self._bias[rows], self._scale[rows] = YAW_RATE_BIAS * bias, 1 + SPEED_SCALE_ERROR * scale
        self._drift[:, rows] = self._draw(seeds, -1)[:4]

    def measure(self, exact: Observation, ticks: Array) -> Observation:
        if self._lane == "map":
            return exact
        drawn, decay = self._draw(self._seeds, ticks), self._decay
        self._drift = decay * self._drift + (1 - decay**2) ** 0.5 * drawn[:4]
        return replace(
            exact,
            speed=exact.speed * self._scale,
            pitch=exact.pitch + PITCH_ERROR * self._drift[3],
            yaw_rate=exact.yaw_rate + self._bias + YAW_RATE_NOISE * drawn[4],
            lane=self._from_camera(exact.lane) if self._lane == "camera" and exact.lane is not None else None,
        )

    def _draw(self, seeds: Array, ticks: Array | int) -> Array:
        (drawn,) = self._normals.draw(table_offsets(seeds, Stream.OWN_SENSORS + ticks)[0])
        return drawn.T

    def _from_camera(self, lane: Array) -> Array:
        points = lane.T[:2, : _LAST + 1].copy()
        points[:, -1] = sum(weight * points[:, index] for index, weight in enumerate(_WEIGHTS, -3))
        points[1] += sum(shape[:, None] * size for shape, size in zip(_SHAPES, self._drift, strict=False))
        return points.T
