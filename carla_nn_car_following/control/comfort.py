"""Comfort limits after ISO 15622: one value up to 5 m/s, another from 20 m/s, linear between."""

from __future__ import annotations

import numpy as np

from ..signals import Array, Situation

_SPEEDS = (5.0, 20.0)  # m/s
DECEL_WINDOW, ACCEL_WINDOW, JERK_WINDOW = 2.0, 1.0, 1.0  # s over which each is averaged
ACCEL_LIMIT = 2.0  # m/s²: our own, at any speed
URGENT_FROM = 3.3  # m/s²: a need for more deceleration cannot wait
URGENCY = 4.0  # m/s² more at once for each m/s² needed beyond that


def max_decel(speed: Array) -> Array:
    return np.interp(speed, _SPEEDS, (5.0, 3.5))


def max_accel(speed: Array) -> Array:
    return np.interp(speed, _SPEEDS, (4.0, 2.0))


def max_negative_jerk(speed: Array) -> Array:
    return np.interp(speed, _SPEEDS, (5.0, 2.5))


def urgency(needed: Array) -> Array:
    """By how many m/s² a limit on braking gives way, when the road ahead calls for `needed`."""
    return URGENCY * np.maximum(needed - URGENT_FROM, 0.0)


def gentle_accel(speed: Array) -> Array:
    """The most that a law asks for."""
    return np.minimum(0.75 * max_accel(speed), 0.9 * ACCEL_LIMIT)


def cruise_accel(situation: Situation) -> Array:
    """A gentle way up to the set speed. Slowing down to it is left to the set-speed cap."""
    towards_set_speed = 0.1 + 0.6 * np.fmax(situation.goal.v_set - situation.speed, 0.0)
    return np.minimum(towards_set_speed, gentle_accel(situation.speed))
