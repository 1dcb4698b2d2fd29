"""Why a run went wrong: the stage that was too late for a collision, and the object of a phantom braking."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..car.vehicle import EGO_LENGTH, EGO_WIDTH, load_vehicle
from ..control.belief import NEGLIGIBLE
from ..control.stopping import StoppingModel
from ..driving.episode import Tick
from ..scenario.case import Case
from ..signals import GAP_OFFSET, Ahead, Array, Lead
from .avoidable import BRAKE_REACTION_TIME, braking_demand, in_danger

CAUSES = {
    "radar": "the radar did not see the object in time",
    "tracker": "the object was not tracked in time",
    "selector": "the object was tracked, but not selected in time",
    "control": "the object was known in time, but the ego braked too little",
    "unavoidable": "braking could not have avoided the collision",
}
DISTANCES = {  # each is a clearance in m, with its words in a message
    "first_hit_at": "The radar first saw it at",
    "tracked_at": "It was tracked at",
    "selected_at": "It was selected at",
    "stopping_distance": "The last chance to stop was at",
}

LOOK_BACK, INTERVAL = 10.0, 0.1  # s of the past that are kept; s between two samples
# The time in s that each stage needs. It must get the object this long before the last chance to stop.
TIME_FOR = {"tracker": 0.3, "selector": 0.1, "control": 0.0}
BRAKING_TIME = 0.7  # s before a phantom braking is counted, in which its object is looked for
SAME_DISTANCE, SAME_SHARE = 1.5, 0.1  # m, or this share of the clearance: a track at a road user's distance
SAME_SPEED = 4.0  # m/s
SAME_SIDE, SAME_ANGLE = 1.0, 0.015  # m and rad by which that track may lie beside the body
_TRACK_COLUMNS = "clearance", "lateral", "speed", "probability", "confirmed"


class _Sample(NamedTuple):
    t: float
    speed: Array
    ahead: Ahead
    lead: Array  # (B,) its column of `ahead`, or -1
    hits: Array  # (B, V) since the sample before
    tracks: Array  # (5, B, N), as in _TRACK_COLUMNS. Empty without a radar.


class Causes:
    """An observer of a batch. It keeps the last seconds, and looks at them when something goes wrong."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases, self._params = cases, cases[0].params
        self._stopping, self._vehicle = StoppingModel(self._params), load_vehicle(self._params.vehicle)
        self._every = max(round(INTERVAL / self._params.dt), 1)
        self._step = self._every * self._params.dt
        self._past: deque[_Sample] = deque(maxlen=round(LOOK_BACK / self._step))
        self._hits: Array | bool = False
        self._on_radar = False
        self._collisions: dict[int, dict[str, Any]] = {}
        self._phantoms: dict[int, list[str]] = {}

    def __call__(self, tick: Tick) -> None:
        truth, tracks, self._on_radar = tick.truth, tick.decision.tracks, tick.decision.estimate is not None
        if truth.radar_hits is not None:
            self._hits = self._hits | truth.radar_hits
        if round(tick.t / self._params.dt) % self._every == 0:
            columns = [getattr(tracks, name) for name in _TRACK_COLUMNS] if tracks else []
            table, speed = np.array(columns, np.float32), tick.observation.speed.copy()
            hits = np.broadcast_to(self._hits, truth.ahead.clearance.shape)
            self._past.append(_Sample(tick.t, speed, truth.ahead, truth.lead_index, hits, table))
            self._hits = False
        if np.count_nonzero(truth.collision) and not self._params.uses_carla:
            for row in np.flatnonzero(truth.collision & tick.active).tolist():
                self._collisions[row] = self._explain(tick, row)

    def of(self, row: int) -> dict[str, Any]:
        """The keys of a run's result. Those of a collision are None without one, and in CARLA."""
        nothing = dict.fromkeys(("cause", "late_stage", "collided_with", *DISTANCES))
        return nothing | self._collisions.get(row, {}) | {"phantom_objects": self._phantoms.get(row, [])}

    def add_phantom(self, t: float, row: int) -> None:
        """Name what the car was braking for, shortly before the time `t`."""
        recent = [each for each in self._past if t - BRAKING_TIME < each.t <= t] or [self._past[0]]
        name = "nothing"
        if not self._on_radar and (column := recent[0].lead[row]) >= 0:
            name = f"{self._name(row, column)} at {recent[0].ahead.clearance[row, column]:.0f} m"
        elif recent[0].tracks.size:
            # Of the tracks in that time, the likely one that would have needed the hardest braking.
            clearance, _, speed, probability, _ = np.stack([each.tracks[:, row] for each in recent], axis=1)
            urgency = urgency_of(self._stopping, clearance, recent[0].speed[row], speed, probability)
            at = np.unravel_index(urgency.argmax(), urgency.shape)
            if probability[at] > NEGLIGIBLE:
                (columns,) = _on_body(recent[at[0]], row)[:, at[1]].nonzero()
                name = self._name(row, columns[0]) if len(columns) else "scenery or a ghost"
                name += f" at {clearance[at]:.0f} m, with a probability of {probability[at]:.2f}"
        self._phantoms.setdefault(row, []).append(name)

    def _name(self, row: int, column: int) -> str:
        vehicles = self._cases[row].scenario.vehicles
        return f"{vehicles[column].type if column < len(vehicles) else 'vehicle'} {column + 1}"

    def _explain(self, tick: Tick, row: int) -> dict[str, Any]:
        column, past = _touched(tick, row), self._past
        if column < 0:
            return {"cause": "control", "late_stage": "control", "collided_with": "the guard rail"}
        clearance, v_rel, accel = (
            np.array([getattr(each.ahead, name)[row, column] for each in past])
            for name in ("clearance", "v_rel", "accel")
        )
        clearance, speed = np.nan_to_num(clearance, posinf=0.0), np.array([each.speed[row] for each in past])
        is_lead = np.array([each.lead[row] == column for each in past])
        lead = Lead(is_lead, clearance + GAP_OFFSET, v_rel, accel)

        # The deadline is the last sample from which full braking would still have stopped the car short.
        demand = braking_demand(
            lead, speed, tick.observation.slope[row], self._vehicle, self._cases[row].params
        )
        deadline, danger = _last((demand < 1) & (clearance > 0)), in_danger(lead, speed)
        warned = _start_of_spell(danger, _last(danger))
        reaction = round(BRAKE_REACTION_TIME / self._step) - 1
        could_stop = 0 <= warned <= deadline - reaction and tick.observation.speed[row] > 0

        # The fault lies with the stage after the last one that had the object in time. What hits us from
        # behind or from the side is not perception's fault.
        stage, began, appeared = "control", (-1, -1, -1), _start_of_spell(clearance > 0, 0)
        if self._on_radar and appeared >= 0:
            stage, began = "radar", self._stages_began(row, column, deadline)
            for start, (next_stage, seconds) in zip(began, TIME_FOR.items(), strict=True):
                if 0 <= start <= max(deadline - round(seconds / self._step), appeared):
                    stage = next_stage
        samples = dict(zip(DISTANCES, (*began, deadline), strict=True))
        return {
            "cause": stage if could_stop else "unavoidable",
            "late_stage": stage,
            "collided_with": self._name(row, column),
            **{name: float(clearance[at]) for name, at in samples.items() if at >= 0},
        }

    def _stages_began(self, row: int, column: int, deadline: int) -> tuple[int, int, int]:
        """The samples in which a road user was first hit by a ray, tracked and selected. -1 means never."""
        hits = np.array([each.hits[row, column] for each in self._past])
        own_tracks = [each.tracks[-1, row, _on_body(each, row)[column]] for each in self._past]
        tracked = _start_of_spell(np.array([len(confirmed) > 0 for confirmed in own_tracks]), deadline)
        selected = _start_of_spell(np.array([confirmed.any() for confirmed in own_tracks]), deadline)
        return _start_of_spell(hits, 0), tracked, selected


