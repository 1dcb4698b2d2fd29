"""Who supplies a control net's labels, and what that net looks like."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..config import Params
from ..control.laws import mpc
from ..control.laws.classic import SmoothedClassicACC
from ..control.laws.idm import IDM
from ..control.laws.law import Law
from ..nets.folder import ACCEL_OUTPUTS, PEDAL_OUTPUTS
from ..signals import Array, Goal, Lead, Situation
from ..support.errors import InputError
from .fitting import Shape

# The states in which the teacher is asked even though no drive reached them: the net's trained range.
STATE_RANGES = {"gap": (0.0, 220.0), "v_rel": (-50.0, 25.0), "v_ego": (0.0, 52.0)}
MPC_RANGES = STATE_RANGES | {"a_lead": (-10.0, 5.0), "headway": (0.8, 2.5)}
MAX_LAYERS, MAX_WIDTH = 8, 512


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
    stand_in: Callable[[Params], Law] | None = None  # drives the first round for a teacher that is slow

    @property
    def box(self) -> Array:
        """(2, inputs): the lowest and the highest of each input."""
        return np.array([self.ranges[name] for name in self.shape.inputs]).T

    def with_hidden(self, hidden: str | Sequence[int]) -> Teacher:
        """With other hidden layers for its student, such as "64,64". Nothing leaves the usual ones."""
        sizes = hidden.replace(",", " ").split() if isinstance(hidden, str) else [str(n) for n in hidden]
        if len(sizes) > MAX_LAYERS or not all(n.isdecimal() and 1 <= float(n) <= MAX_WIDTH for n in sizes):
            raise InputError(
                f"--hidden takes up to {MAX_LAYERS} layer sizes from 1 to {MAX_WIDTH}, such as 64,64; "
                f"not {hidden!r}."
            )
        return replace(self, shape=replace(self.shape, hidden=tuple(map(int, sizes)) or self.shape.hidden))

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


def _idm(_: Params) -> Law:
    return IDM()


TEACHERS = {
    "classic": Teacher(
        "classic",
        "nn",
        "control.npz",
        SmoothedClassicACC,
        Shape(tuple(STATE_RANGES), PEDAL_OUTPUTS),
        STATE_RANGES,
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
        stand_in=_idm,
    ),
}
