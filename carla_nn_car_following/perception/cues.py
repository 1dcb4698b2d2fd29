"""What the selector, net or rule, is told of a track. Left and right are mirrored into near and far."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..car.vehicle import EGO_LENGTH, EGO_WIDTH
from ..signals import Array
from .scenery import standing_out

if TYPE_CHECKING:
    from .tracker import Tracker

CORRIDOR = EGO_WIDTH / 2 + 0.25  # m to each side of the path that an obstacle reaches into
PASSING = EGO_LENGTH + 2.0  # m that we drive alongside an object
OVERTAKING = 2.5, 5.0  # s: so shortly before we draw level, we look so far ahead
NEVER = 10.0  # s: stands for any later time

CUES = (
    *("distance", "own_speed", "speed", "reached_in", "existence", "age", "unseen_for"),
    *("near_edge", "width", "near_edge_speed", "far_edge_speed", "strayed", "intrusion"),
    *("edge_error", "edge_speed_error", "path_error", "off_own_course", "off_axis"),
    "standing",
    # Zero for what moves, so that this does not depend on how dense a radar is.
    *("contrast", "peak", "before", "behind", "less_beside", "more_beside", "far_beside"),
    *("corners", "hits", "through", "height", "height_error"),
)


def look_ahead(distance: Array, own_speed: Array, speed: Array) -> tuple[Array, Array]:
    """From when to when, in s, an object counts if it is in our corridor.

    What drives along counts a little before it comes in, and until just before it has left.
    One that we are about to overtake counts if it comes in before we are past.
    What stands or crosses counts only around the time at which we get there.
    """
    closing = np.maximum(own_speed - speed, 1e-3)
    reached, passed = distance / closing, (distance + PASSING) / closing
    along = np.abs(speed) > 2.0
    first = np.where(
        along | (own_speed < 3.0), np.minimum(reached / 3, 0.3), np.clip(reached - 1.5, 0.0, 2.5)
    )
    soon = np.where(along, np.clip(1.2 + 0.4 * (own_speed - speed), 0.5, 2.5), 3.0)
    soon = np.where(along & (reached < OVERTAKING[0]), OVERTAKING[1], soon)
    return first, np.maximum(np.minimum(passed, soon), first)


def intrusion(near_edge: Array, width: Array, outward_speed: Array, first: Array, last: Array) -> Array:
    """How far, at most, a body that holds its sideways speed reaches into our corridor in that time."""
    middles = [near_edge + width / 2 + outward_speed * t for t in (first, last)]
    nearest = np.maximum(np.maximum(np.minimum(*middles), -np.maximum(*middles)), 0.0)
    return CORRIDOR + width / 2 - nearest


def cues_of(tracker: Tracker, at: tuple[Array, ...]) -> dict[str, Array]:
    """Of the tracks `at`, by the names in CUES."""
    table, own, episode = tracker.table, tracker.table.columns, at[0]
    lateral, distance, speed = table.lateral[at], np.maximum(table.distance[at], 0.0), table.speed[at]
    own_speed, on_left = tracker.car.speed[episode], lateral > 0
    side, near = np.where(on_left, 1.0, -1.0), on_left * 1
    (near_edge, near_speed), (far_edge, far_speed) = (
        side * table.edges.mean[:, edge, at[0], at[1]] for edge in (near, 1 - near)
    )
    edge_error, speed_error = np.sqrt(table.edges.covariance[[[0], [1]], [[0], [1]], near, at[0], at[1]])
    width, x, y = far_edge - near_edge, own.x[at], own.y[at]
    off_course = y - tracker.car.yaw_rate[episode] / np.maximum(own_speed, 2.0) * x * x / 2 - own.lateral[at]
    standing, slow = table.standing[at], table.slow[at]
    peak, before, behind, left, right, far_left, far_right, corners, height = (
        each[at] for each in tracker.around
    )
    height_error = np.sqrt(tracker.noise.of_road_height(distance, tracker.path.has_height))
    height_error += distance * tracker.noise.elevation**0.5 / 3
    counts = [peak, before, behind, np.minimum(left, right), np.maximum(left, right)]
    counts += np.minimum(far_left, far_right), corners, own.hits[at], own.through[at]
    values = (
        np.sqrt(distance),
        own_speed,
        speed,
        np.minimum(distance / np.maximum(own_speed - speed, 1e-3), NEVER),
        own.existence[at],
        np.sqrt(np.minimum(own.age[at], 3.0)),
        own.unseen_for[at],
        np.minimum(near_edge, 6.0),
        width,
        np.arcsinh(near_speed),
        np.arcsinh(far_speed),
        np.arcsinh(side * (lateral - own.usual_lateral[at])),
        np.arcsinh(intrusion(near_edge, width, near_speed, *look_ahead(distance, own_speed, speed))),
        edge_error,
        speed_error,
        np.log(own.path_error[at] + 0.03),
        side * np.clip(off_course, -3.0, 3.0) / (1 + (distance / 25) ** 2),
        np.minimum(np.abs(np.arctan2(y, x - tracker.radar.mount.x)) / tracker.radar.edge_of_view, 2.0),
        standing * 1.0,
        np.arcsinh(standing_out(peak, (before + behind) / 2)),
        *np.log1p(np.array(counts) * slow),
        np.arcsinh(height),
        np.sqrt(height_error) * slow,
    )
    return dict(zip(CUES, values, strict=True))
