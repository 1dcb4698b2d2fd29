"""The pedal loop: from a wanted acceleration to a pedal, on a car that may differ from its model."""

import numpy as np

from ..car.vehicle import Actuator, Vehicle
from ..signals import GRAVITY, Array, Observation
from .states import STANDSTILL_SPEED

LEARNING_TIME = 0.7  # s; well above any unmodelled delay, or the loop would oscillate

# What is learnt, row by row: an offset in m/s², and how much stronger throttle and brake are than modelled.
_LOWEST, _HIGHEST = np.array([[-3.5], [-0.5], [-0.5]]), np.array([[3.5], [1.0], [1.0]])
_GAIN_VARIANCE = 0.5**2  # relative to the offset's; it decides how an error is shared between them


def snaps_to_rest(speed: Array, accel: Array) -> Array:
    """Whether CARLA has just stopped a slow, braking car at once, harder than any tyre could."""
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
        self.map = vehicle.at(np.zeros(episodes))  # at the present speed

    def restart(self, rows: Array) -> None:
        self._errors[:, rows], self.last[rows] = 0.0, np.nan
        self._model.restart((np.arange(3)[:, None] * len(self.last) + rows).ravel())

    def observe(self, now: Observation, learns: bool = True) -> None:
        moving = (now.speed > STANDSTILL_SPEED) & ~snaps_to_rest(now.speed, now.accel) & ~np.isnan(self.last)
        if learns:
            self._learn(now.accel, moving)
        self.map, self._gravity = self._vehicle.at(now.speed), GRAVITY * now.slope
        self._coasting = self.map.coasting

    def pedal(self, accel: Array | float) -> Array:
        offset, throttle, brake = self._errors
        effort = accel + (self._gravity - offset - self._coasting)
        effort = effort / (1 + np.where(effort > 0, throttle, brake))
        return self.map.pedal_for(self._coasting + effort)

    def accel(self, pedal: Array) -> Array:
        """What a pedal would give: the inverse of `pedal`."""
        offset, throttle, brake = self._errors
        effort = self.map.acceleration(pedal) - self._coasting
        return self._coasting + effort * (1 + np.where(effort > 0, throttle, brake)) + offset - self._gravity

    def applied(self, pedal: Array) -> None:
        self.last = pedal.copy()
        effort = self.map.acceleration(pedal) - self._coasting
        throttle = np.maximum(effort, 0.0)
        parts = np.concatenate([self._coasting, throttle, effort - throttle])
        self._modelled = self._model.step(parts).reshape(3, -1)

    def _learn(self, accel: Array, moving: Array) -> None:
        errors, (coasting, throttle, brake) = self._errors, self._modelled
        expected = coasting + errors[0] + throttle * (1 + errors[1]) + brake * (1 + errors[2])
        residual = accel - np.maximum(expected - self._gravity, self._floor)
        step = self._blend * residual / (1 + _GAIN_VARIANCE * (throttle * throttle + brake * brake))
        # A car at rest tells nothing about its brakes. Its offset fades, since that depends on the speed.
        learnable = moving & np.isfinite(step)
        errors[0] += np.where(learnable, step, -self._blend * errors[0] * ~moving)
        errors[1:] += np.where(learnable, _GAIN_VARIANCE * step * self._modelled[1:], 0.0)
        np.minimum(np.maximum(errors, _LOWEST, out=errors), _HIGHEST, out=errors)
