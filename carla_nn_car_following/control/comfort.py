"""Comfort limits after ISO 15622: one value up to 5 m/s, another from 20 m/s, linear between."""

import numpy as np

from ..signals import Array, Situation

_SPEEDS = (5.0, 20.0)  # m/s
MAX_DECELS = (5.0, 3.5)  # m/s²
DECEL_WINDOW, ACCEL_WINDOW, JERK_WINDOW = 2.0, 1.0, 1.0  # s over which each is averaged
ACCEL_LIMIT = 2.0  # m/s²: our own, at any speed
URGENT_FROM = 3.3  # m/s²: above this needed deceleration, the limits on braking are relaxed
URGENCY = 4.0  # m/s² by which they are relaxed, for each m/s² above that
# Braking may rise at once by this share of a second's jerk limit. More is allowed with this time constant.
JERK_STEP_SHARE, JERK_TIME_CONSTANT = 0.55, 1.6


def max_decel(speed: Array) -> Array:
    return np.interp(speed, _SPEEDS, MAX_DECELS)


def max_accel(speed: Array) -> Array:
    return np.interp(speed, _SPEEDS, (4.0, 2.0))


def max_negative_jerk(speed: Array) -> Array:
    return np.interp(speed, _SPEEDS, (5.0, 2.5))


def urgency(needed: Array) -> Array:
    """By how many m/s² a limit on braking is relaxed. `needed` is the deceleration that is required."""
    return URGENCY * np.maximum(needed - URGENT_FROM, 0.0)


def gentle_accel(speed: Array) -> Array:
    """The highest acceleration that a law asks for."""
    return np.minimum(0.75 * max_accel(speed), 0.9 * ACCEL_LIMIT)


def cruise_accel(situation: Situation) -> Array:
    """The acceleration up to the set speed. Slowing down to it is left to the set-speed cap."""
    towards_set_speed = 0.1 + 0.6 * np.fmax(situation.goal.v_set - situation.speed, 0.0)
    return np.minimum(towards_set_speed, gentle_accel(situation.speed))


class JerkLimit:
    """Lets braking set in no faster than is comfortable, unless there is too little room for that."""

    def __init__(self, dt: float, episodes: int) -> None:
        self._blend = dt / JERK_TIME_CONSTANT
        self._filtered = np.zeros(episodes)  # the car's acceleration; it rises at once and falls slowly

    def restart(self, rows: Array) -> None:
        self._filtered[rows] = 0.0

    def __call__(self, speed: Array, accel: Array, needed: Array) -> Array:
        """The lowest acceleration allowed. `needed` is the deceleration that the road ahead calls for."""
        accel = np.minimum(accel, ACCEL_LIMIT)  # only the person's own pedal gives more
        self._filtered = np.fmax(accel, self._filtered + self._blend * (accel - self._filtered))
        allowance = JERK_STEP_SHARE * JERK_WINDOW * max_negative_jerk(speed) + urgency(needed)
        # The limit never reduces braking that has already begun, and never makes the car speed up.
        return np.minimum(self._filtered - allowance, np.minimum(accel, 0.0))
