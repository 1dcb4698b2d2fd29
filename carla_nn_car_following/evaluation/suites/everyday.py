"""Everyday situations in which drivers complain about real ACCs."""

from collections.abc import Iterator
from dataclasses import replace

from ...scenario.events import EgoEvent, Event
from ...scenario.model import Actor, Ego, Fault, Overhead, Road, Scenario, Segment
from .suite import USUAL_SETUP, Suite, SuiteContext, SuiteScenario

TO_REST = 25.0  # s after the lead has stopped: the classic law and its net creep for about 20 s
KEEPS_CLEAR = {"min_clearance": (0.4, None)}
STOPS_BEHIND = {**KEEPS_CLEAR, "final_v_ego": (None, 0.1), "final_clearance": (None, 5.0)}


def scenarios(context: SuiteContext) -> Iterator[SuiteScenario]:
    basics = *_nothing_in_the_way(), *_following(context), *_stop_and_go(context), *_radar_trouble(context)
    for scenario in (*basics, *_near_the_path(), *_bends_and_comfort(context)):
        yield SuiteScenario(replace(scenario, name=f"everyday-{scenario.name}"), scenario.name)


def _bends(radius: float, length: float = 200) -> Road:
    bends = Segment(arc=length, radius=radius), Segment(straight=40), Segment(arc=length, radius=-radius)
    return Road(guard_rails=True, segments=(Segment(straight=120), *bends))


def _nothing_in_the_way() -> Iterator[Scenario]:
    def cruise(name: str, speed: float, road: Road, *vehicles: Actor) -> Scenario:
        expect = {"phantom_brakings": (None, 0), "max_decel": (None, 1.0), "min_v_ego": (speed - 1.0, None)}
        return Scenario(name, 30, road, Ego(speed, speed), vehicles, expect=expect)

    grades = ((100, 0.0), (150, -0.06), (150, 0.06))
    dip = tuple(Segment(straight=length, grade=grade) for length, grade in grades)
    parked = [Actor(100 + 22 * n, 0, "van" if n % 4 == 3 else "car", -1, offset=0.5) for n in range(12)]
    trucks = Actor(110, 14, "truck", -1, offset=0.3), Actor(220, 14, "truck", 1, offset=-0.3)
    oncoming = [Actor(clearance, -20, lane=1) for clearance in (330, 480, 800, 950)]
    yield cruise("rails-in-bends", 22, _bends(250))
    yield cruise("bridge-and-sign", 30, Road(True, overhead=(Overhead(300), Overhead(600, "sign"))))
    yield cruise("dip", 25, Road(segments=dip))
    yield cruise("bridge-over-dip", 25, Road(True, dip, (Overhead(270),)))
    yield cruise("parked-cars", 14, Road(), *parked)
    yield cruise("parked-cars-in-bend", 14, _bends(125), *parked)
    yield cruise("slow-truck-next-lane", 28, _bends(500, 300), *trucks)
    yield cruise("oncoming-car-in-bend", 20, _bends(200), *oncoming)


def _behind(context: SuiteContext, name: str, duration: float, speed: float, *events: Event) -> Scenario:
    """Steady following. The set speed is above the lead's speed."""
    lead = Actor(context.steady_clearance(speed), speed, events=events)
    return Scenario(name, duration, ego=Ego(speed, max(speed + 8, 20)), vehicles=(lead,), expect=STOPS_BEHIND)


def _following(context: SuiteContext) -> Iterator[Scenario]:
    # 2.3 m/s² sideways, and the lead slows by 3.5 m/s in 2 s, after ISO 15622's curve test.
    bend = _behind(context, "lead-in-125-m-bend", 35, 17, Event(at=13.0, speed=13.5, rate=1.75))
    keeps_up = {"min_clearance": (context.steady_clearance(13.5) * 2 / 3, None), "final_v_ego": (12.5, 14.5)}
    yield replace(bend, road=_bends(125), expect={**keeps_up, "max_decel": (None, 3.5)})

    stop = _behind(context, "motorcycle-off-centre", 18 + TO_REST, 20, Event(at=10.0, speed=0, rate=2.5))
    yield replace(stop, vehicles=(replace(stop.vehicles[0], type="motorcycle", offset=1.0),))

    overtaker = Actor(-8, 29, lane=1, events=(Event(at=4.0, lane=0, over=3),))
    calm = {"max_decel": (None, 2.0), "min_v_ego": (22.0, None), "final_v_ego": (24.0, None)}
    yield Scenario("faster-car-cuts-in", 25, ego=Ego(25, 25), vehicles=(overtaker,), expect=calm)

    leaving = _behind(context, "cut-out-to-free-road", 25, 20, Event(at=5.0, lane=-1))
    yield replace(leaving, expect={"max_decel": (None, 1.0), "final_v_ego": (27.0, 29.0)})


def _stop_and_go(context: SuiteContext) -> Iterator[Scenario]:
    jam = ((2, 0), (12, 5), (20, 0), (27, 2), (31, 0), (38, 10), (50, 0))
    yield _behind(
        context,
        "stop-and-go",
        55 + TO_REST,
        8,
        *(Event(at=float(t), speed=speed, rate=2.0) for t, speed in jam),
    )

    for name, grade in (("uphill", 0.1), ("downhill", -0.1)):
        wait = _behind(
            context, f"minute-at-rest-{name}", 90, 8, Event(at=3.0, speed=0), Event(at=72.0, speed=8, rate=1)
        )
        expect = {**KEEPS_CLEAR, "min_v_ego": (None, 0.01), "final_v_ego": (7.0, 9.0)}
        yield replace(wait, road=Road(segments=(Segment(straight=500, grade=grade),)), expect=expect)

    # It ends while the lead still gains speed, so that any pause of the ego is a hesitation.
    start = _behind(context, "pull-away", 13, 0, Event(at=5.0, speed=15, rate=1.2))
    yield replace(start, expect={**KEEPS_CLEAR, "max_hesitation": (None, 1.0), "final_v_ego": (6.0, None)})


