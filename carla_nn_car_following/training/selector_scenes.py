"""Random scenes that teach the selector net which objects are obstacles. No suite uses them."""

from collections.abc import Iterator
from dataclasses import replace

from ..perception.cues import CORRIDOR
from ..scenario.model import BODY_SIZES, Actor, Ego, Event, Overhead, Road, Scenario, Segment
from ..scenario.randomised import Rng, TrafficPattern, random_side
from ..signals import LANE_WIDTH

_DURATION = 16.0  # s
HARMLESS = "harmless"  # the tag of a scene in which nothing needs braking for
_MAX_VEHICLES = 9
_VEHICLES = ("car",) * 8 + ("van",) * 2 + ("truck",) * 2 + ("motorcycle",) * 3 + ("bus",)
_OVERHEAD = ("bridge", "sign", "sign")
_SMALL = ("pedestrian", "bicycle", "obstacle")


def selector_scene(rng: Rng) -> Scenario:
    pattern = TRAFFIC_PATTERNS[rng.integers(len(TRAFFIC_PATTERNS))]
    speed = rng.uniform(3.0, 15.0) if rng.random() < 0.25 else rng.uniform(12.0, 39.0)
    speed = rng.uniform(*_EGO_SPEEDS[pattern]) if pattern in _EGO_SPEEDS else speed
    vehicles = [*pattern(rng, speed)]
    for side in (1, -1):
        if not any(each.lane == side or any(e.lane == side for e in each.events) for each in vehicles):
            vehicles += _neighbours(rng, speed, side, close=pattern is nothing)
    vehicles = [_maybe_low(rng, each) for each in vehicles][:_MAX_VEHICLES]
    ego, tags = Ego(speed, speed + rng.uniform(0, 3)), (HARMLESS,) if pattern is nothing else ()
    return Scenario(pattern.__name__, _DURATION, _road(rng, speed), ego, tuple(vehicles), tags=tags)


def _road(rng: Rng, speed: float) -> Road:
    length, steepest = speed * _DURATION + 240, rng.choice([0.0, 0.02, 0.05, 0.07])
    tightest, winding = max(speed**2 / 2.8, 20.0), rng.choice([0.0, 0.5, 0.5, 0.8])
    segments: list[Segment] = []
    while sum(segment.length for segment in segments) < length:
        piece, grade = rng.uniform(70, 350), rng.uniform(-steepest, steepest)
        radius = random_side(rng) * tightest * 6 ** rng.random()
        bend = Segment(arc=min(piece, abs(radius) * 1.6), radius=radius, grade=grade)
        segments.append(bend if rng.random() < winding else Segment(piece, grade=grade))
    overhead = [
        Overhead(rng.uniform(80, length - 150), _one_of(rng, _OVERHEAD), rng.uniform(4.2, 6.2))
        for _ in range(rng.poisson(speed / 18))
    ]
    return Road(bool(rng.random() < 0.6), tuple(segments), tuple(overhead[:4]))


def _one_of(rng: Rng, names: tuple[str, ...]) -> str:
    return names[rng.integers(len(names))]


def _maybe_low(rng: Rng, actor: Actor) -> Actor:
    low = actor.type in ("car", "motorcycle", *_SMALL) and rng.random() < 0.15
    return replace(actor, height=rng.uniform(0.8, 1.4)) if low else actor


def _offset_for(kind: str, side: int, near_edge: float) -> float:
    """The offset in the next lane that puts a body's near edge `near_edge` m from the middle of our lane."""
    return side * (near_edge + BODY_SIZES[kind][1] / 2 - LANE_WIDTH)


def _neighbours(rng: Rng, speed: float, side: int, close: bool) -> Iterator[Actor]:
    """Parked, moving or oncoming vehicles in the next lane. If `close`, they may cross the lane line."""
    pace = speed * rng.choice([0, 0, rng.uniform(0.3, 0.9), rng.uniform(0.85, 1.2), -rng.uniform(0.5, 1.1)])
    passed = max(speed - pace, 0.0) * _DURATION
    clearance, nearest = rng.uniform(-10, 30 + passed / 2), CORRIDOR + 0.2 if close else 1.85
    spacing = rng.choice([3.0, 15.0, 20 + passed / 4])
    for _ in range(rng.integers(5)):
        kind = _one_of(rng, _VEHICLES + (_SMALL if 0 <= pace < 6 else ()))
        offset = rng.uniform(-0.45, 0.45)
        if rng.random() < 0.2:
            offset = _offset_for(kind, side, rng.uniform(nearest, 2.2))
        events: tuple[Event, ...] = ()
        if pace > 3 and rng.random() < 0.4:  # it drifts towards us, and then back
            towards = _offset_for(kind, side, rng.uniform(nearest, 2.4))
            events = (
                Event(rng.uniform(0, _DURATION - 4), offset=towards, over=rng.uniform(2, 5)),
                Event(after_end=rng.uniform(0, 4), offset=offset, over=rng.uniform(2, 4)),
            )
        elif pace > 3 and rng.random() < 0.2:
            events = (Event(rng.uniform(0, _DURATION / 2), speed=0.0, rate=rng.uniform(2, 6)),)
        yield Actor(clearance, pace, kind, side, offset, events=events)
        clearance += BODY_SIZES[kind][0] + spacing * rng.uniform(0.5, 1.5)


