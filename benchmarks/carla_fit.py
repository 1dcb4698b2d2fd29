"""How near the embedded simulator comes to what was measured in CARLA.

python benchmarks/carla_fit.py [DATA] [--tiny]   (DATA holds carla-model3/ and carla-runs/)
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from carla_nn_car_following.backends.embedded.plant import Plant
from carla_nn_car_following.car.vehicle import Vehicle
from carla_nn_car_following.config import Params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.driving.episode import Episode
from carla_nn_car_following.driving.scenarios import load_scenarios
from carla_nn_car_following.evaluation.runs import evaluate
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.scenario.model import Actor, Ego, Scenario, SpeedProfile
from carla_nn_car_following.signals import GAP_OFFSET
from carla_nn_car_following.training.calibration import rms_error

PARAMS = Params()


def pedal_maps(data: Path) -> np.ndarray:
    """Signed pedal, speed and acceleration of every cell."""
    cells = []
    for name, sign in (("accel_map.csv", 1), ("brake_map.csv", -1)):
        speeds, *rows = np.genfromtxt(data / "carla-model3" / name, delimiter=",")
        cells += [(sign * row[0], v, a) for row in rows for v, a in zip(speeds[1:], row[1:], strict=True)]
    return np.array(cells).T


def speeds_under(pedal: float, speed: float) -> np.ndarray:
    plant, speeds = Plant(PARAMS, 1), [np.array([speed])]
    for _ in range(200):
        speeds.append(plant.next_speed(np.array([pedal]), speeds[-1], np.zeros(1)))
    return np.concatenate(speeds)


def time_to_60() -> float:
    return float(np.argmax(speeds_under(1.0, 0.0) >= 60 / 3.6) * PARAMS.dt)


def braking_distance() -> float:
    speeds = speeds_under(-1.0, 16.58)
    return float((speeds.sum() - speeds[0] / 2) * PARAMS.dt)


def logged_run_rmse(data: Path) -> tuple[float, float]:
    """Gap and speed of `classic` behind the logged lead, against the logged follower."""
    log = np.genfromtxt(data / "carla-runs" / "decelerate_classic.csv", delimiter=",", names=True)
    profile = SpeedProfile(log["t_s"], log["lead_speed_mps"])
    lead = Actor(log["spacing_centre_m"][0] - GAP_OFFSET, profile.speed[0], profile=profile)
    scenario = Scenario("log", 30.0, ego=Ego(log["ego_speed_mps"][0], 18.67), vehicles=(lead,))
    (run,) = evaluate([make_case(scenario, PARAMS)], load_controller("classic", PARAMS), keep_traces=True)
    pairs = ("gap_true", "spacing_centre_m"), ("v_ego", "ego_speed_mps")
    gap, speed = (np.sqrt(np.mean((run.trace[ours][::10] - log[theirs]) ** 2)) for ours, theirs in pairs)
    return float(gap), float(speed)


def range_offsets(seeds: int = 20) -> tuple[float, float]:
    """Mean gap minus range in `decelerate` from 10 s on: for the nearest raw return, and for the track."""
    cases = [make_case(load_scenarios("decelerate")[0], replace(PARAMS, seed=seed)) for seed in range(seeds)]
    offsets = []
    for tick in Episode(cases, load_controller("classic", PARAMS), with_radar=True):
        if tick.t >= 10:
            frame, gap = tick.observation.radar, tick.truth.lead.gap
            nearest = np.where(frame.valid & (np.abs(frame.azimuth) < 0.1), frame.depth, np.inf).min(axis=1)
            offsets.append([gap - nearest, gap - tick.decision.tracks.features["d_radar"]])
    raw, tracked = np.mean(offsets, axis=(0, 2))
    return float(raw), float(tracked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--tiny", action="store_true", help="one seed, to see that it runs")
    asked = parser.parse_args()
    print(f"0 to 60 km/h: {time_to_60():.2f} s; braking from 16.58 m/s: {braking_distance():.2f} m")
    offsets = range_offsets(1 if asked.tiny else 20)
    print("gap minus range: {:.2f} m nearest return, {:.2f} m tracked".format(*offsets))
    if not (asked.data / "carla-model3").is_dir():
        print(f"skipped the pedal maps and the logged run: {asked.data} does not hold them")
        return
    print(f"pedal maps: RMSE {rms_error(Vehicle(), *pedal_maps(asked.data)):.2f} m/s2")
    errors = logged_run_rmse(asked.data)
    print("behind the logged lead: RMSE {:.2f} m in gap, {:.2f} m/s in speed".format(*errors))


if __name__ == "__main__":
    main()
