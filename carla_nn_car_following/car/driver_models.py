"""Formulas of how a person drives, which control, perception and the traffic share."""

import numpy as np

from ..signals import Array, Lead

MIN_LOOK_AHEAD = 6.0  # m


def aiming_distance(speed: Array) -> Array:
    """How far ahead on the lane the driver steers for."""
    return np.maximum(MIN_LOOK_AHEAD, 8.0 + 0.35 * speed)


def idm_braking(
    clearance: Array,
    speed: Array,
    closing: Array,
    time_gap: Array,
    at_rest: Array | float,
    accel: Array | float,
    decel: Array | float,
) -> Array:
    """The interaction term of the Intelligent Driver Model (Treiber et al. 2000), in m/s²."""
    wanted = at_rest + np.maximum(speed * time_gap + speed * closing / (2 * (accel * decel) ** 0.5), 0.0)
    return accel * (wanted / np.maximum(clearance, 0.1)) ** 2


def idm_accel(
    lead: Lead,
    speed: Array,
    v_set: Array,
    time_gap: Array,
    at_rest: Array | float,
    accel: Array | float,
    decel: Array | float,
    exponent: Array | float = 4.0,
) -> Array:
    """The whole model: the free-road term, less the interaction term if there is a lead."""
    free_road = accel * (1 - np.abs(speed / np.fmax(v_set, 0.1)) ** exponent)
    braking = idm_braking(lead.clearance, speed, -lead.v_rel, time_gap, at_rest, accel, decel)
    return free_road - braking * lead.present
