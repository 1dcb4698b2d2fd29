"""The selector net beside the rule, in open loop: at equal rates of false leads, and their calibration.

Both judge the same tracks, in scenes of the training's kind on seeds that it never saw.
With --tune, it fits the rule's numbers to the training scenes instead, and writes perception/rule.yaml.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import yaml
from drawing import plot_net_against_rule
from tabulate import tabulate

from carla_nn_car_following.config import Params, load_params
from carla_nn_car_following.nets.mlp import Adam
from carla_nn_car_following.perception.rule import RULE_FILE, load_rule
from carla_nn_car_following.perception.selector import load_selector, log_odds_of, probability_of
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.scenario.scenes import random_scene
from carla_nn_car_following.signals import LANE_WIDTH, Array
from carla_nn_car_following.support.execution.executor import Executor
from carla_nn_car_following.support.files import write_text
from carla_nn_car_following.training.labelled_tracks import LabelledTracks, labelled_tracks
from carla_nn_car_following.training.selector import SCENES_PER_BATCH, training_tracks

FALSE_IN_100_KM = (1, 2, 3, 5, 10, 20, 30)
AT_SPEED = 10.0  # m/s above which a false lead counts: slower, it costs little
NEVER = 5.0  # s: the most that a cut-in counts as late
FAR_OFF = 150.0  # m: a stopped vehicle counts if it starts at least so far away
BINS = (0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1)
STEPS, ROWS_A_STEP = 6000, 2048
HEADER = """\
# The threshold tests of `--selector rule`. The cues of each test are chosen by hand.
# `python benchmarks/selector_figures.py --tune` fits the numbers to the net's scenes, with the net's loss.
"""


def fitted_tests(tests: dict, tracks: LabelledTracks) -> dict:
    """Gradient descent on the cross-entropy of the lowest test."""
    values, rng = (
        tracks.by_name | {"constant": np.ones(len(tracks.seed), np.float32)},
        np.random.default_rng(0),
    )
    tables = [np.column_stack([values[cue] for cue in test]) for test in tests.values()]
    numbers = [np.array(list(test.values()), dtype=float) for test in tests.values()]
    adam, weights = Adam(numbers), tracks.weights / tracks.weights.mean()
    for step in range(STEPS):
        rows = rng.integers(len(weights), size=ROWS_A_STEP)
        inputs = [table[rows] for table in tables]
        odds = np.array([each @ own for each, own in zip(inputs, numbers, strict=True)])
        slope = weights[rows] * (probability_of(odds.min(axis=0)) - tracks.obstacle[rows])
        lowest = odds.argmin(axis=0)
        adam.step(
            [(slope * (lowest == n)) @ each for n, each in enumerate(inputs)], 0.03 * (1 - step / STEPS)
        )
    return {
        name: dict(zip(test, own.round(2).tolist(), strict=True))
        for (name, test), own in zip(tests.items(), numbers, strict=True)
    }


def tune(params: Params, scenes: int, executor: Executor) -> None:
    tracks = training_tracks(params, scenes, [], None, executor, np.random.default_rng(0))
    standing, rule = tracks.by_name["standing"] > 0, load_rule()
    fitted = {
        "standing": fitted_tests(rule.standing, tracks[standing]),
        "moving": fitted_tests(rule.moving, tracks[~standing]),
    }
    write_text(
        RULE_FILE, HEADER + yaml.safe_dump(fitted, default_flow_style=None, sort_keys=False, width=105)
    )
    print(f"wrote {RULE_FILE}")


def threshold(tracks: LabelledTracks, log_odds: Array, kind: Array, allowed: int) -> float:
    """The lowest that takes only `allowed` tracks of a kind that are neither in our lane nor coming."""
    order = np.lexsort((tracks.tick, tracks.slot, tracks.seed))
    track = np.empty_like(order)
    track[order] = np.cumsum(np.diff(tracks.tick[order], prepend=-2) != 1)
    false = (
        kind
        & (tracks.by_name["own_speed"] > AT_SPEED)
        & (tracks.near_edge > LANE_WIDTH / 2)
        & ~np.isin(track, track[tracks.obstacle])
    )
    highest = np.full(track.max() + 2 + allowed, -np.inf)
    np.maximum.at(highest, track[false], log_odds[false])
    return float(np.sort(highest)[-1 - allowed])


def road_users(tracks: LabelledTracks) -> Iterator[Array]:
    """The rows of each road user, in the order of time."""
    order = np.lexsort((tracks.tick, tracks.vehicle, tracks.seed))
    order = order[tracks.vehicle[order] >= 0]
    starts = np.flatnonzero((np.diff(tracks.vehicle[order]) != 0) | (np.diff(tracks.seed[order]) != 0))
    yield from np.split(order, starts + 1)


def calibration(tracks: LabelledTracks, log_odds: Array) -> list[list]:
    probability = probability_of(log_odds)
    bins = np.digitize(probability, BINS[1:-1])
    return [
        [f"{low} to {high}", rows.sum(), probability[rows].mean(), tracks.obstacle[rows].mean()]
        for number, (low, high) in enumerate(pairwise(BINS))
        if (rows := bins == number).any()
    ]


def compare(params: Params, scenes: int, first_seed: int, executor: Executor, plot: Path) -> None:
    seeds = range(first_seed, first_seed + scenes)
    cases = {n: make_case(random_scene(np.random.default_rng(n)), params.updated(seed=n)) for n in seeds}
    batches = [
        [cases[n] for n in seeds[first : first + SCENES_PER_BATCH]]
        for first in range(0, scenes, SCENES_PER_BATCH)
    ]
    parts = [part for _, part in sorted(executor.map(partial(labelled_tracks, every=1), batches, "driving"))]
    tracks, km = LabelledTracks.joined([each for each, _ in parts]), sum(metres for _, metres in parts) / 1000
    cues, in_lane = tracks.by_name, tracks.near_edge < LANE_WIDTH / 2
    standing, distance = cues["standing"] > 0, cues["distance"] ** 2

    stops, cut_ins = [], []
    for rows in filter(len, road_users(tracks)):
        user = cases[tracks.seed[rows[0]]].scenario.vehicles[tracks.vehicle[rows[0]]]
        is_vehicle = user.type in ("car", "van", "truck", "bus", "motorcycle")
        if is_vehicle and not (user.speed or user.events) and user.clearance > FAR_OFF:
            # It is in our lane, and we come up to it.
            stops += [rows] * int(tracks.near_edge[rows[0]] < 0 and distance[rows].min() < FAR_OFF / 5)
        elif user.speed > 0 and not in_lane[rows[0]] and (tracks.near_edge[rows] < 1).any():
            cut_ins.append(rows)
    judgements = {"net": log_odds_of(load_selector(params), cues), "rule": log_odds_of(None, cues)}

    table = []
    for rate in FALSE_IN_100_KM:
        for name, log_odds in judgements.items():
            for_standing, for_moving = (
                threshold(tracks, log_odds, kind, round(rate * km / 100)) for kind in (standing, ~standing)
            )
            taken = log_odds > np.where(standing, for_standing, for_moving)
            seen_at = [distance[rows][taken[rows]].max(initial=0.0) for rows in stops]
            late = [
                params.dt
                * (tracks.tick[rows][taken[rows]].min(initial=9999) - tracks.tick[rows][in_lane[rows]].min())
                for rows in cut_ins
            ]
            figures = (
                *np.percentile(seen_at or [0], [50, 10]),
                *np.percentile(np.minimum(late or [0], NEVER), [50, 90]),
            )
            table.append([rate, name, *figures])
    print(f"{params.radar} radar, lane {params.lane}, embedded simulator, open loop: {km:,.0f} km, ", end="")
    print(f"{len(stops)} stopped vehicles, {len(cut_ins)} cut-ins\n")
    distances, delays = (
        {name: [row[column] for row in table if row[1] == name] for name in judgements} for column in (2, 4)
    )
    plot_net_against_rule(plot, FALSE_IN_100_KM, distances, delays)
    headers = ["false leads in 100 km, of each kind", "selector", "stopped vehicle selected at, median m"]
    headers += ["10th percentile m", "cut-in selected after, median s", "90th percentile s"]
    print(tabulate(table, headers, "github", floatfmt=("", "", ".0f", ".0f", ".2f", ".2f")))
    for name, log_odds in judgements.items():
        loss = np.logaddexp(0, np.where(tracks.obstacle, -log_odds, log_odds)).mean()
        print(f"\nThe {name} has a cross-entropy of {loss:.3f}.\n")
        headers = ["probability", "rows", "mean probability", "share that are obstacles"]
        print(tabulate(calibration(tracks, log_odds), headers, "github", floatfmt=".3f"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--radar", default="production")
    parser.add_argument("--lane", default="camera")
    parser.add_argument("--models-dir", default="models")
    parser.add_argument("--scenes", type=int, default=2400)
    parser.add_argument("--seed", type=int, default=50_000, help="of the first scene")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("out/figures"), help="the folder for the plot")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--tiny", action="store_true", help="only shows that the comparison runs")
    args = parser.parse_args()
    params = load_params(radar=args.radar, lane=args.lane, models_dir=args.models_dir)
    with Executor(args.jobs) as executor:
        if args.tune:
            tune(params, args.scenes, executor)
        else:
            plot = args.out / f"{'tiny-' * args.tiny}net-against-rule.png"
            compare(params, 16 if args.tiny else args.scenes, args.seed, executor, plot)


if __name__ == "__main__":
    main()
