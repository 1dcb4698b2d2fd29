"""A few rules after the net. They read perception's tracks: never the net's estimate, never the truth."""

import numpy as np

from ..car.vehicle import load_vehicle
from ..config import Params
from ..perception.tracks import Tracks
from ..signals import Array
from .obstacles import decel_to_stop_short

# Why the supervisor acted, in the order of its rules. 0 stands for "it did not".
REASONS = (
    *("", "ttc", "stop-short", "too-near", "standstill"),
    *("stale-radar", "not-finite", "out-of-range", "unconfirmed-track"),
)

MIN_MARGIN = 0.45  # m of clearance that the rules always keep
MAX_MARGIN = 1.4  # m, where there is room: a body may reflect a metre deeper than the typical car's
MIN_TIME_GAP = 0.2  # s beyond that margin, behind a moving object
MIN_TTC, MIN_TTC_CLOSING = 0.9, 1.0  # s, when closing faster than this many m/s
ENGAGE_SHARE, RELEASE_SHARE = 0.5, 0.25  # of the deceleration that the car has
STALE_AFTER = 0.12  # s without a fresh frame
BLIND_AFTER = 1.05  # s, after which it slows down even with nothing ahead
FAR_OUTSIDE = 0.25  # of an input's trained range
FALLBACK_DECEL = 2.0  # m/s²
_FULL_BRAKE = -20.0  # m/s²: beyond any pedal


class Supervisor:
    def __init__(self, params: Params, episodes: int) -> None:
        vehicle = load_vehicle(params.vehicle)
        self._available = min(vehicle.grip, params.decel_limit or np.inf)
        self._reaction = params.dt + vehicle.delay + vehicle.lag
        self._braking = np.zeros(episodes, dtype=bool)

    def restart(self, rows: Array) -> None:
        self._braking[rows] = False

    def limit(
        self, tracks: Tracks, speed: Array, stopping: Array, not_finite: Array, excess: Array
    ) -> tuple[Array, Array]:
        """The highest acceleration allowed (infinite if any is), and the index of its reason."""
        at = np.nonzero(tracks.confirmed | tracks.suspected)  # a few of the tracks, as a flat list
        rows, confirmed, clearance, lead_speed = (
            at[0],
            tracks.confirmed[at],
            tracks.clearance[at],
            tracks.speed[at],
        )
        own_speed = speed[rows]
        closing = own_speed - lead_speed
        for_each = self._needed_decel(clearance, own_speed, lead_speed, tracks.accel[at])
        imminent, too_near, suspected = np.zeros((3, len(speed)), dtype=bool)
        imminent[rows[confirmed & (clearance < MIN_TTC * closing) & (closing > MIN_TTC_CLOSING)]] = True
        too_near[rows[confirmed & (clearance < MIN_MARGIN + MIN_TIME_GAP * own_speed)]] = True
        suspected[rows[tracks.suspected[at] & (for_each > ENGAGE_SHARE * self._available)]] = True
        needed = np.zeros(len(speed))
        np.maximum.at(needed, rows, for_each * confirmed)
        self._braking = needed > np.where(self._braking, RELEASE_SHARE, ENGAGE_SHARE) * self._available
        # Without radar frames and with nothing ahead, the car at first only stops speeding up.
        blind_decel = FALLBACK_DECEL * (tracks.has_lead | (tracks.stale_for > BLIND_AFTER))
        rules = (
            (imminent, _FULL_BRAKE),
            (self._braking, -1.15 * needed),
            (too_near, -FALLBACK_DECEL / 2),
            (stopping & (speed < 0.1), -FALLBACK_DECEL),
            (tracks.stale_for > STALE_AFTER, -blind_decel),
            (not_finite, -FALLBACK_DECEL),
            (excess > FAR_OUTSIDE, 0.0),
            (suspected, 0.0),
        )
        if not np.count_nonzero([applies for applies, _ in rules]):
            return np.full(len(speed), np.inf), np.ones(len(speed), dtype=int)
        limits = np.array([np.where(applies, accel, np.inf) for applies, accel in rules])
        return np.maximum(limits.min(axis=0), _FULL_BRAKE), limits.argmin(axis=0) + 1

    def _needed_decel(self, clearance: Array, speed: Array, lead_speed: Array, lead_accel: Array) -> Array:
        margin = np.minimum(np.maximum(clearance / 4, MIN_MARGIN), MAX_MARGIN)
        room = clearance - margin - np.maximum(speed - lead_speed, 0.0) * self._reaction
        return decel_to_stop_short(room, speed, lead_speed, -lead_accel)
