"""A few rules after the net. They read the tracker: never the net's estimate, never the truth."""

from __future__ import annotations

import numpy as np

from ..config import Params
from ..perception.tracker import MAX_COAST
from ..perception.tracks import Tracks
from ..radar import MOUNT_X, radar_of
from ..signals import GAP_OFFSET, Array, Goal
from ..vehicle import EGO_LENGTH, Vehicle

# Why the supervisor acted, in the order of its rules. 0 stands for "it did not".
REASONS = (
    *("", "ttc", "stop-short", "too-near", "standstill"),
    *("stale-radar", "not-finite", "out-of-range", "glimpse"),
)

BUMPER_TO_SURFACE = EGO_LENGTH / 2 - MOUNT_X + 0.25  # m: tracked distance minus clearance, for a typical car
MARGIN = 0.45  # m of clearance that the rules defend
MIN_TIME_GAP = 0.2  # s beyond that margin, behind a moving object
MIN_TTC, MIN_TTC_CLOSING = 0.9, 1.0  # s, when closing faster than this many m/s
ENGAGE_SHARE, RELEASE_SHARE = 0.5, 0.25  # of the deceleration that the car has
STALE_AFTER = 0.12  # s without a fresh frame
FAR_OUTSIDE = 0.25  # of an input's trained range
FALLBACK_DECEL = 2.0  # m/s²
STOPPED, PULLING_AWAY = 0.2, 0.3  # m/s of an object
_FULL_BRAKE = -20.0  # m/s²: beyond any pedal


def decel_to_stop_short(room: Array, speed: Array, lead_speed: Array, lead_decel: Array) -> Array:
    """The least steady deceleration that uses no more than `room`, if the lead brakes on to a stop."""
    room, closing = np.maximum(room, 0.01), np.maximum(speed - lead_speed, 0.0)
    lead_decel = np.maximum(lead_decel, 1e-6)
    to_match_speed = lead_decel + closing**2 / (2 * room)
    to_stop_behind = speed**2 / (2 * room + np.maximum(lead_speed, 0.0) ** 2 / lead_decel)
    meet_while_moving = 2 * room * lead_decel < closing * lead_speed
    return np.where(meet_while_moving | (lead_speed < -1.0), to_match_speed, to_stop_behind)


class Supervisor:
    def __init__(self, params: Params, vehicle: Vehicle, episodes: int) -> None:
        self._available = min(vehicle.grip, params.decel_limit or np.inf)
        self._reaction = params.dt + vehicle.delay + vehicle.lag
        self._edge_of_view = radar_of(params).edge_of_view
        self._braking, self._holding, self._hidden = np.zeros((3, episodes), dtype=bool)

    def limit(
        self, tracks: Tracks, speed: Array, goal: Goal, not_finite: Array, excess: Array
    ) -> tuple[Array, Array]:
        """The highest acceleration allowed (infinite if any is), and the index of its reason."""
        clearance = np.where(tracks.confirmed, tracks.distance - BUMPER_TO_SURFACE, np.inf)
        closing = speed[:, None] - tracks.speed
        imminent = ((clearance < MIN_TTC * closing) & (closing > MIN_TTC_CLOSING)).any(axis=1)
        too_near = (clearance < MARGIN + MIN_TIME_GAP * speed[:, None]).any(axis=1)
        for_each = self._needed_decel(tracks, speed, closing)
        needed, suspected = (
            (for_each * tracks.confirmed).max(axis=1),
            (for_each * tracks.glimpsed).max(axis=1),
        )
        self._braking = needed > np.where(self._braking, RELEASE_SHARE, ENGAGE_SHARE) * self._available
        # Blind with nothing ahead, it first only stops gaining speed.
        blind_decel = FALLBACK_DECEL * (tracks.has_lead | (tracks.stale_for > MAX_COAST - 0.2))
        rules = (
            (imminent, _FULL_BRAKE),
            (self._braking, -1.15 * needed),
            (too_near, -FALLBACK_DECEL / 2),
            (self._must_stand(tracks, speed, clearance, goal), -FALLBACK_DECEL),
            (tracks.stale_for > STALE_AFTER, -blind_decel),
            (not_finite, -FALLBACK_DECEL),
            (excess > FAR_OUTSIDE, 0.0),
            (suspected > ENGAGE_SHARE * self._available, 0.0),
        )
        limits = np.array([np.where(applies, accel, np.inf) for applies, accel in rules])
        return np.maximum(limits.min(axis=0), _FULL_BRAKE), limits.argmin(axis=0) + 1

    def _needed_decel(self, tracks: Tracks, speed: Array, closing: Array) -> Array:
        room = tracks.distance - (BUMPER_TO_SURFACE + MARGIN) - np.maximum(closing, 0.0) * self._reaction
        return decel_to_stop_short(room, speed[:, None], tracks.speed, -tracks.accel)

    def _must_stand(self, tracks: Tracks, speed: Array, clearance: Array, goal: Goal) -> Array:
        """Hold behind a stopped object until it is seen to pull away."""
        nearest = np.arange(len(speed)), clearance.argmin(axis=1)
        room, lead_speed, unseen_for = clearance[nearest], tracks.speed[nearest], tracks.unseen_for[nearest]
        beyond_rest = room - (goal.d0 - GAP_OFFSET)
        arrived = (beyond_rest < 0.1) & (lead_speed < STOPPED) & (speed < np.where(room < 1.2, 1.5, 0.3))
        self._holding = arrived | (self._holding & (beyond_rest < 1.0) & (lead_speed < PULLING_AWAY))
        # Something narrow and off centre slips out of the beam as we creep up to it. It is still there.
        at_edge = np.abs(tracks.azimuth[nearest]) > self._edge_of_view
        slipped_out = (room < 6.0) & at_edge & (unseen_for > 0.3) & (lead_speed < 1.0)
        seen_leaving = (room < 20.0) & (unseen_for == 0) & (lead_speed > 1.0)
        self._hidden = slipped_out | (self._hidden & ~seen_leaving)
        return self._holding | self._hidden
