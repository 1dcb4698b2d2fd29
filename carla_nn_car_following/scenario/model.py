"""A scenario as data. The fields are the keys of a scenario file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field
from functools import partial
from typing import Any

from ..config import MAX_DURATION, MAX_SPEED
from ..signals import LANE_WIDTH, Array
from ..support.declared import declare
from ..support.errors import InputError
from .events import EGO, EgoEvent, Event, Trigger
from .limits import (
    MAX_DISTANCE,
    MAX_LANES,
    MAX_OFFSET,
    MAX_RATE,
    distance_field,
    length_field,
    time_field,
    velocity_field,
)

MIN_RADIUS = 15.0  # m
MAX_RADIUS = 1e6  # m
RAIL_MARGIN = 0.5  # m from the outer lanes to the rails

# No radar frames; empty frames; the same frame again; a turned radar; a set speed that is NaN.
FAULTS = ("blackout", "blind", "frozen", "misaligned", "lost_set_speed")

# Length, width and height in m. The car is CARLA's Audi A2.
BODY_SIZES = {
    "car": (3.705, 1.789, 1.549),
    "van": (5.9, 2.0, 2.6),
    "truck": (12.0, 2.5, 3.6),
    "motorcycle": (2.2, 0.8, 1.5),
    "bus": (12.0, 2.55, 3.2),
    "bicycle": (1.9, 0.5, 1.7),
    "pedestrian": (0.3, 0.5, 1.8),
    "obstacle": (1.0, 1.0, 1.0),
}
OVERHEAD_SIZES = {"bridge": (10.0, 30.0, 1.5), "sign": (0.3, 5.0, 2.0)}  # m along, across and up
_radius = partial(declare, unit="m", within=(-MAX_RADIUS, MAX_RADIUS))


@dataclass(frozen=True)
class Segment:
    straight: float | None = length_field(None, "length of a straight")
    arc: float | None = length_field(None, "length of a bend")
    radius: float | None = _radius(
        None, "radius of the bend, or at the end of a spiral. A positive radius turns left"
    )
    grade: float = declare(
        0.0,
        "the slope, as height divided by distance. A change of slope is smoothed over 60 m",
        "",
        (-0.2, 0.2),
    )
    spiral: float | None = length_field(None, "length of a bend whose curvature changes evenly")
    from_radius: float | None = _radius(None, "at a spiral's start; an end with no radius is straight")

    def __post_init__(self) -> None:
        radii = [radius for radius in (self.from_radius, self.radius) if radius is not None]
        if (
            [self.straight, self.arc, self.spiral].count(None) != 2
            or (self.straight is None) != bool(radii)
            or (self.spiral is None and self.from_radius is not None)
        ):
            raise InputError(
                "a segment is either {straight: LENGTH} or {arc: LENGTH, radius: RADIUS} "
                "or {spiral: LENGTH, from_radius: RADIUS, radius: RADIUS}."
            )
        for radius in radii:
            if abs(radius) < MIN_RADIUS:
                raise InputError(f"radius must be at least {MIN_RADIUS:g} m either way, not {radius:g}.")

    @property
    def length(self) -> float:
        return self.straight or self.arc or self.spiral or 0.0

    @property
    def curvatures(self) -> tuple[float, float]:
        """At its start and at its end, in 1/m."""
        first = self.from_radius if self.spiral else self.radius
        return 1 / first if first else 0.0, 1 / self.radius if self.radius else 0.0


@dataclass(frozen=True)
class Overhead:
    """Scenery above the road."""

    at: float = distance_field(MISSING, "distance along the road from the ego's start")
    type: str = declare(
        "bridge", "a bridge spans all lanes, and a sign spans the ego's lane", choices=("bridge", "sign")
    )
    height: float = declare(4.5, "height of its underside above the road", "m", (3.8, 20))


@dataclass(frozen=True)
class Road:
    guard_rails: bool = declare(False, "rails and poles on both sides")
    segments: tuple[Segment, ...] = ()
    overhead: tuple[Overhead, ...] = ()
    lane_width: float = declare(LANE_WIDTH, "width of every lane", "m", (2.2, 6))
    lanes_left: int = declare(1, "number of lanes to the left of the ego's lane", "", (0, MAX_LANES))
    lanes_right: int = declare(1, "number of lanes to the right of the ego's lane", "", (0, MAX_LANES))

    def lateral_position(self, lane: int, offset: float = 0.0) -> float:
        """In m to the left of the centre of the ego's lane, as are `edges` and `rails`."""
        return lane * self.lane_width + offset

    @property
    def edges(self) -> tuple[float, float]:
        """The outer borders of the outer lanes: left, right."""
        return (self.lanes_left + 0.5) * self.lane_width, -(self.lanes_right + 0.5) * self.lane_width

    @property
    def rails(self) -> tuple[float, float]:
        """Where the rails stand if there are any: left, right."""
        left, right = self.edges
        return left + RAIL_MARGIN, right - RAIL_MARGIN


