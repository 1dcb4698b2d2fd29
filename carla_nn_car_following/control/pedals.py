"""The pedal loop: from a wanted acceleration to a pedal, on a car that may differ from its model."""

from __future__ import annotations

import numpy as np

from ..signals import GRAVITY, Array, Observation
from ..vehicle import Actuator, Vehicle

LEARNING_TIME = 0.7  # s; well above any delay that the model lacks, or the loop would ring
MAX_CORRECTION = 3.5  # m/s²
_STANDING = 0.05  # m/s


class PedalLoop:
    """The vehicle's inverse map, plus an estimate of what the map gets wrong.

    The estimate compares the measured acceleration with what the model makes of the pedal that was
    really applied. It does not integrate a tracking error, so nothing winds up while another
    proposal wins or a pedal is at its stop.
    """

    def __init__(self, vehicle: Vehicle, dt: float, episodes: int, decel_limit: float | None = None) -> None:
        self._vehicle, self._blend = vehicle, dt / LEARNING_TIME
        self._floor = -(decel_limit or np.inf)
        self._model = Actuator(vehicle.delay, vehicle.lag, dt, episodes)
        self._expected: Array | None = None
        self._error, self._speed, self._gravity = np.zeros((3, episodes))

    def observe(self, now: Observation) -> None:
        if self._expected is not None:
            surprise = now.accel - np.maximum(self._expected - self._gravity + self._error, self._floor)
            error = np.minimum(
                np.maximum(self._error + self._blend * surprise, -MAX_CORRECTION), MAX_CORRECTION
            )
            # A car at rest tells nothing about its brakes, and what held at speed no longer does.
            self._error = np.where(now.speed > _STANDING, error, self._error * (1 - self._blend))
        self._speed, self._gravity = now.speed, GRAVITY * now.slope

    def pedal(self, accel: Array | float) -> Array:
        return self._vehicle.pedal_for(accel + self._gravity - self._error, self._speed)

    def applied(self, pedal: Array) -> None:
        self._expected = self._model.step(self._vehicle.acceleration(pedal, self._speed))
