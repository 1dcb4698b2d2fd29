"""The MPC's figures: `python benchmarks/mpc_figures.py [student] [standard] [robustness] [inputs]`.

They stand in docs/results.md, and are from the embedded simulator, on seeds and scenarios that training
never draws. It needs the mpc extra. With --tiny it only shows that it works.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import daqp
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from carla_nn_car_following.config import Params
from carla_nn_car_following.driving.controllers import BUILT_IN, load_controller
from carla_nn_car_following.driving.scenarios import load_scenarios
from carla_nn_car_following.evaluation.metrics import SMOOTHING
from carla_nn_car_following.evaluation.runs import evaluate
from carla_nn_car_following.report.table import format_table
from carla_nn_car_following.scenario.case import in_batches, make_case
from carla_nn_car_following.scenario.model import Segment
from carla_nn_car_following.scenario.randomised import random_scenario
from carla_nn_car_following.signals import GAP_OFFSET
from carla_nn_car_following.training.calibration import rms
from carla_nn_car_following.training.dagger import driven_frames
from carla_nn_car_following.training.dataset import join
from carla_nn_car_following.training.fitting import Samples, fit
from carla_nn_car_following.training.states import RANGES, situation_of
from carla_nn_car_following.training.teachers import TEACHERS

TEACHER = TEACHERS["mpc"]
TINY = "--tiny" in sys.argv
SEEDS, EPISODES, EPOCHS, TIMED_FOR = (1, 6, 1, 0.01) if TINY else (5, 512, 150, 1.0)
CUT = {"duration": 4.0} if TINY else {}
PARAMS = Params(d0=TEACHER.controller.min_d0, **CUT)


def unseen_states():
    """The true states with a lead that nn-mpc meets at random, on both radars, and their episodes."""
    rng = np.random.default_rng(0)
    cases = [
        make_case(
            random_scenario(rng),
            replace(PARAMS, seed=seed, radar=("standard", "automotive")[seed % 2], headway=headway),
        )
        for seed, headway in enumerate(rng.uniform(*RANGES["headway"], EPISODES))
    ]
    driver = load_controller("nn-mpc", PARAMS)
    data = join([driven_frames(driver, TEACHER, PARAMS, 6, batch) for batch in in_batches(cases)])
    present = data["lead_present"]
    states = {name: values[present] for name, values in data.states.items() if name != "set_speed"}
    return states, data["episode"][present]


def student():
    states, _ = unseen_states()
    laws = [load_controller(name, PARAMS).make_law(PARAMS) for name in ("mpc", "nn-mpc")]
    error = np.abs(np.subtract(*(law.propose(situation_of(states, PARAMS)) for law in laws)))
    row = {
        "states": len(error),
        "RMSE m/s²": rms(error),
        "99th percentile m/s²": float(np.percentile(error, 99)),
        "worst m/s²": float(error.max()),
    }
    for size in (256, 1024, 4096):
        batch = {
            name: np.resize(values[:: max(len(values) // size, 1)], size) for name, values in states.items()
        }
        slow, fast = (microseconds_each(law, situation_of(batch, PARAMS)) for law in laws)
        row[f"batch of {size}: mpc, µs a decision"] = slow
        row[f"batch of {size}: nn-mpc, µs a decision"] = fast
        row[f"batch of {size}: times as fast"] = slow / fast
    return [{"figure": name, "measured": value} for name, value in row.items()]


def microseconds_each(law, batch):
    start, decisions = time.process_time(), 0
    while time.process_time() < start + TIMED_FOR:
        decisions += len(law.propose(batch))
    return 1e6 * (time.process_time() - start) / decisions


def inputs():
    """The student's layers, fitted alike to the same frames, with one episode in five held out."""
    states, episode = unseen_states()
    labels, held_out = TEACHER.labels(PARAMS, states), episode % 5 == 0
    rows = []
    for left_out in (("lead_accel", "accel", "headway"), ("lead_accel",), ("headway",), ("accel",), ()):
        names = tuple(name for name in states if name not in left_out)
        table = np.column_stack([states[name] for name in names])
        samples = Samples(table, labels, np.ones(len(table)), held_out)
        errors = []
        for seed in range(3):
            design, rng = replace(TEACHER.architecture, inputs=names), np.random.default_rng(seed)
            net, _ = fit(design, samples, EPOCHS, PARAMS, rng)
            errors.append(rms((net(table) - labels)[held_out]))
        rows.append({"left out": ", ".join(left_out) or "nothing", "RMSE m/s²": float(np.median(errors))})
    return rows


