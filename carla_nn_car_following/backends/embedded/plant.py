"""The ego's response to its pedals, with all that the controller is not told about."""

from __future__ import annotations

import numpy as np

from ...config import Params
from ...signals import GRAVITY, Array
from ...vehicle import Actuator, load_vehicle

DIVE_AT_FULL_BRAKING = np.radians(1.0)


class Plant:
    def __init__(self, params: Params, episodes: int) -> None:
        self._params, self._vehicle = params, load_vehicle(params.vehicle)
        self._grip = self._vehicle.grip * params.friction
        self._actuator = Actuator(
            self._vehicle.delay + params.extra_delay, self._vehicle.lag, params.dt, episodes
        )

    def next_speed(self, pedal: Array, speed: Array, grade: Array) -> Array:
        """The speed one tick later. The car never rolls backwards."""
        asked = self._vehicle.acceleration(pedal * self._params.pedal_gain, speed)
        accel = self._actuator.step(np.minimum(np.maximum(asked, -self._grip), self._grip)) - GRAVITY * grade
        if self._params.decel_limit:
            accel = np.maximum(accel, -self._params.decel_limit)
        return np.maximum(speed + accel * self._params.dt, 0.0)

    def pitch(self, accel: Array, grade: Array) -> Array:
        return np.arctan(grade) + DIVE_AT_FULL_BRAKING * accel / self._vehicle.grip
