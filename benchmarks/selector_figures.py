"""The selector net against the rule, in open loop, at equal rates of false leads.

Both judge the same tracks, in scenes of the training's kinds on seeds that it never saw.
With --tune, it fits the rule's numbers to the net's training tracks instead, and prints them.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize
from tabulate import tabulate

from carla_nn_car_following.config import Params, load_params
from carla_nn_car_following.perception.rule import RuleSelector
from carla_nn_car_following.perception.selector import load_selector
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.signals import LANE_WIDTH, Array
from carla_nn_car_following.support.execution.executor import Executor
from carla_nn_car_following.training.selector import (
    SCENES_PER_BATCH,
    LabelledTracks,
    labelled_tracks,
    training_tracks,
)
from carla_nn_car_following.training.selector_scenes import selector_scene

FALSE_IN_100_KM = (1, 3, 10)
AT_SPEED = 10.0  # m/s above which a false lead counts: slower, it costs little
NEVER = 5.0  # s: the most that a cut-in counts as late
FAR_OFF = 150.0  # m: a stopped vehicle counts if it starts at least so far away


def tuned_rule(tracks: LabelledTracks) -> RuleSelector:
    """The numbers that give the least cross-entropy, which is what the net minimises too."""
    cues, weights, sign = tracks.by_name, tracks.weights, 1 - 2.0 * tracks.obstacle

    def loss(numbers: Array) -> float:
        return float(np.average(np.logaddexp(0, sign * RuleSelector(*numbers)(cues)), weights=weights))

    best = minimize(loss, RuleSelector(), method="BFGS", options={"eps": 1e-3, "maxiter": 40})
    print(f"cross-entropy {loss(np.array(RuleSelector())):.4f} -> {best.fun:.4f}")
    return RuleSelector(*best.x.round(2).tolist())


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


def first_vehicles(tracks: LabelledTracks, seeds: list[int]) -> Iterator[Array]:
    """For each of these scenes, the rows of its first vehicle."""
    (rows,) = np.nonzero(tracks.vehicle == 0)
    return (rows[tracks.seed[rows] == seed] for seed in seeds)


def compare(params: Params, scenes: int, first_seed: int, executor: Executor) -> None:
    seeds = range(first_seed, first_seed + scenes)
    cases = [make_case(selector_scene(np.random.default_rng(n)), params.updated(seed=n)) for n in seeds]
    batches = [cases[first : first + SCENES_PER_BATCH] for first in range(0, scenes, SCENES_PER_BATCH)]
    parts = [part for _, part in executor.map(labelled_tracks, batches, "driving")]
    tracks, km = LabelledTracks.joined([each for each, _ in parts]), sum(metres for _, metres in parts) / 1000
    stopped = [
        case.params.seed
        for case in cases
        if case.scenario.name == "stopped"
        and (first := case.scenario.vehicles[0]).clearance > FAR_OFF
        and first.type not in ("pedestrian", "bicycle", "obstacle")
    ]
    cutting_in = [case.params.seed for case in cases if case.scenario.name == "cut_in"]
    cues, net = tracks.by_name, load_selector(params.updated(selector="net"))
    assert net is not None
    standing, distance, in_lane = (
        cues["standing"] > 0,
        cues["distance"] ** 2,
        tracks.near_edge < LANE_WIDTH / 2,
    )
    crossings = [rows for rows in first_vehicles(tracks, cutting_in) if 0 < in_lane[rows].sum() < len(rows)]
    stops = list(first_vehicles(tracks, stopped))
    judgements = {"net": net(net.columns(cues))[:, 0], "rule": RuleSelector()(cues)}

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
                for rows in crossings
            ]
            figures = (
                *np.percentile(seen_at or [0], [50, 10]),
                *np.percentile(np.minimum(late or [0], NEVER), [50, 90]),
            )
            table.append([rate, name, *figures, for_standing, for_moving])
    print(f"{params.radar} radar, lane {params.lane}, embedded simulator, open loop: {km:,.0f} km, ", end="")
    print(f"{len(stops)} stopped vehicles, {len(crossings)} cut-ins\n")
    headers = ["false leads in 100 km, of each kind", "selector", "stopped vehicle taken at, m: median"]
    headers += ["worst tenth", "cut-in taken after it crosses the line, s: median", "worst tenth"]
    formats = ("", "", ".0f", ".0f", ".2f", ".2f", ".1f", ".1f")
    print(tabulate(table, [*headers, "log-odds: standing", "moving"], "github", floatfmt=formats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--radar", default="production")
    parser.add_argument("--lane", default="camera")
    parser.add_argument("--models-dir", default="models")
    parser.add_argument("--scenes", type=int, default=3072)
    parser.add_argument("--seed", type=int, default=50_000, help="of the first scene")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--tiny", action="store_true", help="only shows that the script runs")
    args = parser.parse_args()
    params = load_params(radar=args.radar, lane=args.lane, models_dir=args.models_dir)
    scenes = 16 if args.tiny else args.scenes
    with Executor(args.jobs) as executor:
        if args.tune:
            print(tuned_rule(training_tracks(params, scenes, executor)))
        else:
            compare(params, scenes, args.seed, executor)


if __name__ == "__main__":
    main()
