"""The pedal loop: from a wanted acceleration to a pedal, on a car that may differ from its model."""

from __future__ import annotations

import numpy as np

from ..car.vehicle import Actuator, Vehicle
from ..signals import GRAVITY, Array, Observation

LEARNING_TIME = 0.7  # s; well above any delay that the model lacks, or the loop would ring
_STANDING = 0.05  # m/s

# What is learnt, row by row: an offset in m/s², and how much stronger throttle and brake are than modelled.
_LOWEST, _HIGHEST = np.array([[-3.5], [-0.5], [-0.5]]), np.array([[3.5], [1.0], [1.0]])
_DOUBT = np.array([[1.0], [0.5], [0.5]]) ** 2  # of each: it decides which one a surprise is put down to


def snaps_to_rest(speed: Array, accel: Array) -> Array:
    """CARLA stops a braking car dead from a few m/s, harder than any tyre could. No pedal explains that."""
    return (speed < 4.0) & (accel < -12.0)


class PedalLoop:
    """The vehicle's inverse map, plus an estimate of what the map gets wrong.

    The estimate (normalised least mean squares) compares the measured acceleration with what the model
    makes of the pedal that was really applied. It does not integrate a tracking error, so nothing winds
    up while another proposal wins or a pedal is at its stop. Each pedal has its own gain: were a weak
    throttle learnt as an offset, the next braking would start too softly.
    """

    def __init__(self, vehicle: Vehicle, dt: float, episodes: int, decel_limit: float | None = None) -> None:
        self._vehicle, self._blend = vehicle, dt / LEARNING_TIME
        self._floor = -(decel_limit or np.inf)
        self._model = Actuator(vehicle.delay, vehicle.lag, dt, 3 * episodes)
        self._modelled = np.zeros((3, episodes))  # m/s² due to coasting, throttle and brake
        self._errors = np.zeros((3, episodes))
        self.last = np.full(episodes, np.nan)  # the pedal that was applied a tick ago
        self._gravity, self._coasting = np.zeros((2, episodes))
        self._response = vehicle.at(np.zeros(episodes))

    def restart(self, rows: Array) -> None:
        self._errors[:, rows], self.last[rows] = 0.0, np.nan
        self._model.restart((np.arange(3)[:, None] * len(self.last) + rows).ravel())

    def observe(self, now: Observation, learns: bool = True) -> None:
        moving = (now.speed > _STANDING) & ~snaps_to_rest(now.speed, now.accel) & ~np.isnan(self.last)
        self._learn(self._modelled, now.accel, moving & learns)
        self._response, self._gravity = self._vehicle.at(now.speed), GRAVITY * now.slope
        self._coasting = self._response.coasting

    def pedal(self, accel: Array | float) -> Array:
        offset, throttle, brake = self._errors
        effort = accel + self._gravity - offset - self._coasting
        effort = effort / (1 + np.where(effort > 0, throttle, brake))
        return self._response.pedal_for(self._coasting + effort)

    def accel(self, pedal: Array) -> Array:
        """What a pedal would give: the inverse of `pedal`."""
        offset, throttle, brake = self._errors
        effort = self._response.acceleration(pedal) - self._coasting
        return self._coasting + effort * (1 + np.where(effort > 0, throttle, brake)) + offset - self._gravity

    def applied(self, pedal: Array) -> None:
        self.last = pedal.copy()
        effort = self._response.acceleration(pedal) - self._coasting
        parts = self._coasting, np.maximum(effort, 0.0), np.minimum(effort, 0.0)
        self._modelled = self._model.step(np.concatenate(parts)).reshape(3, -1)

    def _learn(self, modelled: Array, accel: Array, moving: Array) -> None:
        causes = modelled.copy()
        causes[0] = 1.0
        expected = modelled.sum(axis=0) + (self._errors * causes).sum(axis=0) - self._gravity
        surprise = accel - np.maximum(expected, self._floor)
        # A car at rest tells nothing about its brakes, and the offset that held at speed no longer does.
        learnable = moving & np.isfinite(surprise)
        doubts = _DOUBT * causes
        shares = doubts / (doubts * causes).sum(axis=0)
        learnt = np.minimum(np.maximum(self._errors + self._blend * surprise * shares, _LOWEST), _HIGHEST)
        self._errors = np.where(learnable, learnt, self._errors)
        self._errors[0] *= 1 - self._blend * ~moving
