"""Towns and their lanes: reading a map, and finding a route that is long and gentle enough."""

import logging
import math
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import carla
import numpy as np

from ...openscenario.write_road import ROAD_ID, lane_id
from ...scenario.case import Case
from ...scenario.road import Bodies, CentreLine, Roads
from ...scenario.traffic import Traffic
from ...signals import LANE_STATIONS, LANE_WIDTH, Array
from ...support.errors import InputError
from ...support.files import read_limited
from ..geo import GeoReference
from . import axes
from .planning import GeneratedRoad

log = logging.getLogger(__name__)

MAX_ROUTE = 200_000  # m
COMPARED_LENGTH = 2_000  # m of each candidate that are compared; only the chosen ones are traced in full
ROUTE_MARGIN = 40  # m of road beyond the first and the last vehicle
FORK_LOOK_AHEAD = 30  # m that are looked down each branch of a fork
BEND_WINDOW = 10  # m over which curvature is measured, so that a kink between two roads is no bend
MAX_LATERAL_ACCEL = 6.0  # m/s² on a dry road; neither the ACC nor the scripts slow for bends
LANE_SAMPLING = 5.0  # m
MAX_MAP_BYTES = 32 * 1024**2
READ_TIMEOUT = 20.0  # s
START_SPACING = 40.0  # m
_TRIAL = "import carla, sys; carla.Map('trial', sys.stdin.buffer.read().decode()).generate_waypoints(40)"


@dataclass(frozen=True)
class RoadRequirements:
    """What a scenario asks of a road, in m from the ego's start."""

    behind: float
    ahead: float
    speed: float  # the highest of any vehicle
    lanes: Array  # (N, 3) rows of s, lane and direction (1 ours, -1 oncoming, 0 either) beside the ego's


@dataclass(frozen=True)
class Route:
    spawn_index: int
    line: CentreLine
    to_tight_bend: float  # m to the first bend that is too tight for the speed; inf if there is none
    lane_width: float = LANE_WIDTH

    def announce(self, town: carla.Map, required: RoadRequirements) -> None:
        log.info("%s, spawn point %d", town_name(town.name), self.spawn_index)
        if self.to_tight_bend < math.inf:
            log.warning(
                "every free route in this town has a bend too tight for %.1f m/s; on the best it comes after "
                "%.0f m. Use a shorter --duration, or a town with a motorway such as Town04.",
                required.speed,
                self.to_tight_bend,
            )


def requirements_of(case: Case, generated: GeneratedRoad | None = None) -> RoadRequirements:
    """Play the scripts in coarse steps, with an ego that holds its speed."""
    scenario = case.scenario
    dt = max(0.2, scenario.duration / 1000)
    traffic, used = Traffic([scenario], dt), slice(len(scenario.vehicles))
    zero = np.zeros((1, 1))
    rows = []
    for tick in range(math.ceil(scenario.duration / dt) + 1):
        bodies = traffic.bodies
        rows.append(np.column_stack([bodies.s[0, used], bodies.d[0, used], bodies.speed[0, used]]))
        speed = zero + scenario.ego.speed
        traffic.step(Bodies(speed * tick * dt, zero, zero, speed, zero, np.ones((1, 1, 3))))
    s, d, speed = np.concatenate(rows).T

    ego_speed = max(scenario.ego.speed, case.v_set)
    ahead = s.max(initial=ego_speed * scenario.duration) + ROUTE_MARGIN
    if ahead > MAX_ROUTE and not generated:
        raise InputError(
            f"the drive needs over {MAX_ROUTE // 1000} km of road, the limit in a town. Shorten it."
        )
    lane = np.clip(np.rint(d / scenario.road.lane_width), -1, 1)
    beside = np.column_stack([np.rint(s / LANE_SAMPLING) * LANE_SAMPLING, lane, np.sign(speed)])[lane != 0]
    top_speed = np.abs(speed).max(initial=ego_speed)
    return RoadRequirements(ROUTE_MARGIN - s.min(initial=0.0), ahead, top_speed, np.unique(beside, axis=0))


