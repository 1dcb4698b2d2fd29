"""When events fire: the triggers of the vehicles' events, and of the ego's."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..signals import Array, Lead
from .model import CONDITIONS, EgoEvent, Scenario, Trigger, split_names

SPEED_TOLERANCE = 0.3  # m/s: a smaller difference of speed counts as none


class Spacing(NamedTuple):
    """What a `when_` trigger measures between a follower and a leader, for each of some events."""

    clearance: Array  # from the follower's front to the leader's rear
    speed: Array  # the follower's
    closing: Array
    lengths: Array | float = 0.0  # of both vehicles together
    across: Array | float = 0.0  # the distance across the road, for events that count it


def _condition(key: str, spacing: Spacing, limit: Array) -> tuple[Array, Array]:
    """Whether the condition is met, and the speed at which the vehicles move towards meeting it."""
    clearance, speed, closing, lengths, across = spacing
    if key == "when_clearance_below":
        return clearance < limit, closing
    if key in ("when_distance_below", "when_distance_above"):
        distance = np.hypot(np.maximum(np.maximum(clearance, -clearance - lengths), 0.0), across)
        shrinking = closing * np.sign(clearance)
        return (distance < limit, shrinking) if key.endswith("below") else (distance > limit, -shrinking)
    within = np.hypot(clearance, across) < limit * (closing if key == "when_ttc_below" else speed)
    if key == "when_time_gap_above":
        return (clearance >= 0) & ~within, -closing
    return (clearance >= 0) & within, closing * (clearance > 0)


class Triggers:
    """The events of a batch, a list for each scenario. An event's index counts through all the lists.

    `unmet` says for each event whether it still waits for its condition.
    """

    def __init__(self, scripts: Sequence[Sequence[Trigger]]) -> None:
        self._events = events = [event for script in scripts for event in script]
        self._due_at = np.array([np.inf if event.at is None else event.at for event in events], dtype=float)
        self._next = self._due_at.min(initial=np.inf)
        self._fired = np.zeros(len(events), dtype=bool)
        self._dependents: dict[int, list[int]] = defaultdict(list)  # the events that wait for each event
        self._awaited: dict[int, dict[int, float]] = {}  # for each waiting event: when the others fire or end
        self.stopped_by: dict[int, list[int]] = {}
        first = 0
        for script in scripts:
            named = {event.name: index for index, event in enumerate(script, first) if event.name}
            for index, event in enumerate(script, first):
                if event.follows:
                    awaited = [named[name] for name in split_names(event.since)] or [index - 1]
                    self._awaited[index] = dict.fromkeys(awaited, np.inf)
                    for other in awaited:
                        self._dependents[other].append(index)
                if stops := getattr(event, "stops", ""):
                    self.stopped_by[index] = [named[name] for name in split_names(stops)]
            first += len(script)

        self._watched = {}  # for each condition in use: the events that still wait for it, and their limits
        untimed = [(index, event) for index, event in enumerate(events) if event.at is None]
        for key in CONDITIONS:
            if found := {index: limit for index, e in untimed if (limit := getattr(e, key)) is not None}:
                self._watched[key] = np.array(list(found)), np.array(list(found.values()), dtype=float)
        self._not_before = np.array([np.inf if e.since else e.not_before for e in events], dtype=float)
        self._armed = np.array([not event.on_change for event in events], dtype=bool)
        self.unmet = np.array([e.at is None and bool(e.condition) for e in events], dtype=bool)
        self._approaching = np.zeros(len(events), dtype=bool)  # unmet, but coming nearer
        self._has_preconditions = self._not_before.any() or not self._armed.all()

    def due(self, t: float, measure: Callable[[Array], Spacing]) -> list[int]:
        """The events that fire now. Ask once a tick. `measure` takes the indices of events."""
        for key in tuple(self._watched):
            self._test(key, t, measure)
        if self._next > t + 1e-9:
            return []
        due: list[int] = np.flatnonzero(self._due_at <= t + 1e-9).tolist()
        self._due_at[due], self._fired[due] = np.inf, True
        self._next = self._due_at.min()
        for index in due:
            self._notify_dependents(index, "after", t)
        return due

    def completes(self, index: int, t: float) -> None:
        """Say when an event that has fired is completed. An earlier time may follow, if it is cut short."""
        self._notify_dependents(index, "after_end", t)

    def coming(self) -> Array:
        """For each event, whether it has a time to fire, or its condition is coming nearer."""
        return np.isfinite(self._due_at) | self._approaching

    def pending(self, events: slice) -> bool:
        """Whether one of these events has a time to fire, and has not fired yet."""
        return bool(self._due_at[events].min() < np.inf)

    def _notify_dependents(self, index: int, key: str, t: float) -> None:
        for dependent in self._dependents.get(index, ()):
            event, awaited = self._events[dependent], self._awaited[dependent]
            if (event.after_end is not None) != (key == "after_end") or self._fired[dependent]:
                continue
            awaited[index] = min(awaited[index], t)
            ready = max(max(awaited.values()) + (getattr(event, key) or 0.0), event.not_before)
            if event.condition:
                self._not_before[dependent] = ready
            else:
                self._schedule(dependent, ready)

    def _schedule(self, index: int, t: float) -> None:
        self._due_at[index] = min(self._due_at[index], t)
        self._next = min(self._next, t)

    def _test(self, key: str, t: float, measure: Callable[[Array], Spacing]) -> None:
        events, limits = self._watched[key]
        met, approach = _condition(key, measure(events), limits)
        if self._has_preconditions:
            tested = self._not_before[events] <= t + 1e-9
            self._armed[events] |= tested & ~met
            met &= tested & self._armed[events]
        self._approaching[events] = (approach > SPEED_TOLERANCE) & ~met
        if np.count_nonzero(met):
            self.unmet[events[met]] = False
            for index in events[met]:
                self._schedule(index, t + self._events[index].delay)
            self._watched[key] = events[~met], limits[~met]
            if met.all():
                del self._watched[key]


class EgoScript:
    """The `ego.events` of a batch of scenarios."""

    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        self._events = [(row, event) for row, each in enumerate(scenarios) for event in each.ego.events]
        self._rows = np.array([row for row, _ in self._events], dtype=np.intp)
        self._triggers = Triggers([scenario.ego.events for scenario in scenarios])

    def due(self, t: float, lead: Lead, speed: Array) -> list[tuple[int, EgoEvent]]:
        """The events that fire now, each with its episode. Ask once a tick, with the true lead."""

        def measure(events: Array) -> Spacing:
            rows = self._rows[events]
            return Spacing(
                np.where(lead.present, lead.clearance, np.inf)[rows], speed[rows], -lead.v_rel[rows]
            )

        due = self._triggers.due(t, measure)
        for index in due:
            _, event = self._events[index]
            self._triggers.completes(index, t if event.pedal is None else t + event.over)
        return [self._events[index] for index in due]
