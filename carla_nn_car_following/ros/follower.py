"""The cascade behind stamped radar frames and odometry, which come in any order and at any rate."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..car.radar import Radar, radar_of
from ..config import Params
from ..control.states import Button
from ..driving.controllers import load_controller
from ..driving.driver import Decision, Driver
from ..messages.cloud import read_returns
from ..messages.parts import Message, yaw_and_pitch
from ..signals import Array, Goal, Observation, RadarFrame
from ..support.errors import InputError
from .lane import as_from_a_camera, lane_on_path

log = logging.getLogger(__name__)

MAX_PAUSE = 2.0  # s between frames after which nothing of the past is kept
MAX_SKEW = 0.1  # s between a frame and the odometry that it is read with
QUEUE = 200  # messages that wait for their partner


@dataclass(frozen=True)
class Motion:
    t: float
    frame: str
    car_frame: str
    position: Array
    yaw: float
    pitch: float
    speed: float
    yaw_rate: float


@dataclass(frozen=True)
class Cloud:
    t: float
    stamp: Message  # the same time, to the nanosecond
    returns: Array


@dataclass(frozen=True)
class Step:
    t: float  # the frame's stamp
    header: Message  # that stamp, in the car's frame
    observation: Observation
    decision: Decision
    on_path: bool  # False: the tracker had to estimate the lane


class Follower:
    """Takes PointCloud2, Odometry and Path messages, or anything with their fields."""

    def __init__(self, params: Params) -> None:
        perception = "radar" if params.perception in (None, "truth") else params.perception  # no truth here
        self._controller = load_controller(params.controller or "nn", params, perception)
        self._controller.warn_of_differences(params)
        self._params, self._radar = self._controller.adjusted(params), radar_of(params)
        self._clouds: deque[Cloud] = deque(maxlen=QUEUE)
        self._motions: deque[Motion] = deque(maxlen=QUEUE)
        self._path, self._path_frame = np.empty((0, 3)), ""
        self._goal = Goal(np.zeros(1), np.zeros(1), self._params.d0)
        self._auto_speed: float | None = None
        self._driver: Driver | None = None
        self._button = Button.NONE
        self._previous: Motion | None = None
        self._start, self._last_frame, self._tick = 0.0, 0.0, -1

    def retune(self, params: Params) -> None:
        self._params = self._controller.adjusted(params)

    def press(self, button: Button) -> None:
        """It counts at the next decision."""
        self._button = button

    def take_cloud(self, cloud: Any) -> None:
        t, stamp = _seconds(cloud.header), cloud.header.stamp
        if self._clouds and t < self._clouds[-1].t:
            self._clouds.clear()
        self._clouds.append(Cloud(t, {"sec": stamp.sec, "nanosec": stamp.nanosec}, read_returns(cloud)))

    def take_odometry(self, odometry: Any) -> None:
        pose, twist = odometry.pose.pose, odometry.twist.twist
        position, turn = _point(pose.position), (*_point(pose.orientation), pose.orientation.w)
        if not np.isfinite([*position, *turn, twist.linear.x, twist.angular.z]).all():
            raise InputError("the odometry holds a value that is not finite.")
        t, frame, speed = _seconds(odometry.header), odometry.header.frame_id, max(twist.linear.x, 0.0)
        if self._motions and t < self._motions[-1].t:  # a reset, or a bag that starts again
            self._motions.clear()
        self._motions.append(
            Motion(t, frame, odometry.child_frame_id, position, *yaw_and_pitch(*turn), speed, twist.angular.z)
        )

    def take_path(self, path: Any) -> None:
        points = np.array([_point(each.pose.position) for each in path.poses]).reshape(-1, 3)
        self._path, self._path_frame = points[np.isfinite(points).all(axis=1)], path.header.frame_id

    def steps(self) -> Iterator[Step]:
        """A decision for each waiting frame whose odometry has come, at most one in a tick."""
        while self._clouds and self._motions:
            cloud = self._clouds[0]
            t = cloud.t + self._radar.delay  # when it arrives, by the data sheet
            if t > self._motions[-1].t + self._params.dt / 2:
                return
            motion = self._motion_at(t)
            if abs(motion.t - t) > MAX_SKEW and len(self._clouds) == 1:
                return  # after a reset, its odometry may be yet to come
            self._clouds.popleft()
            if abs(motion.t - t) <= MAX_SKEW and (step := self._decide(cloud, motion)):
                yield step

    def _motion_at(self, t: float) -> Motion:
        return min(self._motions, key=lambda each: abs(each.t - t))

    def _decide(self, cloud: Cloud, motion: Motion) -> Step | None:
        if self._driver is None or not 0 <= cloud.t - self._last_frame <= MAX_PAUSE:
            self._restart(cloud.t, motion)
        params, driver = self._params, self._driver
        tick = round((cloud.t - self._start) / params.dt)
        if driver is None or tick <= self._tick:
            return None
        self._goal.v_set[0] = self._auto_speed if params.v_set is None else params.v_set
        self._goal.headway[0] = params.headway
        # The tracker counts time in ticks, with a frame or without.
        for skipped in range(self._tick + 1, tick):
            missing = as_frame(cloud.returns[:0], self._radar, skipped * params.dt, received=False)
            driver.decide(self._observe(self._motion_at(motion.t - (tick - skipped) * params.dt), missing))
        now = self._observe(motion, as_frame(cloud.returns, self._radar, tick * params.dt))
        driver.press(self._button)
        self._tick, self._last_frame, self._button = tick, cloud.t, Button.NONE
        top = {"stamp": cloud.stamp, "frame_id": motion.car_frame}
        return Step(cloud.t, top, now, driver.decide(now), now.lane is not None)

    def _restart(self, t: float, motion: Motion) -> None:
        """An ACC that was cancelled stays so."""
        before, self._driver = self._driver, Driver(self._controller, self._params, self._goal)
        if before:
            self._driver.state = before.state
        self._start, self._last_frame, self._tick, self._previous = t, t, -1, motion
        self._accel = 0.0
        if self._auto_speed is None:
            self._auto_speed = motion.speed + self._params.v_set_margin
            if self._params.v_set is None:
                log.info("v_set is auto: %.1f m/s, the present speed plus v_set_margin", self._auto_speed)

    def _observe(self, motion: Motion, frame: RadarFrame) -> Observation:
        if self._previous and motion.t > self._previous.t:
            self._accel = (motion.speed - self._previous.speed) / (motion.t - self._previous.t)
        self._previous, lane = motion, None
        if self._path_frame == motion.frame and self._params.lane != "none":
            lane = lane_on_path(self._path, motion.position, motion.yaw)
        if lane is not None:
            lane = (as_from_a_camera(lane) if self._params.lane == "camera" else lane)[None]
        own = np.array([[motion.speed], [self._accel], [motion.pitch], [motion.yaw_rate]])
        speed, accel, pitch, yaw_rate = own
        return Observation(frame, speed, accel, pitch, yaw_rate, lane, t=frame.stamp + self._radar.delay)


def as_frame(returns: Array, radar: Radar, stamp: float, received: bool = True) -> RadarFrame:
    """Returns in the columns that the tracker expects. A denser cloud than the data sheet's is thinned."""
    table = np.zeros((radar.columns, 5), np.float32)
    if len(returns) > len(table):
        returns = returns[np.linspace(0, len(returns) - 1, len(table)).astype(int)]
    # A cloud does not name its beams. The narrowest gets what lies in its cone, and the widest the rest.
    cones = [beam.fov for beam in radar.beams]
    of_column = np.repeat([*cones, max(cones)], [*(beam.rays for beam in radar.beams), radar.ghost_columns])
    returns = returns[np.argsort(np.abs(returns[:, 1]))]
    in_cone = (np.abs(returns[:, 1]) <= np.radians(min(cones) / 2)).sum()
    places = np.arange(len(returns))
    places[in_cone:] += len(table) - len(returns)
    table[np.argsort(of_column, kind="stable")[places]] = np.column_stack([returns, np.ones(len(returns))])
    depth, azimuth, altitude, velocity, valid = table.T[:, None]
    return RadarFrame(depth, azimuth, altitude, velocity, valid > 0, np.array([received]), np.array([stamp]))


def _seconds(header: Any) -> float:
    return float(header.stamp.sec + header.stamp.nanosec * 1e-9)


def _point(point: Any) -> Array:
    return np.array([point.x, point.y, point.z])
