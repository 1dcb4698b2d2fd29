"""The Intelligent Driver Model (Treiber, Hennecke and Helbing 2000) as a following law."""

from ...car.driver_models import idm_accel
from ...signals import GAP_OFFSET, Array, Situation

IDM_ACCEL, IDM_DECEL = 1.5, 2.0  # m/s²: the highest acceleration, and the comfortable deceleration
MIN_D0 = GAP_OFFSET + 2.0  # m: the textbook clearance at rest


class IDM:
    output = "accel"
    further_leads_on = ("radar",)

    def propose(self, situation: Situation) -> Array:
        lead, speed, goal = situation.lead, situation.speed, situation.goal
        return idm_accel(lead, speed, goal.v_set, goal.headway, goal.d0 - GAP_OFFSET, IDM_ACCEL, IDM_DECEL)