def _check_first(events: tuple[Trigger, ...], whose: str) -> None:
    if events and any(each.follows and not each.since for each in events[0].walk()):
        raise InputError(f"{whose} first event cannot use 'after': there is none above it.")


@dataclass(frozen=True)
class Ego:
    speed: float = declare(16.67, "the ego's speed at the start", "m/s", (0, MAX_SPEED))
    set_speed: float | None = declare(
        None,
        "the ego's set speed. With auto, it is the speed at the start plus v_set_margin",
        "m/s",
        (0, MAX_SPEED),
    )
    events: tuple[EgoEvent, ...] = ()
    pivot: float = declare(
        0.0, "how far the ego's pivot is behind its centre. Only `between: pivots` uses it", "m", (-30, 30)
    )

    def __post_init__(self) -> None:
        _check_first(self.events, "the ego's")

    def top_speed(self, set_speed: float) -> float:
        """The highest speed that it aims for, if it starts with this set speed."""
        return max(self.speed, set_speed, *(event.set_speed or 0.0 for event in self.events))


@dataclass(frozen=True, eq=False)
class SpeedProfile:
    """A recorded speed to replay; it is linear between samples and held after the last."""

    t: Array
    speed: Array


@dataclass(frozen=True, eq=False)
class RealFollower:
    """The recorded car that drove where the ego drives. NaN where the recording has nothing."""

    name: str
    t: Array
    speed: Array
    clearance: Array


@dataclass(frozen=True)
class Actor:
    """A road user other than the ego."""

    clearance: float = declare(
        MISSING,
        "distance from the ego's front bumper to the vehicle's rear bumper",
        "m",
        (-1000, MAX_DISTANCE),
    )
    speed: float = velocity_field(MISSING, "speed at the start. An oncoming vehicle has a negative speed")
    type: str = declare("car", "the kind of road user", choices=tuple(BODY_SIZES))
    lane: int = declare(
        0,
        "the lane at the start. 0 is the ego's lane, and +1 is the lane to its left",
        "",
        (-MAX_LANES, MAX_LANES),
    )
    offset: float = declare(0.0, "distance to the left of the lane's centre", "m", (-MAX_OFFSET, MAX_OFFSET))
    length: float | None = declare(None, "length of the body. With auto, the type sets it", "m", (0.1, 30))
    width: float | None = declare(None, "width of the body. With auto, the type sets it", "m", (0.1, 30))
    yaws: bool = declare(True, "the body turns during a lane change. If off, it slides sideways")
    keeps_distance: bool = declare(
        False, "the vehicle slows for the one ahead, by the Intelligent Driver Model (IDM)"
    )
    time_gap: float = declare(1.5, "the time gap that it keeps with `keeps_distance`", "s", (0.3, 5))
    events: tuple[Event, ...] = ()
    profile: SpeedProfile | None = None
    name: str = declare("", "a name by which events can refer to the vehicle")
    height: float | None = declare(None, "height of the body. With auto, the type sets it", "m", (0.05, 10))
    heading: float = declare(
        0.0, "a fixed turn of its body to the left; 90 crosses the road", "°", (-180, 180)
    )
    pivot: float = declare(
        0.0,
        "how far the pivot is behind the centre. The body turns about this point, its rear axle",
        "m",
        (-15, 15),
    )
    path_speed: bool = declare(
        False, "the speed is measured along the vehicle's own path, and not along the ego's lane"
    )
    max_speed: float = declare(
        MAX_SPEED, "the highest speed that its events may ask for", "m/s", (0, MAX_SPEED)
    )
    max_accel: float = declare(
        MAX_RATE, "the highest acceleration that its events may ask for", "m/s²", (0, MAX_RATE)
    )
    max_decel: float = declare(
        MAX_RATE, "the highest deceleration that its events may ask for", "m/s²", (0, MAX_RATE)
    )

    def __post_init__(self) -> None:
        _check_first(self.events, "a vehicle's")

    @property
    def crosses(self) -> bool:
        """Whether it faces more across the road than along it."""
        return round(self.heading / 90) % 2 == 1

    @property
    def size(self) -> tuple[float, float, float]:
        """Along the road, across it and up: for a body that `crosses`, its width comes first."""
        length, width, height = BODY_SIZES[self.type]
        length, width, height = self.length or length, self.width or width, self.height or height
        return (width, length, height) if self.crosses else (length, width, height)


