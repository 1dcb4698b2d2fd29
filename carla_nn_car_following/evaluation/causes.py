"""Whether there is, in truth, any cause to brake. Braking without one is phantom braking."""

from collections.abc import Sequence

import numpy as np

from ..car.vehicle import EGO_WIDTH
from ..config import Params
from ..control.arbiter import DRIVER
from ..control.limits import bend_limit
from ..control.obstacles import PASSING_MARGIN
from ..driving.recording import Trace
from ..scenario.case import Case
from ..scenario.model import Fault
from ..signals import GAP_OFFSET, Ahead, Array

HAZARD_TTC = 6.0  # s
HARD_BRAKING = 2.5  # m/s²: a vehicle that brakes harder counts as stationary
LANE_CHANGE_TIME = 3.0  # s for which a vehicle's sideways speed is expected to last
CROSSING_MARGIN = 1.0  # s before and after our arrival
_NOTABLE_DECEL = 1.0  # m/s²: only while the car slows this much, we look for a bend


def outages(cases: Sequence[Case]) -> list[tuple[int, Fault]]:
    """The scripted faults in which an input is lost, each with its row. A turned radar still measures."""
    faults = [(row, fault) for row, case in enumerate(cases) for fault in case.scenario.faults]
    return [(row, fault) for row, fault in faults if fault.type != "misaligned"]


def cause_to_brake(
    signals: Trace, hazard: Array, lanes: Sequence[Array], faults: Sequence[tuple[int, Fault]], params: Params
) -> Array:
    """(T, B) for a block of ticks. `hazard` is from `traffic_hazard`, and `lanes` has each tick's lane."""
    t, speed = signals["t"], signals["v_ego"]
    cause = hazard | (speed > signals["v_set"] + 0.5) | (signals["source"] == DRIVER)
    for row, fault in faults:
        cause[:, row] |= (fault.at <= t[:, row]) & (t[:, row] < fault.at + fault.over)
    unexplained = (signals["a_ego"] < -_NOTABLE_DECEL) & ~cause
    for tick in np.flatnonzero(unexplained.any(axis=1)).tolist():
        rows = np.flatnonzero(unexplained[tick])
        for_bend = bend_limit(lanes[tick][rows, :, :2], speed[tick, rows], params.max_lateral_accel)
        cause[tick, rows] = for_bend < -_NOTABLE_DECEL / 2
    return cause


def traffic_hazard(ahead: Ahead, in_path: Array, speed: Array, desired_gap: Array) -> Array:
    """Whether a vehicle in our path is near or coming near, or is the nearest and closes in or brakes."""
    clearance, closing = np.where(in_path, ahead.clearance, np.inf), -ahead.v_rel
    worst_closing = np.where(ahead.accel < -HARD_BRAKING, np.maximum(speed[..., None], closing), closing)
    near = clearance < np.maximum(HAZARD_TTC * worst_closing, desired_gap[..., None] - GAP_OFFSET)
    nearest = in_path & (clearance == clearance.min(axis=-1, keepdims=True))
    return (near | (nearest & ((closing > 0.5) | (ahead.accel < -0.5)))).any(axis=-1)


def would_meet(ahead: Ahead, speed: Array, lateral_speed: Array) -> Array:
    """Whether each vehicle is in our path: now, during its lane change, or, if it crosses, as we arrive."""
    nearest = np.abs(ahead.lateral)  # the least distance of its middle from ours, across the road
    if lateral_speed.any():
        arrival = np.minimum(ahead.clearance / np.maximum(-ahead.v_rel, 0.1), 1e3)
        crosses = np.abs(lateral_speed) > np.abs(speed[..., None] + ahead.v_rel)
        first = np.where(crosses, np.maximum(arrival - CROSSING_MARGIN, 0.0), 0.0)
        last = np.where(crosses, arrival + CROSSING_MARGIN, np.minimum(arrival, LANE_CHANGE_TIME))
        middle = ahead.lateral + lateral_speed * (first + last) / 2
        nearest = np.abs(middle) - np.abs(lateral_speed) * (last - first) / 2
    return (nearest < ahead.half_span + (EGO_WIDTH / 2 + PASSING_MARGIN)) & np.isfinite(ahead.clearance)
