"""The Intelligent Driver Model (Treiber, Hennecke and Helbing 2000) as a law, and as the reference driver."""

from collections import deque

import numpy as np

from ...car.driver_models import idm_accel
from ...config import Params
from ...signals import GAP_OFFSET, Array, Lead, Situation

IDM_ACCEL, IDM_DECEL = 1.5, 2.0  # m/s²: the highest acceleration, and the comfortable deceleration
MIN_D0 = GAP_OFFSET + 2.0  # m: the textbook clearance at rest

# The reference driver has its own numbers, so that verdicts stay comparable when `idm` is tuned.
REFERENCE_ACCEL, REFERENCE_DECEL = 1.5, 2.0  # m/s²
REFERENCE_TIME_GAP, REFERENCE_DELAY = 1.2, 0.5  # s
REFERENCE_CLEARANCE = 2.0  # m at rest
REFERENCE_D0 = GAP_OFFSET + REFERENCE_CLEARANCE


class IDM:
    output = "accel"
    further_leads_on = ("radar",)

    def propose(self, situation: Situation) -> Array:
        lead, speed, goal = situation.lead, situation.speed, situation.goal
        return idm_accel(lead, speed, goal.v_set, goal.headway, goal.d0 - GAP_OFFSET, IDM_ACCEL, IDM_DECEL)


def make_idm(_: Params) -> IDM:
    return IDM()


class ReferenceDriver:
    """The IDM on the truth, half a second late. It shows whether an ordinary driver avoids a collision."""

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
            lead, speed, goal.v_set, time_gap, REFERENCE_CLEARANCE, REFERENCE_ACCEL, REFERENCE_DECEL
        )
