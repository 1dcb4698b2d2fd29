"""The scripts of episodes that began together: which events are due, and what was recorded."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..car.vehicle import EGO_LENGTH, EGO_WIDTH
from ..signals import Array
from .ending import Ending
from .model import EGO, Actor, Event, Scenario
from .road_tables import Bodies
from .triggers import Triggers


class Script:
    """`rows` says where each episode is in the batch, or -1 once another has taken its place."""

    def __init__(self, scenarios: Sequence[Scenario], dt: float) -> None:
        self.rows, self.ticks = np.arange(len(scenarios)), 0
        self.events = [
            (episode, column, actor, event)
            for episode, scenario in enumerate(scenarios)
            for column, actor in enumerate(scenario.vehicles)
            for event in actor.events
        ]
        self.triggers = Triggers([[e for actor in each.vehicles for e in actor.events] for each in scenarios])
        self._bounds = np.searchsorted([each[0] for each in self.events], np.arange(len(scenarios) + 1))
        self._not_begun = [
            {column for column, actor in enumerate(s.vehicles) if actor.events} for s in scenarios
        ]
        self.pairs = _Pairs(self, scenarios)
        self.running: dict[tuple[int, int, str], int] = {}  # the last change of speed, and the last move
        self._watching = True  # for a condition; else what is to come changes only when an event fires

        # All recordings end to end, with a sample for each tick.
        profiles = {
            (episode, column): actor.profile
            for episode, scenario in enumerate(scenarios)
            for column, actor in enumerate(scenario.vehicles)
            if actor.profile
        }
        self.replaying = np.array(list(profiles)).T if profiles else None
        if profiles:
            sampled = [np.interp(np.arange(0, p.t[-1] + dt, dt), p.t, p.speed) for p in profiles.values()]
            bounds = np.cumsum([0, *map(len, sampled)])
            self._recorded, self._first, self._last = np.concatenate(sampled), bounds[:-1], bounds[1:] - 1

    def played(self, episode: int, column: int) -> bool:
        """Note that an event has fired. True once every vehicle's script has begun, and no event is due."""
        self._not_begun[episode].discard(column)
        return not (
            self._not_begun[episode] or self.triggers.pending(slice(*self._bounds[episode : episode + 2]))
        )

    def tell(self, ending: Ending, fired: bool) -> None:
        """Which of its episodes have events to come."""
        if fired or self._watching:
            rows, unmet = self.rows[self.pairs.episode], self.triggers.unmet()
            for flags, events in ((ending.coming, self.triggers.coming(self.pairs)), (ending.unmet, unmet)):
                flags[self.rows[self.rows >= 0]] = False
                flags[rows[events & (rows >= 0)]] = True
            self._watching = bool(unmet.any())

    def replay(self, speed: Array) -> None:
        """Writes this tick's recorded speeds into the batch's (B, V) table."""
        if self.replaying is not None:
            rows, columns = self.rows[self.replaying[0]], self.replaying[1]
            recorded = self._recorded[np.minimum(self._first + self.ticks, self._last)]
            speed[rows[rows >= 0], columns[rows >= 0]] = recorded[rows >= 0]


class _Pairs:
    """Whom each event's trigger measures between, as columns of the vehicles; -1 is the ego."""

    bodies: Bodies
    ego: Bodies

    def __init__(self, script: Script, scenarios: Sequence[Scenario]) -> None:
        def party(scenario: Scenario, column: int, name: str) -> tuple[float, ...]:
            if name == EGO:
                return -1, EGO_LENGTH / 2, EGO_WIDTH / 2, scenario.ego.pivot
            column = [each.name for each in scenario.vehicles].index(name) if name else column
            length, width, _ = scenario.vehicles[column].size
            return column, length / 2, width / 2, scenario.vehicles[column].pivot

        def measured(episode: int, column: int, _: Actor, event: Event) -> tuple[float, ...]:
            follower, front, one_side, behind = party(scenarios[episode], column, event.follower)
            leader, rear, other_side, pivot = party(scenarios[episode], column, event.leader)
            solid = event.between == "bodies"
            reach = (front, rear, one_side + other_side) if solid else (-behind, pivot, 0.0)
            return episode, follower, leader, *reach, solid, event.direct

        listed = [measured(*each) if each[-1].condition else (each[0], *[0] * 7) for each in script.events]
        table = np.array(listed, dtype=float).reshape(-1, 8).T
        self._rows = script.rows  # changed in place
        self.episode, self._follower, self._leader = table[:3].astype(np.intp)
        self._to_front, self._to_rear, self._sides, self._solid, self._direct = table[3:]

    def clearance(self, events: Array) -> Array:
        follower, leader = self._both(self.bodies.s, self.ego.s, events)
        return leader - self._to_rear[events] - (follower + self._to_front[events])

    def lengths(self, events: Array) -> Array:
        return 2 * (self._to_front[events] + self._to_rear[events]) * self._solid[events]

    def across(self, events: Array) -> Array | float:
        if not self._direct.any():
            return 0.0
        apart = np.abs(np.subtract(*self._both(self.bodies.d, self.ego.d, events)))
        return np.maximum(apart - self._sides[events], 0.0) * self._direct[events]

    def speeds(self, events: Array) -> tuple[Array, Array]:
        return self._both(self.bodies.speed, self.ego.speed, events)

    def _both(self, of_vehicles: Array, of_egos: Array, events: Array) -> tuple[Array, Array]:
        table, rows = np.concatenate([of_vehicles, of_egos], axis=1), self._rows[self.episode[events]]
        return table[rows, self._follower[events]], table[rows, self._leader[events]]
