"""A teacher is a controller that labels a control net's samples, together with the net that copies it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..car.vehicle import load_vehicle
from ..config import Params
from ..control.laws.classic import smoothed_pedal
from ..control.laws.custom import UserController
from ..control.laws.law import Law
from ..driving.controllers import LAWS, Controller
from ..nets.folder import ACCEL_OUTPUTS, PEDAL_OUTPUTS, split_pedal
from ..nets.net import CONTROL_NETS, fields_of, pedal_settings
from ..signals import Array
from ..support.errors import InputError, unknown
from ..support.files import file_name
from .dataset import Dataset
from .fitting import Architecture, Samples
from .states import INPUTS, RANGES, States, inputs_of, near_states, situation_of, spread_states

ALWAYS_DRAWN = ("gap", "v_rel", "speed")
DRIVERS_SETTINGS = ("headway", "set_speed")  # if the net does not see one, the teacher sees one fixed value
LABEL_RANGES = {"accel": (-10.0, 5.0), "pedal": (-1.0, 1.0)}  # no car does more, whatever a law asks for
HIDDEN = (32, 24, 24, 16)
SETTLING_TIME = 2.0  # s for which a teacher with a memory is shown one state
_AT_ONCE = 512  # states. A user's class has an instance for each.
_PROBES = 64  # states that show what a teacher depends on


@dataclass(frozen=True)
class Teacher:
    controller: Controller
    file: str  # of its student's net, within the models folder
    architecture: Architecture
    keeps_state: bool = False  # its answer depends on earlier ticks
    trains_perception: bool = False  # if not, its student uses the existing perception net
    epoch_factor: int = 4  # multiplies the last round's epochs
    near_share: float = 1.0  # states drawn close behind a lead, for each one drawn from the whole range
    range_weight: float = 0.25  # in the loss, of a state drawn from the whole range
    fast_law: Callable[[Params], Law] | None = None  # drives the first round in place of a slow teacher

    @property
    def name(self) -> str:
        return self.controller.name

    @property
    def drawn(self) -> list[str]:
        """The parts of a state that are varied in training."""
        return [name for name in RANGES if name in (*ALWAYS_DRAWN, *fields_of(self.architecture.inputs))]

    def labels(self, params: Params, states: States) -> Array:
        """(N, outputs) for N unrelated states."""
        return self._targets(params, self._answers(params, self._as_seen(states)), states["speed"])

    def frames(self, params: Params, data: Dataset, every: int = 1) -> Dataset:
        """One tick in `every`, with the net's "inputs" and "labels" as two more columns."""
        kept, states = data.ticks % every == 0, self._as_seen(data.states)
        if self.can_reuse_labels(params, data):
            commands = data["label_throttle"].astype(float) - data["label_brake"]
        else:
            commands = self._commands(params, data, states, kept)
        more = {
            "inputs": inputs_of(self.architecture.inputs, states, params),
            "labels": self._targets(params, commands, states["speed"]),
        }
        return replace(data, arrays={name: column[kept] for name, column in (data.arrays | more).items()})

    def with_labels(self, params: Params, data: Dataset) -> Dataset:
        """As `collect` stores it: with the teacher's answer to each frame, as pedals and in m/s²."""
        params, speed, vehicle = self.controller.adjusted(params), data["v_ego"], load_vehicle(params.vehicle)
        commands = self._commands(params, data, data.states, np.ones(len(data), dtype=bool))
        if self.architecture.outputs == PEDAL_OUTPUTS:
            pedal, accel = commands, vehicle.acceleration(commands, speed)
        else:
            pedal, accel = vehicle.pedal_for(commands, speed), commands
        table = np.column_stack([split_pedal(pedal), accel]) * data["lead_present"][:, None]
        labels = dict(
            zip(("label_throttle", "label_brake", "label_accel"), table.T.astype(np.float32), strict=True)
        )
        provenance = data.provenance | label_settings(params) | {"teacher": self.name}
        return Dataset(data.arrays | labels, provenance, data.scenarios)

    def can_reuse_labels(self, params: Params, data: Dataset) -> bool:
        """Only `classic` is known completely from a dataset's provenance. A file may have been edited."""
        same = all(data.provenance.get(key) == value for key, value in label_settings(params).items())
        return same and self._is_classic and data.provenance.get("teacher", "classic") == "classic"

    def coverage_samples(self, params: Params, count: int, rng: np.random.Generator) -> Samples:
        """Labelled states from the whole range, so that the net is also right where no drive went."""
        states = spread_states(self.drawn, count, rng)
        if self.near_share:
            near = near_states(self.drawn, params, round(self.near_share * count), rng)
            states = {name: np.append(states[name], near[name]) for name in states}
        is_spread = np.arange(len(states["gap"])) < count
        weights = np.where(is_spread, self.range_weight, 1.0) * speed_weight(states["speed"])
        inputs = inputs_of(self.architecture.inputs, states, params)
        return Samples(inputs, self.labels(params, states), weights, np.zeros(len(inputs), dtype=bool))

    @property
    def _is_classic(self) -> bool:
        return self.controller.make_law is LAWS["classic"].make_law

    def _as_seen(self, states: States) -> States:
        return {k: v for k, v in states.items() if k in self.drawn or k not in DRIVERS_SETTINGS}

    def _targets(self, params: Params, commands: Array, speed: Array) -> Array:
        if self._is_classic:
            commands = smoothed_pedal(params, commands, speed)
        return split_pedal(commands) if self.architecture.outputs == PEDAL_OUTPUTS else commands[:, None]

    def _commands(self, params: Params, data: Dataset, states: States, wanted: Array) -> Array:
        """The answers to the `wanted` frames. A teacher with a memory watches each episode from its start."""
        commands, present = np.zeros(len(data)), data["lead_present"]
        if not self.keeps_state:
            rows = wanted & present
            commands[rows] = self._answers(params, {name: each[rows] for name, each in states.items()})
            return commands
        starts = np.flatnonzero(data.ticks == 0)
        ends, params = np.append(starts[1:], len(data)), replace(params, dt=data.dt or params.dt)
        law = self.controller.make_law(params)
        for tick in range((ends - starts).max()):
            rows, running = np.minimum(starts + tick, ends - 1), starts + tick < ends
            now = {name: each[rows] for name, each in states.items()}
            commands[rows[running]] = _answer(law, now, params, present[rows])[running]
        return commands

    def _answers(self, params: Params, states: States) -> Array:
        if self.keeps_state:
            return _settled_answer(self.controller.make_law(params), states, params)
        count, law = len(states["gap"]), self.controller.make_law(params)
        size = min(count, _AT_ONCE) or 1  # a law's batch keeps its size, so the last is filled with repeats
        batches = np.resize(np.arange(count), (-(-count // size), size))
        answers = [_answer(law, {k: v[rows] for k, v in states.items()}, params) for rows in batches]
        return np.ravel(answers)[:count]


def _answer(law: Law, states: States, params: Params, present: Array | bool = True) -> Array:
    return np.clip(law.propose(situation_of(states, params, present)), *LABEL_RANGES[law.output])


def _settled_answer(law: Law, states: States, params: Params) -> Array:
    return [_answer(law, states, params) for _ in range(round(SETTLING_TIME / params.dt))][-1]


def speed_weight(speed: Array) -> Array:
    """At rest the clearance is under a metre, so errors at very low speed get more weight."""
    return 1 + 4 * np.exp(-speed / 1.5)


def label_settings(params: Params) -> dict[str, Any]:
    """The settings that the pedal labels depend on."""
    return {**pedal_settings(params), "headway": params.headway, "d0": params.d0}


def short_name(teacher: Controller) -> str:
    """The NAME in `control_NAME.npz`. For a class it is the file's name, since class names repeat."""
    law = teacher.make_law
    return Path(law.path).stem if isinstance(law, UserController) and law.path else teacher.name


def net_file(teacher: str) -> str:
    """Of a net that is not `nn` or `nn-mpc`, within the models folder."""
    return f"{file_name('control', teacher)}.npz"


def chosen_inputs(comma_list: str, choices: Sequence[str] = INPUTS) -> tuple[str, ...]:
    """From the text of --inputs."""
    names = tuple(comma_list.lower().replace(",", " ").split())
    for name, field in zip(names, fields_of(names), strict=True):
        if field in (*INPUTS, "t", "dt", "has_lead", "radar") and field not in choices:
            raise InputError(
                f"a net cannot learn from the input {name} here. Choose from: {', '.join(choices)}."
            )
        if field not in choices:
            raise unknown("input", name, choices)
        if fields_of(names).count(field) > 1:
            raise InputError(f"--inputs names {field} twice.")
    return names


def teacher_of(controller: Controller, params: Params, inputs: Sequence[str] = ()) -> Teacher:
    """Without `inputs`, the net takes gap, v_rel, speed, and whatever else changes the teacher's answer."""
    params, file = controller.adjusted(params), net_file(short_name(controller))
    law = controller.make_law(params)  # a missing extra is reported before any work is done
    if not controller.source and (own := TEACHERS.get(controller.name)):
        if not (inputs or controller.values):
            return own
        design = replace(own.architecture, inputs=tuple(inputs) or own.architecture.inputs)
        return replace(own, controller=controller, file=file, architecture=design, trains_perception=False)

    def fresh(states: States) -> Array:
        return _settled_answer(controller.make_law(params), states, params)

    rng = np.random.default_rng(0)
    states, others = (near_states([*RANGES], params, _PROBES, rng) for _ in range(2))
    first, usual = _answer(law, states, params), fresh(states)
    _settled_answer(law, others, params)
    keeps_state = not (np.allclose(first, usual) and np.allclose(_answer(law, states, params), first))
    used = inputs or [
        name
        for name in RANGES
        if name in ALWAYS_DRAWN or not np.allclose(fresh({**states, name: others[name]}), usual)
    ]
    outputs = ACCEL_OUTPUTS if law.output == "accel" else PEDAL_OUTPUTS
    return Teacher(controller, file, Architecture(tuple(used), outputs, HIDDEN), keeps_state)


# The teachers of `nn` and `nn-mpc`.
TEACHERS = {
    "classic": Teacher(
        LAWS["classic"],
        CONTROL_NETS["nn"],
        Architecture(("gap", "v_rel", "v_ego"), PEDAL_OUTPUTS),
        trains_perception=True,
        epoch_factor=1,
        near_share=0.0,
        range_weight=1.0,
    ),
    "mpc": Teacher(
        LAWS["mpc"],
        CONTROL_NETS["nn-mpc"],
        Architecture(("gap", "v_rel", "v_ego", "a_lead", "headway"), ACCEL_OUTPUTS, HIDDEN),
        fast_law=LAWS["idm"].make_law,
    ),
}
