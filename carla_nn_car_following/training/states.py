"""The states that a teacher is asked about: their ranges, random ones, and a law's view of them."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..car.radar import RANGE_TO_GAP
from ..config import MAX_SPEED, Params
from ..nets.folder import FEATURES
from ..nets.net import fields_of
from ..signals import STATE_FIELDS, Array, Goal, Lead, Situation

States = Mapping[str, Array]  # (N,) by the names of RANGES; only gap, v_rel and speed are needed

# A control net's trained range. The teacher labels states from all of it, also where no drive went.
RANGES = {
    "gap": (0.0, 220.0),
    "v_rel": (-50.0, 25.0),
    "speed": (0.0, 52.0),
    "lead_accel": (-10.0, 5.0),
    "headway": (0.8, 2.5),
    "accel": (-10.0, 5.0),
    "set_speed": (0.0, MAX_SPEED),
}
INPUTS = tuple(name for name in STATE_FIELDS if name != "has_lead")  # a net is trained only behind a lead


def spread_states(names: Sequence[str], count: int, rng: np.random.Generator) -> States:
    """Drawn from wider ranges and clipped, so that their ends are covered too."""
    low, high = np.array([RANGES[name] for name in names]).T
    table = low + (high - low) * rng.uniform(-0.05, 1.05, (count, len(names)))
    return dict(zip(names, np.clip(table, low, high).T, strict=True))


def near_states(names: Sequence[str], params: Params, count: int, rng: np.random.Generator) -> States:
    """States near steady following, with errors from radar noise to an emergency."""
    speed = RANGES["speed"][1] * rng.random(count) ** 1.5
    headway = rng.uniform(*RANGES["headway"], size=count) if "headway" in names else params.headway
    gap_error, v_rel, lead_accel = rng.normal(size=(3, count)) * rng.uniform(0.05, 1.0, (3, count))
    gap = params.d0 + headway * speed + gap_error * (6.0 + speed)
    states = {
        "gap": gap,
        "v_rel": v_rel * 8.0,
        "speed": speed,
        "lead_accel": lead_accel * 4.0,
        "headway": headway,
    }
    if "accel" in names:
        states["accel"] = rng.normal(0.0, 1.5, count)
    if "set_speed" in names:
        states["set_speed"] = speed + rng.exponential(6.0, count) - 1.0
    return {name: np.clip(states[name], *RANGES[name]) for name in names}


def situation_of(states: States, params: Params, present: Array | bool = True) -> Situation:
    """A law's input. A missing acceleration is zero, and a missing set speed is too high to matter.

    The radar features are those of a perfect radar.
    """
    gap, v_rel, speed = states["gap"], states["v_rel"], states["speed"]
    zero = np.zeros_like(speed)
    lead = Lead((zero == 0) & present, gap, v_rel, states.get("lead_accel", zero))
    goal = Goal(
        states.get("set_speed", zero + MAX_SPEED), states.get("headway", zero + params.headway), params.d0
    )
    distance = np.maximum(gap - RANGE_TO_GAP, 0.01) * present
    features = dict(zip(FEATURES, (distance, zero, -v_rel, distance, zero + 1, speed), strict=True))
    return Situation(lead, speed, states.get("accel", zero), goal, features)


def inputs_of(names: Sequence[str], states: States, params: Params) -> Array:
    """(N, names): the table that a control net takes in these states."""
    situation = situation_of(states, params)
    return np.column_stack([STATE_FIELDS[name](situation) for name in fields_of(names)])
