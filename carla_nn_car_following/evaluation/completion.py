"""Whether a run put its scenario to the test. A run that ends before that has not passed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..control.obstacles import decel_to_stop_short
from ..driving.episode import Tick
from ..scenario.case import Case
from ..scenario.ending import HORIZON, NEAR, NEAR_TIME
from ..signals import Array
from .causes import HAZARD_TTC

# A car is on a collision course if it needs to brake hard for a vehicle, and does less than half of that.
# Hard means over EMERGENCY. If the time to collision is under HAZARD_TTC, it means over DANGER.
EMERGENCY, DANGER = 3.0, 1.0  # m/s²
TIME_TO_RESPOND = 1.0  # s that a run must go on after its first event
CHANGE_OF_SPEED = 1.0  # m/s: a recorded lead whose speed varies less than this counts as steady


class Completion:
    """Watches a batch, and judges each episode by its last tick."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases, self._missing = cases, [""] * len(cases)
        self._met = np.zeros(len(cases), dtype=bool)
        self._last: tuple[Tick, Array] | None = None

    def add(self, tick: Tick, meets: Array) -> None:
        """`meets` is (B, V): the vehicles that the ego would hit if it drove on."""
        if self._last:
            self._judge(self._last[0].active & ~tick.active)
        self._last = tick, meets
        if not self._met.all():
            near = tick.truth.ahead.clearance < NEAR + NEAR_TIME * tick.observation.speed[:, None]
            self._met |= (near & meets).any(axis=1)

    def missing(self) -> list[str]:
        """For each episode, the part of its test that did not take place. Empty if the test was complete."""
        if self._last:
            self._judge(self._last[0].active)
        return self._missing

    def _judge(self, ended: Array) -> None:
        assert self._last
        tick, meets = self._last
        rows = np.flatnonzero(ended & ~tick.truth.collision)
        if not len(rows):
            return
        ahead, meets = tick.truth.ahead, meets[rows]
        speed, v_rel = tick.observation.speed[rows, None], ahead.v_rel[rows]
        clearance = ahead.clearance[rows]
        needed = decel_to_stop_short(clearance, speed, speed + v_rel, -ahead.accel[rows])
        limit = np.where(clearance < HAZARD_TTC * -v_rel, DANGER, EMERGENCY)
        braking = -tick.observation.accel[rows, None]
        in_danger = (meets & (needed > limit) & (needed > 2 * braking)).any(axis=1)
        approaching = (meets & (clearance < HORIZON * -v_rel)).any(axis=1)
        uneventful = np.broadcast_to(tick.truth.uneventful, ended.shape)
        for row, danger, approach in np.column_stack([rows, in_danger, approaching]).tolist():
            case = self._cases[row]
            ends = f"the run ends after {tick.t + case.params.dt:g} s"
            if too_soon := _too_soon(case, tick.t):
                self._missing[row] = f"{ends}, {too_soon}"
            elif uneventful[row]:
                self._missing[row] = "an event never started, or the ego never came near anybody"
            elif danger:
                self._missing[row] = f"{ends}, on a collision course"
            elif approach and not self._met[row]:
                self._missing[row] = f"{ends}, before the ego comes near the vehicle ahead"


def _too_soon(case: Case, t: float) -> str:
    """Say which timed event a run misses if its last tick is at `t`. Empty if it misses none."""
    scenario = case.scenario
    events = [*scenario.ego.events, *(event for actor in scenario.vehicles for event in actor.events)]
    times = [*(event.at or event.not_before for event in events), *(fault.at for fault in scenario.faults)]
    if late := [time for time in times if time > t + 1e-9]:
        return f"before the event at {min(late):g} s"
    if (first := min(times, default=0.0)) and t + case.params.dt < first + TIME_TO_RESPOND - 1e-9:
        return f"too soon after the event at {first:g} s"
    if not case.params.duration:  # only --duration can cut a recording short
        return ""
    for profile in filter(None, (actor.profile for actor in scenario.vehicles)):
        played = [*profile.speed[profile.t < t], np.interp(t, profile.t, profile.speed)]
        if np.ptp(played) < CHANGE_OF_SPEED <= np.ptp(profile.speed):
            return "before the recorded lead changes its speed"
    return ""