def route_on(town: carla.Map, generated: GeneratedRoad) -> Route:
    """The ego's lane on a road that was built for it, from end to end."""
    origin = town.get_waypoint_xodr(ROAD_ID, lane_id(generated.road), generated.behind)
    return Route(
        0, _line_through(origin, generated.behind, generated.ahead), math.inf, generated.road.lane_width
    )


def routes_for(town: carla.Map, required: RoadRequirements, first: int, friction: float) -> Iterator[Route]:
    """Suitable routes from spawn point `first` on, then those with a tight bend, the latest bend first.

    It raises InputError after the last one.
    """
    starts, name = dict(spawn_order(town, first)), town_name(town.name)
    judged = min(required.ahead, COMPARED_LENGTH)
    tight, long_enough, offered = [], False, 0

    def in_full(index: int, to_tight_bend: float) -> Iterator[Route]:
        nonlocal long_enough, offered
        line = trace_lane(town, starts[index], required.behind, required.ahead + LANE_STATIONS[-1])
        if line.start + len(line.points) > required.ahead:
            long_enough = True
            if all(has_lane(town, Roads([line]), *place) for place in required.lanes):
                offered += 1
                yield Route(index, line, to_tight_bend)

    for index, start in starts.items():
        line = trace_lane(town, start, 0, judged + 1)
        if len(line.points) > judged:
            to_tight_bend = _distance_to_tight_bend(line, required.speed, friction)
            if to_tight_bend == math.inf:
                yield from in_full(index, to_tight_bend)
            else:
                tight.append((index, to_tight_bend))
    for index, to_tight_bend in sorted(tight, key=lambda candidate: -candidate[1]):
        yield from in_full(index, to_tight_bend)

    if offered:
        raise InputError(
            f"all {offered} suitable starts in {name} are blocked. Clear the town, or choose another."
        )
    if not long_enough:
        raise InputError(
            f"{name} has no lane that runs {required.ahead:.0f} m. Shorten --duration or change --town."
        )
    sides = " and ".join(side for lane, side in ((1, "left"), (-1, "right")) if lane in required.lanes[:, 1])
    raise InputError(
        f"{name} has no road with the lane to the {sides} that this scenario uses. Try Town04 or Town06."
    )


def routes_through(town: carla.Map, cases: Sequence[Case]) -> list[CentreLine]:
    """For the embedded simulator: the route that CARLA would take for each case."""
    lines: dict[object, CentreLine] = {}
    keys = []
    for case in cases:
        params, vehicles = case.params, case.scenario.vehicles
        # Background cars come last, and need no lane of the map's.
        scripted = replace(case.scenario, vehicles=vehicles[: len(vehicles) - params.traffic])
        keys.append(key := (scripted.ego, scripted.vehicles, scripted.duration))
        if key not in lines:
            required = requirements_of(Case(scripted, params))
            route = next(routes_for(town, required, params.spawn_index, params.friction))
            route.announce(town, required)
            lines[key] = route.line
    return [lines[key] for key in keys]


def has_lane(
    town: carla.Map, roads: Roads, s: float, lane: float, direction: float, width: float = LANE_WIDTH
) -> bool:
    pose, _, _ = roads.locate(np.array([[s]]), np.array([[lane * width]]))
    x, y = pose.x.item(), pose.y.item()
    nearest = town.get_waypoint(axes.location(x, y, pose.z.item()))
    lane_x, lane_y, _, heading = axes.place_of(nearest.transform)
    runs_with_us = direction * math.cos(heading - pose.yaw.item()) >= 0
    return nearest.is_junction or (math.hypot(lane_x - x, lane_y - y) < 1.0 and runs_with_us)


def trace_lane(town: carla.Map, start: carla.Transform, behind: float, ahead: float) -> CentreLine:
    """The lane through `start`, taking the straightest branch at each fork, as far as asked or as it goes."""
    return _line_through(town.get_waypoint(start.location), behind, ahead)


