"""The Intelligent Driver Model (Treiber, Hennecke and Helbing 2000) as a following law."""

from __future__ import annotations

import numpy as np

from ...car.driver_models import idm_braking
from ...signals import GAP_OFFSET, Array, Situation

ACCEL, COMFORTABLE_DECEL = 1.5, 2.0  # m/s²
MIN_D0 = GAP_OFFSET + 2.0  # m: the textbook clearance at rest


class IDM:
    output = "accel"
    minds_further = ("radar",)

    def propose(self, situation: Situation) -> Array:
        lead, speed, goal = situation.lead, situation.speed, situation.goal
        free_road = ACCEL * (1 - (speed / np.fmax(goal.v_set, 0.1)) ** 4)
        at_rest = goal.d0 - GAP_OFFSET
        braking = idm_braking(
            lead.clearance, speed, -lead.v_rel, goal.headway, at_rest, ACCEL, COMFORTABLE_DECEL
        )
        return free_road - braking * lead.present
