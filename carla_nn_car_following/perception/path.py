"""The path ahead as a chain of arcs, and road coordinates on it: a station along, and an offset left."""

from typing import NamedTuple

import numpy as np

from ..signals import LANE_STATIONS, Array
from ..support.arrays import pick

PIECES = len(LANE_STATIONS) - 1
PIECE_AT_METRE = np.searchsorted(LANE_STATIONS[1:-1], np.arange(LANE_STATIONS[-1]), side="right")

# How far a lane may be off, as standard deviations in m. A map is nearly exact; a camera's grows with range.
_MAP_ERROR = np.full(len(LANE_STATIONS), 0.03)
_CAMERA_ERROR = np.sqrt(0.1**2 + (0.2 * LANE_STATIONS / 100) ** 2 + (0.4 * (LANE_STATIONS / 100) ** 2) ** 2)
_UNSEEN_CURVATURE = 1e-3  # 1/m: how much the road may bend where the lane has ended


class PathPoint(NamedTuple):
    """A point in road coordinates, and the path beside it."""

    station: Array  # from the car's middle
    lateral: Array
    cos: Array  # of the path's direction there
    sin: Array
    curvature: Array
    error: Array  # standard deviation of the path's own offset there
    height: Array  # of the road; zero if the path has none


class Path:
    """`points` is (B, K, 2) or, with the road's height, (B, K, 3), at about LANE_STATIONS.

    `error` is (K,) or (B, K): the standard deviation of their offset. The first `known` points are good
    enough to choose a speed by; the rest is a guess.
    """

    def __init__(self, points: Array, error: Array, known: int) -> None:
        self.points, self.known, self.has_height = points, known, points.shape[2] == 3
        x, y, *height = np.ascontiguousarray(points.T)  # (K, B), so that NumPy's inner loops are long
        error = np.atleast_2d(error).T
        step_x, step_y = x[1:] - x[:-1], y[1:] - y[:-1]
        length = np.hypot(step_x, step_y) + 1e-6
        cos, sin = step_x / length, step_y / length
        start = x[:-1] * cos + y[:-1] * sin
        offset = y[:-1] * cos - x[:-1] * sin
        station = np.cumsum(length, axis=0) - length + start[:1]
        # Between two points the path bulges out from their chord; the joints at its ends tell by how much.
        joint = (cos[:-1] * sin[1:] - sin[:-1] * cos[1:]) / (length[:-1] + length[1:])
        joint = np.concatenate([joint[:1], joint, joint[-1:]])
        rows = [cos, sin, start, offset, length, station, joint[:-1] + joint[1:]]
        rows += error[:-1], (error[1:] - error[:-1]) / length
        for z in height:
            rows += z[:-1], (z[1:] - z[:-1]) / length
        self._table = np.empty((len(rows), *length.shape), np.float32)
        for number, row in enumerate(rows):
            self._table[number] = row
        self._first_at_metre = PIECE_AT_METRE * len(points)

    def locate(self, x: Array, y: Array, episode: Array, near: Array | None = None) -> PathPoint:
        """Of points in the frames of their cars. `near` is their rough station, by default their range."""
        metre = np.sqrt(x * x + y * y) if near is None else near
        piece = self._first_at_metre.take(metre.astype(np.intp), mode="clip") + episode
        rows = [pick(row, piece) for row in self._table.reshape(len(self._table), -1)]
        cos, sin, start, offset, length, station, curvature, error, growth, *height = rows
        along = x * cos + y * sin - start
        lateral = y * cos - x * sin - offset + curvature / 2 * along * (length - along)
        turn = (curvature * (along - length / 2)).clip(-0.3, 0.3)
        return PathPoint(
            station + along + lateral * turn,
            lateral,
            cos - sin * turn,
            sin + cos * turn,
            curvature,
            np.abs(error + growth * along),
            height[0] + height[1] * along if height else np.zeros_like(along),
        )


def path_of_lane(lane: Array) -> Path:
    """A lane that ends early runs on with the curvature that it has at its end."""
    known = lane.shape[1]
    error = _MAP_ERROR if lane.shape[2] == 3 else _CAMERA_ERROR
    if known == len(LANE_STATIONS):
        return Path(lane, error, known)
    ends = lane[:, -3:, 0] + 1j * lane[:, -3:, 1].astype(float)
    before, last = np.diff(ends).T
    curvature = 2 * np.angle(last * before.conj()) / (np.abs(before) + np.abs(last) + 1e-6)
    beyond = LANE_STATIONS[known - 1 :] - LANE_STATIONS[known - 1]
    turned = np.angle(last)[:, None] + curvature[:, None] * (np.abs(last)[:, None] / 2 + middles(beyond))
    more = ends[:, -1:] + np.cumsum(np.diff(beyond) * np.exp(1j * turned), axis=1)
    points = np.concatenate([lane, np.stack([more.real, more.imag], axis=2)], axis=1)
    return Path(points, error + np.append(np.zeros(known - 1), _UNSEEN_CURVATURE / 2 * beyond**2), known)


def middles(stations: Array) -> Array:
    return (stations[1:] + stations[:-1]) / 2
