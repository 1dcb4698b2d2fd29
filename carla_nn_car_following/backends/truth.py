"""The true lead and contacts, from bodies in road coordinates."""

from __future__ import annotations

import numpy as np

from ..scenario.traffic import Bodies
from ..signals import GAP_OFFSET, LANE_WIDTH, Array, Lead

HAZARD_TTC = 6.0  # s
HARD_BRAKING = 2.5  # m/s²: a vehicle that brakes harder is as much a hazard as one that stands


def own_lane_centre(ego: Bodies) -> Array:
    """(B,) d of the middle of the lane that each ego is in."""
    return np.rint(ego.d[:, 0] / LANE_WIDTH) * LANE_WIDTH


def true_lead(ego: Bodies, others: Bodies) -> tuple[Lead, Array, Array]:
    """The nearest vehicle ahead whose body overlaps the ego's lane; its column or -1; `Truth.hazard`."""
    clearance = others.s - others.half_length - (ego.s + ego.half_length)
    half_span = others.half_width * np.cos(others.turn) + others.half_length * np.abs(np.sin(others.turn))
    in_lane = np.abs(others.d - own_lane_centre(ego)[:, None]) - half_span < LANE_WIDTH / 2
    # One that is alongside is not ahead; one that we have just run into still is.
    in_line = np.abs(others.d - ego.d) < half_span + ego.half_width
    ahead = (clearance > 0) | (in_line & (others.s > ego.s))
    clearance = np.where(in_lane & ahead & (others.half_length > 0), clearance, np.inf)

    nearest = np.arange(len(clearance)), clearance.argmin(axis=1)
    present = np.isfinite(clearance[nearest])
    gap = np.where(present, np.maximum(clearance[nearest], 0.0), 0.0) + GAP_OFFSET
    lead = Lead(present, gap, others.speed[nearest] - ego.speed[:, 0], others.accel[nearest])
    speed_ahead = np.where(others.accel < -HARD_BRAKING, 0.0, others.speed)
    hazard = (clearance < HAZARD_TTC * (ego.speed - speed_ahead)).any(axis=1)
    return lead, np.where(present, nearest[1], -1), hazard


def touching(ego: Bodies, others: Bodies) -> Array:
    """(B, V) whether footprints overlap: no side of either rectangle separates them."""
    along, across = others.s - ego.s, others.d - ego.d
    touches = (np.abs(along) < ego.half_length + others.half_length + 1.0) & (others.half_length > 0)
    if not touches.any():
        return touches
    cos, sin = np.abs(np.cos(others.turn - ego.turn)), np.abs(np.sin(others.turn - ego.turn))
    for one, other in ((ego, others), (others, ego)):
        heading_cos, heading_sin = np.cos(one.turn), np.sin(one.turn)
        lengthways = np.abs(along * heading_cos + across * heading_sin)
        sideways = np.abs(across * heading_cos - along * heading_sin)
        touches &= lengthways <= one.half_length + other.half_length * cos + other.half_width * sin
        touches &= sideways <= one.half_width + other.half_length * sin + other.half_width * cos
    return touches
