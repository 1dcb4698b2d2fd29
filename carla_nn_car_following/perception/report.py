"""What control is told of the tracks, and which of them is the lead."""

from __future__ import annotations

import numpy as np

from ..car.vehicle import EGO_LENGTH
from ..nets.folder import FEATURES
from ..signals import LANE_WIDTH, Array
from .selector import Selector
from .track_table import LOST
from .tracker import Tracker
from .tracks import Tracks

USUAL_RECESS = 0.25  # m from a car's bumper to the surface that reflects
READY_FRAMES = 4  # that it takes to confirm what is plainly there


class Report:
    def __init__(self, tracker: Tracker, selector: Selector) -> None:
        self.tracker, self._selector = tracker, selector
        self._to_clearance = EGO_LENGTH / 2 - tracker.radar.mount.x + USUAL_RECESS

    def __call__(self, own_speed: Array) -> tuple[Tracks, tuple[Array, Array]]:
        """The tracks as of now, with speeds as the speedometer would give them; and the lead's place."""
        tracker, table, own = self.tracker, self.tracker.table, self.tracker.table.columns
        probability, confirmed, suspected = self._selector(tracker)
        late, scale = tracker.radar.delay, tracker.alignment.scale[:, None]
        distance, speed, accel = table.along.mean.copy()
        (left, right), (left_speed, right_speed) = table.edges.mean.copy()
        speed = (speed + accel * late) / scale
        distance = distance + (speed - own_speed[:, None]) * late
        # One that is yet to come into our lane is minded too, but is the lead only if there is no other.
        rank = distance + 1e3 * (np.maximum(right, -left) > LANE_WIDTH / 2)
        lead = np.arange(len(distance)), np.where(confirmed, rank, np.inf).argmin(axis=1)
        has_lead, d_radar = confirmed[lead], distance[lead] + own.slant[lead]
        values = (
            d_radar,
            own.azimuth[lead],
            own_speed - speed[lead],
            d_radar + own.spread[lead],
            own.points[lead],
        )
        tracks = Tracks(
            probability=probability,
            confirmed=confirmed,
            suspected=suspected,
            distance=distance,
            clearance=distance - self._to_clearance,
            speed=speed,
            accel=accel,
            lateral=(left + right) / 2,
            lateral_speed=(left_speed + right_speed) / 2,
            width=left - right,
            azimuth=own.azimuth.copy(),
            unseen_for=own.unseen_for.copy(),
            in_view=own.unobserved_for < LOST,
            path=tracker.path.points[:, : tracker.path.known, :2],
            has_lead=has_lead,
            lead_accel=accel[lead] * has_lead,
            features=dict(zip(FEATURES, [*(np.array(values) * has_lead), own_speed], strict=True)),
            ready=tracker.frames >= READY_FRAMES,
            stale_for=tracker.stale_for,
        )
        return tracks, lead
