"""Whether a run put its scenario to the test. A run that ends before that has not passed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..control.obstacles import decel_to_stop_short
from ..driving.episode import Tick
from ..scenario.case import Case
from ..scenario.ending import NEAR, NEAR_TIME
from ..scenario.model import Scenario
from ..scenario.triggers import STEADY
from ..signals import Array

EMERGENCY = 3.0  # m/s² needed to stop short of a vehicle. A car that brakes half as hard has responded.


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
            self._met |= tick.truth.ahead.clearance.min(axis=1) < NEAR + NEAR_TIME * tick.observation.speed

    def missing(self) -> list[str]:
        """For each episode, the part of its test that did not take place, or nothing."""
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
        needed = decel_to_stop_short(ahead.clearance[rows], speed, speed + v_rel, -ahead.accel[rows])
        ignored = needed > np.maximum(EMERGENCY, -2 * tick.observation.accel[rows, None])
        in_danger, approaching = (meets & ignored).any(axis=1), (meets & (v_rel < -STEADY)).any(axis=1)
        uneventful = np.broadcast_to(tick.truth.uneventful, ended.shape)
        for row, danger, approach in np.column_stack([rows, in_danger, approaching]).tolist():
            case = self._cases[row]
            ends = f"the run ends after {tick.t + case.params.dt:g} s"
            if (late := _first_after(case.scenario, tick.t)) is not None:
                self._missing[row] = f"{ends}, before the event at {late:g} s"
            elif uneventful[row]:
                self._missing[row] = "an event never started, or the ego never came near anybody"
            elif danger:
                self._missing[row] = f"{ends}, on a collision course"
            elif approach and not self._met[row]:
                self._missing[row] = f"{ends}, before the ego comes near the vehicle ahead"


def _first_after(scenario: Scenario, t: float) -> float | None:
    """The time of the first event or fault that is set for later than `t`."""
    events = [*scenario.ego.events, *(event for actor in scenario.vehicles for event in actor.events)]
    times = [*(event.at or 0.0 for event in events), *(fault.at for fault in scenario.faults)]
    return min((time for time in times if time > t + 1e-9), default=None)
