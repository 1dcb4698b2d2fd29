"""A scenario's events as data. The fields are the keys of an event in a scenario file."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..config import MAX_DURATION, MAX_SPEED, Params
from ..support.declared import declare, specs
from ..support.errors import InputError
from .limits import (
    MAX_CONDITIONS,
    MAX_LANES,
    MAX_OFFSET,
    MAX_RATE,
    accel_field,
    distance_field,
    length_field,
    position_field,
    time_field,
    velocity_field,
)

EGO = "ego"  # its name in a trigger

# The shapes of a move or of a change of speed: the share that is done, at a share x of the time.
CURVES: dict[str, Callable[[Any], Any]] = {
    "linear": lambda x: x,
    "sine": lambda x: (1 - np.cos(np.pi * x)) / 2,
    "cubic": lambda x: x**2 * (3 - 2 * x),
}
# The highest speed and acceleration in a move of 1 m in 1 s, by its shape.
PEAK_SLOPE = {"linear": 1.0, "sine": math.pi / 2, "cubic": 1.5}
PEAK_ACCEL = {"sine": math.pi**2 / 2, "cubic": 6.0}
# An event gives at most one key of each.
MOVE_PACES = ("over", "lateral_speed", "lateral_accel", "over_distance")
SPEED_PACES = ("rate", "speed_over", "speed_over_distance")


@dataclass(frozen=True)
class Trigger:
    """When an event fires. It fires once. A `when_` key compares a quantity with a limit."""

    at: float | None = time_field(None, "fires at this time")
    when_clearance_below: float | None = declare(
        None, "fires when the clearance to the ego is below this value", "m", (-100, 1000)
    )
    after: float | None = time_field(None, "fires this long after the event above it fired")
    _: KW_ONLY
    after_end: float | None = time_field(None, "fires this long after the event above it was completed")
    when_distance_below: float | None = distance_field(
        None, "fires when the free distance along the road (ahead or behind) is below this value"
    )
    when_distance_above: float | None = distance_field(
        None, "fires when the free distance along the road (ahead or behind) is above this value"
    )
    when_time_gap_below: float | None = time_field(
        None, "fires when the time gap (clearance divided by the ego's speed) is below this value"
    )
    when_time_gap_above: float | None = time_field(
        None, "fires when the time gap (clearance divided by the ego's speed) is above this value"
    )
    when_ttc_below: float | None = time_field(None, "fires when the time to collision is below this value")
    when_closing_below: float | None = velocity_field(
        None, "fires when the follower's speed minus the leader's is below this value"
    )
    when_closing_above: float | None = velocity_field(
        None, "fires when the follower's speed minus the leader's is above this value"
    )
    when_speed_below: float | None = velocity_field(
        None, "fires when the vehicle's speed (in either direction) is below this value"
    )
    when_speed_above: float | None = velocity_field(
        None, "fires when the vehicle's speed (in either direction) is above this value"
    )
    when_accel_below: float | None = accel_field(
        None, "fires when the vehicle's acceleration (negative when it slows) is below this value"
    )
    when_accel_above: float | None = accel_field(
        None, "fires when the vehicle's acceleration (negative when it slows) is above this value"
    )
    when_travelled_above: float | None = distance_field(
        None, "fires when the distance that the vehicle has driven is above this value"
    )
    all: tuple[Trigger, ...] = ()  # a trigger that is true while all of these are
    any: tuple[Trigger, ...] = ()  # a trigger that is true while one of these is
    name: str = declare("", "a name by which other events can refer to this event")
    since: str = declare(
        "", "the events to wait for, as a comma list of names. By default it is the event above"
    )
    not_before: float = time_field(0.0, "the earliest time for the trigger")
    lasting: float = time_field(0.0, "how long a condition must have been true")
    on_change: bool = declare(False, "a condition counts only at the moment when it becomes true")
    delay: float = time_field(0.0, "a condition counts this much later")
    of: str = declare("", "the name of the one vehicle that is measured, if not this one")
    follower: str = declare(EGO, "the name of the vehicle that a `when_` trigger measures from")
    leader: str = declare("", "the name of the vehicle that a `when_` trigger measures to, if not this one")
    between: str = declare(
        "bodies",
        "whether a distance is measured between the bodies or between the pivots",
        choices=("bodies", "pivots"),
    )
    direct: bool = declare(False, "a distance includes the part across the road")
    place: float | None = position_field(
        None,
        "a distance is measured to a point this far ahead of the ego's start, or of the `leader`'s pivot",
    )
    place_offset: float = declare(0.0, "how far that point is to the left", "m", (-MAX_OFFSET, MAX_OFFSET))

    def __post_init__(self) -> None:
        given = [key for key in TRIGGERS if getattr(self, key) is not None]
        given += ["all"] * bool(self.all) + ["any"] * bool(self.any)
        if len(given) > 1:
            raise InputError(f"'{given[0]}' and '{given[1]}' are two triggers. List them in 'all' or 'any'.")
        if not given:
            raise InputError(
                f"an event needs exactly one of these triggers: {', '.join(TRIGGERS)}, all, any."
            )
        if self.when_speed_below is not None and self.when_speed_below <= 0:
            raise InputError("when_speed_below must be above 0. For a vehicle that stands, give 0.05.")
        if (self.since or self.not_before) and self.at is not None:
            raise InputError("'since' and 'not_before' belong to any trigger but 'at'.")
        if (self.lasting or self.on_change or self.delay) and not self.is_condition:
            raise InputError("'lasting', 'on_change' and 'delay' belong to 'when_', 'all' or 'any'.")
        if self.of and self.quantity not in OWN_QUANTITIES:
            raise InputError(f"'of' belongs to a 'when_' trigger on {', '.join(OWN_QUANTITIES)}.")
        if self.quantity in ("", *OWN_QUANTITIES):
            for key in ("follower", "leader", "between", "direct", "place"):
                if getattr(self, key) != getattr(Trigger, key):
                    raise InputError(f"'{key}' belongs to a 'when_' trigger between two vehicles.")
        if self.place_offset and self.place is None:
            raise InputError("'place_offset' needs a 'place'.")
        if self.parts and sum(not each.parts for each in self.walk()) > MAX_CONDITIONS:
            raise InputError(f"a trigger is over the limit of {MAX_CONDITIONS} conditions.")
        if any(part.name for part in self.parts):
            raise InputError("'name' belongs to an event, not to an entry of 'all' or 'any'.")

    @property
    def follows(self) -> bool:
        """Whether it waits for another event."""
        return self.after is not None or self.after_end is not None or bool(self.since)

    @property
    def when(self) -> str:
        """Its `when_` key, if it has one."""
        if self.at is not None:  # most events have a time, and large batches build many
            return ""
        return next((key for key in WHEN_KEYS if getattr(self, key) is not None), "")

    @property
    def quantity(self) -> str:
        return self.when.removeprefix("when_").rpartition("_")[0]

    @property
    def measured_from(self) -> str:
        """The name of the vehicle that it measures, or measures from. Empty means the event's own."""
        return self.of if self.quantity in OWN_QUANTITIES else self.follower

    @property
    def parts(self) -> tuple[Trigger, ...]:
        return self.all or self.any

    @property
    def is_condition(self) -> bool:
        """Whether it must be tested in each tick. Otherwise it only waits for a time or an event."""
        return bool(self.when or self.parts)

    def walk(self) -> list[Trigger]:
        """This trigger and all inside it."""
        return [self, *(each for part in self.parts for each in part.walk())]


