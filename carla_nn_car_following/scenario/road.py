"""Roads as tables of their centre line, and the road coordinates (s along, d to the left) built on them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..signals import LANE_WIDTH, Array, Poses
from .model import Road

RAIL_OFFSET = 1.5 * LANE_WIDTH + 0.5  # m from the centre of the ego's lane
GRADE_SMOOTHING = 60  # m
# Where the lane ahead is sampled, in m from the ego: close together nearby, where turns can be tight.
LANE_STATIONS = np.array([0, 2, 5, 8, 12, 17, 23, 30, 38, 47, 57, 68, 80, 93, 107, 123, 141, 161, 183, 210])


def lateral_position(lane: int, offset: float) -> float:
    return lane * LANE_WIDTH + offset


@dataclass(frozen=True, eq=False)
class CentreLine:
    """The middle of the ego's lane, a row for each metre from s = `start` on. The ego starts at s = 0."""

    points: Array  # (N, 4): x, y, z and an unwrapped heading
    start: int = 0


def centre_line(road: Road, needed: float) -> CentreLine:
    """The table of a scenario's road, as far as its segments go or as is `needed`."""
    ends = np.cumsum([0.0, *(segment.length for segment in road.segments)])
    turned = np.cumsum([0.0, *(s.length / s.radius if s.radius else 0.0 for s in road.segments)])
    risen = np.cumsum([0.0, *(segment.length * segment.grade for segment in road.segments)])
    s = np.arange(int(min(ends[-1], needed)) + GRADE_SMOOTHING + 1, dtype=float)

    heading_between = np.interp(s[:-1] + 0.5, ends, turned)
    x = np.append(0.0, np.cumsum(np.cos(heading_between)))
    y = np.append(0.0, np.cumsum(np.sin(heading_between)))
    # A moving average of the height. The first grade runs on behind the start, so that it holds from s = 0.
    padded = np.arange(-GRADE_SMOOTHING // 2, len(s) + GRADE_SMOOTHING // 2)
    height = np.interp(padded, ends, risen) + np.minimum(padded, 0) * (
        road.segments[0].grade if road.segments else 0
    )
    z = np.convolve(height, np.full(GRADE_SMOOTHING + 1, 1 / (GRADE_SMOOTHING + 1)), mode="valid")
    return CentreLine(np.column_stack([x, y, z, np.interp(s, ends, turned)]))


class Roads:
    """One centre line for each episode. Beyond its ends a line runs on straight and level."""

    def __init__(self, lines: Sequence[CentreLine]) -> None:
        distinct = {id(line): line for line in lines}
        first_rows = dict(
            zip(distinct, np.cumsum([0, *(len(d.points) for d in distinct.values())]), strict=False)
        )
        x, y, z, heading = np.concatenate([line.points for line in distinct.values()]).T
        self._table = np.column_stack([x, y, z, heading, np.cos(heading), np.sin(heading)])
        self._low = np.array([[line.start] for line in lines])
        self._high = np.array([[line.start + len(line.points) - 1] for line in lines])
        self._row_of_zero = np.array([[first_rows[id(line)]] for line in lines]) - self._low

    def locate(self, s: Array, d: Array, turn: Array | float = 0.0) -> tuple[Poses, Array, Array]:
        """World poses of (B, N) road coordinates, with the road's curvature and grade there."""
        on_table = np.minimum(np.maximum(s, self._low), self._high)
        metre = np.minimum(np.floor(on_table).astype(np.intp), self._high - 1)
        before = self._table.take(self._row_of_zero + metre, axis=0)
        change = self._table.take(self._row_of_zero + metre + 1, axis=0) - before
        point = before + change * (on_table - metre)[..., None]
        beyond, heading = s - on_table, point[..., 3]
        cos, sin = np.cos(heading), np.sin(heading)
        x, y = point[..., 0] + beyond * cos - d * sin, point[..., 1] + beyond * sin + d * cos
        inside = beyond == 0
        return Poses(x, y, point[..., 2], heading + turn), change[..., 3] * inside, change[..., 2] * inside

    def view(self, s: Array, ego: Poses) -> RoadView:
        """The road ahead as each ego sees it."""
        first = np.floor(s).astype(np.intp)
        stations = LANE_STATIONS[:, None] + first
        on_table = np.minimum(np.maximum(stations, self._low.T), self._high.T)
        x, y, z, _, cos, sin = self._table.take(self._row_of_zero.T + on_table, axis=0).transpose(2, 0, 1)
        beyond = (stations - on_table).astype(float)
        # World coordinates need float64; from here on all is near the car, and float32 is enough.
        near = x + beyond * cos - ego.x, y + beyond * sin - ego.y, z - ego.z, cos, sin
        east, north, up, cos, sin = np.array(near, dtype=np.float32)
        ego_cos, ego_sin = np.array([np.cos(ego.yaw), np.sin(ego.yaw)], dtype=np.float32)
        ahead, left = east * ego_cos + north * ego_sin, north * ego_cos - east * ego_sin
        return RoadView(first, ahead, left, up, cos * ego_cos + sin * ego_sin, sin * ego_cos - cos * ego_sin)


@dataclass(frozen=True)
class RoadView:
    """(K, B) points of the centre line in the frame of `Observation.lane`, and the road's direction there."""

    s: Array  # (B,) of the first point
    x: Array
    y: Array
    z: Array
    cos: Array
    sin: Array

    def lane(self, centre: Array) -> Array:
        """`Observation.lane`, for the lane whose centre is at d = `centre`."""
        d = centre.astype(np.float32)
        return np.array([self.x - d * self.sin, self.y + d * self.cos, self.z]).T