def nothing(rng: Rng, speed: float) -> Iterator[Actor]:
    """A free road, or a lead that is faster than we are."""
    if rng.random() < 0.3:
        yield Actor(rng.uniform(1, 3) * speed + 5, speed + 3, _one_of(rng, _VEHICLES))


def stopped(rng: Rng, speed: float) -> Iterator[Actor]:
    """A stopped object in our path: alone, or at the end of a jam in all lanes."""
    clearance = speed * rng.uniform(5, 10) if rng.random() < 0.8 else speed**2 / 12 + rng.uniform(2, 40)
    kind = _one_of(rng, _VEHICLES + _SMALL)
    reach = CORRIDOR + BODY_SIZES[kind][1] / 2 - 0.1
    aside = rng.uniform(0, 0.5) if rng.random() < 0.5 else reach * rng.random() ** 0.5
    offset = random_side(rng) * aside
    yield Actor(clearance, 0.0 if rng.random() < 0.8 else rng.uniform(0, 2), kind, 0, offset)
    if rng.random() < 0.2 and abs(offset) < 0.5:
        for side in (1, -1):
            yield Actor(clearance + rng.normal(0, 3), 0.0, _one_of(rng, _VEHICLES), side, rng.normal(0, 0.2))


def queue(rng: Rng, speed: float) -> Iterator[Actor]:
    """We slowly approach stationary objects that are in our path or just beside it."""
    clearance = rng.uniform(3, 10) + speed * rng.uniform(1, 4)
    for _ in range(3):
        kind = _one_of(rng, _VEHICLES + _SMALL)
        edge = rng.uniform(-BODY_SIZES[kind][1] / 2, 2.0)
        yield Actor(clearance, 0.0, kind, 0, random_side(rng) * (edge + BODY_SIZES[kind][1] / 2))
        clearance += BODY_SIZES[kind][0] + rng.uniform(1, 12)


def following(rng: Rng, speed: float) -> Iterator[Actor]:
    kind, pace = _one_of(rng, _VEHICLES), speed * rng.uniform(0.4, 1.1)
    slows = Event(
        rng.uniform(0, _DURATION), speed=pace * rng.choice([0, 0, 0.5, 1.3]), rate=rng.uniform(1, 7)
    )
    offset = rng.uniform(-1.4, 1.4) if kind == "motorcycle" else rng.normal(0, 0.35)
    clearance = 3 + speed * rng.uniform(0.7, 2) + max(speed - pace, 0) * rng.uniform(1, 8)
    yield Actor(clearance, pace, kind, 0, offset, events=(slows,))
    for side in (1, -1):  # vehicles beside it that move in the same way
        if rng.random() < 0.35:
            beside, lean = _one_of(rng, _VEHICLES), rng.uniform(-0.4, 0.4)
            level = clearance + rng.normal(0, 1) * rng.choice([1, 10])
            yield Actor(level, pace, beside, side, lean, events=(slows,))


def passing(rng: Rng, speed: float) -> Iterator[Actor]:
    """A slower vehicle comes up to the line or a little over it, and stays there."""
    kind, side, closing = _one_of(rng, _VEHICLES), random_side(rng), min(rng.uniform(1, 10), speed / 2)
    at, offset = rng.uniform(1, 7), _offset_for(kind, side, rng.uniform(CORRIDOR + 0.15, 2.1))
    leans = Event(at, offset=offset, over=rng.uniform(2, 5))
    yield Actor(closing * at + rng.uniform(15, 70), speed - closing, kind, side, events=(leans,))
    if rng.random() < 0.5:
        yield Actor(speed * rng.uniform(1.2, 2.5) + 3, speed, "car", 0, -side * rng.uniform(0, 0.4))


def jam(rng: Rng, speed: float) -> Iterator[Actor]:
    """Far ahead, traffic brakes to a stop."""
    pace, rate = rng.uniform(0.4, 1.2) * speed, rng.uniform(2, 7)
    stops = (Event(rng.uniform(0.5, 3), speed=0.0, rate=rate),)
    clearance = rng.uniform(1, 5) * speed + 5
    yield Actor(clearance, pace, _one_of(rng, _VEHICLES), 0, rng.normal(0, 0.35), events=stops)
    if rng.random() < 0.5:
        side = random_side(rng)
        yield Actor(clearance + rng.normal(0, 6), pace, _one_of(rng, _VEHICLES), side, events=stops)