WHEN_KEYS = tuple(key for key in specs(Trigger) if key.startswith("when_"))
TRIGGERS = ("at", "after", "after_end", *WHEN_KEYS)
OWN_QUANTITIES = ("speed", "accel", "travelled")  # of one vehicle; the others are between two


def split_names(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]


@dataclass(frozen=True)
class EgoEvent(Trigger):
    """What the person in the car does. A `when_` trigger measures to the lead."""

    set_speed: float | None = declare(None, "the new set speed", "m/s", (0, MAX_SPEED))
    headway: float | None = declare(None, "the new time gap", "s", specs(Params)["headway"].within)
    cancel: bool = declare(False, "switch the ACC to standby")
    resume: bool = declare(False, "switch the ACC on again")
    pedal: float | None = declare(None, "press the throttle (above 0) or the brake (below 0)", "", (-1, 1))
    over: float = declare(1.0, "how long the pedal is pressed", "s", (0.01, MAX_DURATION))

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.set_speed, self.headway, self.pedal) == (None, None, None) and not (
            self.cancel or self.resume or self.name
        ):
            raise InputError("the ego's event needs 'set_speed', 'headway', 'cancel', 'resume' or 'pedal'.")
        if self.cancel and self.resume:
            raise InputError("one event cannot both 'cancel' and 'resume'.")
        if self.pedal is None and self.over != EgoEvent.over:
            raise InputError("'over' is how long a 'pedal' is pressed, and this event has none.")


