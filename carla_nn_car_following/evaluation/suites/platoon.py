"""Whether a disturbance grows or fades along a line of eight cars, each on its own radar.

A radar looks only ahead, so the cars are driven one after another, each behind replays of those before it.
"""

from collections.abc import Sequence

import numpy as np

from ...car.vehicle import EGO_LENGTH, EGO_WIDTH
from ...config import MAX_SPEED
from ...driving.scenarios import scenarios_of
from ...scenario.model import Actor, Ego, Scenario, SpeedProfile
from ..runs import Row, Run, Runner, evaluate
from ..summary import mean_interval
from .suite import USUAL_SETUP, Suite, SuiteContext, SuiteScenario, grouped, tally, values

CARS = 8
# From 20 m/s the leader slows by 3 m/s at 1 m/s², waits 2 s, and returns.
SCRIPTED_LEADER = SpeedProfile(np.array([0.0, 10, 13, 15, 18, 70]), np.array([20.0, 20, 17, 17, 20, 20]))
SLOWEST = 14.0  # m/s: twice the leader's dip
SPARE_SPEED = 10.0  # m/s of set speed over the leader's highest, so that it does not clip an overshoot
SETTLING_TIME = 60.0  # s
RATIOS = {
    "dip_ratio": "dip ratio",
    "oscillation_ratio": "oscillation ratio",
    "dip_over_leader": "dip over leader's",
}


def drive(context: SuiteContext, runner: Runner, _planned: list[Run]) -> list[Run]:
    context.check_size(CARS)
    leader = SCRIPTED_LEADER
    if context.params.lead_trace:
        (scenario,) = scenarios_of(context.params, say=lambda _: None)
        leader = scenario.vehicles[0].profile or leader
    ego = Ego(float(leader.speed[0]), min(float(leader.speed.max()) + SPARE_SPEED, MAX_SPEED))
    clearance = _equilibrium(context, ego)
    ahead = {seed: [leader] for seed in context.seeds}  # the speeds of the cars ahead, nearest first
    runs: list[Run] = []
    for _ in range(min(context.sample or CARS, CARS)):
        plan = [context.planned(_last_car(ego, clearance, cars), seed) for seed, cars in ahead.items()]
        for run in runner.drive(plan, keep_traces=True):
            seed = run.result["suite_seed"]
            profiles = ahead.pop(seed)
            run.result.update(_ratios(run, leader))
            runs.append(run)
            if not run.result["collision"]:  # a collision ends its platoon
                ahead[seed] = [SpeedProfile(run.trace["t"], run.trace["v_ego"]), *profiles]
    return runs


def _equilibrium(context: SuiteContext, ego: Ego) -> float:
    """The clearance at which the controller really settles, which need not be the one that it aims for."""
    aim, settled = context.steady_clearance(ego.speed), {"final_v_ego": (ego.speed - 0.5, ego.speed + 0.5)}
    scenario = Scenario("settling", SETTLING_TIME, ego=ego, vehicles=(_car(aim, ego.speed),), expect=settled)
    (run,) = evaluate([context.case(scenario, 0)], context.controller)
    return run.result["final_clearance"] if run.result["passed"] else aim


def _car(clearance: float, speed: float, profile: SpeedProfile | None = None) -> Actor:
    return Actor(clearance, speed, length=EGO_LENGTH, width=EGO_WIDTH, profile=profile)


def _last_car(ego: Ego, clearance: float, ahead: Sequence[SpeedProfile]) -> SuiteScenario:
    car, leader = len(ahead), ahead[-1]
    cars = [_car(clearance + n * (clearance + EGO_LENGTH), ego.speed, each) for n, each in enumerate(ahead)]
    expect: dict[str, tuple[float | None, float | None]] = {}
    # Each car must keep up with the first car. Otherwise, one car that stops would excuse all behind it.
    if leader is SCRIPTED_LEADER:
        expect["min_v_ego"] = (max(float(ahead[0].speed.min()), SLOWEST), None)
        expect["final_v_ego"] = (ego.speed - 1.0, None)
    scenario = Scenario(
        f"platoon-car-{car}", float(leader.t[-1]), ego=ego, vehicles=tuple(cars), expect=expect
    )
    return SuiteScenario(scenario, f"car {car}", {"car": car}, {"car": car})


def _ratios(run: Run, leader: SpeedProfile) -> dict[str, float | None]:
    """A dip is measured from the leader's median speed: for a brief dip, that is its steady speed."""
    if run.result["collision"]:
        return dict.fromkeys(RATIOS)
    leader_speed = np.interp(run.trace["t"], leader.t, leader.speed)
    steady, result = float(np.median(leader_speed)), run.result

    def ratio(own: float, other: float) -> float | None:
        return own / other if other > 1e-3 else None

    dip = steady - result["min_v_ego"]
    return {
        "dip_ratio": ratio(dip, steady - result["min_v_lead"]),
        "oscillation_ratio": ratio(result["std_v_ego"], result["std_v_lead"]),
        "dip_over_leader": ratio(dip, steady - float(leader_speed.min())),
    }


def summarise(runs: Sequence[Run]) -> list[Row]:
    rows = []
    for car, group in grouped(runs, "car").items():
        row = {"car": car, **tally(group), "min clearance m": min(values(group, "min_clearance"))}
        for key, heading in RATIOS.items():
            found = values(group, key)
            mean, _, high = mean_interval(found) if found else (None, None, None)
            row[heading] = (
                None if mean is None else f"{mean:.3f}" + ("" if high is None else f" ± {high - mean:.3f}")
            )
        rows.append(row)
    return rows


SUITE = Suite(
    "platoon",
    "String stability of eight cars",
    USUAL_SETUP,
    (
        "A dip is a drop in speed, and the oscillation is the standard deviation of the speed.",
        "A ratio compares a car with the car ahead. Above 1, the disturbance grows along the platoon.",
        "Each ratio is the mean over the seeds, with its 95 % confidence interval.",
        "The leader dips from 20 to 17 m/s. A car fails if it gets slower than the car ahead did, or slower "
        "than 14 m/s, or if it ends under 19 m/s.",
    ),
    finish=drive,
    summarise=summarise,
    seeds=10,
    takes_recordings=True,
)
