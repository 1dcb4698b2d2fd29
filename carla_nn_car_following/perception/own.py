"""A user's own perception: a class with `lead(self, seen)`, of which each car gets an instance."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..car.radar import RANGE_TO_GAP, Mount
from ..nets.folder import FEATURES
from ..signals import Array, Lead, Observation
from ..support.errors import InputError
from ..support.user_code import UserClass, load_class
from .tracks import Tracks

__all__ = ["Seen"]

ACCEL_TIME = 0.3  # s over which the lead's acceleration is smoothed
NEW_LEAD = 1.5  # m/s: a larger jump of its speed in one tick means another vehicle
LEAD_WIDTH = 1.8  # m: the class gives none, so its lead is as wide as a car


@dataclass(frozen=True)
class Seen:
    """All that one car knows in one tick. Angles are in rad, positive to the left and up."""

    depth: Array  # m from the radar; this and the next three hold the frame's valid returns
    azimuth: Array
    altitude: Array
    velocity: Array  # m/s along the ray, negative when closing
    t: float
    dt: float
    speed: float
    yaw_rate: float
    pitch: float
    lane: Array | None  # (K, 3) x, y, z of its centre line from a map; (K, 2) from a camera; else None


def load_perception_class(what: object) -> UserClass:
    return load_class(what, "perception", ["lead(self, seen)"])


class OwnPerception:
    """The class gives no acceleration, so that is taken from the change in the lead's speed."""

    def __init__(self, user_class: UserClass, dt: float, episodes: int) -> None:
        self._class, self._dt = user_class, dt
        self._instances: list[Any] = [None] * episodes
        self._speed, self._accel = np.zeros((2, episodes))
        self.restart(np.arange(episodes))

    def restart(self, rows: Array) -> None:
        with self._class.running(f"cannot create the perception {self._class.name}"):
            for row in rows:
                self._instances[row] = self._class.instance()
        self._speed[rows] = np.nan

    def __call__(self, now: Observation) -> Lead:
        with self._class.running(f"the perception {self._class.name} failed"):
            answers = [own.lead(self._seen(now, row)) for row, own in enumerate(self._instances)]
        gap, v_rel = np.array([self._checked(answer) for answer in answers]).T
        change = now.speed + v_rel - self._speed
        smoothed = self._accel + (change - self._accel * self._dt) / (ACCEL_TIME + self._dt)
        self._speed, self._accel = now.speed + v_rel, np.where(np.abs(change) < NEW_LEAD, smoothed, 0.0)
        return Lead(~np.isnan(gap), np.nan_to_num(gap), np.nan_to_num(v_rel), self._accel)

    def _seen(self, now: Observation, row: int) -> Seen:
        frame = now.radar
        assert frame is not None
        valid = frame.valid[row] & frame.received[row]
        depth, azimuth, altitude, velocity = (
            each[row, valid].astype(float)
            for each in (frame.depth, frame.azimuth, frame.altitude, frame.velocity)
        )
        t, speed, yaw_rate, pitch = (float(each[row]) for each in (now.t, now.speed, now.yaw_rate, now.pitch))
        lane = None if now.lane is None else now.lane[row].astype(float)
        return Seen(depth, azimuth, altitude, velocity, t, self._dt, speed, yaw_rate, pitch, lane)

    def _checked(self, answer: Any) -> tuple[float, float]:
        if answer is None:
            return math.nan, math.nan
        try:
            gap, v_rel = np.asarray(answer, dtype=float).reshape(2)
        except (TypeError, ValueError):
            gap = v_rel = math.nan
        if not (math.isfinite(gap) and math.isfinite(v_rel)):
            raise InputError(
                f"{self._class.name}.lead must return (gap, v_rel) as finite numbers, or None, "
                f"not {answer!r:.80}."
            )
        return gap, v_rel


def as_tracks(lead: Lead, speed: Array, tracked: Tracks, mount: Mount) -> Tracks:
    """The class's lead as the only track, in the middle of our lane.

    Of what our tracker found, only the path and the state of the radar are kept.
    """
    present, zero = lead.present, np.zeros((len(speed), 1))
    distance = (lead.gap - RANGE_TO_GAP - mount.ahead_of_standard) * present
    azimuth = _bearing(tracked.path, distance + mount.x, mount) * present
    features = distance, azimuth, -lead.v_rel, distance, present * 1.0, speed
    return Tracks(
        probability=zero + present[:, None],
        confirmed=present[:, None],
        distance=distance[:, None],
        clearance=lead.clearance[:, None],
        speed=(speed + lead.v_rel)[:, None],
        accel=lead.accel[:, None],
        lateral=zero,
        lateral_speed=zero,
        width=zero + LEAD_WIDTH,
        azimuth=azimuth[:, None],
        unseen_for=zero,
        path=tracked.path,
        has_lead=present,
        lead_accel=lead.accel,
        features=dict(zip(FEATURES, features, strict=True)),
        ready=tracked.ready,
        stale_for=tracked.stale_for,
    )


def _bearing(path: Array, station: Array, mount: Mount) -> Array:
    """From the radar to the path at each station. Beyond its end, the path runs straight on."""
    points = path[..., 0] + 1j * path[..., 1].astype(float)
    steps = np.diff(points)
    lengths = np.abs(steps) + 1e-9
    to_go = (station - points[:, 0].real)[:, None] - (np.cumsum(lengths, axis=1) - lengths)
    lengths[:, -1] = np.inf
    place = points[:, 0] + (np.clip(to_go, 0.0, lengths) * np.exp(1j * np.angle(steps))).sum(axis=1)
    return np.arctan2(place.imag - mount.y, np.maximum(place.real - mount.x, 1.0))
