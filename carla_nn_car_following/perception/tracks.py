"""What perception reports to control."""

from __future__ import annotations

from dataclasses import dataclass

from ..signals import Array


@dataclass(frozen=True)
class Tracks:
    """The objects around our path, as (B, N) arrays. A column means something while its `probability` > 0."""

    probability: Array  # that it is an obstacle in our path, now or by the time we get there
    confirmed: Array  # it is taken for such an obstacle
    suspected: Array  # confirmed, or nearly so
    distance: Array  # from the radar to the object's nearest surface, along the path
    clearance: Array  # from our bumper to its bumper, if it reflects as a typical car does
    speed: Array
    accel: Array
    lateral: Array  # of its middle, left of the path
    lateral_speed: Array
    width: Array
    azimuth: Array
    unseen_for: Array  # s since its last return
    in_view: Array  # False: its place lies outside every beam, and it is only remembered

    path: Array  # (B, K, 2) the middle of our lane ahead, as far as it is known; x forward, y left

    # The rest is (B,).
    has_lead: Array
    lead_accel: Array
    features: dict[str, Array]  # of the lead, by the names in FEATURES; else zero
    ready: Array  # enough frames have come to have confirmed whatever is there
    stale_for: Array  # s since the last fresh frame
