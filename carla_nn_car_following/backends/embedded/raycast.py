"""Where rays first meet the ground, rails, poles and boxes.

Everything is float32, in a level frame at the sensor: x along the ego's heading, y left, z up.
A ray is t * (dx, dy, dz); each function gives t for each ray, or infinity for a miss.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...signals import Array

RAIL_HEIGHT = 0.8  # m
POLE_SPACING, POLE_RADIUS, POLE_HEIGHT = 25.0, 0.12, 8.0  # m; poles stand on the line of the rails
MISS = np.float32(np.inf)


@dataclass(frozen=True)
class Rays:
    """(B, R) directions."""

    dx: Array
    dy: Array
    dz: Array

    def rows(self, index: Array | slice) -> Rays:
        return Rays(self.dx[index], self.dy[index], self.dz[index])


def hit_ground(rays: Rays, x: Array, y: Array, z: Array) -> Array:
    """The ground has the road's height, given at (B, K) points ahead, at the same distance all round."""
    distance = np.maximum.accumulate(np.sqrt(x * x + y * y), axis=1)
    grade = (z[:, 1:] - z[:, :-1]) / np.maximum(distance[:, 1:] - distance[:, :-1], 0.01)
    intercept = z[:, :-1] - grade * distance[:, :-1]
    run = np.sqrt(rays.dx * rays.dx + rays.dy * rays.dy)
    passed = _points_passed(np.maximum.accumulate(z[:, 1:] / distance[:, 1:], axis=1), rays.dz / run)
    piece = _flat_index(passed, grade.shape[1])
    t = intercept.take(piece, mode="clip") / (rays.dz - grade.take(piece, mode="clip") * run)
    return np.where((passed < grade.shape[1]) & (t > 0), t, MISS)


def hit_rails(rays: Rays, x: Array, y: Array, z: Array, s: Array) -> Array:
    """x and y are (B, 2, K), the left rail then the right; z and the station s are (B, K).

    A ray is tested where it first leaves the road; what it might meet on coming back is left out.
    """
    pieces = z.shape[1] - 1
    bearing, ray_bearing = y[..., 1:] / np.maximum(x[..., 1:], 0.01), rays.dy / rays.dx
    left = _points_passed(np.maximum.accumulate(-bearing[:, 0], axis=1), -ray_bearing)
    right = _points_passed(np.maximum.accumulate(bearing[:, 1], axis=1), ray_bearing)
    passed = np.minimum(left, right)
    piece = _flat_index(passed + (right < left) * np.uint8(pieces), 2 * pieces)

    step_x, step_y = x[..., 1:] - x[..., :-1], y[..., 1:] - y[..., :-1]
    length = np.sqrt(step_x * step_x + step_y * step_y) + 1e-6
    cos, sin = step_x / length, step_y / length
    start = x[..., :-1] * cos + y[..., :-1] * sin
    grade = (z[:, 1:] - z[:, :-1])[:, None] / length
    lines = cos, sin, y[..., :-1] * cos - x[..., :-1] * sin, grade, z[:, None, :-1] - grade * start
    cos, sin, offset, grade, base, station = (
        table.take(piece, mode="clip") for table in (*lines, s[:, None, :-1] - start)
    )

    across, along = rays.dy * cos - rays.dx * sin, rays.dx * cos + rays.dy * sin
    t = offset / across
    reached = t * along
    height = t * rays.dz - (base + grade * reached)
    station += reached
    to_pole = np.rint(station / POLE_SPACING) * POLE_SPACING - station
    on_rail = height < RAIL_HEIGHT
    on_pole = (np.abs(to_pole * across) < POLE_RADIUS) & (height < POLE_HEIGHT)
    t += to_pole * along * ~on_rail
    return np.where((on_rail | on_pole) & (passed < pieces) & (t > 0), t, MISS)


def hit_box(rays: Rays, x: Array, y: Array, z: Array, yaw: Array, grade: Array, size: Array) -> Array:
    """One box for each row of rays. (B, 1) columns place the middle of its underside; `size` is (B, 3)."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    half_length, half_width, half_height = size.T[..., None] / 2
    lengthways, box_x = rays.dx * cos + rays.dy * sin, x * cos + y * sin
    enter, leave = np.float32(0.0), MISS
    for direction, middle, half in (
        (lengthways, box_x, half_length),
        (rays.dy * cos - rays.dx * sin, y * cos - x * sin, half_width),
        (rays.dz - grade * lengthways, z - grade * box_x + half_height, half_height),
    ):
        one_face, other_face = (middle - half) / direction, (middle + half) / direction
        enter = np.maximum(enter, np.minimum(one_face, other_face))
        leave = np.minimum(leave, np.maximum(one_face, other_face))
    return np.where(enter < leave, enter, MISS)


def _points_passed(rising: Array, value: Array) -> Array:
    """A search in each sorted row: how many of (B, K) `rising` lie below each of (B, R) `value`."""
    return np.add.reduce((rising.T[:, :, None] < value).view(np.uint8), axis=0, dtype=np.uint8)


def _flat_index(column: Array, width: int) -> Array:
    return column + np.arange(0, len(column) * width, width)[:, None]