def _line_through(origin: carla.Waypoint, behind: float, ahead: float) -> CentreLine:
    back = _walk(origin, "previous", behind)[:0:-1]
    places = np.array([*back, *_walk(origin, "next", ahead)])
    places[:, 3] = np.unwrap(places[:, 3])
    # Waypoints are a metre apart on the road's reference line, not in the lane, so they are resampled.
    s = np.append(0.0, np.cumsum(np.hypot(*np.diff(places[:, :2], axis=0).T)))
    s -= s[len(back)]
    metres = np.arange(math.ceil(s[0]), math.floor(s[-1]) + 1)
    return CentreLine(np.column_stack([np.interp(metres, s, column) for column in places.T]), int(metres[0]))


def _walk(waypoint: carla.Waypoint, way: str, length: float) -> list[tuple[float, float, float, float]]:
    places, walked, steps = [axes.place_of(waypoint.transform)], 0.0, 0
    while walked < length and steps < 2 * length and (branches := getattr(waypoint, way)(1.0)):
        waypoint = min(branches, key=lambda b: _turning(b, way)) if len(branches) > 1 else branches[0]
        places.append(axes.place_of(waypoint.transform))
        walked, steps = walked + math.dist(places[-1][:2], places[-2][:2]), steps + 1
    return places


def _turning(waypoint: carla.Waypoint, way: str) -> float:
    """Degrees turned, either way, down a branch; inf for a dead end."""
    turned = 0.0
    for _ in range(FORK_LOOK_AHEAD // 3):
        yaw = waypoint.transform.rotation.yaw
        branches = getattr(waypoint, way)(3.0)
        if not branches:
            return math.inf
        turns = [abs(math.remainder(branch.transform.rotation.yaw - yaw, 360)) for branch in branches]
        waypoint, turned = branches[turns.index(min(turns))], turned + min(turns)
    return turned


def _distance_to_tight_bend(line: CentreLine, speed: float, friction: float) -> float:
    heading = line.points[:, 3]
    curvature = np.abs(heading[BEND_WINDOW:] - heading[:-BEND_WINDOW]) / BEND_WINDOW
    too_tight = np.flatnonzero(curvature * speed**2 > MAX_LATERAL_ACCEL * friction)
    return float(too_tight[0]) if len(too_tight) else math.inf


def load_town_file(file: str) -> carla.Map:
    path = Path(file)
    content = read_limited(path, MAX_MAP_BYTES, "a map")
    return _parse(path, content.decode("utf-8-sig", errors="replace"))


@lru_cache(maxsize=1)
def _parse(path: Path, text: str) -> carla.Map:
    # CARLA's parser crashes or hangs on some faulty maps, so another process goes first.
    try:
        trial = [sys.executable, "-c", _TRIAL]
        subprocess.run(trial, input=text.encode(), capture_output=True, timeout=READ_TIMEOUT, check=True)
    except subprocess.SubprocessError as error:
        raise InputError(f"CARLA cannot read {path} as an OpenDRIVE map. Check the file.") from error
    town = carla.Map(path.stem, text)
    if not starting_points(town):
        raise InputError(f"{path} has no driving lanes. Give an OpenDRIVE map with roads.")
    return town


def starting_points(town: carla.Map) -> list[carla.Transform]:
    """The server's spawn points. A map file has none, so there they are spread along its lanes."""
    if spawn_points := town.get_spawn_points():
        return list(spawn_points)
    waypoints = [point for point in town.generate_waypoints(START_SPACING) if not point.is_junction]
    waypoints.sort(key=lambda point: (point.road_id, point.s, point.lane_id))
    return [point.transform for point in waypoints]


def spawn_order(town: carla.Map, first: int) -> list[tuple[int, carla.Transform]]:
    """The starting points with their numbers, from `first` on and round to the one before it."""
    starts = list(enumerate(starting_points(town)))
    if first >= len(starts):
        raise InputError(
            f"spawn_index is {first}, but {town_name(town.name)} has only 0 to {len(starts) - 1}."
        )
    return starts[first:] + starts[:first]


def town_name(map_path: str) -> str:
    return map_path.rsplit("/", 1)[-1]


def geo_reference(town: carla.Map) -> GeoReference:
    origin = town.transform_to_geolocation(carla.Location())
    return GeoReference(origin.latitude, origin.longitude)
