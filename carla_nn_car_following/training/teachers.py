"""The teachers: the control laws that label a control net's samples, each with the net that copies it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..config import Params
from ..control.laws import mpc
from ..control.laws.classic import SmoothedClassicACC
from ..control.laws.idm import make_idm
from ..control.laws.law import Law
from ..nets.folder import ACCEL_OUTPUTS, CONTROL_NETS, PEDAL_OUTPUTS, split_pedal
from ..signals import Array, Goal, Lead, Situation
from ..support.errors import InputError
from .dataset import STATE_COLUMNS, Dataset, label_settings
from .fitting import Architecture, Samples

# A control net's trained range. The teacher labels states from all of it, also where no drive went.
STATE_RANGES = {"gap": (0.0, 220.0), "v_rel": (-50.0, 25.0), "v_ego": (0.0, 52.0)}
MPC_RANGES: dict[str, tuple[float, float]] = STATE_RANGES | {"a_lead": (-10.0, 5.0), "headway": (0.8, 2.5)}
MAX_LAYERS, MAX_WIDTH = 8, 512


@dataclass(frozen=True)
class Teacher:
    name: str
    student: str  # the controller that the trained net drives as
    make_law: Callable[[Params], Law]
    architecture: Architecture
    ranges: Mapping[str, tuple[float, float]]  # of each input, in their order
    min_d0: float = 0.0  # m: the least gap at rest that it keeps
    trains_perception: bool = True  # if not, its student uses the existing perception net
    epoch_factor: int = 1  # multiplies the last round's epochs
    near_share: float = 0.0  # states drawn close behind a lead, for each one drawn from the whole range
    range_weight: float = 1.0  # in the loss, of a state drawn from the whole range
    fast_law: Callable[[Params], Law] | None = None  # drives the first round in place of a slow teacher

    @property
    def file(self) -> str:
        """Of its student's net, within the models folder."""
        return CONTROL_NETS[self.student]

    @property
    def box(self) -> Array:
        """(2, inputs): the lowest and the highest of each input."""
        return np.array(list(self.ranges.values())).T

    def with_hidden(self, hidden: str) -> Teacher:
        """This teacher with other hidden layers for its student, such as "64,64". "" changes nothing."""
        sizes = hidden.replace(",", " ").split()
        if len(sizes) > MAX_LAYERS or not all(n.isdecimal() and 1 <= float(n) <= MAX_WIDTH for n in sizes):
            raise InputError(
                f"--hidden takes up to {MAX_LAYERS} layer sizes from 1 to {MAX_WIDTH}, such as 64,64; "
                f"not {hidden!r}."
            )
        layers = tuple(map(int, sizes)) or self.architecture.hidden
        return replace(self, architecture=replace(self.architecture, hidden=layers))

    def labels(self, params: Params, states: Mapping[str, Array]) -> Array:
        """(N, outputs) for N true states, by the names of a control net's inputs."""
        if "headway" not in self.ranges:  # then the net is trained for one time gap
            states = {name: values for name, values in states.items() if name != "headway"}
        law = self.make_law(params)
        proposal = law.propose(situation_of(states, params))
        return split_pedal(proposal) if law.output == "pedal" else proposal[:, None]

    def can_reuse_labels(self, params: Params, data: Dataset) -> bool:
        """Whether the stored labels are those of this teacher's law, before its smoothing."""
        same = all(data.provenance.get(key) == value for key, value in label_settings(params).items())
        return same and self.architecture.outputs == PEDAL_OUTPUTS

    def dataset_labels(self, params: Params, data: Dataset) -> Array:
        """(frames, outputs); zero where there is no lead."""
        if self.can_reuse_labels(params, data):
            stored = data["label_throttle"].astype(float) - data["label_brake"]
            return split_pedal(SmoothedClassicACC(params).smoothed(stored, data["v_ego"]))
        labels, present = np.zeros((len(data), len(self.architecture.outputs))), data["lead_present"]
        states = {name: data[column][present].astype(float) for name, column in STATE_COLUMNS.items()}
        labels[present] = self.labels(params, states)
        return labels

    def coverage_samples(self, params: Params, count: int, rng: np.random.Generator) -> Samples:
        """Labelled states from the whole range, so that the net is also right where no drive went."""
        low, high = self.box
        # Drawn from a wider box and clipped, so that its faces and corners are covered too.
        inputs = low + (high - low) * rng.uniform(-0.05, 1.05, (count, len(low)))
        if self.near_share:
            inputs = np.vstack([inputs, _near_states(params.d0, round(self.near_share * count), rng)])
        inputs = np.clip(inputs, low, high)
        labels = self.labels(params, dict(zip(self.ranges, inputs.T, strict=True)))
        weights = np.where(np.arange(len(inputs)) < count, self.range_weight, 1.0)
        return Samples(inputs, labels, weights, np.zeros(len(inputs), dtype=bool))


def _near_states(d0: float, count: int, rng: np.random.Generator) -> Array:
    """(count, MPC_RANGES): states near steady following, with errors from radar noise to an emergency."""
    speed = MPC_RANGES["v_ego"][1] * rng.random(count) ** 1.5
    headway = rng.uniform(*MPC_RANGES["headway"], size=count)
    gap_error, v_rel, a_lead = rng.normal(size=(3, count)) * rng.uniform(0.05, 1.0, (3, count))
    gap = d0 + headway * speed + gap_error * (6.0 + speed)
    return np.column_stack([gap, v_rel * 8.0, speed, a_lead * 4.0, headway])


def situation_of(states: Mapping[str, Array], params: Params) -> Situation:
    """A law's input for these states: a lead, and no set speed. A missing acceleration is zero."""
    speed = states["v_ego"]
    zero = np.zeros_like(speed)
    lead = Lead(zero == 0, states["gap"], states["v_rel"], states.get("a_lead", zero))
    goal = Goal(zero + np.inf, states.get("headway", zero + params.headway), params.d0)
    return Situation(lead, speed, states.get("a_ego", zero), goal, {})


TEACHERS = {
    "classic": Teacher(
        "classic", "nn", SmoothedClassicACC, Architecture(tuple(STATE_RANGES), PEDAL_OUTPUTS), STATE_RANGES
    ),
    "mpc": Teacher(
        "mpc",
        "nn-mpc",
        mpc.MPC,
        Architecture(tuple(MPC_RANGES), ACCEL_OUTPUTS, hidden=(32, 24, 24, 16)),
        MPC_RANGES,
        min_d0=mpc.MIN_D0,
        trains_perception=False,
        epoch_factor=4,
        near_share=1.0,
        range_weight=0.25,
        fast_law=make_idm,
    ),
}
