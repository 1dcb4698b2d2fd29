"""The cascade behind stamped radar frames and odometry, which come in any order and at any rate."""

from __future__ import annotations

import logging
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..config import Params
from ..controllers import load_controller
from ..driver import Decision, Driver
from ..errors import InputError
from ..radar import MOUNT_X, MOUNT_Z, Radar, radar_of
from ..report.topics.cloud import read_returns
from ..report.topics.parts import yaw_and_pitch
from ..signals import Array, Goal, Observation, RadarFrame
from .lane import lane_on_path, predicted_lane

log = logging.getLogger(__name__)

MAX_PAUSE = 2.0  # s between frames after which nothing of the past is kept
MAX_SKEW = 0.1  # s between a frame and the odometry that it is read with
SLOPE_BASE = 2.0  # m of travel over which the road's slope is measured
QUEUE = 200  # messages that wait for their partner


@dataclass(frozen=True)
class Motion:
    t: float
    frame: str
    position: Array
    yaw: float
    pitch: float
    speed: float
    yaw_rate: float


@dataclass(frozen=True)
class Step:
    t: float
    observation: Observation
    decision: Decision
    on_path: bool  # False: the lane was predicted from the yaw rate


class Follower:
    """Takes PointCloud2, Odometry and Path messages, or anything with their fields."""

    def __init__(self, params: Params) -> None:
        self._controller = load_controller(params.controller or "nn", replace(params, perception="radar"))
        self._controller.warn_of_differences(params)
        self._params, self._radar = self._controller.adjusted(params), radar_of(params)
        self._clouds: deque[tuple[float, Array]] = deque(maxlen=QUEUE)
        self._motions: deque[Motion] = deque(maxlen=QUEUE)
        self._path, self._path_frame = np.empty((0, 3)), ""
        self._goal = Goal(np.zeros(1), np.zeros(1), self._params.d0)
        self._auto_speed: float | None = None
        self._previous: Motion | None = None
        self._start, self._last_frame, self._tick = 0.0, 0.0, -1

    def retune(self, params: Params) -> None:
        self._params = self._controller.adjusted(params)

    def take_cloud(self, cloud: Any, mount: tuple[float, float] = (MOUNT_X, MOUNT_Z)) -> None:
        t = _seconds(cloud.header)
        if self._clouds and t < self._clouds[-1][0]:
            self._clouds.clear()
        self._clouds.append((t, read_returns(cloud, mount)))

    def take_odometry(self, odometry: Any) -> None:
        pose, twist = odometry.pose.pose, odometry.twist.twist
        position, turn = _point(pose.position), (*_point(pose.orientation), pose.orientation.w)
        if not np.isfinite([*position, *turn, twist.linear.x, twist.angular.z]).all():
            raise InputError("the odometry holds a value that is not finite.")
        t, frame, speed = _seconds(odometry.header), odometry.header.frame_id, max(twist.linear.x, 0.0)
        if self._motions and t < self._motions[-1].t:  # a reset, or a bag that starts again
            self._motions.clear()
        self._motions.append(Motion(t, frame, position, *yaw_and_pitch(*turn), speed, twist.angular.z))

    def take_path(self, path: Any) -> None:
        points = np.array([_point(each.pose.position) for each in path.poses]).reshape(-1, 3)
        self._path, self._path_frame = points[np.isfinite(points).all(axis=1)], path.header.frame_id

    def steps(self) -> Iterator[Step]:
        """A decision for each waiting frame whose odometry has come, at most one in a tick."""
        while self._clouds and self._motions:
            t, returns = self._clouds[0]
            if t > self._motions[-1].t + self._params.dt / 2:
                return
            motion = min(self._motions, key=lambda each: abs(each.t - t))
            if abs(motion.t - t) > MAX_SKEW and len(self._clouds) == 1:
                return  # after a reset, its odometry may be yet to come
            self._clouds.popleft()
            if abs(motion.t - t) <= MAX_SKEW and (step := self._decide(t, returns, motion)):
                yield step

    def _decide(self, t: float, returns: Array, motion: Motion) -> Step | None:
        if self._previous is None or not 0 <= t - self._last_frame <= MAX_PAUSE:
            self._restart(t, motion)
        tick = round((t - self._start) / self._params.dt)
        if tick <= self._tick:
            return None
        params = self._params
        self._goal.v_set[0] = self._auto_speed if params.v_set is None else params.v_set
        self._goal.headway[0] = params.headway
        now, on_path = self._observe(motion, as_frame(returns, self._radar))
        for _ in range(tick - self._tick - 1):  # the tracker counts time in ticks, with a frame or without
            self._driver.decide(replace(now, radar=as_frame(returns[:0], self._radar, received=False)))
        self._tick, self._last_frame, self._previous = tick, t, motion
        return Step(t, now, self._driver.decide(now), on_path)

    def _restart(self, t: float, motion: Motion) -> None:
        self._driver = Driver(self._controller, self._params, self._goal)
        self._start, self._last_frame, self._tick, self._previous = t, t, -1, motion
        self._slope, self._slope_from, self._accel = math.tan(motion.pitch), motion.position, 0.0
        if self._auto_speed is None:
            self._auto_speed = motion.speed + self._params.v_set_margin
            if self._params.v_set is None:
                log.info("v_set is auto: %.1f m/s, the present speed plus v_set_margin", self._auto_speed)

    def _observe(self, motion: Motion, frame: RadarFrame) -> tuple[Observation, bool]:
        if self._previous and motion.t > self._previous.t:
            self._accel = (motion.speed - self._previous.speed) / (motion.t - self._previous.t)
        # From the way travelled, not from the pitch: a car that dives under braking is not going downhill.
        east, north, up = motion.position - self._slope_from
        if (run := math.hypot(east, north)) >= SLOPE_BASE:
            self._slope, self._slope_from = up / run, motion.position
        lane = None
        if self._path_frame == motion.frame:
            lane = lane_on_path(self._path, motion.position, motion.yaw)
        on_path = lane is not None
        if lane is None:
            lane = predicted_lane(motion.speed, motion.yaw_rate, self._slope)
        speed, accel, pitch, yaw_rate = np.array(
            [[motion.speed, self._accel, motion.pitch, motion.yaw_rate]]
        ).T
        return Observation(frame, speed, accel, pitch, yaw_rate, lane[None]), on_path


def as_frame(returns: Array, radar: Radar, received: bool = True) -> RadarFrame:
    """Returns in the columns that the tracker expects. A denser cloud than the nets know is thinned."""
    table = np.zeros((radar.rays * len(radar.beams) + bool(radar.ghost_rate), 5), np.float32)
    if len(returns) > len(table):
        returns = returns[np.linspace(0, len(returns) - 1, len(table)).astype(int)]
    # A cloud does not name its beams. The first is the narrowest: it gets what lies in its cone.
    returns = returns[np.argsort(np.abs(returns[:, 1]))]
    in_cone = (np.abs(returns[:, 1]) <= np.radians(radar.beams[0].fov / 2)).sum()
    columns = np.arange(len(returns))
    columns[in_cone:] += len(table) - len(returns)
    table[columns] = np.column_stack([returns, np.ones(len(returns))])
    depth, azimuth, altitude, velocity, valid = table.T[:, None]
    return RadarFrame(depth, azimuth, altitude, velocity, valid > 0, np.array([received]))


def _seconds(header: Any) -> float:
    return float(header.stamp.sec + header.stamp.nanosec * 1e-9)


def _point(point: Any) -> Array:
    return np.array([point.x, point.y, point.z])
