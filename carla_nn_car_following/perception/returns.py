"""Places each radar return on the road ahead, and says which could be a vehicle in our lane."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..radar import mount_position
from ..rays_first import episode_of, look_up, pick
from ..scenario.road import LANE_STATIONS
from ..signals import LANE_WIDTH, Array, Observation, RadarFrame

MIN_HEIGHT, MIN_HEIGHT_GROWTH = 0.25, 0.001  # m above the road, and more for each m of range
MAX_HEIGHT = 3.0  # m: we pass under anything higher
SHOULDER = 1.5  # m beside the lane in which returns still tell us about a tracked object
# With a noisy radar, only returns this many standard deviations inside the lane are surely in it.
SURE_SIGMAS = 2.0
ALWAYS_SURE = 0.9  # m from the centre line, or far off nothing would be

_PIECE_AT_METRE = np.searchsorted(LANE_STATIONS[1:-1], np.arange(LANE_STATIONS[-1]), side="right")


class Returns(NamedTuple):
    """The returns in or just beside the lane, neither road nor overhead, of all episodes in one list."""

    episode: Array
    distance: Array  # along the lane from the sensor
    lateral: Array  # left of the lane's centre line
    closing: Array  # ego speed minus the object's, along the lane
    depth: Array
    azimuth: Array
    in_lane: Array
    surely_in_lane: Array


def place_returns(
    frame: RadarFrame, usable: Array, car: Observation, azimuth_noise: Array, range_noise: float
) -> Returns:
    """`car` is from the moment of the frame; `usable` says whose frames count."""
    depth, azimuth, altitude = frame.depth.T, frame.azimuth.T, frame.altitude.T
    pitch, yaw_rate = np.array([car.pitch, car.yaw_rate], dtype=np.float32)
    cos_pitch, sin_pitch = np.cos(pitch), np.sin(pitch)
    mount_x, mount_z = mount_position(cos_pitch, sin_pitch)
    level = np.cos(altitude)
    ahead, left, up = level * np.cos(azimuth), level * np.sin(azimuth), np.sin(altitude)
    x = depth * (ahead * cos_pitch - up * sin_pitch) + mount_x
    z = depth * (ahead * sin_pitch + up * cos_pitch) + mount_z
    station, lateral, road_height = _onto_lane(car.lane, x, depth * left)

    height, aside = z - road_height, np.abs(lateral)
    solid = frame.valid.T & usable & (height > MIN_HEIGHT + MIN_HEIGHT_GROWTH * depth) & (height < MAX_HEIGHT)
    (kept,) = (solid & (aside < LANE_WIDTH / 2 + SHOULDER)).ravel().nonzero()
    blur = depth * (SURE_SIGMAS * azimuth_noise) + np.abs(left) * (SURE_SIGMAS * range_noise)
    # A chord of an arc meets both ends at one angle, so dividing by its cosine also holds in a bend.
    closing = (-(yaw_rate * mount_x) * left - frame.velocity.T) / ahead
    distance, episode = station - mount_x, episode_of(kept, depth)
    distance, lateral, closing, depth, azimuth, aside, blur = (
        pick(each, kept) for each in (distance, lateral, closing, depth, azimuth, aside, blur)
    )
    surely_in_lane = (aside + blur < LANE_WIDTH / 2) | (aside < ALWAYS_SURE)
    return Returns(
        episode, distance, lateral, closing, depth, azimuth, aside < LANE_WIDTH / 2, surely_in_lane
    )


def _onto_lane(lane: Array, x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Distance along the lane from the ego's middle, offset to its left, and the road's height there."""
    points = np.ascontiguousarray(lane.T, dtype=np.float32)
    step_x, step_y, step_z = points[:, 1:] - points[:, :-1]
    from_x, from_y, from_z = points[:, :-1]
    length = np.sqrt(step_x * step_x + step_y * step_y) + 1e-6
    cos, sin = step_x / length, step_y / length
    start = from_x * cos + from_y * sin
    station = np.add.accumulate(length) - length + start[0]
    # Between two points the lane bulges out from their chord; its neighbours tell by how much.
    bend_at_joint = (cos[:-1] * sin[1:] - sin[:-1] * cos[1:]) / (length[:-1] + length[1:])
    bulge = np.zeros(length.shape, dtype=np.float32)
    bulge[1:-1] = (bend_at_joint[:-1] + bend_at_joint[1:]) / 2

    piece = _PIECE_AT_METRE.take(np.sqrt(x * x + y * y).astype(np.intp), mode="clip")
    tables = cos, sin, start, from_y * cos - from_x * sin, length, bulge, station, from_z, step_z / length
    cos, sin, start, offset, length, bulge, station, base, grade = look_up(tables, piece)
    along = x * cos + y * sin - start
    lateral = y * cos - x * sin - offset + bulge * along * (length - along)
    return station + along, lateral, base + grade * along
