"""The other vehicles of a batch of scenarios, following their scripts in road coordinates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..signals import LANE_WIDTH, Array
from ..vehicle import EGO_LENGTH, EGO_WIDTH
from .model import Actor, Event, Scenario
from .road import lateral_position

_MAX_TURN = 0.5  # rad: a crawling car's lane change would otherwise set it across the road
_UNUSED = Actor(clearance=-1e7, speed=0.0)


def idm_braking(
    clearance: Array,
    speed: Array,
    closing: Array,
    time_gap: Array,
    at_rest: float,
    accel: float,
    decel: float,
) -> Array:
    """The interaction term of the Intelligent Driver Model (Treiber et al. 2000), in m/s²."""
    wanted = at_rest + np.maximum(speed * time_gap + speed * closing / (2 * (accel * decel) ** 0.5), 0.0)
    return accel * (wanted / np.maximum(clearance, 0.1)) ** 2


@dataclass
class Bodies:
    """Vehicles in road coordinates: (B, V) for traffic, (B, 1) for the ego."""

    s: Array  # of the middle
    d: Array
    turn: Array  # heading relative to the road's
    speed: Array  # along the road
    accel: Array
    size: Array  # (B, V, 3) length, width, height; zero in unused columns

    @property
    def half_length(self) -> Array:
        return self.size[..., 0] / 2

    @property
    def half_width(self) -> Array:
        return self.size[..., 1] / 2


class Traffic:
    """`bodies` holds where the scripts have put each vehicle; `step` moves them on by one tick."""

    def __init__(self, scenarios: Sequence[Scenario], dt: float) -> None:
        columns = max(1, *(len(scenario.vehicles) for scenario in scenarios))
        actors = [[*s.vehicles, *[_UNUSED] * (columns - len(s.vehicles))] for s in scenarios]

        def table(value: Callable[[Actor], object]) -> Array:
            return np.array([[value(actor) for actor in row] for row in actors], dtype=float)

        size = table(lambda actor: (0, 0, 0) if actor is _UNUSED else actor.size)
        s = table(lambda actor: actor.clearance) + (EGO_LENGTH + size[..., 0]) / 2
        d = table(lambda actor: lateral_position(actor.lane, actor.offset))
        speed = table(lambda actor: actor.speed)
        self.bodies = Bodies(s, d, np.zeros_like(s), speed, np.zeros_like(s), size)
        self.lateral_speed = np.zeros_like(s)
        self._dt, self._ticks = dt, 0
        self._actors = actors
        self._yaws = table(lambda actor: actor.yaws)
        self._target_speed, self._rate = speed.copy(), np.full_like(s, 2.0)
        self._lane, self._offset = table(lambda actor: actor.lane), table(lambda actor: actor.offset)
        self._moves = np.zeros((6, *s.shape))  # start time, duration, ease in, ease out, start d, distance
        self._moving = np.zeros(s.shape, dtype=bool)
        self._time_gap = table(lambda actor: actor.time_gap if actor.keeps_distance else 0.0)

        self._events = [
            (row, column, event)
            for row, each in enumerate(actors)
            for column, actor in enumerate(each)
            for event in actor.events
        ]
        self._event_actor = np.array(
            [row * columns + column for row, column, _ in self._events], dtype=np.intp
        )
        self._due_at = np.array([np.inf if e.at is None else e.at for *_, e in self._events], dtype=float)
        self._due_below = np.array(
            [-np.inf if e.when_clearance_below is None else e.when_clearance_below for *_, e in self._events],
            dtype=float,
        )
        self._load_profiles()

    def step(self, ego: Bodies) -> None:
        bodies, dt, t = self.bodies, self._dt, self._ticks * self._dt
        self._fire_events(t, ego)
        self._ticks += 1

        change = np.minimum(np.maximum(self._target_speed - bodies.speed, -self._rate * dt), self._rate * dt)
        if self._time_gap.any():
            change = np.minimum(change, np.maximum(self._following_accel(ego) * dt, -bodies.speed))
        speed = bodies.speed + change
        if len(self._replaying):
            speed.flat[self._replaying] = self._recorded[np.minimum(self._first + self._ticks, self._last)]
        bodies.s = bodies.s + (bodies.speed + speed) * (dt / 2)
        bodies.accel, bodies.speed = (speed - bodies.speed) / dt, speed
        if self._moving.any():
            self._move_sideways(t + dt)

    def _load_profiles(self) -> None:
        """All recordings end to end, with a sample for each tick."""
        profiles = [actor.profile for row in self._actors for actor in row]
        self._replaying = np.flatnonzero([profile is not None for profile in profiles])
        sampled = [np.interp(np.arange(0, p.t[-1] + self._dt, self._dt), p.t, p.speed) for p in profiles if p]
        bounds = np.cumsum([0, *map(len, sampled)])
        self._recorded, self._first, self._last = np.concatenate([[], *sampled]), bounds[:-1], bounds[1:] - 1

    def _fire_events(self, t: float, ego: Bodies) -> None:
        clearance = self.bodies.s - self.bodies.half_length - (ego.s + EGO_LENGTH / 2)
        due = (self._due_at <= t + 1e-9) | (clearance.take(self._event_actor) < self._due_below)
        for index in np.flatnonzero(due):
            self._due_at[index], self._due_below[index] = np.inf, -np.inf
            self._start(*self._events[index], t)
            if index + 1 < len(self._events) and (wait := self._events[index + 1][2].after) is not None:
                self._due_at[index + 1] = t + wait

    def _start(self, row: int, column: int, event: Event, t: float) -> None:
        at = row, column
        if event.speed is not None:
            self._target_speed[at], self._rate[at] = event.speed, event.rate
        if event.lane is not None:
            self._lane[at] = event.lane
        if event.offset is not None:
            self._offset[at] = event.offset
        if event.lane is not None or event.offset is not None:
            start = self.bodies.d[at]
            distance = self._lane[at] * LANE_WIDTH + self._offset[at] - start
            self._moves[:, row, column] = t, event.over, event.ease_in, event.ease_out, start, distance
            self._moving[at] = True

    def _move_sideways(self, t: float) -> None:
        """Sideways speed rises evenly, holds, and falls evenly."""
        bodies, moving = self.bodies, self._moving.copy()
        began, over, ease_in, ease_out, start, distance = self._moves[:, moving]
        progress = np.minimum((t - began) / over, 1.0)
        rising, falling = np.minimum(progress, ease_in), np.maximum(progress - (1 - ease_out), 0.0)
        covered = progress - rising + rising**2 / (2 * ease_in + 1e-12) - falling**2 / (2 * ease_out + 1e-12)
        d = bodies.d.copy()
        d[moving] = start + distance * covered / (1 - (ease_in + ease_out) / 2)
        self._moving[moving] = t - self._dt < began + over  # one tick longer, to bring the speed back to zero
        self.lateral_speed = (d - bodies.d) / self._dt
        forward = np.copysign(np.maximum(np.abs(bodies.speed), 0.1), bodies.speed)
        bodies.turn = np.clip(np.arctan(self.lateral_speed / forward), -_MAX_TURN, _MAX_TURN) * self._yaws
        bodies.d = d

    def _following_accel(self, ego: Bodies) -> Array:
        """The most that each vehicle may speed up, given the nearest one in its way, the ego included."""
        me = self.bodies
        rear = np.hstack([me.s - me.half_length, ego.s - EGO_LENGTH / 2])
        half_width = np.hstack([me.half_width, np.full_like(ego.s, EGO_WIDTH / 2)])
        apart = np.abs(np.hstack([me.d, ego.d])[:, None] - me.d[..., None])
        in_way = (apart < half_width[:, None] + LANE_WIDTH / 2) & (rear[:, None] > me.s[..., None])
        clearances = np.where(in_way, rear[:, None] - (me.s + me.half_length)[..., None], 1e9)
        ahead_speed = np.take_along_axis(np.hstack([me.speed, ego.speed]), clearances.argmin(axis=2), axis=1)
        braking = idm_braking(
            clearances.min(axis=2), me.speed, me.speed - ahead_speed, self._time_gap, 2.0, 2.0, 2.0
        )
        return np.where((self._time_gap > 0) & (me.speed >= 0), np.maximum(2.0 - braking, -8.0), np.inf)
