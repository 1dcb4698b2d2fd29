"""OpenDRIVE maps, which CARLA's client reads without a server."""

import subprocess
import sys
from functools import lru_cache
from pathlib import Path

import carla

from ...support.errors import InputError
from ...support.files import read_limited
from ..geo import GeoReference

MAX_MAP_BYTES = 32 * 1024**2
READ_TIMEOUT = 20.0  # s
START_SPACING = 40.0  # m
_TRIAL = "import carla, sys; carla.Map('trial', sys.stdin.buffer.read().decode()).generate_waypoints(40)"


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
        raise InputError(f"spawn_index is {first}, but {town_name(town)} has only 0 to {len(starts) - 1}.")
    return starts[first:] + starts[:first]


def town_name(town: carla.Map) -> str:
    return town.name.rsplit("/", 1)[-1]


def geo_reference(town: carla.Map) -> GeoReference:
    origin = town.transform_to_geolocation(carla.Location())
    return GeoReference(origin.latitude, origin.longitude)