def urgency_of(
    stopping: StoppingModel, clearance: Array, own: Array, speed: Array, probability: Array
) -> Array:
    """For each track, how well it explains a braking. `own` is the ego's speed."""
    need = np.minimum(stopping.needed(clearance, own, speed, 0.0), stopping.available)
    return probability**2 * (need + 0.1)


def _touched(tick: Tick, row: int) -> int:
    """The column of the road user that touches the ego, or -1 if none does."""
    ego, others, (length, width, _) = tick.truth.ego, tick.truth.others, tick.truth.sizes[row].T
    place = (others.x[row] - ego.x[row] + 1j * (others.y[row] - ego.y[row])) * np.exp(-1j * ego.yaw[row])
    cos, sin = np.abs(np.cos(others.yaw[row] - ego.yaw[row])), np.abs(np.sin(others.yaw[row] - ego.yaw[row]))
    along = np.abs(place.real) - (EGO_LENGTH + length * cos + width * sin) / 2
    across = np.abs(place.imag) - (EGO_WIDTH + length * sin + width * cos) / 2
    apart = np.where(length > 0, np.maximum(along, across), np.inf)
    return int(apart.argmin()) if apart.min() < SAME_DISTANCE else -1


def _on_body(sample: _Sample, row: int) -> Array:
    """(V, N) whether each track lies on each road user."""
    (clearance, lateral, speed, probability, _), ahead = sample.tracks[:, row], sample.ahead
    true_clearance, true_lateral, half_span, v_rel = (
        each[row, :, None] for each in (ahead.clearance, ahead.lateral, ahead.half_span, ahead.v_rel)
    )
    level = np.abs(clearance - true_clearance) < np.maximum(SAME_DISTANCE, SAME_SHARE * clearance)
    in_line = np.abs(lateral - true_lateral) < half_span + SAME_SIDE + SAME_ANGLE * clearance
    as_fast = np.abs(speed - sample.speed[row] - v_rel) < SAME_SPEED
    return level & in_line & as_fast & (probability > 0)


def _last(holds: Array) -> int:
    return int(np.flatnonzero(holds).max(initial=-1))


def _start_of_spell(holds: Array, at: int) -> int:
    """The start of the spell that includes the sample `at`, or else of the next one. -1 if there is none."""
    (later,) = np.nonzero(holds[max(at, 0) :])
    first = max(at, 0) + int(later[0]) if len(later) else -1
    return first if first < 0 else _last(~holds[:first]) + 1
