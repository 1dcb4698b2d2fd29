"""A control net as a following law."""

import numpy as np

from ...nets.folder import CONTROL_INPUTS, PEDAL_OUTPUTS, signed_pedal
from ...nets.model import Model
from ...signals import Array, Situation
from ..comfort import cruise_accel


def control_inputs(situation: Situation) -> dict[str, Array]:
    lead = situation.lead
    values = lead.gap, lead.v_rel, situation.speed, lead.accel, situation.accel, situation.goal.headway
    return dict(zip(CONTROL_INPUTS, values, strict=True))


class NetLaw:
    minds_further = ("radar",)

    def __init__(self, control: Model) -> None:
        self._net, self._trained_d0 = control, control.provenance["d0"]
        self.output = "pedal" if control.outputs == PEDAL_OUTPUTS else "accel"
        self.jerk_limited = self.output == "accel"
        self._headways = control.ranges.get("headway", [control.provenance["headway"]] * 2)
        self.excess: Array | float = 0.0  # of the last inputs over the trained range

    def propose(self, situation: Situation) -> Array:
        goal, present = situation.goal, situation.lead.present
        values = control_inputs(situation)
        # Another d0, or a headway outside the trained ones, is a shift of its gap input.
        values["headway"] = np.minimum(np.maximum(goal.headway, self._headways[0]), self._headways[1])
        trained_for = self._trained_d0 + values["headway"] * situation.speed
        values["gap"] = values["gap"] + trained_for - goal.desired_gap(situation.speed)
        inputs, outputs = self._net.columns(values)[present], np.zeros((len(present), len(self._net.outputs)))
        self.excess = np.zeros(len(present))
        outputs[present], self.excess[present] = self._net(inputs), self._net.excess(inputs)
        if self.output == "pedal":
            return np.where(present, signed_pedal(outputs), 1.0)
        return np.minimum(np.where(present, outputs[:, 0], np.inf), cruise_accel(situation))
