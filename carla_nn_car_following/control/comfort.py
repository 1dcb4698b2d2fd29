"""Comfort limits after ISO 15622: one value up to 5 m/s, another from 20 m/s, linear between."""

from __future__ import annotations

import numpy as np

from ..signals import Array, Situation

_SPEEDS = (5.0, 20.0)  # m/s
DECEL_WINDOW, ACCEL_WINDOW, JERK_WINDOW = 2.0, 1.0, 1.0  # s over which each is averaged


def max_decel(speed: Array) -> Array:
    return np.interp(speed, _SPEEDS, (5.0, 3.5))


def max_accel(speed: Array) -> Array:
    return np.interp(speed, _SPEEDS, (4.0, 2.0))


def max_negative_jerk(speed: Array) -> Array:
    return np.interp(speed, _SPEEDS, (5.0, 2.5))


def gentle_accel(speed: Array) -> Array:
    """The most that a law asks for."""
    return 0.75 * max_accel(speed)


def cruise_accel(situation: Situation) -> Array:
    """A gentle way up to the set speed. Slowing down to it is left to the set-speed cap."""
    towards_set_speed = 0.1 + 0.6 * np.fmax(situation.goal.v_set - situation.speed, 0.0)
    return np.minimum(towards_set_speed, gentle_accel(situation.speed))
