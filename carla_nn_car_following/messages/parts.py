"""The small standard messages that the topics are made of. Frames follow REP 103 and REP 105."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..signals import Array

Message = dict[str, Any]

MAP, ODOM = "map", "odom"  # they coincide: a simulator's odometry does not drift
BASE = "base_link"  # the road under the ego's middle; it pitches with the body
RADAR, CAMERA, CAMERA_OPTICAL = "radar", "camera", "camera_optical"
OK, WARN, ERROR, STALE = range(4)  # levels of a DiagnosticStatus


def nanoseconds(t: float) -> int:
    return round(float(t) * 1e9)


def stamp(t: float) -> Message:
    return dict(zip(("sec", "nanosec"), divmod(nanoseconds(t), 10**9), strict=True))


def header(t: float, frame: str) -> Message:
    return {"stamp": stamp(t), "frame_id": frame}


def xyz(values: Iterable[float]) -> Message:
    return dict(zip("xyz", map(float, values), strict=True))


def orientation(yaw: float = 0.0, pitch: float = 0.0) -> Message:
    """`pitch` lifts the nose, which is a negative turn about y."""
    cy, sy, cp, sp = math.cos(yaw / 2), math.sin(yaw / 2), math.cos(pitch / 2), math.sin(pitch / 2)
    return {"x": sy * sp, "y": -cy * sp, "z": sy * cp, "w": cy * cp}


def yaw_and_pitch(x: float, y: float, z: float, w: float) -> tuple[float, float]:
    """Where a quaternion points the nose. It may have a roll, and need not be of unit length."""
    east, north, up = w * w + x * x - y * y - z * z, 2 * (x * y + w * z), 2 * (x * z - w * y)
    return math.atan2(north, east), math.atan2(up, math.hypot(east, north))


def level_axes(yaw: float) -> Array:
    """Rows: forward, left and up of a level frame, in the world."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array([[cos, sin, 0.0], [-sin, cos, 0.0], [0.0, 0.0, 1.0]])


def pose(position: Iterable[float], yaw: float = 0.0, pitch: float = 0.0) -> Message:
    return {"position": xyz(position), "orientation": orientation(yaw, pitch)}


def transform(t: float, parent: str, child: str, position: Iterable[float], rotation: Message) -> Message:
    return {
        "header": header(t, parent),
        "child_frame_id": child,
        "transform": {"translation": xyz(position), "rotation": rotation},
    }


def status(name: str, level: int, text: str, **values: object) -> Message:
    pairs = [{"key": key, "value": str(value)} for key, value in values.items()]
    return {"level": level, "name": f"acc: {name}", "message": text, "hardware_id": "acc", "values": pairs}
