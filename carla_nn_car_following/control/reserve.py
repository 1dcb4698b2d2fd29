"""The braking reserve: room to stop in, should the lead brake fully the very next moment."""

from __future__ import annotations

import numpy as np

from ..signals import Array

FULL_BRAKING = 8.0  # m/s², of either car
REACTION, MARGIN = 0.3, 1.0  # s; m
RECOVERY = 2.0  # 1/s: how fast the reserve may shrink, or must grow back, for its size
_CRAWL = 2.0  # m/s added to the speed, so that the limit stays finite at rest


def keeping_reserve(clearance: Array, speed: Array, lead_speed: Array, lead_accel: Array) -> Array:
    """The highest acceleration under which d(reserve)/dt >= -RECOVERY * reserve: a control barrier."""
    longer_stop = (speed**2 - lead_speed * np.abs(lead_speed)) / (2 * FULL_BRAKING)
    reserve = clearance - MARGIN - REACTION * speed - longer_stop
    # How fast the point moves on at which the lead would stop.
    lead_gives = lead_speed + np.maximum(lead_speed, 0.0) * np.minimum(lead_accel, 0.0) / FULL_BRAKING
    return FULL_BRAKING * (lead_gives - speed + RECOVERY * reserve) / (speed + _CRAWL)