def cut_in(rng: Rng, speed: float) -> Iterator[Actor]:
    side, at = random_side(rng), rng.uniform(1.5, 8)
    closing = rng.choice([rng.uniform(-5, 4), rng.uniform(0, 10), rng.uniform(3, 36)])
    closing = min(closing, speed - rng.uniform(1.8, 4))
    over = rng.uniform(1.5, 5) if rng.random() < 0.65 else rng.uniform(5, 12)
    move = Event(at, lane=0, offset=rng.normal(0, 0.3), over=over)
    if rng.random() < 0.5:
        move = replace(move, ease_in=rng.uniform(0.05, 0.5), ease_out=0.3)
    clearance = 2 + rng.exponential(10) + max(closing, 0) * rng.uniform(0.3, 4) + closing * (at + over / 4)
    kind, yaws = _one_of(rng, _VEHICLES), bool(rng.random() < 0.6)
    yield Actor(clearance, speed - closing, kind, side, rng.uniform(-0.4, 0.4), yaws=yaws, events=(move,))
    if rng.random() < 0.3:
        yield Actor(speed * rng.uniform(2, 4) + 25, speed, _one_of(rng, _VEHICLES))


def drifting(rng: Rng, speed: float) -> Iterator[Actor]:
    """A vehicle drifts over so slowly that it reaches our path at about the time when we pass it."""
    kind, side, pace = _one_of(rng, _VEHICLES), random_side(rng), rng.uniform(0.1, 0.8)
    closing = min(1.5 + rng.exponential(6.0), speed - 2.2)
    level_at, start = rng.uniform(5, 12), rng.uniform(2.2, 2.8)
    edge = min(start, CORRIDOR + pace * level_at)
    at = max(level_at - (edge - CORRIDOR) / pace, 0.0)
    move = Event(at, lane=0, offset=0.0, lateral_speed=pace, shape="linear")
    clearance, offset = closing * (level_at + rng.uniform(-3, 2)), _offset_for(kind, side, edge)
    yield Actor(clearance, speed - closing, kind, side, offset, yaws=False, events=(move,))


def cut_out(rng: Rng, speed: float) -> Iterator[Actor]:
    at, over, clearance = rng.uniform(2, 7), rng.uniform(1.5, 6), 3 + speed * rng.uniform(1, 2.5)
    leaves = Event(at, lane=random_side(rng), over=over)
    lead = Actor(clearance, speed, _one_of(rng, _VEHICLES), 0, rng.normal(0, 0.3), events=(leaves,))
    yield lead if rng.random() < 0.6 else replace(lead, speed=speed * rng.uniform(0.6, 1))
    if rng.random() < 0.7:
        slower = speed * rng.choice([0, 0, rng.uniform(0, 0.8)])
        ahead = 14 + (speed - slower) * (at + over * 0.6 + rng.uniform(0, 3))
        yield Actor(clearance + ahead, slower, _one_of(rng, _VEHICLES), 0, rng.normal(0, 0.3))


def crossing(rng: Rng, speed: float) -> Iterator[Actor]:
    """A road user crosses our lane early or just in front of us, stops in it, or waits at the side."""
    for after in (0.0, 4.0, 8.0):
        kind, side = _one_of(rng, ("pedestrian", "pedestrian", "bicycle", "car", "car")), random_side(rng)
        pace = rng.uniform(*{"pedestrian": (0.8, 2.5), "bicycle": (2, 6), "car": (2, 9)}[kind])
        start, at = rng.uniform(0.5, 6), after + rng.uniform(0.5, 3)
        arrival = max(at + (LANE_WIDTH + start) / pace + rng.uniform(-0.5, 5.5), 2.5)
        goal = (0, rng.uniform(-2.5, 2.5)) if rng.random() < 0.2 else (-side, -side * 5.0)
        shape, heading = _one_of(rng, ("linear", "linear", "eased")), 90.0 if rng.random() < 0.75 else 0.0
        move = Event(at, lane=goal[0], offset=goal[1], lateral_speed=pace, shape=shape)
        events = (move,) if rng.random() < 0.7 else ()
        clearance = speed * arrival
        yield Actor(clearance, 0.0, kind, side, side * start, yaws=False, events=events, heading=heading)


# A pattern that is listed more often is drawn more often.
TRAFFIC_PATTERNS: tuple[TrafficPattern, ...] = (
    *[nothing] * 5,
    *[stopped] * 6,
    *[cut_in] * 6,
    *[drifting] * 2,
    *[following] * 2,
    *[jam] * 2,
    *[cut_out] * 2,
    *[passing] * 3,
    *[crossing] * 3,
    *[queue] * 3,
)
_EGO_SPEEDS: dict[TrafficPattern, tuple[float, float]] = {crossing: (5.0, 22.0), queue: (0.5, 9.0)}  # m/s
