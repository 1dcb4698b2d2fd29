"""Where rays first meet the ground, rails, poles and boxes.

Everything is float32, in a level frame at the sensor: x along the ego's heading, y left, z up.
A ray is t * (dx, dy, dz); each function gives t for each ray, or at least FAR for a miss.
Arrays are (rays, episodes) or (points, episodes).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...signals import Array
from .ray_arrays import look_up, or_far

RAIL_HEIGHT = 0.8  # m
POLE_SPACING, POLE_RADIUS, POLE_HEIGHT = 25.0, 0.12, 8.0  # m; poles stand on the line of the rails


class Rays(NamedTuple):
    dx: Array
    dy: Array
    dz: Array


def hit_ground(rays: Rays, x: Array, y: Array, z: Array) -> Array:
    """The ground has the road's height, given at points ahead, at the same distance all round."""
    distance = np.maximum.accumulate(np.sqrt(x * x + y * y))
    grade = (z[1:] - z[:-1]) / (distance[1:] - distance[:-1] + 1e-4)
    run = np.sqrt(rays.dx * rays.dx + rays.dy * rays.dy)
    elevation, ray_elevation = z[1:] / distance[1:], rays.dz / run
    passed = _points_passed(elevation[:-1], ray_elevation)
    slope, intercept = look_up((grade, z[:-1] - grade * distance[:-1]), passed)
    t = intercept / (rays.dz - slope * run)
    return or_far(t, (ray_elevation <= np.maximum.reduce(elevation)) & (t > 0))


def hit_rails(rays: Rays, x: Array, y: Array, z: Array, s: Array) -> Array:
    """x and y have a first axis more, for the left rail and the right; s is each point's station.

    A ray is tested where it first leaves the road; what it might meet on coming back is left out.
    """
    pieces = len(z) - 1
    bearing, ray_bearing = y[:, 1:] / np.maximum(x[:, 1:], 0.01), rays.dy / rays.dx
    left, right = _points_passed(-bearing[0], -ray_bearing), _points_passed(bearing[1], ray_bearing)
    passed = np.minimum(left, right)

    from_x, from_y = x[:, :-1], y[:, :-1]
    step_x, step_y = x[:, 1:] - from_x, y[:, 1:] - from_y
    length = np.sqrt(step_x * step_x + step_y * step_y)
    cos, sin, grade = step_x / length, step_y / length, (z[1:] - z[:-1]) / length
    start = from_x * cos + from_y * sin
    lines = cos, sin, from_y * cos - from_x * sin, grade, z[:-1] - grade * start, s[:-1] - start
    cos, sin, offset, grade, base, station = look_up(lines, passed + (right < left) * np.uint8(pieces))

    across, along = rays.dy * cos - rays.dx * sin, rays.dx * cos + rays.dy * sin
    t = offset / across
    reached = t * along
    height = t * rays.dz - (base + grade * reached)
    station += reached
    to_pole = np.rint(station / POLE_SPACING) * POLE_SPACING - station
    on_rail = height < RAIL_HEIGHT
    on_pole = (np.abs(to_pole * across) < POLE_RADIUS) & (height < POLE_HEIGHT)
    t += to_pole * along * ~on_rail
    return or_far(t, (on_rail | on_pole) & (passed < pieces) & (t > 0))


def hit_box(rays: Rays, x: Array, y: Array, z: Array, yaw: Array, grade: Array, size: Array) -> Array:
    """One box for each ray, placed by the middle of its underside; `size` is length, width, height."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    half_length, half_width, half_height = size / 2
    lengthways, box_x = rays.dx * cos + rays.dy * sin, x * cos + y * sin
    enters, leaves = zip(
        _between_faces(lengthways, box_x, half_length),
        _between_faces(rays.dy * cos - rays.dx * sin, y * cos - x * sin, half_width),
        _between_faces(rays.dz - grade * lengthways, z - grade * box_x + half_height, half_height),
        strict=True,
    )
    enter = np.maximum(np.maximum(enters[0], enters[1]), enters[2])
    leave = np.minimum(np.minimum(leaves[0], leaves[1]), leaves[2])
    return or_far(enter, (enter < leave) & (enter > 0))


def _between_faces(direction: Array, middle: Array, half: Array) -> tuple[Array, Array]:
    one, other = (middle - half) / direction, (middle + half) / direction
    return np.minimum(one, other), np.maximum(one, other)


def _points_passed(angles: Array, ray_angle: Array) -> Array:
    """How many points each ray passes before the first whose angle reaches its own."""
    below = np.maximum.accumulate(angles)[:, None] < ray_angle
    return np.add.reduce(below.view(np.uint8), dtype=np.uint8)
