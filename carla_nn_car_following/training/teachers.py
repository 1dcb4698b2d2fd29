"""Who supplies a control net's labels, and what that net looks like."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ..config import Params
from ..control import mpc
from ..control.law import Law
from ..control.reference_acc import ClassicACC
from ..nn_controller import ACCEL_OUTPUTS, PEDAL_OUTPUTS
from ..signals import Array, Goal, Lead, Situation
from .fitting import Shape

# The states in which the teacher is asked even though no drive reached them: the net's trained range.
STATE_RANGES = {"gap": (0.0, 220.0), "v_rel": (-50.0, 25.0), "v_ego": (0.0, 52.0)}
MPC_RANGES = STATE_RANGES | {"a_lead": (-10.0, 5.0), "headway": (0.8, 2.5)}


@dataclass(frozen=True)
class Teacher:
    name: str
    student: str  # the controller that the trained net drives as
    file: str  # within the models folder
    make_law: Callable[[Params], Law]
    shape: Shape
    ranges: Mapping[str, tuple[float, float]]  # of each input
    min_d0: float = 0.0  # m: the least gap at rest that it keeps
    trains_perception: bool = True  # if not, its student drives on the perception net that is there
    effort: int = 1  # multiplies the last round's epochs
    near_share: float = 0.0  # states drawn close behind a lead, for each one drawn from the whole range
    range_weight: float = 1.0  # in the loss, of a state drawn from the whole range

    @property
    def box(self) -> Array:
        """(2, inputs): the lowest and the highest of each input."""
        return np.array([self.ranges[name] for name in self.shape.inputs]).T

    def labels(self, params: Params, states: Mapping[str, Array]) -> Array:
        """(N, outputs) for N true states, by the names of a control net's inputs."""
        if "headway" not in self.shape.inputs:  # then the net is trained for one time gap
            states = {name: values for name, values in states.items() if name != "headway"}
        law = self.make_law(params)
        proposal = law.propose(situation_of(states, params))[:, None]
        return np.maximum(proposal * [1, -1], 0.0) if law.output == "pedal" else proposal


def situation_of(states: Mapping[str, Array], params: Params) -> Situation:
    """Behind a lead and with no set speed. An acceleration that is not given is zero."""
    speed = states["v_ego"]
    zero = np.zeros_like(speed)
    lead = Lead(zero == 0, states["gap"], states["v_rel"], states.get("a_lead", zero))
    goal = Goal(zero + np.inf, states.get("headway", zero + params.headway), params.d0)
    return Situation(lead, speed, states.get("a_ego", zero), goal, {})


TEACHERS = {
    "classic": Teacher(
        "classic", "nn", "control.npz", ClassicACC, Shape(tuple(STATE_RANGES), PEDAL_OUTPUTS), STATE_RANGES
    ),
    "mpc": Teacher(
        "mpc",
        "nn-mpc",
        "mpc/control.npz",
        mpc.MPC,
        Shape(tuple(MPC_RANGES), ACCEL_OUTPUTS, hidden=(32, 24, 24, 16)),
        MPC_RANGES,
        min_d0=mpc.MIN_D0,
        trains_perception=False,
        effort=4,
        near_share=1.0,
        range_weight=0.25,
    ),
}
