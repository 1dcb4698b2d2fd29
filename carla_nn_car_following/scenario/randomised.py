"""Short random scenarios to train on. No suite draws from here."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..signals import LANE_WIDTH
from .model import BODY_SIZES, Actor, Ego, Event, Road, Scenario, Segment

DURATION = 25.0  # s
TOP_SPEED = 42.0  # m/s
_TYPES, _TYPE_SHARES = ("car", "van", "truck", "motorcycle"), (0.58, 0.14, 0.14, 0.14)

Rng = np.random.Generator
Story = Callable[[Rng, float], tuple[Actor, ...]]  # the vehicles, for the ego's speed


def random_scenario(rng: Rng) -> Scenario:
    story = _STORIES[rng.integers(len(_STORIES))]
    speed = 0.0 if story is _pull_away else rng.uniform(0.0, TOP_SPEED)
    set_speed = min(max(speed, 8.0) + rng.uniform(1.0, 12.0), TOP_SPEED + 3)
    vehicles = story(rng, speed)
    if rng.random() < 0.4:
        vehicles += (
            _vehicle(rng, rng.uniform(10, 150), speed * rng.uniform(0, 1), lane=int(rng.choice([-1, 1]))),
        )
    return Scenario(
        _name(story),
        DURATION,
        random_road(rng, set_speed, set_speed * DURATION),
        Ego(speed, set_speed),
        vehicles,
    )


def training_scenario(rng: Rng) -> Scenario:
    """One in four is of a kind that owners of real ACCs complain of."""
    if rng.random() < 0.75:
        return random_scenario(rng)
    story = _COMPLAINTS[rng.integers(len(_COMPLAINTS))]
    speed = rng.uniform(2.0, 12.0) if story in (_round_the_bend, _creeping_queue) else rng.uniform(8.0, 36.0)
    set_speed = speed + rng.uniform(0.0, 9.0)
    road = random_road(rng, set_speed, set_speed * DURATION)
    if story is _round_the_bend:
        radius = rng.choice([-1, 1]) * max(speed**2 / 2.8, rng.uniform(18, 50))
        road = Road(road.guard_rails, (Segment(rng.uniform(20, 70)), Segment(None, 3 * abs(radius), radius)))
    return Scenario(_name(story), DURATION, road, Ego(speed, set_speed), story(rng, speed))


def _name(story: Story) -> str:
    return story.__name__.strip("_").replace("_", "-")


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
    return (_vehicle(rng, 5 + (speed - lead_speed) ** 2 / 10 + 220 * rng.random() ** 2, lead_speed),)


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


def _round_the_bend(rng: Rng, speed: float) -> tuple[Actor, ...]:
    slow = Event(rng.uniform(5, 14), speed=speed * float(rng.random() < 0.4), rate=rng.uniform(1, 3))
    return (_vehicle(rng, 2 + _near_desired(rng, speed), speed, slow),)


def _creeping_queue(rng: Rng, speed: float) -> tuple[Actor, ...]:
    stop = Event(rng.uniform(0, 2), speed=0.0, rate=rng.uniform(1.5, 3))
    creep = Event(after_end=rng.uniform(2, 7), speed=rng.uniform(0.3, 1.5), rate=rng.uniform(0.3, 1))
    halt = Event(after_end=rng.uniform(0.5, 5), speed=0.0, rate=rng.uniform(0.3, 1.5))
    return (_vehicle(rng, 2 + _near_desired(rng, speed), speed, stop, creep, halt),)


def _masked(rng: Rng, speed: float) -> tuple[Actor, ...]:
    brake = Event(rng.uniform(0.5, 3), speed=0.0, rate=rng.uniform(2, 6))
    clearance, edge = 6 + _near_desired(rng, speed), rng.choice([-1, 1]) * rng.uniform(1.35, 1.7)
    rider = Actor(clearance * rng.uniform(0.3, 0.6), speed + rng.uniform(2, 7), "motorcycle", offset=edge)
    return rider, Actor(clearance, speed, events=(brake,))


def _over_the_line(rng: Rng, speed: float) -> tuple[Actor, ...]:
    """Parked, slower or oncoming, and clear of our side."""
    kind, lane = str(rng.choice(["van", "truck", "bus"])), int(rng.choice([-1, 1]))
    other = speed * rng.choice([0.0, rng.uniform(0.5, 0.9), -1.0])
    inwards = (LANE_WIDTH - BODY_SIZES[kind][1]) / 2 + rng.uniform(0.0, 0.25)
    return (Actor((speed - other) * rng.uniform(5, 12) + 20, other, kind, lane, -lane * inwards),)


def _crossing(rng: Rng, speed: float) -> tuple[Actor, ...]:
    kind, pace = (("pedestrian", 1.5), ("bicycle", 4.0), ("car", 6.0))[rng.integers(3)]
    side, pace = rng.choice([-1.0, 1.0]), pace * rng.uniform(0.7, 1.3)
    cross = Event(0.5, offset=-6 * side, lateral_speed=pace, shape="linear")
    clearance = speed * (6 / pace + rng.uniform(2, 6))
    return (Actor(clearance, 0.0, kind, offset=6 * side, heading=-90 * side, events=(cross,)),)


def _fast_cut_in(rng: Rng, speed: float) -> tuple[Actor, ...]:
    move = Event(rng.uniform(0.5, 2), lane=0, over=rng.uniform(2, 4))
    return (
        _vehicle(rng, rng.uniform(1, 6), speed + rng.uniform(1.5, 7), move, lane=int(rng.choice([-1, 1]))),
    )


_COMPLAINTS: tuple[Story, ...] = (
    _round_the_bend,
    _creeping_queue,
    _masked,
    _over_the_line,
    _crossing,
    _fast_cut_in,
)
_STORIES: tuple[Story, ...] = (
    *(_changing_speed, _changing_speed, _changing_speed, _stop_and_go, _stop_and_go, _pull_away, _pull_away),
    *(_approach, _approach, _cut_in, _cut_in, _cut_out, _no_lead),
)