def _radar_trouble(context: SuiteContext) -> Iterator[Scenario]:
    for name, fault in (
        ("blackout-while-lead-brakes", Fault("blackout", at=5, over=1)),
        ("frozen-while-lead-brakes", Fault("frozen", at=5, over=1)),
        ("misaligned-radar", Fault("misaligned", angle=2)),
    ):
        yield replace(
            _behind(context, name, 10.5 + TO_REST, 22, Event(at=5.0, speed=0, rate=4)), faults=(fault,)
        )


def _near_the_path() -> Iterator[Scenario]:
    """Each vehicle overlaps our lane for a while, so it counts as the lead. None would collide with us."""

    def passing(name: str, speed: float, road: Road, *vehicles: Actor) -> Scenario:
        expect = {"max_decel": (None, 2.0), "min_v_ego": (0.6 * speed, None)}
        return Scenario(name, 20, road, Ego(speed, speed), vehicles, expect=expect)

    def crossing(body: str, clearance: float, pace: float) -> Actor:
        cross = Event(at=1.0, offset=5.0, lateral_speed=pace, shape="linear")
        return Actor(clearance, 0, body, offset=-5.0, heading=90, events=(cross,))

    drifts = Event(at=3.0, offset=-0.6, over=4), Event(at=13.0, offset=0.0, over=3)
    yield passing("bus-over-the-line", 26, Road(), Actor(60, 20, "bus", 1, events=drifts))
    oncoming = [Actor(clearance, -16, "truck", 1, -0.6) for clearance in (260, 430)]
    yield passing("oncoming-over-the-line", 17, _bends(220), *oncoming)
    yield passing(
        "van-parked-over-the-line", 13, Road(), *(Actor(at, 0, "van", -1, 0.85) for at in (90, 150))
    )
    yield passing("bicycle-crosses-far-ahead", 16, Road(), crossing("bicycle", 100, 4.0))
    yield passing("pedestrian-crosses-far-ahead", 11, Road(), crossing("pedestrian", 95, 1.5))


def _bends_and_comfort(context: SuiteContext) -> Iterator[Scenario]:
    def turn(radius: float, after: float) -> Road:
        return Road(segments=(Segment(straight=after), Segment(arc=3.5 * abs(radius), radius=radius)))

    queue = _behind(context, "queue-in-roundabout", 12 + TO_REST, 7.5, Event(at=9.0, speed=0, rate=1.8))
    follows = {"distance": (60.0, None), "final_v_ego": (None, 0.1), "max_v_ego": (None, 8.5)}
    yield replace(queue, road=turn(-24, 45), expect={**KEEPS_CLEAR, **follows})
    ramp = Scenario(
        "lead-round-a-ramp", 20, turn(55, 60), Ego(11, 25), (Actor(context.steady_clearance(11), 11),)
    )
    yield replace(
        ramp, expect={"max_decel": (None, 2.0), "max_v_ego": (None, 12.0), "min_v_ego": (9.5, None)}
    )
    expect = {"max_lateral_accel": (None, 1.1 * context.params.max_lateral_accel), "final_v_ego": (8.0, None)}
    yield Scenario("bend-too-tight-for-the-set-speed", 25, turn(-60, 250), Ego(25, 25), expect=expect)

    leaving = _behind(context, "slow-lead-turns-off", 20, 5, Event(at=4.0, lane=1))
    brisk = {"max_accel": (None, 2.0), "comfort_share": (1.0, None), "final_v_ego": (18.0, None)}
    yield replace(leaving, ego=Ego(5, 30), expect=brisk)

    masked = _behind(
        context, "motorcycle-masks-braking-car", 8 + TO_REST, 24, Event(at=1.5, speed=0, rate=3.5)
    )
    rider = Actor(context.steady_clearance(24) / 2, 28, "motorcycle", offset=-1.5)
    yield replace(masked, vehicles=(rider, *masked.vehicles))

    inches = [Event(at=float(t), speed=speed, rate=1.0) for t, speed in ((1, 0), (13, 0.8), (16, 0))]
    creep = _behind(context, "queue-inches-forward", 35, 4, *inches)
    yield replace(creep, expect={**STOPS_BEHIND, "min_clearance": (1.5, None), "final_v_ego": (None, 0.01)})

    lower = Ego(28, 28, (EgoEvent(at=2.0, set_speed=20),))
    yield Scenario(
        "set-speed-lowered", 18, ego=lower, expect={"max_decel": (None, 2.0), "final_v_ego": (19.5, 20.5)}
    )


SUITE = Suite(
    "everyday",
    "Situations in which drivers complain about real ACCs",
    USUAL_SETUP,
    (
        "On a free road, a run fails if the ego loses 1 m/s of speed, or brakes at over 1 m/s².",
        "Behind a lead, the ego must keep a clearance of 0.4 m, and follow until the end.",
        "The ego must not brake at over 2 m/s² for a road user that only overlaps the lane line, or that "
        "crosses far ahead. In the ground truth, such a road user is the lead. Also, only the supervisor "
        "slows for bends. So a controller without supervisor fails some of these cases.",
        "The cases and their limits are our own. They do not come from a standard.",
    ),
    lambda context: context.plan(context.sampled(scenarios(context))),
)
