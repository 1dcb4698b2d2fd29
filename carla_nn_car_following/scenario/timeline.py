"""The course of episodes in time: which events are due, the recorded speeds, and when a run may end."""

from collections.abc import Sequence

import numpy as np

from ..car.vehicle import EGO_LENGTH, EGO_WIDTH
from ..signals import Array
from .model import EGO, Event, Scenario, Until
from .road import Bodies
from .triggers import SPEED_TOLERANCE, Spacing, Triggers

STEADY_TIME = 3.0  # s for which speeds must be steady before a run may end
CONTACT_HORIZON = 30.0  # s: a run goes on while the time to collision is under this
# The ego has met a vehicle once it is within this distance plus this time gap of it.
MEETING_DISTANCE, MEETING_TIME_GAP = 10.0, 6.0  # m, s


def event_times(scenario: Scenario, untimed_too: bool = False) -> list[float]:
    """When the faults and timed events start. An untimed event counts from its `not_before`."""
    events = [*scenario.ego.events, *(event for actor in scenario.vehicles for event in actor.events)]
    times = [event.at or event.not_before for event in events if untimed_too or event.at is not None]
    return times + [fault.at for fault in scenario.faults]


class EndCondition:
    """Decides when a scenario with `until` ends. `settled` and `uneventful` are (B,), as in `Truth`."""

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
        self.settled, self.uneventful = np.zeros((2, len(scenarios)), dtype=bool)

    def event_runs(self, row: int, end: float) -> None:
        self._not_before[row] = max(self._not_before[row], end + max(self._after_events[row], STEADY_TIME))

    def update(self, t: Array, ego: Bodies, others: Bodies) -> None:
        there, ahead, speed = others.half_length > 0, others.s > ego.s, ego.speed[:, 0]
        distance = np.maximum(np.abs(others.s - ego.s) - others.half_length - EGO_LENGTH / 2, 0.0)
        closing = np.where(ahead, 1.0, -1.0) * (ego.speed - others.speed)
        contact_soon = (distance > 0) & (closing * CONTACT_HORIZON > distance)
        nearing = there & ((closing > SPEED_TOLERANCE) | contact_soon)
        changing = nearing.any(axis=1) | (np.abs(speed - self._steady_speed) > SPEED_TOLERANCE) | self.coming
        self._steady_since = np.where(changing, t, self._steady_since)
        self._steady_speed = np.where(changing, speed, self._steady_speed)
        self.settled = (t >= self._steady_since + STEADY_TIME) & (t >= self._not_before)

        if not self._met.all():
            reach = MEETING_DISTANCE + MEETING_TIME_GAP * ego.speed * ahead
            self._met |= (there & (distance < reach)).any(axis=1)
        self.uneventful = (~self._met | self.unmet) & np.isfinite(self._not_before)


class Timeline:
    """The events and recorded speeds of episodes that began together, and so share a clock.

    `rows` says where each episode is in the batch, or -1 once another has taken its place.
    """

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
        self._watching = True  # an event waits for a condition, so `report_to` must work in every tick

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
