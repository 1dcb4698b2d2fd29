"""openpilot's longitudinal maneuvers: the 11 of 12 that apply to an ACC that is switched on."""

from collections.abc import Iterator

from ...scenario.events import Event
from ...scenario.model import Actor, Ego, Fault, Scenario
from .suite import USUAL_SETUP, Suite, SuiteContext, SuiteScenario

CRASH = {"min_clearance": (0.4, None)}  # openpilot's own limit
UNSEEN = Fault("blind", over=2.0)


def scenarios(_: SuiteContext) -> Iterator[SuiteScenario]:
    yield _maneuver("stopped-car-at-25", 20, 25, _stopping(120, 30, start=0, end=1))
    yield _maneuver("stopped-car-at-20", 20, 20, _stopping(90, 20, start=0, end=1))
    for decel, end in ((1, 35), (2, 25), (3, 21.66)):
        yield _maneuver(f"lead-brakes-at-{decel}", 50, 20, _stopping(35, 20, start=15, end=end))
    yield _maneuver("lead-brakes-when-seen", 40, 20, _stopping(35, 20, 2.01, 8.8), UNSEEN, set_speed=20)
    yield _maneuver("stopped-car-seen-late", 30, 20, Actor(120, 0), UNSEEN, set_speed=20)
    yield _maneuver("slower-cut-in", 20, 20, Actor(50, 15))
    yield _maneuver("stopped-behind-stopped-car", 20, 0, Actor(10, 0))
    yield _maneuver("nan-recovery", 30, 15, Actor(60, 0), Fault("lost_set_speed", over=1.01), set_speed=15)
    leaving = Actor(6, 0, events=(Event(at=10.0, speed=7, rate=7 / 5),))
    yield _maneuver("resume-from-stop", 20, 0, leaving, max_hesitation=(None, 0.5))


def _stopping(clearance: float, speed: float, start: float, end: float) -> Actor:
    return Actor(clearance, speed, events=(Event(at=float(start), speed=0, rate=speed / (end - start)),))


def _maneuver(
    name: str,
    duration: float,
    speed: float,
    lead: Actor,
    *faults: Fault,
    set_speed: float = 50,
    **limits: tuple[float | None, float | None],
) -> SuiteScenario:
    ego, expect = Ego(speed, set_speed), {**CRASH, **limits}
    return SuiteScenario(
        Scenario(f"maneuver-{name}", duration, ego=ego, vehicles=(lead,), faults=faults, expect=expect), name
    )


SUITE = Suite(
    "maneuvers",
    "openpilot's longitudinal maneuvers",
    USUAL_SETUP | {"headway": 1.25},
    (
        "A run fails if the clearance falls under 0.4 m, or if the ego stays behind without a reason.",
        "The run that resumes from a stop also fails if the ego hesitates for over 0.5 s.",
        "openpilot runs these tests on the ground truth with no lag, but it brakes at 3.5 m/s² at most.",
    ),
    lambda context: context.plan(context.sampled(scenarios(context))),
)
