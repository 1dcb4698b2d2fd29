"""Whether a car stays behind: it drives far slower than it could, and has no reason to.

We compare its speed with the pace: the speed of a very cautious driver in the ego's place. That driver
speeds up gently to the set speed, and slows only as much as the bends and the traffic ahead require.
"""

from collections.abc import Sequence

import numpy as np

from ..control.arbiter import DRIVER
from ..control.limits import bend_limit
from ..control.obstacles import decel_to_stop_short
from ..driving.episode import Tick
from ..scenario.case import Case
from ..signals import GAP_OFFSET, LANE_WIDTH, Ahead, Array
from .causes import outages

PACE_ACCEL = 0.5  # m/s²: the pace rises this fast. It brakes for a vehicle once it must brake harder.
SLOW_SHARE, SLOW_MARGIN = 0.75, 0.5  # a car is slow if speed < SLOW_SHARE * pace - SLOW_MARGIN, in m/s
CATCHING_UP = 0.3  # m/s²: while a slow car speeds up this fast, its time is not counted
FULL_THROTTLE = 0.95  # above this pedal position, the car cannot go faster
# A car may be slow while a vehicle is near. Near is the desired gap plus the largest of three distances:
NEAR_DISTANCE = 10.0  # m
NEAR_TIME_GAP = 3.0  # s, times the ego's speed
NEAR_TTC = 6.0  # s, times the closing speed
# At a set speed of 10 km/h, 10 m is far. So NEAR_DISTANCE is cut to this time at the set speed.
NEAR_AT_SET_SPEED = 2.0  # s
_INTERVAL = 0.25  # s between two checks; a check in every tick would slow the simulation


class StayingBehind:
    """Counts for how many seconds in a row each car of a batch stays behind.

    `latest` is the present count, and `longest` is the highest count so far.
    """

    def __init__(self, cases: Sequence[Case], uses_radar: bool) -> None:
        self._params = cases[0].params
        self._every = max(round(_INTERVAL / self._params.dt), 1)
        self._step = self._every * self._params.dt
        self._faults = [each for each in outages(cases) if uses_radar or each[1].type == "lost_set_speed"]
        self._lateral: Array | None = None
        self._pace, self._speed, self.latest, self.longest = np.zeros((4, len(cases)))

    def __call__(self, tick: Tick) -> None:
        if round(tick.t / self._params.dt) % self._every:
            return
        speed, ahead = tick.observation.speed, tick.truth.ahead
        in_way = self._in_way(ahead)
        beyond_desired = ahead.clearance - (tick.goal.desired_gap(speed) - GAP_OFFSET)[:, None]
        near = np.fmin(NEAR_DISTANCE, NEAR_AT_SET_SPEED * tick.goal.v_set)
        self._move_pace(tick, in_way, beyond_desired - near[:, None])

        reach = np.maximum(np.maximum(near, NEAR_TIME_GAP * speed)[:, None], NEAR_TTC * -ahead.v_rel)
        has_reason = (in_way & (beyond_desired < reach)).any(axis=1)
        has_reason |= tick.decision.command.pedal > FULL_THROTTLE
        slow = (speed < SLOW_SHARE * self._pace - SLOW_MARGIN) & ~has_reason
        counts = speed - self._speed < CATCHING_UP * self._step
        self.latest = np.where(tick.active, (self.latest + self._step * counts) * slow, self.latest)
        self._speed, self.longest = speed.copy(), np.maximum(self.longest, self.latest)

    def _in_way(self, ahead: Ahead) -> Array:
        """(B, V) the vehicles ahead that are in our lane, or are moving so that they soon will be."""
        before, self._lateral = ahead.lateral if self._lateral is None else self._lateral, ahead.lateral
        inwards = np.maximum(np.abs(before) - np.abs(ahead.lateral), 0.0) / self._step
        soon = np.abs(ahead.lateral) - ahead.half_span - inwards * NEAR_TTC < LANE_WIDTH / 2
        return ahead.in_lane | (soon & np.isfinite(ahead.clearance))

    def _move_pace(self, tick: Tick, in_way: Array, rooms: Array) -> None:
        """Update the pace. `rooms` is (B, V): the distance that is left until each vehicle is near."""
        speed, lane, ahead = tick.observation.speed, tick.observation.lane, tick.truth.ahead
        assert lane is not None  # `tick.observation` always has the true lane
        pace = np.maximum(self._pace, speed)
        needs = decel_to_stop_short(rooms, pace[:, None], speed[:, None] + ahead.v_rel, -ahead.accel)
        needed = np.where(in_way, needs, 0.0).max(axis=1)
        accel = np.where(needed > PACE_ACCEL, -needed, PACE_ACCEL)
        accel = np.minimum(accel, bend_limit(lane[..., :2], pace, self._params.max_lateral_accel))
        # While the person drives, or an input has failed, any speed is accepted.
        excused = tick.decision.source == DRIVER
        for row, fault in self._faults:
            if fault.at <= tick.t < fault.at + fault.over:
                # Empty frames look like an empty road: a reason not to speed up, but none to brake.
                accel[row] = min(accel[row], 0.0)
                excused[row] |= fault.type != "blind"
        self._pace = np.where(excused, speed, np.fmin(pace + accel * self._step, tick.goal.v_set))
