"""The 36 car-to-car ACC runs of Euro NCAP's Safe Driving - Vehicle Assistance protocol, v1.1."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

from ...car.vehicle import EGO_LENGTH
from ...scenario.events import Event
from ...scenario.model import Actor, Ego, Road, Scenario, Segment
from ...signals import LANE_WIDTH
from ..runs import Row, Run
from .suite import KMH, USUAL_SETUP, Suite, SuiteContext, SuiteScenario, grouped, verdict_row

TARGET_LENGTH = 4.023  # m
INTO_THE_BEND = 78.0  # m to the stationary target: the protocol is unclear, and this is the harder case
TIME_BEFORE, TIME_AFTER = 4.0, 25.0  # s before a test starts, and after the ego would have reached the target
HALF_POINT_FOR = 15 * KMH  # m/s: a contact earns half a point if the ego has slowed by more than this

_target = partial(Actor, length=TARGET_LENGTH, width=1.712)


def scenarios(context: SuiteContext) -> Iterator[SuiteScenario]:
    for ego in range(60, 131, 10):
        yield _approach("CCRs straight", ego, 0)
    for ego in range(60, 131, 10):
        yield _approach("CCRs curve", ego, 0, in_bend=True)
    for target, slowest in ((20, 60), (60, 70)):
        for ego in range(slowest, 131, 10):
            yield _approach("CCRm", ego, target)
    lead = _target(
        context.steady_clearance(50 * KMH), 50 * KMH, events=(Event(at=TIME_BEFORE, speed=0.0, rate=4.0),)
    )
    yield _test_run(
        "CCRb", 55, 50, Scenario(duration=TIME_AFTER, ego=Ego(50 * KMH, 55 * KMH), vehicles=(lead,))
    )
    yield _cut_in(50, 10, ttc=0.0, length=14.5, radius=15.0)
    yield _cut_in(120, 70, ttc=1.5, length=60.0, radius=250.0)
    yield _cut_out(context, 70, 50, length=44.0, radius=130.0)
    yield _cut_out(context, 90, 70, length=60.0, radius=250.0)


def _test_run(
    test: str, ego: int, target: int, scenario: Scenario, final_speed: float = 0.0
) -> SuiteScenario:
    """Besides not touching the target, the ego must end up behind it and at its speed."""
    expect = {
        "final_v_ego": (max(final_speed - 1.0, 0.0), final_speed + 1.0),
        "final_gap_error": (None, 15.0),
    }
    name = f"ncap-{test.lower().replace(' ', '-')}-{ego}-{target}"
    return SuiteScenario(
        replace(scenario, name=name, expect=expect), test, {"ego_kmh": ego, "target_kmh": target}
    )


def _approach(test: str, ego: int, target: int, in_bend: bool = False) -> SuiteScenario:
    closing = (ego - target) * KMH
    clearance = min(10 * closing, 250.0) + TIME_BEFORE * closing
    scenario = Scenario(
        duration=round(clearance / closing + TIME_AFTER),
        road=_s_bend(EGO_LENGTH / 2 + clearance - INTO_THE_BEND) if in_bend else Road(),
        ego=Ego(ego * KMH, ego * KMH),
        vehicles=(_target(clearance, target * KMH),),
    )
    return _test_run(test, ego, target, scenario, target * KMH)


def _s_bend(after: float) -> Road:
    """Each clothoid is laid as four arcs."""
    segments, shares = [Segment(straight=after)], (1 / 8, 3 / 8, 5 / 8, 7 / 8)
    for way_in, arc, way_out, radius in ((30.0, 57.1, 14.0, 787.0), (26.0, 5.1, 39.0, -374.0)):
        segments += [Segment(arc=way_in / 4, radius=radius / share) for share in shares]
        segments.append(Segment(arc=arc, radius=radius))
        segments += [Segment(arc=way_out / 4, radius=radius / share) for share in reversed(shares)]
    return Road(segments=tuple(segments))


def _lane_change(lane: int, speed: float, length: float, radius: float) -> Event:
    """Two opposite arcs, joined by the short straight that makes up the length."""
    in_each_arc = math.sqrt(4 * radius * LANE_WIDTH - LANE_WIDTH**2) / 2 / length
    return Event(at=TIME_BEFORE, lane=lane, over=length / speed, ease_in=in_each_arc, ease_out=in_each_arc)


def _cut_in(ego: int, target: int, ttc: float, length: float, radius: float) -> SuiteScenario:
    """`ttc` holds at the end of the lane change, for an ego that has not slowed."""
    change = _lane_change(0, target * KMH, length, radius)
    clearance = (ego - target) * KMH * (TIME_BEFORE + change.over + ttc)
    other = _target(clearance, target * KMH, lane=-1, events=(change,))
    scenario = Scenario(duration=10 + TIME_AFTER, ego=Ego(ego * KMH, ego * KMH), vehicles=(other,))
    return _test_run("cut-in", ego, target, scenario, target * KMH)


def _cut_out(context: SuiteContext, ego: int, target: int, length: float, radius: float) -> SuiteScenario:
    """The lead swerves 3 s before it would hit a stationary car."""
    speed = target * KMH
    lead = _target(context.steady_clearance(speed), speed, events=(_lane_change(1, speed, length, radius),))
    stopped = _target(lead.clearance + TARGET_LENGTH + speed * (TIME_BEFORE + 3.0), 0.0)
    scenario = Scenario(duration=10 + TIME_AFTER, ego=Ego(speed, ego * KMH), vehicles=(lead, stopped))
    return _test_run("cut-out", ego, target, scenario)


def _points(run: Run) -> float:
    if not run.result["collision"]:
        return float(run.result["passed"])
    scenario = run.case.scenario
    ends_at_rest = scenario.expect["final_v_ego"][0] == 0
    unbraked = scenario.ego.speed - (0.0 if ends_at_rest else scenario.vehicles[0].speed)
    return 0.5 * (unbraked - run.result["impact_speed"] > HALF_POINT_FOR)


def summarise(runs: Sequence[Run]) -> list[Row]:
    rows = [
        {"test": test, **verdict_row(group), "points": fmean(map(_points, group))}
        for test, group in grouped(runs).items()
    ]
    return [*rows, {"test": "all", **verdict_row(runs), "points": sum(row["points"] for row in rows)}]


SUITE = Suite(
    "ncap",
    "Euro NCAP's 36 car-to-car ACC runs",
    USUAL_SETUP | {"decel_limit": 5.0},
    (
        "CCRs, CCRm and CCRb are car-to-car rear tests with a stationary, moving or braking target.",
        "A run passes if the ego does not touch the target, and ends behind it at the target's speed.",
        "Each of the six tests is worth 1 point. A collision earns half if the ego slowed by over 15 km/h.",
        "Euro NCAP uses a car's shortest time gap. This suite uses 1.2 s, unless you give --headway.",
        "Only ACC braking counts, so the deceleration is limited. This is not an official rating.",
    ),
    lambda context: context.plan(context.sampled(scenarios(context))),
    summarise=summarise,
)
