"""Families of scenarios. Each turns a point of the unit cube into one scenario."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import SimpleNamespace

from ...config import MAX_SPEED, Params
from ...scenario.model import BODY_SIZES, Actor, Ego, Event, Road, Scenario, Segment
from ...signals import GAP_OFFSET, LANE_WIDTH, Array

DURATION = 25.0  # s
TOP_SPEED = 36.0  # m/s: 130 km/h
START = 3.0  # s of steady driving before anything happens
MAX_SIDEWAYS, MIN_RADIUS = 3.0, 60.0  # m/s² in a bend at the set speed; m
TOWN_RADIUS = 18.0  # m
_CROSSERS = {"pedestrian": 2.0, "bicycle": 6.0, "car": 9.0}  # at up to these m/s
_BODIES = ("motorcycle", "car", "van", "truck")  # by size, so that near values mean like bodies

# `pace` is a share of the top speed, and `bend` of the sharpest curve; it begins `bend_at` seconds ahead.
_SHARED = {"pace": (0.1, 1.0), "bend": (-1.0, 1.0), "bend_at": (0.5, 8.0), "grade": (-0.04, 0.04)}
_TARGET = {"body": (0.0, 3.99), "offset": (-0.6, 0.6)}

Values = SimpleNamespace  # a family's ranges, `speed`, `set_speed` and `following`, the desired clearance


@dataclass(frozen=True)
class Family:
    name: str
    vehicles: Callable[[Values], tuple[Actor, ...]]
    own_ranges: Mapping[str, tuple[float, float]]
    in_town: bool = False  # its bend is as tight as the lead's speed allows, and the set speed is far higher

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {**_SHARED, **self.own_ranges}

    def scenario(self, point: Array, params: Params) -> Scenario:
        """A set speed in `params` is the top speed of the search."""
        spans = zip(self.ranges.items(), point.tolist(), strict=True)
        x = Values(**{name: round(low + u * (high - low), 3) for (name, (low, high)), u in spans})
        top = TOP_SPEED if params.v_set is None else params.v_set
        x.speed = round(x.pace * top, 2)
        x.following = params.d0 - GAP_OFFSET + params.headway * x.speed
        x.set_speed = round(min(x.speed + (10.0 if self.in_town else params.v_set_margin), top), 2)
        ego = Ego(x.speed, x.set_speed)
        vehicles = [
            replace(v, clearance=round(v.clearance, 2), speed=round(v.speed, 2)) for v in self.vehicles(x)
        ]
        road = _road(x, x.speed, TOWN_RADIUS) if self.in_town else _road(x, x.set_speed, MIN_RADIUS)
        return Scenario(self.name, DURATION, road, ego, tuple(vehicles))


def _road(x: Values, speed: float, min_radius: float) -> Road:
    sharpest = max(min_radius, speed**2 / MAX_SIDEWAYS)
    radius = round(sharpest / (x.bend or 1e-3))
    bend = Segment(None, round(2.5 * sharpest), radius, x.grade)  # never so long that the road meets itself
    return Road(True, (Segment(round(1 + x.bend_at * x.speed)), bend))


def _target(x: Values, clearance: float, speed: float, *events: Event, lane: int = 0) -> Actor:
    return Actor(clearance, speed, _BODIES[int(x.body)], lane, x.offset, events=events)


def _lead_brakes(x: Values) -> tuple[Actor, ...]:
    brake = Event(x.at, speed=round(x.speed * max(x.keeps, 0.0), 2), rate=x.rate)
    return (_target(x, x.following * x.spacing, x.speed, brake),)


def _cut_in(x: Values) -> tuple[Actor, ...]:
    speed = x.speed * x.keeps
    move = Event(START, lane=0, over=x.over)
    brake = Event(after=x.brakes_after, speed=round(max(speed - x.slows_by, 0.0), 2), rate=x.rate)
    # `room` and `ttc` are what an ego that holds its speed has left as the other is halfway over.
    clearance = x.room + (x.speed - speed) * (START + x.over / 2 + x.ttc)
    return (_target(x, clearance, speed, move, brake, lane=1 if x.side > 0 else -1),)


def _cut_out(x: Values) -> tuple[Actor, ...]:
    lead_body = _BODIES[int(x.lead_body)]
    leave = Event(START, lane=1 if x.side > 0 else -1, over=x.over)
    lead = Actor(x.following * x.spacing, x.speed, lead_body, events=(leave,))
    # The lead is out of the way before it reaches what it was hiding.
    ahead = lead.clearance + BODY_SIZES[lead_body][0] + x.speed * (START + 0.8 * x.over + x.spare)
    return lead, _target(x, ahead, 0.0)


def _stopped(x: Values) -> tuple[Actor, ...]:
    return (_target(x, 5 + x.speed * x.ahead, 0.0),)


def _motorcycle(x: Values) -> tuple[Actor, ...]:
    brake = Event(x.at, speed=0.0, rate=x.rate)
    rider = Actor(x.following * x.spacing, x.speed, "motorcycle", offset=x.offset, events=(brake,))
    # A truck ahead of it, which stops no sooner, gives the radar something larger to look at.
    return rider, Actor(
        rider.clearance + BODY_SIZES["motorcycle"][0] + x.truck, x.speed, "truck", events=(brake,)
    )


def _stop_and_go(x: Values) -> tuple[Actor, ...]:
    stop = Event(1.0, speed=0.0, rate=x.rate)
    go = Event(after=round(x.speed / x.rate + x.waits, 2), speed=x.speed, rate=x.pulls_away)
    stop_again = Event(after=x.goes_for, speed=0.0, rate=x.rate_again)
    return (_target(x, x.following, x.speed, stop, go, stop_again),)


def _masked(x: Values) -> tuple[Actor, ...]:
    """The rider passes beside the car."""
    car = Actor(6 + x.following * x.spacing, x.speed, events=(Event(x.at, speed=0.0, rate=x.rate),))
    away = Event(
        round(max(x.at - x.earlier, 0.0), 2), speed=round(min(x.speed + x.faster, MAX_SPEED), 2), rate=3.0
    )
    edge = x.edge if x.side > 0 else -x.edge
    return Actor(car.clearance * x.between, x.speed, "motorcycle", offset=edge, events=(away,)), car


def _over_the_line(x: Values) -> tuple[Actor, ...]:
    """Parked or slow. From about 0.67 m over the line it is in our way."""
    lane, body, speed = 1 if x.side > 0 else -1, _BODIES[int(x.body)], x.speed * max(x.keeps, 0.0)
    inwards = (LANE_WIDTH - BODY_SIZES[body][1]) / 2 + x.over_line
    return (Actor(10 + (x.speed - speed) * x.ahead, speed, body, lane, round(-lane * inwards, 2)),)


def _crossing(x: Values) -> tuple[Actor, ...]:
    """It reaches our lane `ahead` seconds before an ego that holds its speed, and may stop there."""
    body, side = list(_CROSSERS)[int(x.body)], 1.0 if x.side > 0 else -1.0
    pace, start = round(_CROSSERS[body] * x.hurry, 2), 3.0 + BODY_SIZES[body][0] / 2
    cross = Event(START, offset=-side * x.gets_to, lateral_speed=pace, shape="linear")
    clearance = 3 + x.speed * (START + (3.0 - LANE_WIDTH / 2) / pace + x.ahead)
    return (Actor(clearance, 0.0, body, offset=side * start, heading=-90 * side, events=(cross,)),)


def _fast_cut_in(x: Values) -> tuple[Actor, ...]:
    speed = min(x.speed + x.faster, MAX_SPEED)
    move = Event(START, lane=0, over=x.over)
    brake = Event(after=x.brakes_after, speed=round(max(speed - x.slows_by, 0.0), 2), rate=x.rate)
    # It is past an ego that has sped up to its set speed, or it would just drive into our side.
    clearance = x.room - (speed - x.set_speed) * (START + x.over / 4)
    return (_target(x, clearance, speed, move, brake, lane=1 if x.side > 0 else -1),)


_BRAKING = {"spacing": (0.6, 2.5), "at": (START, 10.0), "rate": (1.0, 9.0)}
_LANE_CHANGE = {"side": (-1.0, 1.0), "over": (1.5, 5.0)}

FAMILIES = (
    Family("lead-brakes", _lead_brakes, _TARGET | _BRAKING | {"keeps": (-0.3, 0.7)}),
    Family(
        "cut-in",
        _cut_in,
        _TARGET
        | _LANE_CHANGE
        | {"keeps": (0.3, 1.0), "room": (1.0, 20.0), "ttc": (0.0, 3.0)}
        | {"brakes_after": (0.0, 6.0), "slows_by": (0.0, 20.0), "rate": (1.0, 8.0)},
    ),
    Family(
        "cut-out",
        _cut_out,
        _TARGET | _LANE_CHANGE | {"lead_body": (1.0, 3.99), "spacing": (0.8, 2.0), "spare": (0.0, 3.0)},
    ),
    Family("stopped-in-bend", _stopped, _TARGET | {"ahead": (3.0, 9.0)}),
    Family("motorcycle", _motorcycle, _BRAKING | {"offset": (-1.3, 1.3), "truck": (2.0, 60.0)}),
    Family(
        "stop-and-go",
        _stop_and_go,
        _TARGET
        | {"pace": (0.1, 0.45), "rate": (2.0, 6.0), "waits": (0.0, 5.0), "pulls_away": (0.5, 4.0)}
        | {"goes_for": (0.5, 7.0), "rate_again": (1.0, 9.0)},
    ),
    Family(
        "queue-in-bend",
        _lead_brakes,
        _TARGET | _BRAKING | {"pace": (0.12, 0.4), "rate": (1.0, 5.0), "keeps": (-0.6, 0.4)},
        in_town=True,
    ),
    Family(
        "masked",
        _masked,
        _BRAKING
        | {
            "side": (-1.0, 1.0),
            "edge": (1.35, 1.9),
            "between": (0.3, 0.7),
            "faster": (1.0, 8.0),
            "earlier": (0.0, 2.0),
        },
    ),
    Family(
        "over-the-line",
        _over_the_line,
        {
            "body": (0.0, 3.99),
            "side": (-1.0, 1.0),
            "over_line": (0.0, 1.5),
            "keeps": (-0.4, 0.8),
            "ahead": (4.0, 9.0),
        },
    ),
    Family(
        "crossing",
        _crossing,
        {
            "pace": (0.1, 0.55),
            "body": (0.0, 2.99),
            "side": (-1.0, 1.0),
            "hurry": (0.4, 1.0),
            "gets_to": (-1.0, 6.0),
            "ahead": (1.0, 5.0),
        },
    ),
    Family(
        "fast-cut-in",
        _fast_cut_in,
        _TARGET
        | _LANE_CHANGE
        | {"faster": (0.5, 8.0), "room": (1.0, 10.0)}
        | {"brakes_after": (1.0, 8.0), "slows_by": (0.0, 20.0), "rate": (1.0, 8.0)},
    ),
)
