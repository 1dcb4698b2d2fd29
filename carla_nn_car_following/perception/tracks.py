"""What the tracker reports."""

from __future__ import annotations

from dataclasses import dataclass

from ..signals import Array

FEATURES = ("d_radar", "azimuth", "closing_rate", "mean_depth", "n_points", "v_ego")


@dataclass(frozen=True)
class Tracks:
    """The objects in our lane, as (B, N) arrays; only `glimpsed` columns mean anything."""

    confirmed: Array
    glimpsed: Array  # confirmed, or one frame short of that
    distance: Array  # from the radar to the object's nearest surface, along the lane
    speed: Array
    accel: Array
    azimuth: Array
    unseen_for: Array  # s since its last return

    # The rest is (B,).
    has_lead: Array
    lead_accel: Array
    features: dict[str, Array]  # of the nearest confirmed object, by the names in FEATURES; else zero
    ready: Array  # enough frames have come to have confirmed whatever is there
    stale_for: Array  # s since the last fresh frame
