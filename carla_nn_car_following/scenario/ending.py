"""Whether a run's events have been played and, for scenarios with `until`, when its outcome is plain."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..car.vehicle import EGO_LENGTH
from ..signals import Array
from .model import Scenario, Until
from .road_tables import Bodies
from .triggers import STEADY

CALM = 3.0  # s for which all must be steady
HORIZON = 30.0  # s: even a creeping approach goes on if it would end in contact this soon
NEAR, NEAR_TIME = 10.0, 6.0  # m, s: the ego has met a vehicle within NEAR + NEAR_TIME * speed


def _own_events(scenario: Scenario) -> float:
    """The earliest end that leaves time for the ego's timed events and for the faults."""
    times = [*(event.at for event in scenario.ego.events), *(fault.at for fault in scenario.faults)]
    return max((time + CALM for time in times if time is not None), default=0.0)


class Ending:
    """`plain` and `uneventful` are (B,), and False for a scenario without `until`."""

    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        untils = [scenario.until or Until(np.inf) for scenario in scenarios]
        events = np.array([sum(len(actor.events) for actor in each.vehicles) for each in scenarios])
        self._not_before = np.fmax([until.not_before for until in untils], list(map(_own_events, scenarios)))
        self._after_events = np.array([until.after_events for until in untils], dtype=float)
        # Whether any event is as `Triggers.coming` and `Triggers.unmet` say. `Script` keeps them up to date.
        self.coming, self.unmet = np.zeros((2, len(scenarios)), dtype=bool)
        self.played = events == 0  # whether the vehicles' events have been played; `Script` updates it
        self._met = np.array([not scenario.vehicles for scenario in scenarios])
        self._calm_since, self._calm_speed = np.zeros((2, len(scenarios)))
        self.plain, self.uneventful = np.zeros((2, len(scenarios)), dtype=bool)

    def event_runs(self, row: int, end: float) -> None:
        self._not_before[row] = max(self._not_before[row], end + max(self._after_events[row], CALM))

    def update(self, t: Array, ego: Bodies, others: Bodies) -> None:
        there, ahead, speed = others.half_length > 0, others.s > ego.s, ego.speed[:, 0]
        distance = np.maximum(np.abs(others.s - ego.s) - others.half_length - EGO_LENGTH / 2, 0.0)
        closing = np.where(ahead, 1, -1) * (ego.speed - others.speed)
        nearing = there & ((closing > STEADY) | ((distance > 0) & (closing * HORIZON > distance)))
        changing = nearing.any(axis=1) | (np.abs(speed - self._calm_speed) > STEADY) | self.coming
        self._calm_since = np.where(changing, t, self._calm_since)
        self._calm_speed = np.where(changing, speed, self._calm_speed)
        self.plain = (t >= self._calm_since + CALM) & (t >= self._not_before)

        self._met |= (there & (distance < NEAR + NEAR_TIME * ego.speed * ahead)).any(axis=1)
        self.uneventful = (~self._met | self.unmet) & np.isfinite(self._not_before)
