"""The true lead and contacts, from bodies in road coordinates."""

import numpy as np

from ..scenario.road import Bodies
from ..signals import GAP_OFFSET, Ahead, Array, Lead


def own_lane_centre(ego: Bodies, lane_width: Array | float) -> Array:
    """(B,) d of the middle of the lane that each ego is in."""
    return np.rint(ego.d[:, 0] / lane_width) * lane_width


def true_lead(ego: Bodies, others: Bodies, lane_width: Array | float) -> tuple[Lead, Array, Ahead]:
    """The nearest vehicle ahead whose body overlaps the ego's lane; its column or -1; and all the others."""
    half_length, half_span = others.half_length, others.half_width
    if np.count_nonzero(others.turn):
        half_span = half_span * np.cos(others.turn) + half_length * np.abs(np.sin(others.turn))
    clearance, lateral = others.s - half_length - (ego.s + ego.half_length), others.d - ego.d
    # A vehicle beside us is not ahead. One that we have just hit still is.
    in_line = np.abs(lateral) < half_span + ego.half_width
    is_ahead = ((clearance > 0) | (in_line & (others.s > ego.s))) & (half_length > 0)
    from_centre = np.abs(others.d - own_lane_centre(ego, lane_width)[:, None]) - half_span
    in_lane = is_ahead & (from_centre < np.asarray(lane_width / 2)[..., None])
    column = np.where(in_lane, clearance, np.inf).argmin(axis=1)
    clearance = np.where(is_ahead, np.maximum(clearance, 0.0), np.inf)
    ahead = Ahead(clearance, lateral, half_span, others.speed - ego.speed, others.accel, in_lane)

    nearest = column * len(column) + np.arange(len(column))  # an index into the transposed arrays
    present = in_lane.T.take(nearest)
    gap = np.where(present, clearance.T.take(nearest), 0.0) + GAP_OFFSET
    lead = Lead(present, gap, ahead.v_rel.T.take(nearest), others.accel.T.take(nearest))
    return lead, np.where(present, column, -1), ahead


def touching(ego: Bodies, others: Bodies) -> Array:
    """(B, V) whether footprints overlap: no side of either rectangle separates them."""
    along, across = others.s - ego.s, others.d - ego.d
    half_length, half_width = others.half_length, others.half_width
    touches = (np.abs(along) < ego.half_length + half_length + half_width + 1.0) & (half_length > 0)
    if np.count_nonzero(touches):  # most of those alongside are in another lane
        swing = ego.half_length * np.abs(ego.turn) + half_length * np.abs(others.turn)
        touches &= np.abs(across) <= ego.half_width + half_width + swing
    if not np.count_nonzero(touches):
        return touches
    cos, sin = np.abs(np.cos(others.turn - ego.turn)), np.abs(np.sin(others.turn - ego.turn))
    for one, other in ((ego, others), (others, ego)):
        heading_cos, heading_sin = np.cos(one.turn), np.sin(one.turn)
        lengthways = np.abs(along * heading_cos + across * heading_sin)
        sideways = np.abs(across * heading_cos - along * heading_sin)
        touches &= lengthways <= one.half_length + other.half_length * cos + other.half_width * sin
        touches &= sideways <= one.half_width + other.half_length * sin + other.half_width * cos
    return touches
