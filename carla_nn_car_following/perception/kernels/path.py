from __future__ import annotations

from math import atan2, cos, sin, sqrt

from ...scenario.road_tables import LANE_STATIONS
from ...signals import Array
from ...support.fast import helper, kernel
from ..path import _UNSEEN_CURVATURE, PIECE_AT_METRE, PIECES, Place
from .records import clip


@helper
def build(points: Array, error: Array, path: Array) -> None:
    """`Path.__init__`."""
    station = 0.0
    for k in range(PIECES):
        piece, x, y = path[k], points[k, 0], points[k, 1]
        step_x, step_y = points[k + 1, 0] - x, points[k + 1, 1] - y
        length = sqrt(step_x * step_x + step_y * step_y) + 1e-6
        piece.cos, piece.sin, piece.length = step_x / length, step_y / length, length
        piece.start, piece.offset = x * piece.cos + y * piece.sin, y * piece.cos - x * piece.sin
        piece.station = station + path[0].start
        station += length
        piece.error, piece.growth = error[k], (error[k + 1] - error[k]) / length
        if points.shape[1] == 3:
            piece.base, piece.grade = points[k, 2], (points[k + 1, 2] - points[k, 2]) / length
    for k in range(PIECES - 1):
        near, far = path[k], path[k + 1]
        joint = (near.cos * far.sin - near.sin * far.cos) / (near.length + far.length)
        near.curvature = joint + (near.curvature if k else joint)
        far.curvature = joint if k < PIECES - 2 else 2 * joint


@helper
def piece_at(metre: float) -> int:
    return PIECE_AT_METRE[int(clip(metre, 0.0, len(PIECE_AT_METRE) - 1.0))]


@helper
def locate(path: Array, x: float, y: float, near: float) -> Place:
    piece = path[piece_at(near)]
    along = x * piece.cos + y * piece.sin - piece.start
    lateral = y * piece.cos - x * piece.sin - piece.offset
    lateral += piece.curvature / 2 * along * (piece.length - along)
    turn = clip(piece.curvature * (along - piece.length / 2), -0.3, 0.3)
    return Place(
        piece.station + along + lateral * turn,
        lateral,
        piece.cos - piece.sin * turn,
        piece.sin + piece.cos * turn,
        piece.curvature,
        abs(piece.error + piece.growth * along),
        piece.base + piece.grade * along,
    )


@kernel
def run_on(lanes: Array, errors: Array, known: int) -> None:
    """`path_of_lane`: fills in the points after the first `known`, and adds to their errors."""
    for episode in range(len(lanes)):
        lane, end = lanes[episode], known - 1
        x, y = lane[end, 0], lane[end, 1]
        last_x, last_y = x - lane[end - 1, 0], y - lane[end - 1, 1]
        before_x, before_y = lane[end - 1, 0] - lane[end - 2, 0], lane[end - 1, 1] - lane[end - 2, 1]
        last, before = sqrt(last_x**2 + last_y**2), sqrt(before_x**2 + before_y**2)
        bend = atan2(last_y * before_x - last_x * before_y, last_x * before_x + last_y * before_y)
        heading, curvature = atan2(last_y, last_x), 2 * bend / (before + last + 1e-6)
        for k in range(known, PIECES + 1):
            beyond, step = LANE_STATIONS[k] - LANE_STATIONS[end], LANE_STATIONS[k] - LANE_STATIONS[k - 1]
            turned = heading + curvature * (last / 2 + beyond - step / 2)
            x, y = x + step * cos(turned), y + step * sin(turned)
            lane[k, 0], lane[k, 1] = x, y
            errors[episode, k] += _UNSEEN_CURVATURE / 2 * beyond * beyond