def drive(name, scenarios, seeds=SEEDS, **changes):
    """The runs, by scenario."""
    params = Params(**changes, **CUT)
    cases = [make_case(each, replace(params, seed=seed)) for each in scenarios for seed in range(seeds)]
    runs = evaluate(cases, load_controller(name, params), keep_traces=True)
    return {each.name: runs[index * seeds : (index + 1) * seeds] for index, each in enumerate(scenarios)}


def figures(runs, metric, scenarios=None):
    return np.array([run.result[metric] for name in scenarios or runs for run in runs[name]], dtype=float)


def standard():
    rows = []
    for name in BUILT_IN:
        runs = drive(name, load_scenarios("all"))
        rows.append(
            {"controller": name, "RMS jerk m/s³": float(figures(runs, "rms_jerk").mean())}
            | {
                f"gap error, {each} m": float(figures(runs, "mean_abs_gap_error", [each]).mean())
                for each in ("constant", "decelerate")
            }
            | {"clearance at rest m": float(figures(runs, "final_clearance", ["emergency"]).min())}
        )
    traces = [each[0].trace for each in drive("classic", load_scenarios("all"), 1).values()]
    for reaction in (0.0, 0.2):
        bound = np.mean([least_jerk(trace, reaction) for trace in traces])
        rows.append({"controller": f"bound, reacting in {reaction} s", "RMS jerk m/s³": float(bound)})
    return rows


def least_jerk(trace, reaction, clearance=1.5):
    """The lowest `rms_jerk` of any drive that holds its speed until the event, then knows the future."""
    dt, speed, n = PARAMS.dt, trace["v_ego"], len(trace["t"])
    events = np.flatnonzero(np.abs(trace["v_lead"] - speed[0]) > 0.01)
    if not len(events):
        return 0.0
    first, window = events[0] + round(reaction / dt), round(SMOOTHING / dt)
    travel = (np.tri(n) - np.eye(n) / 2) * dt  # the trapezoidal rule
    travel[:, 0] -= dt / 2
    room = travel @ (speed - speed[0]) + trace["gap_true"] - GAP_OFFSET - clearance
    # The unknowns are the accelerations from tick `first` on. Each matrix is linear in them.
    speed_gained = jerk = np.tri(n, k=-1)[:, first:] * dt
    for _ in range(2):
        jerk = (jerk[window:] - jerk[:-window]) / SMOOTHING
    limits = np.vstack([(travel @ speed_gained)[first + 1 :], -speed_gained[first + 1 :]])
    upper = np.append(room[first + 1 :], np.full(n - first - 1, speed[0]))
    hessian = jerk.T @ jerk + 1e-6 * np.eye(n - first)
    accel, _, status, _ = daqp.solve(
        hessian, np.zeros(n - first), limits, upper, np.full(len(upper), -np.inf)
    )
    assert status > 0
    return rms(jerk @ accel)


def on_slope(scenario, grade):
    segments = tuple(replace(each, grade=grade) for each in (*scenario.road.segments, Segment(1000.0)))
    return replace(scenario, road=replace(scenario.road, segments=segments))


def robustness():
    cars = (
        ("as modelled", 0.0, {}),
        ("pedals 30 % weaker", 0.0, {"pedal_gain": 0.7}),
        ("pedals 30 % stronger", 0.0, {"pedal_gain": 1.3}),
        ("0.2 s more delay", 0.0, {"extra_delay": 0.2}),
        ("6 % uphill", 0.06, {}),
        ("6 % downhill", -0.06, {}),
        ("sedan", 0.0, {"vehicle": "sedan"}),
        (
            "sedan, weaker, later, downhill",
            -0.06,
            {"vehicle": "sedan", "pedal_gain": 0.7, "extra_delay": 0.2},
        ),
    )
    rows = []
    for car, grade, changes in cars[-1:] if TINY else cars:
        row, scenarios = {"car": car}, [on_slope(each, grade) for each in load_scenarios("all")]
        for name in ("nn-mpc", "nn"):
            runs = drive(name, scenarios, **changes)
            row[f"{name}: collisions"] = int(figures(runs, "collision").sum())
            row[f"{name}: min clearance m"] = float(figures(runs, "min_clearance").min())
            row[f"{name}: final gap error m"] = float(np.abs(figures(runs, "final_gap_error")).max())
        rows.append(row)
    return rows


if __name__ == "__main__":
    TABLES = {table.__name__: table for table in (student, standard, robustness, inputs)}
    WANTED = [word for word in sys.argv[1:] if word != "--tiny"]
    if not set(WANTED) <= TABLES.keys():
        sys.exit(__doc__)
    for title in WANTED or TABLES:
        print(f"\n{title}\n\n{format_table(TABLES[title]())}", flush=True)
