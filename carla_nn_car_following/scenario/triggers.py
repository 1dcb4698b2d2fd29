"""When events fire: one mechanism for the vehicles' scripts and for the person in the ego."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..signals import Array, Lead
from .model import CONDITIONS, EgoEvent, Scenario, Trigger, listed

__all__ = ["STEADY", "EgoScript", "Pairs", "Triggers"]

STEADY = 0.3  # m/s: a smaller difference of speed counts as none


class Pairs(Protocol):
    """For each of some events, by index, a follower and a leader."""

    def clearance(self, events: Array) -> Array:
        """From the follower's front to the leader's rear."""

    def lengths(self, events: Array) -> Array:
        """Of both together."""

    def across(self, events: Array) -> Array | float:
        """The distance across the road, for events that count it."""

    def speeds(self, events: Array) -> tuple[Array, Array]:
        """The follower's and the leader's."""


def _distance(pairs: Pairs, events: Array) -> Array:
    clearance = pairs.clearance(events)
    along = np.maximum(np.maximum(clearance, -clearance - pairs.lengths(events)), 0.0)
    return np.hypot(along, pairs.across(events))


def _within(pairs: Pairs, events: Array, reach: Array) -> Array:
    clearance = pairs.clearance(events)
    return (clearance >= 0) & (np.hypot(clearance, pairs.across(events)) < reach)


_TESTS: dict[str, Callable[[Pairs, Array, Array], Array]] = {
    "when_clearance_below": lambda pairs, events, limit: pairs.clearance(events) < limit,
    "when_distance_below": lambda pairs, events, limit: _distance(pairs, events) < limit,
    "when_distance_above": lambda pairs, events, limit: _distance(pairs, events) > limit,
    "when_time_gap_below": lambda pairs, events, limit: _within(
        pairs, events, limit * pairs.speeds(events)[0]
    ),
    "when_time_gap_above": lambda pairs, events, limit: (
        (pairs.clearance(events) >= 0) & ~_within(pairs, events, limit * pairs.speeds(events)[0])
    ),
    "when_ttc_below": lambda pairs, events, limit: _within(
        pairs, events, limit * np.subtract(*pairs.speeds(events))
    ),
}


class Triggers:
    """The events of a batch, a list for each scenario. An event's index counts through all the lists."""

    def __init__(self, scripts: Sequence[Sequence[Trigger]]) -> None:
        self._events = events = [event for script in scripts for event in script]
        self._due_at = np.array([np.inf if event.at is None else event.at for event in events], dtype=float)
        self._next = self._due_at.min(initial=np.inf)
        self._fired = np.zeros(len(events), dtype=bool)
        self._followers: dict[int, list[int]] = defaultdict(list)
        self._awaited: dict[int, dict[int, float]] = {}  # for each follower, when its events fire or end
        self.stopped_by: dict[int, list[int]] = {}
        first = 0
        for script in scripts:
            named = {event.name: index for index, event in enumerate(script, first) if event.name}
            for index, event in enumerate(script, first):
                if event.follows:
                    awaited = [named[name] for name in listed(event.since)] or [index - 1]
                    self._awaited[index] = dict.fromkeys(awaited, np.inf)
                    for other in awaited:
                        self._followers[other].append(index)
                if stops := getattr(event, "stops", ""):
                    self.stopped_by[index] = [named[name] for name in listed(stops)]
            first += len(script)

        self._watched = {}  # for each condition in use: the events that still wait for it, and their limits
        untimed = [(index, event) for index, event in enumerate(events) if event.at is None]
        for key in CONDITIONS:
            if found := {index: limit for index, e in untimed if (limit := getattr(e, key)) is not None}:
                self._watched[key] = np.array(list(found)), np.array(list(found.values()), dtype=float)
        self._not_before = np.array([np.inf if e.since else e.not_before for e in events], dtype=float)
        self._armed = np.array([not event.on_change for event in events], dtype=bool)
        self._guarded = self._not_before.any() or not self._armed.all()

    def due(self, t: float, pairs: Pairs) -> list[int]:
        """The events that fire now. Ask once a tick."""
        for key in tuple(self._watched):
            self._test(key, t, pairs)
        if self._next > t + 1e-9:
            return []
        due: list[int] = np.flatnonzero(self._due_at <= t + 1e-9).tolist()
        self._due_at[due], self._fired[due] = np.inf, True
        self._next = self._due_at.min()
        for index in due:
            self._set_off(index, "after", t)
        return due

    def completes(self, index: int, t: float) -> None:
        """Say when an event that has fired is completed. An earlier time may follow, if it is cut short."""
        self._set_off(index, "after_end", t)

    def coming(self, pairs: Pairs) -> Array:
        """For each event, whether it has a time to fire, or its condition is coming nearer."""
        coming = np.isfinite(self._due_at)
        for key, (events, _) in self._watched.items():
            closing = np.subtract(*pairs.speeds(events))
            if key.startswith("when_distance"):
                closing = closing * np.sign(pairs.clearance(events)) * (1 if key.endswith("below") else -1)
            elif key == "when_time_gap_above":
                closing = -closing
            elif key != "when_clearance_below":
                closing = closing * (pairs.clearance(events) > 0)
            coming[events] = closing > STEADY
        return coming

    def pending(self, events: slice) -> bool:
        """Whether one of these events has a time to fire, and has not fired yet."""
        return bool(self._due_at[events].min() < np.inf)

    def unmet(self) -> Array:
        """For each event, whether it still waits for its condition."""
        unmet = np.zeros(len(self._events), dtype=bool)
        for events, _ in self._watched.values():
            unmet[events] = True
        return unmet

    def _set_off(self, index: int, key: str, t: float) -> None:
        for follower in self._followers.get(index, ()):
            event, awaited = self._events[follower], self._awaited[follower]
            if (event.after_end is not None) != (key == "after_end") or self._fired[follower]:
                continue
            awaited[index] = min(awaited[index], t)
            ready = max(max(awaited.values()) + (getattr(event, key) or 0.0), event.not_before)
            if event.condition:
                self._not_before[follower] = ready
            else:
                self._schedule(follower, ready)

    def _schedule(self, index: int, t: float) -> None:
        self._due_at[index] = min(self._due_at[index], t)
        self._next = min(self._next, t)

    def _test(self, key: str, t: float, pairs: Pairs) -> None:
        events, limits = self._watched[key]
        met = _TESTS[key](pairs, events, limits)
        if self._guarded:
            tested = self._not_before[events] <= t + 1e-9
            self._armed[events] |= tested & ~met
            met &= tested & self._armed[events]
        if met.any():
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
        due = self._triggers.due(t, _EgoAndLead(self._rows, lead, speed))
        for index in due:
            _, event = self._events[index]
            self._triggers.completes(index, t if event.pedal is None else t + event.over)
        return [self._events[index] for index in due]


@dataclass
class _EgoAndLead:
    rows: Array
    lead: Lead
    speed: Array

    def clearance(self, events: Array) -> Array:
        return np.where(self.lead.present, self.lead.clearance, np.inf)[self.rows[events]]

    def lengths(self, events: Array) -> Array:
        return np.zeros(len(events))  # a lead is never behind

    def across(self, events: Array) -> float:
        return 0.0

    def speeds(self, events: Array) -> tuple[Array, Array]:
        rows = self.rows[events]
        return self.speed[rows], self.speed[rows] + self.lead.v_rel[rows]
