"""A scenario as data. The fields are the keys of a scenario file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field
from typing import Any

from ..config import MAX_DURATION, MAX_SPEED
from ..declared import declare
from ..errors import InputError
from ..signals import Array

MAX_DISTANCE = MAX_DURATION * MAX_SPEED  # m
MIN_RADIUS = 15.0  # m

# No radar frames; empty frames; the same frame again; a turned radar; a set speed that is NaN.
FAULTS = ("blackout", "blind", "frozen", "misaligned", "lost_set_speed")

# Length, width and height in m. The car is CARLA's Audi A2.
BODY_SIZES = {
    "car": (3.705, 1.789, 1.549),
    "van": (5.9, 2.0, 2.6),
    "truck": (12.0, 2.5, 3.6),
    "motorcycle": (2.2, 0.8, 1.5),
}


@dataclass(frozen=True)
class Segment:
    straight: float | None = declare(None, "length of a straight", "m", (0.1, MAX_DISTANCE))
    arc: float | None = declare(None, "length of a bend", "m", (0.1, MAX_DISTANCE))
    radius: float | None = declare(None, "of the bend; positive turns left", "m", (-1e6, 1e6))
    grade: float = declare(0.0, "rise over run; changes are smoothed over 60 m", "", (-0.2, 0.2))

    def __post_init__(self) -> None:
        if (self.straight is None) == (self.arc is None) or (self.arc is None) != (self.radius is None):
            raise InputError("a segment is either {straight: LENGTH} or {arc: LENGTH, radius: RADIUS}.")
        if self.radius is not None and abs(self.radius) < MIN_RADIUS:
            raise InputError(f"radius must be at least {MIN_RADIUS:g} m either way, not {self.radius:g}.")

    @property
    def length(self) -> float:
        return self.straight or self.arc or 0.0


@dataclass(frozen=True)
class Overhead:
    """Scenery above the road."""

    at: float = declare(MISSING, "distance along the road from the ego's start", "m", (0, MAX_DISTANCE))
    type: str = declare("bridge", "a bridge spans all lanes, a sign the ego's", choices=("bridge", "sign"))
    height: float = declare(4.5, "of its underside", "m", (3.8, 20))


@dataclass(frozen=True)
class Road:
    guard_rails: bool = declare(False, "rails and poles on both sides")
    segments: tuple[Segment, ...] = ()
    overhead: tuple[Overhead, ...] = ()


@dataclass(frozen=True)
class Ego:
    speed: float = declare(16.67, "at the start", "m/s", (0, MAX_SPEED))
    set_speed: float | None = declare(None, "auto: speed + v_set_margin", "m/s", (0, MAX_SPEED))


@dataclass(frozen=True)
class Event:
    """One trigger, and a change of speed, of lane or of both. It fires once."""

    at: float | None = declare(None, "trigger: a time", "s", (0, MAX_DURATION))
    when_clearance_below: float | None = declare(None, "trigger: the ego comes this near", "m", (-100, 1000))
    after: float | None = declare(None, "trigger: time since the event above fired", "s", (0, MAX_DURATION))
    speed: float | None = declare(None, "the speed to reach", "m/s", (-MAX_SPEED, MAX_SPEED))
    rate: float = declare(2.0, "how fast the speed changes", "m/s²", (0.001, 10_000))
    lane: int | None = declare(None, "the lane to move to", "", (-1, 1))
    offset: float | None = declare(None, "the offset to move to; auto: as it is", "m", (-5, 5))
    over: float = declare(3.0, "how long the move takes", "s", (0.1, 600))
    ease_in: float = declare(0.5, "share of the move spent gaining sideways speed", "", (0, 1))
    ease_out: float = declare(0.5, "share of the move spent losing it", "", (0, 1))

    def __post_init__(self) -> None:
        if [self.at, self.when_clearance_below, self.after].count(None) != 2:
            raise InputError("an event needs exactly one of 'at', 'when_clearance_below' and 'after'.")
        if self.speed is None and self.lane is None and self.offset is None:
            raise InputError("an event needs a 'speed', a 'lane' or an 'offset' to change to.")
        if self.lane is None and self.offset is None and self.over != Event.over:
            raise InputError(
                "'over' is the time of a lane change. For a change of speed, give 'rate' in m/s²."
            )
        if self.speed is None and self.rate != Event.rate:
            raise InputError("'rate' belongs to a change of speed. For a lane change, give 'over' in s.")
        if self.ease_in + self.ease_out > 1 + 1e-9:
            raise InputError("ease_in and ease_out must not add up to more than 1.")


@dataclass(frozen=True, eq=False)
class SpeedProfile:
    """A recorded speed to replay; it is linear between samples and held after the last."""

    t: Array
    speed: Array


@dataclass(frozen=True)
class Actor:
    """A vehicle other than the ego."""

    clearance: float = declare(
        MISSING, "its rear ahead of the ego's front bumper", "m", (-1000, MAX_DISTANCE)
    )
    speed: float = declare(MISSING, "at the start; negative is oncoming", "m/s", (-MAX_SPEED, MAX_SPEED))
    type: str = declare("car", "its body", choices=tuple(BODY_SIZES))
    lane: int = declare(0, "0 is the ego's, +1 is to its left", "", (-1, 1))
    offset: float = declare(0.0, "left of the lane's centre", "m", (-5, 5))
    length: float | None = declare(None, "auto: its type's", "m", (0.5, 30))
    width: float | None = declare(None, "auto: its type's", "m", (0.3, 3.5))
    yaws: bool = declare(True, "it turns into a lane change; if not, it slides")
    keeps_distance: bool = declare(False, "it slows for whoever is ahead of it (IDM)")
    time_gap: float = declare(1.5, "that it then keeps", "s", (0.3, 5))
    events: tuple[Event, ...] = ()
    profile: SpeedProfile | None = None

    def __post_init__(self) -> None:
        if self.events and self.events[0].after is not None:
            raise InputError("a vehicle's first event cannot use 'after': there is none above it.")

    @property
    def size(self) -> tuple[float, float, float]:
        length, width, height = BODY_SIZES[self.type]
        return self.length or length, self.width or width, height


@dataclass(frozen=True)
class Fault:
    """A spell in which an input misbehaves."""

    type: str = declare(MISSING, "what goes wrong", choices=FAULTS)
    at: float = declare(0.0, "when it starts", "s", (0, MAX_DURATION))
    over: float = declare(MAX_DURATION, "how long it lasts", "s", (0, MAX_DURATION))
    angle: float = declare(1.0, "misaligned: how far the radar is turned to the left", "°", (-20, 20))


@dataclass(frozen=True)
class Scenario:
    name: str = declare("unnamed", "what results call it; by default the file's name")
    duration: float = declare(30.0, "unless the user gives one", "s", (0.1, MAX_DURATION))
    road: Road = Road()
    ego: Ego = Ego()
    vehicles: tuple[Actor, ...] = ()
    faults: tuple[Fault, ...] = ()
    params: Mapping[str, Any] = field(default_factory=dict)  # used wherever the user gives none
    # Besides no collision, a run passes if each named metric lies within (min, max).
    expect: Mapping[str, tuple[float | None, float | None]] = field(default_factory=dict)
