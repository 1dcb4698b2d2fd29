"""The figures of the cascade in docs/results.md, on 20 seeds that training never used.

python benchmarks/cascade_figures.py
"""

from dataclasses import replace
from itertools import product

import numpy as np

from carla_nn_car_following.config import Params
from carla_nn_car_following.controllers import cascade, load_controller
from carla_nn_car_following.evaluation.runs import evaluate
from carla_nn_car_following.evaluation.summary import summarise
from carla_nn_car_following.files import shipped
from carla_nn_car_following.nn_numpy import MLP
from carla_nn_car_following.report.table import format_table
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.scenario.format import load_scenarios
from carla_nn_car_following.scenario.model import Actor, Ego, Road, Scenario, Segment
from carla_nn_car_following.scenario.randomised import random_scenario
from carla_nn_car_following.training.dagger import Training
from carla_nn_car_following.training.dataset import Dataset
from carla_nn_car_following.training.samples import RANGE_TO_GAP
from carla_nn_car_following.training.teachers import TEACHERS

PARAMS, SEEDS = Params(), range(20)
CLASSIC = load_controller("classic", PARAMS)
NN = load_controller("nn", PARAMS)
ALONE = replace(NN, name="nn, no supervisor", supervised=False)
STANDARD = load_scenarios("all")


def results(controller, scenarios, seeds=SEEDS, **parameters):
    cases = [make_case(each, PARAMS.updated(seed=seed, **parameters)) for each in scenarios for seed in seeds]
    return [run.result for run in evaluate(cases, controller)]


def standard_scenarios():
    for duration in (30, 300):
        runs = [run for each in (CLASSIC, NN, ALONE) for run in results(each, STANDARD, duration=duration)]
        yield f"standard scenarios, {duration} s", summarise(runs)
        worst = {key: max(run[key] or 0 for run in runs) for key in ("gap_rmse", "v_rel_rmse")}
        yield "their worst seed", [worst]


def stopped_cars_and_empty_roads():
    def road(radius, grade=0.0):
        return Road(True, (Segment(40.0), Segment(None, 700.0, radius, grade), Segment(500.0, grade=-grade)))

    stopped = [
        Scenario("stopped car", 40.0, way, Ego(kmh / 3.6, kmh / 3.6), (Actor(150.0, 0.0),))
        for kmh, way in product((30, 60, 90), (Road(True), road(250.0), road(-250.0)))
    ]
    parked = tuple(Actor(50.0 * n, 0.0, lane=(-1) ** n) for n in range(1, 9))
    empty = [
        Scenario("nothing in the lane", 30.0, road(radius, grade), Ego(speed), vehicles)
        for speed, (radius, grade), vehicles in product(
            (10, 24, 38), ((250, 0.06), (-250, -0.06)), ((), parked)
        )
    ]
    approaches, cruises = results(ALONE, stopped), results(NN, empty)
    yield (
        "approaching a stopped car, and nothing in the lane",
        [
            {
                "approaches": len(approaches),
                "collisions": sum(run["collision"] for run in approaches),
                "least clearance m": min(run["min_clearance"] for run in approaches),
                "cruises": len(cruises),
                "with any braking": sum(
                    run["max_brake"] > 0 or run["phantom_brakings"] > 0 for run in cruises
                ),
            }
        ],
    )


def ablations():
    net = NN.perception
    silent = MLP([0 * weight for weight in net.mlp.weights], [0 * bias for bias in net.mlp.biases])
    constant = replace(net, mlp=silent, output_mean=np.array([RANGE_TO_GAP, 0.0]))
    variants = [ALONE, cascade("range + 3.6 m", constant, NN.control, supervised=False)]
    data = Dataset.load(shipped("data") / "dataset_decelerate.npz")
    # One round is driven by the teacher, so it is cloning too, on as many episodes as three rounds have.
    for name, rounds in (("cloning, decelerate only", 0), ("cloning, random scenarios", 1)):
        trained = Training(PARAMS, TEACHERS["classic"], rounds, 3072, say=lambda _: None).run([data])
        variants.append(cascade(name, trained.perception, trained.control, supervised=False))
    unseen = [replace(random_scenario(np.random.default_rng(n)), name="random") for n in range(500)]
    runs = []
    for controller in (CLASSIC, *variants):
        runs += [run | {"scenario": "standard"} for run in results(controller, STANDARD)]
        runs += results(controller, unseen, seeds=[0])
    yield "what each part adds", sorted(summarise(runs), key=lambda row: row["scenario"], reverse=True)


if __name__ == "__main__":
    for part in (standard_scenarios, stopped_cars_and_empty_roads, ablations):
        for title, rows in part():
            print(f"\n{title}\n{format_table(rows)}", flush=True)
