"""The events and recorded speeds of episodes that began together, and so share a clock."""

from collections.abc import Sequence

import numpy as np

from ..car.vehicle import EGO_LENGTH, EGO_WIDTH
from ..signals import Array
from .ending import EndCondition
from .model import EGO, Event, Scenario
from .road import Bodies
from .triggers import Spacing, Triggers


class Timeline:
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
        self._not_begun = [
            {column for column, actor in enumerate(s.vehicles) if actor.events} for s in scenarios
        ]
        self._episodes = np.array([episode for episode, *_ in self.events], dtype=np.intp)
        self._bounds = np.searchsorted(self._episodes, np.arange(len(scenarios) + 1))
        pairs = [
            _pair(scenarios[episode], column, event) if waits else (0,) * 7
            for (episode, column, _, event), waits in zip(self.events, self.triggers.unmet, strict=True)
        ]
        self._pairs = np.array(pairs, dtype=float).reshape(-1, 7).T.copy()
        self.running: dict[tuple[int, int, str], int] = {}  # the last change of speed, and the last move
        self._watching = True  # some event waits for a condition, so `report_to` has news in every tick

        # All recordings end to end, with a sample for each tick.
        profiles = {
            (episode, column): actor.profile
            for episode, scenario in enumerate(scenarios)
            for column, actor in enumerate(scenario.vehicles)
            if actor.profile
        }
        self._replaying = np.array(list(profiles)).T if profiles else None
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

    def report_to(self, end: EndCondition, fired: bool) -> None:
        """Say which episodes have events to come."""
        if fired or self._watching:
            rows, unmet = self.rows[self._episodes], self.triggers.unmet
            for flags, events in ((end.coming, self.triggers.coming()), (end.unmet, unmet)):
                flags[self.rows[self.rows >= 0]] = False
                flags[rows[events & (rows >= 0)]] = True
            self._watching = bool(unmet.any())

    def replay(self, speed: Array) -> None:
        """Writes this tick's recorded speeds into the batch's (B, V) table."""
        if self._replaying is not None:
            rows, columns = self.rows[self._replaying[0]], self._replaying[1]
            recorded = self._recorded[np.minimum(self._first + self.ticks, self._last)]
            speed[rows[rows >= 0], columns[rows >= 0]] = recorded[rows >= 0]

    def spacing(self, bodies: Bodies, ego: Bodies, events: Array) -> Spacing:
        """What the triggers of these events measure now."""
        pairs, rows = self._pairs.take(events, axis=1), self.rows[self._episodes[events]]
        to_front, to_rear, sides, solid, direct = pairs[2:]
        index = pairs[:2].astype(np.intp) * len(ego.s) + rows
        table = np.concatenate([[ego.s.T, ego.d.T, ego.speed.T], [bodies.s.T, bodies.d.T, bodies.speed.T]], 1)
        s, d, speed = table.reshape(3, -1).take(index, axis=1)  # each is of the follower, then of the leader
        clearance, lengths = s[1] - to_rear - (s[0] + to_front), 2 * (to_front + to_rear) * solid
        across = np.maximum(np.abs(d[0] - d[1]) - sides, 0.0) * direct
        return Spacing(clearance, speed[0], speed[0] - speed[1], lengths, across)


def _pair(scenario: Scenario, owner: int, event: Event) -> tuple[float, ...]:
    """Between which vehicles, and which of their points, an event's trigger measures. The ego is number 0."""

    def vehicle(name: str) -> tuple[float, ...]:
        if name == EGO:
            return 0, EGO_LENGTH / 2, EGO_WIDTH / 2, scenario.ego.pivot
        column = [each.name for each in scenario.vehicles].index(name) if name else owner
        length, width, _ = scenario.vehicles[column].size
        return column + 1, length / 2, width / 2, scenario.vehicles[column].pivot

    follower, front, one_side, behind = vehicle(event.follower)
    leader, rear, other_side, pivot = vehicle(event.leader)
    solid = event.between == "bodies"
    reach = (front, rear, one_side + other_side) if solid else (-behind, pivot, 0.0)
    return follower, leader, *reach, solid, event.direct
