"""Whether a run's events have been played and, for scenarios with `until`, when its outcome is clear."""

from collections.abc import Sequence

import numpy as np

from ..car.vehicle import EGO_LENGTH
from ..signals import Array
from .model import Scenario, Until
from .road import Bodies
from .triggers import SPEED_TOLERANCE

STEADY_TIME = 3.0  # s for which all must be steady
HORIZON = 30.0  # s: even a creeping approach goes on if it would end in contact this soon
NEAR, NEAR_TIME = 10.0, 6.0  # m, s: the ego has met a vehicle within NEAR + NEAR_TIME * speed


def event_times(scenario: Scenario, untimed_too: bool = False) -> list[float]:
    """When the faults and timed events start. An untimed event counts from its `not_before`."""
    events = [*scenario.ego.events, *(event for actor in scenario.vehicles for event in actor.events)]
    times = [event.at or event.not_before for event in events if untimed_too or event.at is not None]
    return times + [fault.at for fault in scenario.faults]


class EndCondition:
    """`plain` and `uneventful` are (B,), as in `Truth`. They are False for a scenario without `until`."""

    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        untils = [scenario.until or Until(np.inf) for scenario in scenarios]
        last_events = np.array([max(event_times(each), default=0.0) for each in scenarios])
        self._not_before = np.fmax([until.not_before for until in untils], last_events + STEADY_TIME)
        self._after_events = np.array([until.after_events for until in untils], dtype=float)
        # Whether any event is `coming` or `unmet`, as in `Triggers`. `Timeline` keeps them up to date.
        self.coming, self.unmet = np.zeros((2, len(scenarios)), dtype=bool)
        # Whether the vehicles' events have been played. `Traffic` keeps it up to date.
        self.played = np.array([not any(actor.events for actor in each.vehicles) for each in scenarios])
        self._met = np.array([not scenario.vehicles for scenario in scenarios])
        self._steady_since, self._steady_speed = np.zeros((2, len(scenarios)))
        self.plain, self.uneventful = np.zeros((2, len(scenarios)), dtype=bool)

    def event_runs(self, row: int, end: float) -> None:
        self._not_before[row] = max(self._not_before[row], end + max(self._after_events[row], STEADY_TIME))

    def update(self, t: Array, ego: Bodies, others: Bodies) -> None:
        there, ahead, speed = others.half_length > 0, others.s > ego.s, ego.speed[:, 0]
        distance = np.maximum(np.abs(others.s - ego.s) - others.half_length - EGO_LENGTH / 2, 0.0)
        closing = np.where(ahead, 1.0, -1.0) * (ego.speed - others.speed)
        nearing = there & ((closing > SPEED_TOLERANCE) | ((distance > 0) & (closing * HORIZON > distance)))
        changing = nearing.any(axis=1) | (np.abs(speed - self._steady_speed) > SPEED_TOLERANCE) | self.coming
        self._steady_since = np.where(changing, t, self._steady_since)
        self._steady_speed = np.where(changing, speed, self._steady_speed)
        self.plain = (t >= self._steady_since + STEADY_TIME) & (t >= self._not_before)

        if not self._met.all():
            self._met |= (there & (distance < NEAR + NEAR_TIME * ego.speed * ahead)).any(axis=1)
        self.uneventful = (~self._met | self.unmet) & np.isfinite(self._not_before)
