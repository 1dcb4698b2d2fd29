"""Places each radar return on the road ahead, and says which could be a vehicle in our lane."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..radar import mount_position
from ..scenario.road import LANE_STATIONS
from ..signals import LANE_WIDTH, Array, RadarFrame

MIN_HEIGHT, MIN_HEIGHT_GROWTH = 0.25, 0.001  # m above the road, and more for each m of range
MAX_HEIGHT = 3.0  # m: we pass under anything higher
SHOULDER = 1.5  # m beside the lane in which returns still tell us about a tracked object
# With a noisy azimuth, only returns this many standard deviations inside the lane are surely in it.
SURE_SIGMAS, MAX_DOUBT = 2.0, 0.85  # the second in m

_PIECE_AT_METRE = np.searchsorted(LANE_STATIONS[1:-1], np.arange(LANE_STATIONS[-1]), side="right")


@dataclass(frozen=True)
class Returns:
    """(B, R) arrays. The masks leave out the road itself and all that is overhead."""

    distance: Array  # along the lane from the sensor
    lateral: Array  # left of the lane's centre line
    closing: Array  # ego speed minus the object's, along the lane
    depth: Array
    azimuth: Array
    in_lane: Array
    surely_in_lane: Array
    on_shoulder: Array


def place_returns(
    frame: RadarFrame, lane: Array, pitch: Array, yaw_rate: Array, azimuth_noise: Array
) -> Returns:
    pitch = pitch.astype(np.float32)[:, None]
    cos_pitch, sin_pitch = np.cos(pitch), np.sin(pitch)
    mount_x, mount_z = mount_position(pitch)
    level = np.cos(frame.altitude)
    ahead, left, up = level * np.cos(frame.azimuth), level * np.sin(frame.azimuth), np.sin(frame.altitude)
    x = frame.depth * (ahead * cos_pitch - up * sin_pitch) + mount_x
    z = frame.depth * (ahead * sin_pitch + up * cos_pitch) + mount_z
    station, lateral, road_height = _onto_lane(lane, x, frame.depth * left)

    height, aside = z - road_height, np.abs(lateral)
    solid = frame.valid & (height > MIN_HEIGHT + MIN_HEIGHT_GROWTH * frame.depth) & (height < MAX_HEIGHT)
    in_lane = solid & (aside < LANE_WIDTH / 2)
    doubt = np.minimum(frame.depth * (SURE_SIGMAS * azimuth_noise), MAX_DOUBT)
    # A chord of an arc meets both ends at one angle, so dividing by its cosine also holds in a bend.
    swing = (yaw_rate.astype(np.float32)[:, None] * mount_x) * left
    closing = -(frame.velocity + swing) / np.maximum(ahead, 0.2)
    return Returns(
        station - mount_x,
        lateral,
        closing,
        frame.depth,
        frame.azimuth,
        in_lane,
        in_lane & (aside + doubt < LANE_WIDTH / 2),
        solid & ~in_lane & (aside < LANE_WIDTH / 2 + SHOULDER),
    )


def _onto_lane(lane: Array, x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Distance along the lane from the ego's middle, offset to its left, and the road's height there."""
    points = np.ascontiguousarray(lane.transpose(2, 1, 0), dtype=np.float32)  # (3, K, B): long inner loops
    step_x, step_y, step_z = points[:, 1:] - points[:, :-1]
    from_x, from_y, from_z = points[:, :-1]
    length = np.sqrt(step_x * step_x + step_y * step_y) + 1e-6
    cos, sin = step_x / length, step_y / length
    start = from_x * cos + from_y * sin
    station = np.cumsum(length, axis=0) - length + start[0]
    # Between two points the lane bulges out from their chord; its neighbours tell by how much.
    bend_at_joint = (cos[:-1] * sin[1:] - sin[:-1] * cos[1:]) / (length[:-1] + length[1:])
    bulge = np.zeros_like(length)
    bulge[1:-1] = (bend_at_joint[:-1] + bend_at_joint[1:]) / 2

    episodes = len(x)
    piece = (_PIECE_AT_METRE * episodes).take(np.sqrt(x * x + y * y).astype(np.intp), mode="clip")
    piece += np.arange(episodes)[:, None]
    tables = cos, sin, start, from_y * cos - from_x * sin, length, bulge, station, from_z, step_z / length
    cos, sin, start, offset, length, bulge, station, base, grade = (
        t.take(piece, mode="clip") for t in tables
    )
    along = x * cos + y * sin - start
    return (
        station + along,
        y * cos - x * sin - offset + bulge * along * (length - along),
        base + grade * along,
    )
