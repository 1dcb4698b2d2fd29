"""The four UN R157 grids, with the kinematics that the JRC gives them in ec-jrc/JRC-FSM."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

from ...scenario.events import Event
from ...scenario.model import Actor, Ego, Scenario
from ...signals import GRAVITY, LANE_WIDTH
from ..runs import PlannedRun, Row, Run
from .suite import KMH, USUAL_SETUP, Suite, SuiteContext, SuiteScenario, grouped, tally, values

GridPoint = tuple[str, dict[str, float]]  # a grid, and the values of its axes
StartGap = Callable[[float], float]  # the clearance that the driver keeps at a speed

CAR_LENGTH, CAR_WIDTH = 4.3, 1.9  # m, of the JRC's cars
STEP, DURATION = 0.1, 35.0  # s
SIDEWAYS_ACCEL = 1.5  # m/s², with which a cut-in starts
STOPPED_LENGTH, SWERVE = 5.0, 4.0  # m, in a cut-out
LEAD_CLEARS = "cut-out, lead clears"

# Crashes in %, from a run of JRC-FSM 01b05c2. For LEAD_CLEARS, from a separate implementation of its rules.
CAREFUL = "careful driver"
REFERENCE_RATES = {
    "cut-in low": {"FSM": 5.66, "RSS": 5.52, "R157 rule": 14.14, CAREFUL: 23.40},
    "cut-in high": {"FSM": 11.75, "RSS": 10.62, "R157 rule": 20.43, CAREFUL: 25.30},
    "cut-out": {"FSM": 16.75, "RSS": 16.00, CAREFUL: 14.50},
    LEAD_CLEARS: {CAREFUL: 1.4},
    "lead brakes": {"FSM": 0.0, "RSS": 1.87, CAREFUL: 0.0},
}

_car = partial(Actor, length=CAR_LENGTH, width=CAR_WIDTH, yaws=False)


def grid_points() -> Iterator[GridPoint]:
    for grid, egos, others, gaps in (
        ("cut-in low", range(10, 61, 10), range(10, 61, 10), range(1, 60)),
        ("cut-in high", range(70, 131, 20), range(10, 101, 30), range(1, 120, 2)),
    ):
        for ego, other, gap, tenths in product(egos, others, gaps, range(18)):
            if other < ego:
                yield grid, {"ego_kmh": ego, "other_kmh": other, "gap_m": gap, "lateral_mps": tenths / 10}
    for ego, gap, tenths in product(range(10, 131, 10), range(2, 148, 5), range(1, 30, 2)):
        yield "cut-out", {"ego_kmh": ego, "gap_m": gap, "lateral_mps": tenths / 10}
    for ego, twentieths in product(range(12, 129, 2), range(1, 20)):
        yield "lead brakes", {"ego_kmh": ego, "decel_g": twentieths / 20}


def scenario_at(point: GridPoint, start_gap: StartGap) -> SuiteScenario:
    grid, axes = point
    speed, labels = axes["ego_kmh"] * KMH, {}
    vehicles: tuple[Actor, ...]
    if grid == "cut-out":
        crash_at = _lead_crashes_at(speed, axes["gap_m"], axes["lateral_mps"])
        vehicles = _cut_out(start_gap(speed), speed, axes["gap_m"], axes["lateral_mps"], crash_at)
        labels = {"lead_crashes": crash_at is not None}
    elif grid == "lead brakes":
        decel = axes["decel_g"] * GRAVITY
        vehicles = (_car(start_gap(speed), speed, events=(Event(at=0.0, speed=0.0, rate=decel),)),)
    else:
        vehicles = (_cut_in(speed, axes["other_kmh"] * KMH, axes["gap_m"], axes["lateral_mps"]),)
    name = "-".join(["r157", *grid.split(), *(f"{value:g}" for value in axes.values())])
    return SuiteScenario(
        Scenario(name, DURATION, ego=Ego(speed, speed), vehicles=vehicles), grid, axes, labels
    )


def _cut_in(ego_speed: float, speed: float, gap: float, lateral: float) -> Actor:
    """The car reaches its sideways speed one lane away. An unbraked ego is then `gap` behind it."""
    if not lateral:
        return _car(gap, speed, lane=1)
    ramp = lateral / SIDEWAYS_ACCEL
    over = ramp + LANE_WIDTH / lateral
    move = Event(at=0.0, lane=0, offset=0.0, over=over, ease_in=ramp / over, ease_out=0.0)
    return _car(gap + (ego_speed - speed) * ramp, speed, lane=1, offset=lateral * ramp / 2, events=(move,))


def _free_road(gap: float) -> float:
    """The clearance to the stopped car. The grid's gap assumes that this car has the usual length."""
    return gap - (STOPPED_LENGTH - CAR_LENGTH) / 2


def _lead_crashes_at(speed: float, gap: float, lateral: float) -> float | None:
    reached = math.ceil(_free_road(gap) / speed / STEP) * STEP
    return round(reached, 1) if lateral * reached < CAR_WIDTH - 1e-9 else None


def _cut_out(
    clearance: float, speed: float, gap: float, lateral: float, crash_at: float | None
) -> tuple[Actor, ...]:
    over = crash_at or SWERVE / lateral
    events = [Event(at=0.0, offset=lateral * over, over=over, ease_in=0.0, ease_out=0.0)]
    if crash_at:
        events.append(Event(at=crash_at, speed=0.0, rate=10_000.0))
    stopped = _car(clearance + CAR_LENGTH + _free_road(gap), 0.0, length=STOPPED_LENGTH)
    return _car(clearance, speed, events=tuple(events)), stopped


def plan(context: SuiteContext) -> list[PlannedRun]:
    points = context.sampled(grid_points())
    return context.plan([scenario_at(point, context.steady_clearance) for point in points])


def summarise(runs: Sequence[Run]) -> list[Row]:
    grids = grouped(runs) | {LEAD_CLEARS: [run for run in runs if run.result.get("lead_crashes") is False]}
    rows = []
    for grid, reference in REFERENCE_RATES.items():
        if group := grids.get(grid):
            rate = 100 * sum(values(group, "collision")) / len(group)
            others = {f"{model} %": reference.get(model) for model in (CAREFUL, "FSM", "RSS", "R157 rule")}
            behind = rate - min(reference.values())
            rows.append({"grid": grid, **tally(group), "crash %": rate, **others, "over the best": behind})
    return rows


SUITE = Suite(
    "r157",
    "The UN R157 cut-in, cut-out and braking grids",
    USUAL_SETUP | {"headway": 2.0},
    (
        "No controller avoids every crash here, so compare the crash rates.",
        "The careful driver, FSM, RSS and the R157 rule are reference models, with rates for whole grids.",
        "They see the ground truth all round, brake at 6 to 7.6 m/s² without lag, and never speed up.",
        "The ego has a forward radar, brakes at up to 8 m/s², resumes its speed, and is 0.26 m wider.",
        f"'{LEAD_CLEARS}' leaves out the cases in which the lead itself hits the stopped car.",
    ),
    plan,
    summarise=summarise,
    size=lambda sample, km: min(sample or math.inf, sum(1 for _ in grid_points())),
)
