"""Drives up to a stopped car, on a straight road and in bends, and the speed up to which the ego stops."""

import math

from carla_nn_car_following.config import Params
from carla_nn_car_following.control.limits import LIMIT_SHARE
from carla_nn_car_following.evaluation.suites.ncap import INTO_THE_BEND

RADII = (math.inf, 2000, 1000, 500, 250, 125)  # m
SPEEDS = range(30, 151, 10)  # km/h
START = 300.0  # m from the stopped car, which is 100 m more than the radar's range
WAY_IN = 30.0  # m over which the road goes from straight to the full bend, as in Euro NCAP's test
TIME_TO_STOP = 20.0  # s after the ego would have reached the stopped car without braking
AT_REST = 0.5  # m/s


def road_name(radius):
    return "straight" if math.isinf(radius) else f"{radius} m"


def speeds_for(radius):
    """Only speeds at which the ego would not slow for the bend, so that it meets the car at that speed."""
    bend_speed = 3.6 * math.sqrt(LIMIT_SHARE * Params().max_lateral_accel * radius)
    return [kmh for kmh in SPEEDS if kmh <= bend_speed]


def drives(seeds):
    """A bend turns left on even seeds, and right on odd ones."""
    return [_drive(radius, kmh, seed) for radius in RADII for kmh in speeds_for(radius) for seed in seeds]


def _segments(radius):
    """The bend begins shortly before the stopped car, so the ego's own turning does not reveal it."""
    if math.isinf(radius):
        return [{"straight": START}]
    way_in, bend = {"spiral": WAY_IN, "radius": radius}, {"arc": START, "radius": radius}
    return [{"straight": START - INTO_THE_BEND}, way_in, bend]


def _drive(radius, kmh, seed):
    speed = kmh / 3.6
    return {
        "name": f"{road_name(radius)}, {kmh}, {seed}",
        "duration": round(START / speed + TIME_TO_STOP),
        "road": {"segments": _segments(radius * (-1) ** seed)},
        "ego": {"speed": speed, "set_speed": speed},
        "vehicles": [{"clearance": START, "speed": 0}],
        "params": {"seed": seed},
    }


def stops_up_to(runs):
    """For each road, the highest speed in km/h at which, and below which, every run stops. Or else 0."""
    failed = runs.scenario[runs.collision | (runs.final_v_ego > AT_REST)]
    failures = [(road, int(kmh)) for road, kmh, _ in failed.str.split(", ")]
    highest = {}
    for radius in RADII:
        name = road_name(radius)
        first_failure = min((kmh for road, kmh in failures if road == name), default=math.inf)
        highest[name] = max((kmh for kmh in speeds_for(radius) if kmh < first_failure), default=0)
    return highest
