"""Whether a run put its scenario to the test. A run that ends before that has not passed."""

from collections.abc import Sequence

import numpy as np

from ..control.obstacles import decel_to_stop_short
from ..driving.recording import Trace
from ..scenario.case import Case
from ..scenario.ending import HORIZON, NEAR, NEAR_TIME, event_times
from ..signals import Ahead, Array
from .causes import HAZARD_TTC

# A car is on a collision course if it needs to brake hard for a vehicle, and does less than half of that.
# Hard means over EMERGENCY. If the time to collision is under HAZARD_TTC, it means over DANGER.
EMERGENCY, DANGER = 3.0, 1.0  # m/s²
TIME_TO_RESPOND = 1.0  # s that a run must go on after its first event
CHANGE_OF_SPEED = 1.0  # m/s: a recorded lead whose speed varies less than this counts as steady


class Completion:
    """Watches a batch, and judges each episode by its last tick."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases, self._last_time = cases, np.zeros(len(cases))
        self._met = np.zeros(len(cases), dtype=bool)  # the ego has come near a vehicle in its path
        # What was true in each episode's last tick.
        self._collided, self._uneventful, self._in_danger, self._approaching = np.zeros((4, len(cases)), bool)

    def add(self, signals: Trace, ahead: Ahead, in_path: Array) -> None:
        """A block of ticks. `in_path` is (T, B, V): the vehicles that the ego would hit if it drove on."""
        active = signals["active"]
        if not self._met.all():
            near = ahead.clearance < NEAR + NEAR_TIME * signals["v_ego"][..., None]
            self._met |= ((near & in_path).any(axis=2) & active).any(axis=0)

        rows = np.flatnonzero(active[0])
        last = active.sum(axis=0)[rows] - 1, rows
        speed, clearance, v_rel = signals["v_ego"][last][:, None], ahead.clearance[last], ahead.v_rel[last]
        needed = decel_to_stop_short(clearance, speed, speed + v_rel, -ahead.accel[last])
        limit = np.where(clearance < HAZARD_TTC * -v_rel, DANGER, EMERGENCY)
        braking = -signals["a_ego"][last][:, None]
        self._in_danger[rows] = (in_path[last] & (needed > limit) & (needed > 2 * braking)).any(axis=1)
        self._approaching[rows] = (in_path[last] & (clearance < HORIZON * -v_rel)).any(axis=1)
        self._collided[rows], self._uneventful[rows] = signals["collision"][last], signals["uneventful"][last]
        self._last_time[rows] = signals["t"][last]

    def missing(self) -> list[str]:
        """For each episode, the part of its test that did not take place. Empty if the test was complete."""
        return [self._missing(row, t) for row, t in enumerate(self._last_time.tolist())]

    def _missing(self, row: int, t: float) -> str:
        if self._collided[row]:
            return ""
        ends = f"the run ends after {t + self._cases[row].params.dt:g} s"
        if too_soon := _too_soon(self._cases[row], t):
            return f"{ends}, {too_soon}"
        if self._uneventful[row]:
            return "an event never started, or the ego never came near anybody"
        if self._in_danger[row]:
            return f"{ends}, on a collision course"
        if self._approaching[row] and not self._met[row]:
            return f"{ends}, before the ego comes near the vehicle ahead"
        return ""


def _too_soon(case: Case, t: float) -> str:
    """Say which timed event a run misses if its last tick is at `t`. Empty if it misses none."""
    times = event_times(case.scenario, untimed_too=True)
    if late := [time for time in times if time > t + 1e-9]:
        return f"before the event at {min(late):g} s"
    if (first := min(times, default=0.0)) and t + case.params.dt < first + TIME_TO_RESPOND - 1e-9:
        return f"too soon after the event at {first:g} s"
    if not case.params.duration:  # only --duration can cut a recording short
        return ""
    for profile in filter(None, (actor.profile for actor in case.scenario.vehicles)):
        played = [*profile.speed[profile.t < t], np.interp(t, profile.t, profile.speed)]
        if np.ptp(played) < CHANGE_OF_SPEED <= np.ptp(profile.speed):
            return "before the recorded lead changes its speed"
    return ""
