"""Whether there is, in truth, any cause to brake. Braking without one is phantom braking."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..car.vehicle import EGO_WIDTH
from ..control.arbiter import DRIVER
from ..control.limits import bend_limit
from ..control.obstacles import SIDE_MARGIN
from ..driving.episode import Tick
from ..scenario.case import Case
from ..scenario.model import Fault
from ..signals import GAP_OFFSET, Ahead, Array

HAZARD_TTC = 6.0  # s
HARD_BRAKING = 2.5  # m/s²: a vehicle that brakes harder is as much a hazard as one that stands
LANE_CHANGE = 3.0  # s for which a vehicle's sideways speed is expected to last
CROSSING_MARGIN = 1.0  # s before and after our arrival
_SLOWING = 1.0  # m/s²


def outages(cases: Sequence[Case]) -> list[tuple[int, Fault]]:
    """The scripted faults in which an input is lost, each with its row. A turned radar still measures."""
    faults = [(row, fault) for row, case in enumerate(cases) for fault in case.scenario.faults]
    return [(row, fault) for row, fault in faults if fault.type != "misaligned"]


class Causes:
    def __init__(self, cases: Sequence[Case]) -> None:
        self._params = cases[0].params
        self._faults = outages(cases)
        self._lateral: Array | None = None
        self.meets: Array = np.zeros((len(cases), 1), dtype=bool)  # `would_meet`, in the latest tick

    def __call__(self, tick: Tick) -> Array:
        """(B,) for each tick in turn."""
        speed, accel, lane = tick.observation.speed, tick.observation.accel, tick.observation.lane
        assert lane is not None  # a tick's observation is the exact one
        cause = self._traffic(tick.truth.ahead, speed, tick.goal.desired_gap(speed) - GAP_OFFSET)
        cause |= (speed > tick.goal.v_set + 0.5) | (tick.decision.source == DRIVER)
        for row, fault in self._faults:
            cause[row] |= fault.at <= tick.t < fault.at + fault.over
        if (rows := np.flatnonzero((accel < -_SLOWING) & ~cause)).size:
            for_bend = bend_limit(lane[rows, :, :2], speed[rows], self._params.max_lateral_accel)
            cause[rows] = for_bend < -_SLOWING / 2
        return cause

    def _traffic(self, ahead: Ahead, speed: Array, desired: Array) -> Array:
        before, self._lateral = ahead.lateral if self._lateral is None else self._lateral, ahead.lateral
        self.meets = meets = would_meet(ahead, speed, (ahead.lateral - before) / self._params.dt)
        clearance = np.where(meets, ahead.clearance, np.inf)
        closing = np.where(
            ahead.accel < -HARD_BRAKING, np.maximum(speed[:, None], -ahead.v_rel), -ahead.v_rel
        )
        near = clearance < np.maximum(HAZARD_TTC * closing, desired[:, None])
        nearest = meets & (clearance == clearance.min(axis=1, keepdims=True))
        return (near | (nearest & ((ahead.v_rel < -0.5) | (ahead.accel < -0.5)))).any(axis=1)


def would_meet(ahead: Ahead, speed: Array, lateral_speed: Array) -> Array:
    """(B, V) whether each is in our way: now or in its lane change, or, if it crosses, as we get there."""
    arrival = np.minimum(ahead.clearance / np.maximum(-ahead.v_rel, 0.1), 1e3)
    crosses = np.abs(lateral_speed) > np.abs(speed[:, None] + ahead.v_rel)
    first = np.where(crosses, np.maximum(arrival - CROSSING_MARGIN, 0.0), 0.0)
    last = np.where(crosses, arrival + CROSSING_MARGIN, np.minimum(arrival, LANE_CHANGE))
    middle, swept = (
        ahead.lateral + lateral_speed * (first + last) / 2,
        np.abs(lateral_speed) * (last - first) / 2,
    )
    return (np.abs(middle) - swept < ahead.half_span + EGO_WIDTH / 2 + SIDE_MARGIN) & np.isfinite(
        ahead.clearance
    )
