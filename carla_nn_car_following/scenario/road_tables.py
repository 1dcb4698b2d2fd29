"""A batch of roads as tables, and the road coordinates (s along, d to the left) built on them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..signals import LANE_STATIONS, Array, Poses


@dataclass(frozen=True, eq=False)
class CentreLine:
    """The middle of the ego's lane, a row for each metre from s = `start` on. The ego starts at s = 0."""

    points: Array  # (N, 4): x, y, z and an unwrapped heading
    start: int = 0


class Roads:
    """One centre line for each episode. Beyond its ends a line runs on straight and level."""

    def __init__(self, lines: Sequence[CentreLine]) -> None:
        self._lines = list(lines)
        self._places = np.zeros((3, len(lines)), dtype=np.int64)
        self._low, self._high, self._row_of_zero = self._places[..., None]
        self._pack(room=1)

    def restart(self, rows: Array, lines: Sequence[CentreLine]) -> None:
        for row, line in zip(rows, lines, strict=True):
            self._lines[row] = line
        if self._used + sum(len(line.points) for line in lines) > len(self._table):
            self._pack(room=3)
        else:
            self._store(rows)

    def _pack(self, room: int) -> None:
        """A new table with only the lines in use, `room` times as long as they need."""
        self._table = np.empty((room * sum(len(line.points) for line in set(self._lines)), 6))
        self._used = 0
        self._first_rows: dict[CentreLine, int] = {}
        self._store(np.arange(len(self._lines)))

    def _store(self, rows: Array) -> None:
        lines = [self._lines[row] for row in rows]
        for line in lines:
            if line not in self._first_rows:
                part, heading = self._table[self._used : self._used + len(line.points)], line.points[:, 3]
                part[:, :4], part[:, 4], part[:, 5] = line.points, np.cos(heading), np.sin(heading)
                self._first_rows[line] = self._used
                self._used += len(part)
        low, length, first = np.array([(n.start, len(n.points), self._first_rows[n]) for n in lines]).T
        self._places[:, rows] = low, low + length - 1, first - low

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
        direction = cos * ego_cos + sin * ego_sin, sin * ego_cos - cos * ego_sin
        return RoadView(first, np.array([ahead, left, up, *direction]))


@dataclass(frozen=True)
class RoadView:
    """Points of the centre line at `LANE_STATIONS`, in the frame of `Observation.lane`."""

    s: Array  # (B,) of the first point
    table: Array  # (5, K, B): x, y, z, and the cosine and sine of the road's direction

    def lane(self, centre: Array) -> Array:
        """`Observation.lane`, for the lane whose centre is at d = `centre`."""
        if not centre.any():
            return self.table[:3].T
        d, (x, y, z, cos, sin) = centre.astype(np.float32), self.table
        return np.array([x - d * sin, y + d * cos, z]).T
