"""Tune the shipped nn-mpc to a cost of your own, with CMA-ES. It needs: pip install cmaes"""

import sys

import numpy as np
from cmaes import CMA

import carla_nn_car_following as acc

GENERATIONS = int(sys.argv[1]) if len(sys.argv) > 1 else 15
CANDIDATES = 32
TUNED = 17  # the last layer: 16 weights and a bias


def cost(runs):
    """Your own cost, from the metrics of each run. This one asks for a smoother ride."""
    too_near = np.maximum(2.0 - runs["min_clearance"], 0.0)
    return runs["rms_jerk"] + 0.05 * runs["mean_abs_gap_error"] + too_near + 10.0 * ~runs["passed"]


def costs(nets, seed, seeds):
    """The mean cost of each net. All of them drive as one batch."""
    runs = acc.evaluate(nets, scenario="all", seed=seed, seeds=seeds).runs
    return cost(runs).groupby(runs["controller"], sort=False).mean().to_numpy()


shipped = acc.Net.load("nn-mpc")


def with_last_layer(last):
    return shipped.with_weights(np.append(shipped.weights[:-TUNED], last))


search = CMA(shipped.weights[-TUNED:], sigma=0.02, population_size=CANDIDATES, seed=0)
for generation in range(GENERATIONS):
    candidates = [search.ask() for _ in range(CANDIDATES)]
    scores = costs([with_last_layer(each) for each in candidates], seed=generation, seeds=1)
    search.tell(list(zip(candidates, scores, strict=True)))
    print(f"generation {generation + 1} of {GENERATIONS}: median cost {np.median(scores):.3f}")

tuned = with_last_layer(search.mean)
tuned.save("out/control_tuned.npz")
before, after = costs([shipped, tuned], seed=1000, seeds=20)  # the search has not seen these seeds
print(f"cost on fresh seeds: {before:.3f} shipped, {after:.3f} tuned (embedded simulator)")
