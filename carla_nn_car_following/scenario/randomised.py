"""Short random scenarios to train on. No suite draws from here."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .model import Actor, Ego, Event, Road, Scenario, Segment

DURATION = 25.0  # s
TOP_SPEED = 42.0  # m/s
_TYPES, _TYPE_SHARES = ("car", "van", "truck", "motorcycle"), (0.58, 0.14, 0.14, 0.14)

Rng = np.random.Generator


def random_scenario(rng: Rng) -> Scenario:
    story = _STORIES[rng.integers(len(_STORIES))]
    speed = 0.0 if story is _pull_away else rng.uniform(0.0, TOP_SPEED)
    set_speed = min(max(speed, 8.0) + rng.uniform(1.0, 12.0), TOP_SPEED + 3)
    vehicles = story(rng, speed)
    if rng.random() < 0.4:
        vehicles += (
            _vehicle(rng, rng.uniform(10, 150), speed * rng.uniform(0, 1), lane=int(rng.choice([-1, 1]))),
        )
    name = story.__name__.strip("_").replace("_", "-")
    return Scenario(
        name, DURATION, random_road(rng, set_speed, set_speed * DURATION), Ego(speed, set_speed), vehicles
    )


def random_road(rng: Rng, speed: float, length: float) -> Road:
    """Bends that take at most 3 m/s² sideways at `speed`, and grades that ease off as it rises."""
    tightest, steepest = max(60.0, speed**2 / 3), np.interp(speed, (15, 35), (0.06, 0.03))
    segments: list[Segment] = []
    while length > 0:
        piece, grade = rng.uniform(100, 400), rng.uniform(-steepest, steepest) * (rng.random() < 0.4)
        radius = rng.choice([-1, 1]) * tightest / rng.uniform(0.2, 1.0)
        is_bend = rng.random() < 0.5
        segments.append(
            Segment(None, min(piece, abs(radius) * 1.5), radius, grade)
            if is_bend
            else Segment(piece, grade=grade)
        )
        length -= segments[-1].length
    return Road(bool(rng.random() < 0.7), tuple(segments))


def _vehicle(rng: Rng, clearance: float, speed: float, *events: Event, lane: int = 0) -> Actor:
    kind = str(rng.choice(_TYPES, p=_TYPE_SHARES))
    return Actor(clearance, speed, kind, lane, offset=rng.uniform(-0.35, 0.35), events=events)


def _near_desired(rng: Rng, speed: float) -> float:
    return 1.0 + speed * rng.uniform(0.6, 2.2) + rng.uniform(0, 3)


def _changing_speed(rng: Rng, speed: float) -> tuple[Actor, ...]:
    events = [
        Event(at, speed=float(np.clip(speed + rng.normal(0, 6), 0, TOP_SPEED)), rate=rng.uniform(0.3, 3))
        for at in np.sort(rng.uniform(0, DURATION, 4))
    ]
    return (_vehicle(rng, _near_desired(rng, speed), max(speed + rng.normal(0, 1.5), 0.0), *events),)


def _stop_and_go(rng: Rng, speed: float) -> tuple[Actor, ...]:
    stop = Event(rng.uniform(0, 4), speed=0.0, rate=rng.uniform(1, 8))
    go = Event(rng.uniform(15, 30), speed=rng.uniform(2, 15), rate=rng.uniform(0.5, 3))
    return (_vehicle(rng, _near_desired(rng, speed), speed, stop, go),)


def _pull_away(rng: Rng, _: float) -> tuple[Actor, ...]:
    go = Event(rng.uniform(1, 15), speed=rng.uniform(1, 30), rate=rng.uniform(0.3, 4))
    return (_vehicle(rng, 0.4 + rng.exponential(3.0), 0.0, go),)


def _approach(rng: Rng, speed: float) -> tuple[Actor, ...]:
    lead_speed = speed * rng.uniform(0, 1) * (rng.random() < 0.5)
    return (_vehicle(rng, 5 + (speed - lead_speed) ** 2 / 10 + rng.uniform(0, 130), lead_speed),)


def _cut_in(rng: Rng, speed: float) -> tuple[Actor, ...]:
    other = max(speed + rng.uniform(-12, 8), 3.0)
    at, over = rng.uniform(0, 2), rng.uniform(1.5, 5)
    clearance = rng.uniform(4, 35) + max(speed + 4 - other, 0.0) * (at + over / 2)
    return (_vehicle(rng, clearance, other, Event(at, lane=0, over=over), lane=int(rng.choice([-1, 1]))),)


def _cut_out(rng: Rng, speed: float) -> tuple[Actor, ...]:
    speed, at = max(speed, 4.0), rng.uniform(1, 6)
    leave = Event(at, lane=int(rng.choice([-1, 1])), over=rng.uniform(1.5, 4))
    clearance, slower = _near_desired(rng, speed), speed * rng.uniform(0, 1)
    hidden = _vehicle(rng, clearance + 15 + (speed - slower) * (at + rng.uniform(3, 6)), slower)
    return _vehicle(rng, clearance, speed, leave), hidden


def _no_lead(_: Rng, __: float) -> tuple[Actor, ...]:
    return ()


_STORIES: tuple[Callable[[Rng, float], tuple[Actor, ...]], ...] = (
    *(_changing_speed, _changing_speed, _changing_speed, _stop_and_go, _stop_and_go, _pull_away, _pull_away),
    *(_approach, _approach, _cut_in, _cut_in, _cut_out, _no_lead),
)
