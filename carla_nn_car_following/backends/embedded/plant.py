"""The ego's response to its pedals, including the effects that the controller does not know of."""

from collections.abc import Sequence

import numpy as np

from ...car.radar import radar_of
from ...car.vehicle import Actuator, load_vehicle
from ...config import Params
from ...signals import GRAVITY, Array

DIVE_AT_FULL_BRAKING = np.radians(1.0)


class Plant:
    def __init__(self, params: Params, episodes: int) -> None:
        vehicle = self._vehicle = load_vehicle(params.vehicle)
        self._dt, dive = params.dt, radar_of(params).dive
        self._dive = DIVE_AT_FULL_BRAKING / vehicle.grip if dive is None else np.radians(dive)
        self._actuator = Actuator(vehicle.delay + params.extra_delay, vehicle.lag, params.dt, episodes)
        self._grip, self._pedal_gain, self._hardest = np.zeros((3, episodes))
        self.restart(np.arange(episodes), [params])

    def restart(self, rows: Array, settings: Sequence[Params]) -> None:
        """Each row takes its own friction, pedal gain and deceleration clamp."""
        self._grip[rows] = [self._vehicle.grip * params.friction for params in settings]
        self._pedal_gain[rows] = [params.pedal_gain for params in settings]
        self._hardest[rows] = [-(params.decel_limit or np.inf) for params in settings]
        self._actuator.restart(rows)

    def next_speed(self, pedal: Array, speed: Array, grade: Array) -> Array:
        """The speed one tick later. The car never rolls backwards."""
        asked = self._vehicle.acceleration(pedal * self._pedal_gain, speed)
        accel = self._actuator.step(np.minimum(np.maximum(asked, -self._grip), self._grip)) - GRAVITY * grade
        return np.maximum(speed + np.maximum(accel, self._hardest) * self._dt, 0.0)

    def pitch(self, accel: Array, grade: Array) -> Array:
        return np.arctan(grade) + self._dive * accel
