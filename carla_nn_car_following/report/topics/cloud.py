"""Radar returns as a PointCloud2, laid out as carla-ros-bridge does it, and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import InputError
from ...radar import MOUNT_X, MOUNT_Z
from ...signals import Array, RadarFrame
from .parts import RADAR, Message, header

FLOAT32, FLOAT64 = 7, 8  # PointField's codes
OFFSETS = {"x": 0, "y": 4, "z": 8, "Range": 12, "Velocity": 16, "AzimuthAngle": 20, "ElevationAngle": 28}
POINT_STEP = 32  # bytes


def radar_cloud(t: float, frame: RadarFrame) -> Message:
    """x, y and z are right-handed. As in the bridge, AzimuthAngle keeps CARLA's sign: positive right."""
    depth, azimuth, altitude, velocity = (
        values[0, frame.valid[0]] for values in (frame.depth, frame.azimuth, frame.altitude, frame.velocity)
    )
    level = depth * np.cos(altitude)
    position = level * np.cos(azimuth), level * np.sin(azimuth), depth * np.sin(altitude)
    points = np.zeros((len(depth), POINT_STEP // 4), "<f4")
    points[:, [at // 4 for at in OFFSETS.values()]] = np.column_stack(
        [*position, depth, velocity, -azimuth, altitude]
    )
    return {
        "header": header(t, RADAR),
        "height": 1,
        "width": len(points),
        "fields": [{"name": n, "offset": at, "datatype": FLOAT32, "count": 1} for n, at in OFFSETS.items()],
        "point_step": POINT_STEP,
        "row_step": points.nbytes,
        "data": points.tobytes(),
        "is_dense": True,
    }


def read_returns(cloud: Any, mount: tuple[float, float] = (MOUNT_X, MOUNT_Z)) -> Array:
    """(N, 4) depth, azimuth, altitude and velocity of a received cloud's finite points.

    `mount` is the x and z of its radar on the car. The returns are given as seen from ours.
    """
    fields = {field.name.lower(): field for field in cloud.fields}
    columns = []
    for name in ("x", "y", "z", "velocity"):
        if name not in fields or fields[name].datatype not in (FLOAT32, FLOAT64):
            raise InputError(f"the cloud has no floating-point '{name}'. It needs x, y, z and Velocity.")
        columns.append(_column(cloud, fields[name]))
    points = np.array(columns, dtype=float)
    x, y, z, velocity = points[:, (np.abs(points) < 1e4).all(axis=0)]  # NaN marks a missing return
    x, z = x + (mount[0] - MOUNT_X), z + (mount[1] - MOUNT_Z)
    level = np.hypot(x, y)
    return np.column_stack([np.hypot(level, z), np.arctan2(y, x), np.arctan2(z, level), velocity])


def _column(cloud: Any, field: Any) -> Array:
    if not cloud.height * cloud.width:
        return np.empty(0)
    kind = (">" if cloud.is_bigendian else "<") + ("f4" if field.datatype == FLOAT32 else "f8")
    shape, strides = (cloud.height, cloud.width), (cloud.row_step, cloud.point_step)
    try:
        if cloud.height * cloud.width > len(cloud.data):  # steps of zero would pass NumPy's own check
            raise ValueError("more points than bytes")
        return np.ndarray(shape, kind, cloud.data, field.offset, strides).ravel()
    except (ValueError, TypeError) as error:
        raise InputError("the cloud's data does not match its width, height and steps.") from error