@dataclass(frozen=True)
class Fault:
    """A period in which an input of the controller is faulty."""

    type: str = declare(MISSING, "what goes wrong", choices=FAULTS)
    at: float = time_field(0.0, "time at which the fault starts")
    over: float = time_field(MAX_DURATION, "how long the fault lasts")
    angle: float = declare(1.0, "how far a misaligned radar is turned to the left", "°", (-20, 20))


@dataclass(frozen=True)
class Until:
    """The run ends once its outcome is clear, with `duration` as the limit. It fails if nothing happened."""

    not_before: float = time_field(0.0, "the earliest time at which the run may end")
    after_events: float = time_field(0.0, "how long the run continues, at least, after the last event")


@dataclass(frozen=True)
class Scenario:
    name: str = declare("unnamed", "the scenario's name in results. By default it is the file's name")
    duration: float = declare(30.0, "length of a run, unless --duration is given", "s", (0.1, MAX_DURATION))
    road: Road = Road()
    ego: Ego = Ego()
    vehicles: tuple[Actor, ...] = ()
    faults: tuple[Fault, ...] = ()
    params: Mapping[str, Any] = field(default_factory=dict)  # used wherever the user gives none
    # Besides no collision, a run passes if each named metric lies within (min, max).
    expect: Mapping[str, tuple[float | None, float | None]] = field(default_factory=dict)
    description: str = declare("", "a sentence about the scenario. A run prints it, and a page shows it")
    tags: tuple[str, ...] = ()
    until: Until | None = None
    real_follower: RealFollower | None = None

    def number_of(self, name: str, otherwise: int = 0) -> int:
        """The ego is number 0, and the vehicles count from 1. An empty name gives `otherwise`."""
        return [EGO, *(actor.name for actor in self.vehicles)].index(name) if name else otherwise

    def reach(self, ego_top: float) -> tuple[float, float]:
        """The least and the greatest s that the ego or a vehicle can get to, in m from the ego's start."""
        places = [0.0, ego_top * self.duration]
        for actor, speeds in zip(self.vehicles, self.speed_ranges(ego_top), strict=True):
            places += [actor.clearance + speed * self.duration for speed in (0.0, *speeds)]
        return min(places), max(places)

    def speed_ranges(self, ego_top: float) -> list[tuple[float, float]]:
        """Each vehicle's lowest and highest possible speed, beside an ego that stays under `ego_top`."""
        ranges = [(0.0, ego_top), *((actor.speed, actor.speed) for actor in self.vehicles)]
        copiers = sum(any(event.relative_to != EGO for event in actor.events) for actor in self.vehicles)
        for _ in range(copiers + 1):  # a relative speed can pass along a chain of vehicles
            for number, actor in enumerate(self.vehicles, 1):
                speeds = [*ranges[number]]
                if actor.profile:
                    speeds += [actor.profile.speed.min(), actor.profile.speed.max()]
                for event in (each for each in actor.events if each.changes_speed):
                    speeds += map(event.target_speed, ranges[self.number_of(event.relative_to)])
                ranges[number] = max(min(speeds), -MAX_SPEED), min(max(speeds), MAX_SPEED)
        return ranges[1:]


# The parts of a scenario file, by their place in it.
PARTS = {
    "top level": Scenario,
    "`ego`": Ego,
    "triggers, in any event": Trigger,
    "`ego.events`": EgoEvent,
    "`road`": Road,
    "`road.segments`": Segment,
    "`road.overhead`": Overhead,
    "`vehicles`": Actor,
    "`vehicles.events`": Event,
    "`faults`": Fault,
    "`until`": Until,
}
