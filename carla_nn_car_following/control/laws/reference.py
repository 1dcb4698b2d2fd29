"""The reference driver: a yardstick that says whether an ordinary driver would have come through.

It is the Intelligent Driver Model on the truth, half a second late. Its formula and numbers are fixed here,
apart from the `idm` controller's, so that verdicts stay comparable when that one is tuned.
"""

from __future__ import annotations

from collections import deque

import numpy as np

from ...car.driver_models import idm_braking
from ...config import Params
from ...signals import GAP_OFFSET, Array, Lead, Situation

ACCEL, COMFORTABLE_DECEL = 1.5, 2.0  # m/s²
MIN_TIME_GAP, DELAY = 1.2, 0.5  # s
CLEARANCE_AT_REST = 2.0  # m
MIN_D0 = GAP_OFFSET + CLEARANCE_AT_REST


class ReferenceDriver:
    output = "accel"

    def __init__(self, params: Params) -> None:
        self._seen: deque[Lead] = deque(maxlen=round(DELAY / params.dt) + 1)

    def propose(self, situation: Situation) -> Array:
        speed, goal = situation.speed, situation.goal
        self._seen.append(situation.lead)
        if len(self._seen) != self._seen.maxlen:  # it has seen nothing yet
            return np.zeros_like(speed)
        lead, time_gap = self._seen[0], np.maximum(goal.headway, MIN_TIME_GAP)
        free_road = ACCEL * (1 - (speed / np.fmax(goal.v_set, 0.1)) ** 4)
        braking = idm_braking(
            lead.clearance, speed, -lead.v_rel, time_gap, CLEARANCE_AT_REST, ACCEL, COMFORTABLE_DECEL
        )
        return free_road - braking * lead.present
