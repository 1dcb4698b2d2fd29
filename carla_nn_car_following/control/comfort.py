"""Comfort limits after ISO 15622: one value up to 5 m/s, another from 20 m/s, linear between."""

import numpy as np

from ..signals import Array, Situation

CLIPS = ("accel-limit", "braking-limit", "jerk-limit")  # the bounds of the comfort clip

_SPEEDS = (5.0, 20.0)  # m/s
MAX_DECELS = (5.0, 3.5)  # m/s²
DECEL_WINDOW, ACCEL_WINDOW, JERK_WINDOW = 2.0, 1.0, 1.0  # s over which each is averaged
ACCEL_LIMIT = 2.0  # m/s²: our own, at any speed
ACCEL_STEP, ACCEL_RAMP = 0.5, 2.0  # m/s² that are allowed at once; m/s³ above that
GENTLE_DECEL = 1.0  # m/s² that need no reason, such as down to a lower set speed or to open a gap
BRAKING_PER_NEED = 1.5  # m/s² more that are allowed for each m/s² that is needed
FIRM_DECEL = 3.2  # m/s²: the most that is allowed in that way
SAFETY_FACTOR = 1.15  # this multiple of the needed deceleration is always allowed
URGENT_FROM = 2.9  # m/s²: above this needed deceleration, the jerk limit is relaxed
URGENCY = 4.0  # m/s² by which it is relaxed, for each m/s² above that
# Braking may rise at once by this share of a second's jerk limit. More is allowed with this time constant.
JERK_STEP_SHARE, JERK_TIME_CONSTANT = 0.55, 1.6


def max_decel(speed: Array) -> Array:
    return np.interp(speed, _SPEEDS, MAX_DECELS)


def max_accel(speed: Array) -> Array:
    return np.interp(speed, _SPEEDS, (4.0, 2.0))


def max_negative_jerk(speed: Array) -> Array:
    return np.interp(speed, _SPEEDS, (5.0, 2.5))


def gentle_accel(speed: Array) -> Array:
    """The highest acceleration that the car uses."""
    return np.minimum(0.75 * max_accel(speed), 0.9 * ACCEL_LIMIT)


def cruise_accel(now: Situation, capped: Array) -> Array:
    """What the set speed proposes. `capped` is the acceleration that the classic set-speed cap gives."""
    towards_set_speed = 0.1 + 0.6 * np.maximum(now.goal.v_set - now.speed, 0.0)
    return np.maximum(np.fmin(capped, towards_set_speed), -GENTLE_DECEL)


class ComfortClip:
    """The range of accelerations that is comfortable. It gives way as far as braking is needed."""

    def __init__(self, dt: float, episodes: int) -> None:
        self._dt = dt
        self._filtered = np.zeros(episodes)  # the car's acceleration; it rises at once and falls slowly

    def restart(self, rows: Array) -> None:
        self._filtered[rows] = 0.0

    def __call__(
        self, wanted: Array, now: Situation, last: Array, prudent: Array, allowed: Array | float
    ) -> tuple[Array, Array]:
        """The clipped acceleration, and the index into CLIPS of the bound that acted, or -1.

        `last` was asked for a tick ago. Braking down to `allowed` needs no further reason.
        """
        highest = np.minimum(np.fmax(last + ACCEL_RAMP * self._dt, ACCEL_STEP), gentle_accel(now.speed))
        comfortable = np.minimum(GENTLE_DECEL + BRAKING_PER_NEED * prudent, FIRM_DECEL)
        for_need = np.minimum(-np.maximum(comfortable, SAFETY_FACTOR * prudent), allowed)
        for_jerk = self._lowest_for_jerk(now, prudent)
        lowest = np.fmax(for_need, for_jerk)
        bound = np.where(wanted < lowest, 1 + (for_jerk >= for_need), (wanted > highest) - 1)
        return np.fmax(np.minimum(wanted, highest), lowest), bound

    def _lowest_for_jerk(self, now: Situation, prudent: Array) -> Array:
        accel = np.minimum(now.accel, ACCEL_LIMIT)  # only the person's own pedal gives more
        blend = self._dt / JERK_TIME_CONSTANT
        self._filtered = np.fmax(accel, self._filtered + blend * (accel - self._filtered))
        step = JERK_STEP_SHARE * JERK_WINDOW * max_negative_jerk(now.speed)
        step += URGENCY * np.maximum(prudent - URGENT_FROM, 0.0)
        # The jerk limit never reduces braking that has already begun, and never makes the car speed up.
        return np.minimum(self._filtered - step, np.minimum(accel, 0.0))
