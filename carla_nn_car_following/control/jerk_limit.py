"""The jerk limit. It spans a second, so it takes a memory, which a law of the present state lacks."""

from __future__ import annotations

import numpy as np

from ..signals import Array
from . import comfort

AT_ONCE, MEMORY = 0.55, 1.6  # share of a second's allowance; AT_ONCE / MEMORY more come with each second


class JerkLimit:
    """Lets braking set in no faster than is comfortable, unless there is too little room for that."""

    def __init__(self, dt: float, episodes: int) -> None:
        self._blend = dt / MEMORY
        self._lately = np.zeros(episodes)  # the car's acceleration; it rises at once and falls slowly

    def restart(self, rows: Array) -> None:
        self._lately[rows] = 0.0

    def __call__(self, speed: Array, accel: Array, needed: Array) -> Array:
        """The lowest acceleration allowed. `needed` is the deceleration that the road ahead calls for."""
        accel = np.minimum(accel, comfort.ACCEL_LIMIT)  # more is the person's own doing
        self._lately = np.fmax(accel, self._lately + self._blend * (accel - self._lately))
        allowance = AT_ONCE * comfort.JERK_WINDOW * comfort.max_negative_jerk(speed) + comfort.urgency(needed)
        # Braking that is already there, the supervisor's say, is never taken back. Nor is speed ever added.
        return np.minimum(self._lately - allowance, np.minimum(accel, 0.0))
