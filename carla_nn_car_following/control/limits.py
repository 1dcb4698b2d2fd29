"""Proposals for what a following law does not know of: bends, a lead outside the beam, and the final stop."""

import numpy as np

from ..config import Params
from ..perception.track_table import LOST_AFTER
from ..perception.tracks import Tracks
from ..signals import GAP_OFFSET, Array, Goal
from .comfort import max_decel
from .stopping import MIN_CLEARANCE

LIMIT_SHARE = 0.95  # of the lateral limit that is used; the rest is room for the errors of steering
BEND_DECEL, HARDEST_BEND_DECEL = 1.2, 6.0  # m/s²: for a bend that is known in time, and for any other
BEND_EARLY = 0.7  # s before a bend at which its speed is reached, as the steering turns in early
BEND_SPARE = 2.0  # m/s: a bend that could be taken this much faster does not limit the acceleration
UNSEEN_WITHIN = 30.0, 2.5  # m, plus this many s of driving: a lead that is lost farther away is ignored
CREEP_SPEED, CREEP_CLEARANCE = 2.0, 6.0  # m/s and m: the car may creep up this near to a lost lead
QUEUE_CLEARANCE = 2.5  # m at rest behind a queue
QUEUE_SPEED, QUEUE_WITHIN = 2.0, 12.0  # m/s and m of a vehicle that counts as the end of a queue
STOP_DECEL, LAST_DECEL = 2.0, 0.8  # m/s²: up to a queue, and for the last of the speed
STOPPED_SPEED, PULLING_AWAY = 0.2, 0.3  # m/s of an object
NOISE_BAND, NOISE_TIME = 0.15, 0.25  # changes of up to this many m/s² are spread over this many s


def accel_to_reach_speed(
    speed: Array, target: Array | float, room: Array, decel: float, settling: float
) -> Array:
    """The highest acceleration with which the speed is down to `target` after `room` metres.

    Braking waits until it takes `decel`. With no room left, the excess speed decays in `settling` seconds.
    """
    room = np.maximum(room, 0.0)
    steady = (target**2 - speed**2) / (2 * np.maximum(room, settling * speed + 0.01))
    return np.maximum(steady, 2.0 * (np.sqrt(target**2 + 2 * decel * room) - speed) - decel)


def bend_limit(path: Array, speed: Array, max_lateral_accel: float) -> Array:
    """The highest acceleration for the bends of a (B, K, 2) path; infinite if none is tight at this speed."""
    points = np.ascontiguousarray(path.T, dtype=np.float32)  # episodes last, which is faster in NumPy
    (x, y), speed = points[:, 1:] - points[:, :-1], speed.astype(np.float32)
    lengths = np.sqrt(x * x + y * y)
    across, along = np.abs(x[:-1] * y[1:] - y[:-1] * x[1:]), x[:-1] * x[1:] + y[:-1] * y[1:]
    span, allowed = np.maximum(lengths[:-1] + lengths[1:], 1.0), LIMIT_SHARE * max_lateral_accel
    found = np.full(len(speed), np.inf)
    # A quick test with the tangent of each turn, which is never smaller than its angle.
    (rows,) = (across * (2 / allowed * (speed + BEND_SPARE) ** 2) > along * span).any(axis=0).nonzero()
    if not len(rows):
        return found
    curvature = 2 * np.arctan2(across[:, rows], along[:, rows]) / span[:, rows]
    target, lengths, speed = np.sqrt(allowed / np.fmax(curvature, 1e-5)), lengths[:, rows], speed[rows]
    # The bend may already begin at the point before the turn.
    room = (np.add.accumulate(lengths) - lengths)[:-1] - BEND_EARLY * np.minimum(target, speed)
    limits = accel_to_reach_speed(speed, target, room, BEND_DECEL, settling=1.0)
    found[rows] = np.maximum(np.fmin.reduce(limits, initial=np.inf), -HARDEST_BEND_DECEL)
    return found


def smoothed(accel: Array, last: Array, dt: float) -> Array:
    """Takes the radar's noise out of a law's answer, and never differs from it by more than NOISE_BAND."""
    behind = np.where(np.isnan(last), 0.0, last - accel) * (1 - dt / NOISE_TIME)
    return accel + np.minimum(np.maximum(behind, -NOISE_BAND), NOISE_BAND)


class RoadLimits:
    def __init__(self, params: Params, episodes: int) -> None:
        self._max_lateral_accel = params.max_lateral_accel
        self.stopping = np.zeros(episodes, dtype=bool)  # behind a stopped object, until that pulls away

    def restart(self, rows: Array) -> None:
        self.stopping[rows] = False

    def __call__(self, tracks: Tracks, speed: Array, goal: Goal) -> Array:
        """(3, B): the highest acceleration for bends, for an unseen lead, and for the final stop."""
        for_bends = bend_limit(tracks.path, speed, self._max_lateral_accel)
        return np.array([for_bends, _while_unseen(tracks, speed), self._stop(tracks, speed, goal)])

    def _stop(self, tracks: Tracks, speed: Array, goal: Goal) -> Array:
        """Behind a queue, a linear law would creep closer for ever. This stops the car as a driver would."""
        if not np.count_nonzero(tracks.confirmed & (tracks.speed < QUEUE_SPEED)):
            self.stopping = np.zeros(len(speed), dtype=bool)
            return np.full(len(speed), np.inf)
        clearances = np.where(tracks.confirmed, tracks.clearance, np.inf)
        nearest = np.arange(len(speed)), clearances.argmin(axis=1)
        clearance, lead_speed = clearances[nearest], tracks.speed[nearest]
        to_go = clearance - np.maximum(goal.d0 - GAP_OFFSET, QUEUE_CLEARANCE)
        arrived = (lead_speed < STOPPED_SPEED) & (to_go < 1.0) & (speed < np.where(to_go < 0.3, 0.6, 0.2))
        self.stopping = arrived | (self.stopping & (to_go < 2.0) & (lead_speed < PULLING_AWAY))
        closing = speed - np.maximum(lead_speed, 0.0)
        room = np.minimum(clearance, QUEUE_WITHIN) - MIN_CLEARANCE
        rolling_up = accel_to_reach_speed(np.maximum(closing, 0.0), 0.0, room, STOP_DECEL, settling=0.15)
        queue = (clearance < QUEUE_WITHIN) & (lead_speed < QUEUE_SPEED) & (closing > -0.1)
        limit = np.where(queue, np.maximum(rolling_up, -max_decel(speed)), np.inf)
        return np.where(self.stopping, np.minimum(limit, -LAST_DECEL), limit)


def _while_unseen(tracks: Tracks, speed: Array) -> Array:
    """The car does not speed up behind a lead that has left the beam, since it may still be in the lane."""
    if not np.count_nonzero(unseen := tracks.confirmed & (tracks.unseen_for > LOST_AFTER)):
        return np.full(len(speed), np.inf)
    clearance = np.where(unseen, tracks.clearance, np.inf).min(axis=1)
    lost = clearance < UNSEEN_WITHIN[0] + UNSEEN_WITHIN[1] * speed
    rolling_up = 0.5 * np.maximum(CREEP_SPEED - speed, 0.0) * (clearance > CREEP_CLEARANCE)
    return np.where(lost, rolling_up, np.inf)
