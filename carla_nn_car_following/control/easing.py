"""The jerk limit. It spans a second, so it takes a memory, which a law of the present state lacks."""

from __future__ import annotations

import numpy as np

from ..signals import Array, Situation
from . import comfort
from .mpc import MIN_CLEARANCE
from .reserve import keeping_reserve
from .supervisor import decel_to_stop_short

AT_ONCE, MEMORY = 0.55, 1.6  # share of a second's allowance; AT_ONCE / MEMORY more come with each second
URGENT_FROM = 0.6  # share of the comfortable deceleration: a need for more cannot wait
URGENCY = 4.0  # m/s² more at once for each m/s² needed beyond that


class Easing:
    """Lets braking set in no faster than is comfortable, unless there is too little room for that."""

    def __init__(self, dt: float) -> None:
        self._blend = dt / MEMORY
        self._lately: Array | float = 0.0  # the car's acceleration; it rises at once and falls slowly

    def __call__(self, asked: Array, situation: Situation) -> Array:
        lead, speed, accel = situation.lead, situation.speed, situation.accel
        self._lately = np.maximum(accel, self._lately + self._blend * (accel - self._lately))
        room = np.maximum(lead.clearance - MIN_CLEARANCE, lead.clearance / 2)
        needed = decel_to_stop_short(room, speed, speed + lead.v_rel, -lead.accel) * lead.present
        allowance = AT_ONCE * comfort.JERK_WINDOW * comfort.max_negative_jerk(speed)
        allowance += URGENCY * np.maximum(needed - URGENT_FROM * comfort.max_decel(speed), 0.0)
        # Braking that is already there, the supervisor's say, is never taken back.
        floor = np.minimum(self._lately - allowance, accel)
        in_reserve = keeping_reserve(lead.clearance, speed, speed + lead.v_rel, lead.accel)
        return np.maximum(asked, np.where(lead.present, np.minimum(floor, in_reserve), floor))
