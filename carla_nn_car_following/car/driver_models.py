"""Formulas of how a person drives, which control, perception and the traffic share."""

import numpy as np

from ..signals import Array

MIN_LOOK_AHEAD = 6.0  # m


def aiming_distance(speed: Array) -> Array:
    """How far ahead on the lane the driver steers for."""
    return np.maximum(MIN_LOOK_AHEAD, 8.0 + 0.35 * speed)


def idm_braking(
    clearance: Array,
    speed: Array,
    closing: Array,
    time_gap: Array,
    at_rest: float,
    accel: float,
    decel: float,
) -> Array:
    """The interaction term of the Intelligent Driver Model (Treiber et al. 2000), in m/s²."""
    wanted = at_rest + np.maximum(speed * time_gap + speed * closing / (2 * (accel * decel) ** 0.5), 0.0)
    return accel * (wanted / np.maximum(clearance, 0.1)) ** 2
