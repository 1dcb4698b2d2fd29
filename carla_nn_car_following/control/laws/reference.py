"""The reference driver: it shows whether an ordinary driver would have avoided a collision.

It is the Intelligent Driver Model on the truth, half a second late. Its numbers are fixed here,
apart from the `idm` controller's, so that verdicts stay comparable when that one is tuned.
"""

from collections import deque

import numpy as np

from ...car.driver_models import idm_accel
from ...config import Params
from ...signals import GAP_OFFSET, Array, Lead, Situation

REFERENCE_ACCEL, REFERENCE_DECEL = 1.5, 2.0  # m/s²
REFERENCE_TIME_GAP, REFERENCE_DELAY = 1.2, 0.5  # s
CLEARANCE_AT_REST = 2.0  # m
MIN_D0 = GAP_OFFSET + CLEARANCE_AT_REST


class ReferenceDriver:
    output = "accel"

    def __init__(self, params: Params) -> None:
        self._seen: deque[Lead] = deque(maxlen=round(REFERENCE_DELAY / params.dt) + 1)

    def propose(self, situation: Situation) -> Array:
        speed, goal = situation.speed, situation.goal
        self._seen.append(situation.lead)
        if len(self._seen) != self._seen.maxlen:  # it has seen nothing yet
            return np.zeros_like(speed)
        lead, time_gap = self._seen[0], np.maximum(goal.headway, REFERENCE_TIME_GAP)
        return idm_accel(
            lead, speed, goal.v_set, time_gap, CLEARANCE_AT_REST, REFERENCE_ACCEL, REFERENCE_DECEL
        )
