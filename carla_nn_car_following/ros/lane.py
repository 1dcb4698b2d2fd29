"""`Observation.lane` in someone else's world, from a path."""

from __future__ import annotations

import numpy as np

from ..backends.own_sensors import CAMERA_STATIONS
from ..messages.parts import level_axes
from ..signals import LANE_STATIONS, LANE_WIDTH, Array

LEAD_IN = 1.5  # m: a path that starts no farther behind the car is used from its first point


def as_from_a_camera(lane: Array) -> Array:
    """(K, 2): as far as a camera sees, and without the height."""
    return np.column_stack([np.interp(CAMERA_STATIONS, LANE_STATIONS, column) for column in lane.T[:2]])


def lane_on_path(path: Array, position: Array, yaw: float) -> Array | None:
    """(K, 3) from (N, 3) points in the world, straight on past their end. None if the car is not on them."""
    points = (path - position) @ level_axes(yaw).T
    points = points[np.linalg.norm(np.diff(points[:, :2], axis=0, prepend=np.inf), axis=1) > 1e-3]
    if len(points) < 2:
        return None
    steps = np.diff(points, axis=0)
    lengths = np.hypot(steps[:, 0], steps[:, 1])
    stations, directions = np.append(0.0, np.cumsum(lengths)), steps / lengths[:, None]

    along = np.clip(-(points[:-1, :2] * directions[:, :2]).sum(axis=1), 0.0, lengths)
    away = np.linalg.norm(points[:-1] + directions * along[:, None], axis=1)
    away[directions[:, 0] <= 0] = np.inf  # a route may come back the other way
    nearest = away.argmin()
    if away[nearest] > LANE_WIDTH:
        return None
    here = stations[nearest] + along[nearest]
    wanted = LANE_STATIONS + (here if here > LEAD_IN else 0.0)
    on_path = np.column_stack([np.interp(wanted, stations, column) for column in points.T])
    return on_path + np.maximum(wanted - stations[-1], 0.0)[:, None] * directions[-1]
