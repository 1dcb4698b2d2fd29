"""The pedal loop: from a wanted acceleration to a pedal, on a car that may differ from its model."""

from __future__ import annotations

import numpy as np

from ..signals import GRAVITY, Array, Observation
from ..vehicle import Actuator, Vehicle

LEARNING_TIME = 0.7  # s; well above any delay that the model lacks, or the loop would ring
_STANDING = 0.05  # m/s

# What is learnt, row by row: an offset in m/s², and how much stronger throttle and brake are than modelled.
_LOWEST, _HIGHEST = np.array([[-3.5], [-0.5], [-0.5]]), np.array([[3.5], [1.0], [1.0]])
_DOUBT = np.array([[1.0], [0.5], [0.5]]) ** 2  # of each: it decides which one a surprise is put down to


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
        self._modelled: Array | None = None  # m/s² due to coasting, throttle and brake
        self._errors = np.zeros((3, episodes))
        self._speed, self._gravity, self._coasting = np.zeros((3, episodes))

    def observe(self, now: Observation) -> None:
        if self._modelled is not None:
            self._learn(self._modelled, now.accel, now.speed > _STANDING)
        self._speed, self._gravity = now.speed, GRAVITY * now.slope
        self._coasting = self._vehicle.acceleration(np.zeros_like(now.speed), now.speed)

    def pedal(self, accel: Array | float) -> Array:
        offset, throttle, brake = self._errors
        effort = accel + self._gravity - offset - self._coasting
        effort = effort / (1 + np.where(effort > 0, throttle, brake))
        return self._vehicle.pedal_for(self._coasting + effort, self._speed)

    def applied(self, pedal: Array) -> None:
        effort = self._vehicle.acceleration(pedal, self._speed) - self._coasting
        parts = self._coasting, np.maximum(effort, 0.0), np.minimum(effort, 0.0)
        self._modelled = self._model.step(np.concatenate(parts)).reshape(3, -1)

    def _learn(self, modelled: Array, accel: Array, moving: Array) -> None:
        causes = np.vstack([np.ones_like(accel), modelled[1:]])
        expected = modelled.sum(axis=0) + (self._errors * causes).sum(axis=0) - self._gravity
        surprise = accel - np.maximum(expected, self._floor)
        # A car at rest tells nothing about its brakes, and the offset that held at speed no longer does.
        learnable = moving & np.isfinite(surprise)
        shares = _DOUBT * causes / (_DOUBT * causes**2).sum(axis=0)
        learnt = np.minimum(np.maximum(self._errors + self._blend * surprise * shares, _LOWEST), _HIGHEST)
        self._errors = np.where(learnable, learnt, self._errors)
        self._errors[0] *= 1 - self._blend * ~moving
