"""A few rules after the net. They read perception's tracks: never the net's estimate, never the truth."""

import numpy as np

from ..perception.tracks import Tracks
from ..signals import Array
from .belief import Threat
from .comfort import SAFETY_FACTOR

# Why the supervisor acted, in the order of its rules. 0 stands for "it did not".
REASONS = ("", "ttc", "stop-short", "too-near", "standstill", "stale-radar", "not-finite", "out-of-range")

MIN_MARGIN, MIN_TIME_GAP = 0.45, 0.2  # m, plus this many s of driving: the clearance that is always kept
MIN_TTC, MIN_TTC_CLOSING = 0.9, 1.0  # s, when closing faster than this many m/s
ENGAGE_SHARE, RELEASE_SHARE = 0.5, 0.25  # of the deceleration that the car has
STALE_AFTER = 0.12  # s without a fresh frame
BLIND_AFTER = 1.05  # s, after which it slows down even with nothing ahead
FAR_OUTSIDE = 0.25  # of an input's trained range
FALLBACK_DECEL = 2.0  # m/s²
_FULL_BRAKE = -20.0  # m/s²: beyond any pedal


class Supervisor:
    def __init__(self, available_decel: float, episodes: int) -> None:
        self._available, self.braking = available_decel, np.zeros(episodes, dtype=bool)

    def restart(self, rows: Array) -> None:
        self.braking[rows] = False

    def __call__(
        self, tracks: Tracks, threat: Threat, speed: Array, stopping: Array, not_finite: Array, excess: Array
    ) -> tuple[Array, Array]:
        """The highest acceleration allowed (infinite if any is), and the index of its reason."""
        at = np.nonzero(tracks.confirmed)  # a few of the tracks, as a flat list
        rows, clearance = at[0], tracks.clearance[at]
        closing = speed[rows] - tracks.speed[at]
        imminent, too_near = np.zeros((2, len(speed)), dtype=bool)
        imminent[rows[threat.trusted[at] & (clearance < MIN_TTC * closing) & (closing > MIN_TTC_CLOSING)]] = (
            True
        )
        too_near[rows[clearance < MIN_MARGIN + MIN_TIME_GAP * speed[rows]]] = True
        self.braking = threat.needed > np.where(self.braking, RELEASE_SHARE, ENGAGE_SHARE) * self._available
        # Without radar frames and with nothing ahead, the car at first only stops speeding up.
        blind_decel = FALLBACK_DECEL * (tracks.has_lead | (tracks.stale_for > BLIND_AFTER))
        rules = (
            (imminent, _FULL_BRAKE),
            (self.braking, -SAFETY_FACTOR * threat.needed),
            (too_near, -FALLBACK_DECEL / 2),
            (stopping & (speed < 0.1), -FALLBACK_DECEL),
            (tracks.stale_for > STALE_AFTER, -blind_decel),
            (not_finite, -FALLBACK_DECEL),
            (excess > FAR_OUTSIDE, 0.0),
        )
        if not np.count_nonzero([applies for applies, _ in rules]):
            return np.full(len(speed), np.inf), np.ones(len(speed), dtype=int)
        limits = np.array([np.where(applies, accel, np.inf) for applies, accel in rules])
        return limits.min(axis=0), limits.argmin(axis=0) + 1
