"""The town episodes of the random suite: tight bends, queues in them, and harmless things nearby."""

from random import Random

from ...scenario.model import BODY_SIZES, Actor, Ego, Event, Road, Scenario, Segment
from ...signals import LANE_WIDTH
from .scripted import ScriptedVehicle

LAST_STREET = 140.0  # s, after which no new street starts
SIDEWAYS = 2.4  # m/s² that the lead takes in a bend
_KERB = 6.5  # m from the middle of our lane, where those who cross start and end
_CROSSING_SPEEDS = {"pedestrian": (1.2, 2.0), "bicycle": (3.0, 6.0), "car": (4.0, 9.0)}  # m/s


def town(rng: Random, headway: float) -> tuple[Scenario, float]:
    """A scenario, and the metres that an ego which keeps up will drive in it.

    One episode in three has no lead, and people cross the road. The lead's script only sets its length.
    """
    uniform, set_speed, alone = rng.uniform, rng.choice((11.0, 14.0, 17.0)), rng.random() < 1 / 3
    speed, body = set_speed - 2.0, rng.choice(("car", "car", "van", "bus", "motorcycle"))
    start = 2.5 + headway * speed
    lead = ScriptedVehicle(body, 0, uniform(-0.2, 0.2), start, speed)
    segments, middles, laid, t, turn = [], [], 0.0, 0.0, rng.choice((-1, 1))
    while t < LAST_STREET:
        radius, angle, turn = uniform(20, 70), uniform(0.8, 1.8), -turn
        in_bend = min((SIDEWAYS * radius) ** 0.5, speed)
        t = lead.go(t + uniform(10, 18), in_bend, uniform(1.0, 2.0))
        straight = lead.rear_at(t) - laid
        segments += [Segment(straight=straight), Segment(arc=radius * angle, radius=turn * radius)]
        middles.append(laid + 0.7 * straight)
        laid += straight + radius * angle
        if not alone and rng.random() < 0.4:  # a queue in the bend, which inches forward
            t = lead.go(t + uniform(0.1, 0.6) * radius * angle / in_bend, 0.0, uniform(1.5, 3.0))
            t = lead.go(t + uniform(3, 8), uniform(0.4, 1.2), 0.5)
            t = lead.go(t + uniform(1, 4), 0.0, 0.5)
            t = lead.go(t + uniform(2, 6), in_bend, 1.5)
        t = lead.go(t + max(laid - lead.rear_at(t), 0.0) / in_bend, speed, uniform(0.8, 1.5))

    parked = [_over_the_line(rng, "van", -1, uniform(60, laid), 0.0) for _ in range(2)]
    if abs(parked[0].clearance - parked[1].clearance) < 8:
        parked.pop()
    if alone:
        others = [_crossing(rng, at) for at in middles[:4] if all(abs(at - v.clearance) > 12 for v in parked)]
    else:
        oncoming = [
            _over_the_line(rng, rng.choice(("truck", "bus")), 1, laid * share, -speed) for share in (0.5, 1.3)
        ]
        others = [lead.actor(), *oncoming]
    scenario = Scenario(
        "town", round(t, 1), Road(segments=tuple(segments)), Ego(speed, set_speed), (*others, *parked)
    )
    return scenario, lead.rear_at(t) - start


def _over_the_line(rng: Random, body: str, lane: int, clearance: float, speed: float) -> Actor:
    """In the next lane, and up to 0.15 m over the line."""
    inwards = (LANE_WIDTH - BODY_SIZES[body][1]) / 2 + rng.uniform(-0.2, 0.15)
    return Actor(clearance, speed, body, lane, -lane * inwards)


def _crossing(rng: Random, clearance: float) -> Actor:
    """A crossing road user. It has left our lane 2 to 4 s before an ego that holds its speed gets there."""
    body, side = rng.choice(tuple(_CROSSING_SPEEDS)), rng.choice((-1, 1))
    speed = rng.uniform(*_CROSSING_SPEEDS[body])
    takes = (_KERB + (LANE_WIDTH + BODY_SIZES[body][0]) / 2) / speed
    cross = Event(
        when_ttc_below=takes + rng.uniform(2, 4), offset=-side * _KERB, lateral_speed=speed, shape="linear"
    )
    return Actor(clearance, 0.0, body, 0, side * _KERB, heading=-90.0 * side, events=(cross,))