@dataclass(frozen=True)
class Event(Trigger):
    """A vehicle's change of speed, a move across the road, or both. With a name alone, it marks a moment."""

    speed: float | None = velocity_field(None, "the speed to reach")
    rate: float = declare(2.0, "how fast the speed changes", "m/s²", (0, MAX_RATE))
    lane: int | None = declare(None, "the lane to move to", "", (-MAX_LANES, MAX_LANES))
    offset: float | None = declare(
        None,
        "the offset from the lane's centre to move to. With auto, the offset stays",
        "m",
        (-MAX_OFFSET, MAX_OFFSET),
    )
    over: float = declare(3.0, "how long the sideways move takes", "s", (0.001, 600))
    ease_in: float = declare(0.5, "share of the move spent gaining sideways speed", "", (0, 1))
    ease_out: float = declare(0.5, "share of the move spent losing sideways speed", "", (0, 1))
    shape: str = declare("eased", "shape of the sideways move", choices=("eased", "linear", "sine", "cubic"))
    lateral_speed: float | None = declare(
        None, "the move's highest sideways speed, in place of `over`", "m/s", (0.01, MAX_SPEED)
    )
    lateral_accel: float | None = declare(
        None, "a sine or cubic move's highest acceleration, in place of `over`", "m/s²", (0.001, MAX_RATE)
    )
    relative_speed: float | None = velocity_field(
        None, "the speed to reach, above the ego's when the event fires"
    )
    speed_over: float | None = declare(
        None, "how long the change of speed takes, in place of `rate`", "s", (0.001, MAX_DURATION)
    )
    stops: str = declare("", "events that end where they are when this one fires, a comma list")
    speed_factor: float | None = declare(
        None, "the speed to reach, as a multiple of the ego's", "", (-10, 10)
    )
    relative_to: str = declare(EGO, "the name of the vehicle for `relative_speed` and `speed_factor`")
    continuous: bool = declare(
        False, "the vehicle keeps following the other vehicle's speed, so the event is never completed"
    )
    speed_shape: str = declare(
        "linear", "shape of the change of speed. `rate` is its peak", choices=tuple(CURVES)
    )
    speed_over_distance: float | None = length_field(
        None, "the length of the change of speed, in place of `rate`"
    )
    over_distance: float | None = length_field(
        None, "the length of the move along the road, in place of `over`"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.changes_speed or self.moves or self.name):
            raise InputError("an event needs a 'speed', a 'lane' or an 'offset' to change to.")
        if not self.moves and self.over != Event.over:
            raise InputError(
                "'over' is the time of a lane change. For a change of speed, give 'rate' in m/s²."
            )
        if not self.moves and self._given("shape", *MOVE_PACES):
            raise InputError(
                "a move across the road needs a 'lane' or an 'offset' to go to. "
                "A change of speed takes 'speed_shape' and 'speed_over_distance'."
            )
        if not self.changes_speed and (given := self._given("speed_shape", *SPEED_PACES)):
            raise InputError(
                f"'{given[0]}' belongs to a change of speed. For a lane change, give 'over' in s."
            )
        for alternatives in (MOVE_PACES, SPEED_PACES, ("speed", "relative_speed", "speed_factor")):
            if len(given := self._given(*alternatives)) > 1:
                raise InputError(f"give only one of '{given[0]}' and '{given[1]}'.")
        if not self.is_relative and (given := self._given("relative_to", "continuous")):
            raise InputError(f"'{given[0]}' needs a 'relative_speed' or a 'speed_factor'.")
        if self.lateral_accel is not None and self.shape not in PEAK_ACCEL:
            raise InputError("'lateral_accel' needs 'shape: sine' or 'shape: cubic'.")
        if self.ease_in + self.ease_out > 1 + 1e-9:
            raise InputError("ease_in and ease_out must not add up to more than 1.")

    def _given(self, *keys: str) -> list[str]:
        return [key for key in keys if getattr(self, key) != getattr(Event, key)]

    @property
    def is_relative(self) -> bool:
        return self.relative_speed is not None or self.speed_factor is not None

    @property
    def changes_speed(self) -> bool:
        return self.speed is not None or self.is_relative

    def target_speed(self, other: float) -> float:
        """`other` is the speed of the vehicle that `relative_to` names."""
        if self.speed_factor is not None:
            return other * self.speed_factor
        return other + (self.relative_speed or 0.0) if self.speed is None else self.speed

    @property
    def moves(self) -> bool:
        return self.lane is not None or self.offset is not None

    def move_time(self, distance: float, speed: float = 0.0) -> float:
        """How long its move across the road takes, in s. Only a move by distance needs the `speed`."""
        if self.over_distance is not None:
            return self.over_distance / max(abs(speed), 1e-9)
        distance = max(abs(distance), 1e-9)
        if self.lateral_speed is not None:
            peak = PEAK_SLOPE.get(self.shape, 1 / (1 - (self.ease_in + self.ease_out) / 2))
            return peak * distance / self.lateral_speed
        if self.lateral_accel is not None:
            return math.sqrt(PEAK_ACCEL[self.shape] * distance / self.lateral_accel)
        return self.over
