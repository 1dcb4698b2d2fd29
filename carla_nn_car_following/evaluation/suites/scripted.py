"""Writes a vehicle's events from exact kinematics, so that its place is known at every moment."""

from dataclasses import dataclass, field

from ...scenario.model import BODY_SIZES, Actor, Event


@dataclass
class ScriptedVehicle:
    """A vehicle's script so far. At the time `since` its rear is at `rear`, and it then holds `speed`."""

    type: str
    lane: int
    offset: float
    rear: float
    speed: float
    since: float = 0.0
    events: list[Event] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.length, self._start = BODY_SIZES[self.type][0], (self.rear, self.speed)

    def rear_at(self, t: float) -> float:
        return self.rear + self.speed * (t - self.since)

    def go(self, t: float, speed: float, rate: float) -> float:
        """Change speed, and return when that is done."""
        t = _next_tick(max(t, self.since))
        takes = abs(speed - self.speed) / rate
        self.rear = self.rear_at(t) + takes * (self.speed + speed) / 2
        self.speed, self.since = speed, t + takes
        self.events.append(Event(at=t, speed=speed, rate=rate))
        return self.since

    def change_lane(self, t: float, lane: int, over: float) -> float:
        self.events.append(Event(at=_next_tick(t), lane=lane, over=over))
        return t + over

    def shift(self, t: float, offset: float, over: float) -> float:
        self.events.append(Event(at=_next_tick(t), offset=offset, over=over))
        return t + over

    def actor(self) -> Actor:
        return Actor(*self._start, self.type, self.lane, self.offset, events=tuple(self.events))


def _next_tick(t: float) -> float:
    """Events fire on ticks; the usual tick lengths all divide 0.1 s."""
    return -(-t * 10 // 1) / 10
