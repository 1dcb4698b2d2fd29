"""A control net as a following law."""

import numpy as np

from ...nets.folder import CONTROL_INPUTS, PEDAL_OUTPUTS, signed_pedal
from ...nets.model import Model
from ...signals import Array, Situation
from .law import FREE_ROAD


class NetLaw:
    further_leads_on = ("radar",)

    def __init__(self, control: Model) -> None:
        self._net, self._trained_d0 = control, control.provenance["d0"]
        self.output = "pedal" if control.outputs == PEDAL_OUTPUTS else "accel"
        self.jerk_limited = self.output == "accel"
        self._headways = control.ranges.get("headway", [control.provenance["headway"]] * 2)
        self.excess: Array | float = 0.0  # of the last inputs over the trained range

    def propose(self, situation: Situation) -> Array:
        lead, speed, goal, present = situation.lead, situation.speed, situation.goal, situation.lead.present
        # For another d0, or a headway outside the trained range, the net's gap input is shifted.
        headway = np.minimum(np.maximum(goal.headway, self._headways[0]), self._headways[1])
        gap = lead.gap + (self._trained_d0 + headway * speed) - goal.desired_gap(speed)
        state = gap, lead.v_rel, speed, lead.accel, situation.accel, headway
        values = dict(zip(CONTROL_INPUTS, state, strict=True))
        inputs, outputs = self._net.columns(values)[present], np.zeros((len(present), len(self._net.outputs)))
        self.excess = np.zeros(len(present))
        outputs[present], self.excess[present] = self._net(inputs), self._net.excess(inputs)
        if self.output == "pedal":
            return np.where(present, signed_pedal(outputs), 1.0)
        return np.where(present, outputs[:, 0], FREE_ROAD)
