"""The tracks as perception reports them to control, and which of them is the lead."""

from dataclasses import dataclass

import numpy as np

from ..car.vehicle import EGO_LENGTH
from ..nets.folder import FEATURES
from ..signals import LANE_WIDTH, Array
from .selector import Selection
from .tracker import Tracker

USUAL_RECESS = 0.25  # m from a car's bumper to the surface that reflects
READY_FRAMES = 4  # the frames that it takes to confirm an obvious obstacle


@dataclass(frozen=True)
class Tracks:
    """The objects around our path, as (B, N) arrays. A column means something while its `probability` > 0."""

    probability: Array  # that it is an obstacle in our path, now or by the time we get there
    confirmed: Array  # it is selected as such an obstacle
    distance: Array  # from the radar to the object's nearest surface, along the path
    clearance: Array  # from our bumper to its bumper, if it reflects as a typical car does
    speed: Array
    accel: Array
    lateral: Array  # of its middle, left of the path
    lateral_speed: Array
    width: Array
    azimuth: Array
    unseen_for: Array  # s since its last return

    path: Array  # (B, K, 2) the middle of our lane ahead, as far as it is known; x forward, y left

    # The rest is (B,).
    has_lead: Array
    lead_accel: Array
    features: dict[str, Array]  # of the lead, by the names in FEATURES; else zero
    ready: Array  # enough frames have come to have confirmed whatever is there
    stale_for: Array  # s since the last fresh frame


def report_tracks(tracker: Tracker, selection: Selection, own_speed: Array) -> tuple[Tracks, Array]:
    """The tracks as of now, with speeds as the speedometer would give them; and each lead's slot."""
    table, state, late = tracker.table, tracker.table.state, tracker.radar.delay
    (left, right), (left_speed, right_speed) = table.edges.mean
    speed = (table.speed + table.accel * late) / tracker.alignment.scale[table.episode]
    v_rel = speed - own_speed[table.episode]
    distance = table.distance + v_rel * late

    # A vehicle that has yet to enter our lane is the lead only if there is no other.
    rank = distance + 1e3 * (np.maximum(right, -left) > LANE_WIDTH / 2)
    episodes, confirmed = table.episodes.select(selection.confirmed)
    lead = confirmed[episodes.argmin(rank[confirmed])]
    d_radar, of_lead = distance[lead], np.zeros((7, len(own_speed)))
    features = d_radar, state.azimuth[lead], -v_rel[lead], d_radar + state.spread[lead], state.points[lead]
    of_lead[:, episodes.filled] = table.slot[lead], table.accel[lead], *features

    columns = {
        "probability": selection.probability,
        "confirmed": selection.confirmed,
        "distance": distance,
        "clearance": distance - (EGO_LENGTH / 2 - tracker.radar.mount.x + USUAL_RECESS),
        "speed": speed,
        "accel": table.accel,
        "lateral": (left + right) / 2,
        "lateral_speed": (left_speed + right_speed) / 2,
        "width": left - right,
        "azimuth": state.azimuth,
        "unseen_for": state.unseen_for,
    }
    tracks = Tracks(
        **{name: table.in_slots(values) for name, values in columns.items()},
        path=tracker.path.points[:, : tracker.path.known, :2],
        has_lead=episodes.sizes > 0,
        lead_accel=of_lead[1],
        features=dict(zip(FEATURES, [*of_lead[2:], own_speed], strict=True)),
        ready=tracker.frames >= READY_FRAMES,
        stale_for=tracker.stale_for,
    )
    return tracks, of_lead[0].astype(np.intp)
