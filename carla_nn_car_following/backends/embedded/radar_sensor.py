"""CARLA's radar, rebuilt: rays drawn afresh each tick, each giving its first hit and the Doppler there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...radar import MOUNT_X, Beam, Radar, mount_position
from ...scenario.case import Case
from ...scenario.road import LANE_STATIONS, RAIL_OFFSET, RoadView
from ...seeding import random_table, runs, table_offsets
from ...signals import Array, Poses, RadarFrame
from .raycast import POLE_SPACING, Rays, hit_box, hit_ground, hit_rails

SURFACE_SCATTER = 0.04  # m, from ray to ray
WRONG_DOPPLER_SHARE, WRONG_DOPPLER_SPAN = 0.02, 15.0  # of the returns on a vehicle; m/s either way


@dataclass(frozen=True)
class Boxes:
    """(B, N) things that reflect, in the world."""

    poses: Poses
    grade: Array
    size: Array  # (B, N, 3); zero in unused columns
    velocity: Array  # (B, N, 3) in the world's axes
    recess: Array  # m from the box's face to the reflecting surface


@dataclass(frozen=True)
class Carrier:
    """(B,) state of the car that the radar rides on."""

    pose: Poses
    pitch: Array
    grade: Array
    speed: Array
    yaw_rate: Array


class RadarSensor:
    def __init__(self, radar: Radar, cases: Sequence[Case]) -> None:
        self._radar = radar
        self._seeds = np.array([case.params.seed for case in cases])
        self._has_rails = np.array([case.scenario.road.guard_rails for case in cases])
        self._range = np.repeat([beam.range for beam in radar.beams], radar.rays).astype(np.float32)
        self._patterns = [_ray_patterns(beam, radar.rays) for beam in radar.beams]
        self._scatter, self._doppler_error = _surface_errors(len(self._range))
        self._points = int(np.searchsorted(LANE_STATIONS, 1.05 * radar.reach + 5)) + 1

    def measure(self, tick: int, car: Carrier, road: RoadView, boxes: Boxes) -> RadarFrame:
        for_scatter, for_doppler, *for_beams = table_offsets(self._seeds, tick)
        drawn = [pattern[:, offsets] for pattern, offsets in zip(self._patterns, for_beams, strict=False)]
        left, up, length, azimuth, altitude = drawn[0] if len(drawn) == 1 else np.concatenate(drawn, axis=2)
        pitch, speed, grade, yaw_rate = np.array(
            [car.pitch, car.speed, car.grade, car.yaw_rate], dtype=np.float32
        )[..., None]
        cos, sin = np.cos(pitch), np.sin(pitch)
        rays = Rays(cos - up * sin, left, sin + up * cos)

        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # rays parallel to a surface
            t = self._hit_scenery(rays, road, *mount_position(pitch))
            recess, velocity, on_box = self._hit_boxes(rays, t, car, boxes)
        valid = t <= self._range
        velocity -= speed * (rays.dx + grade * rays.dz) + MOUNT_X * yaw_rate * rays.dy
        return RadarFrame(
            np.minimum(t, self._range) * length + recess + on_box * self._scatter[for_scatter],
            azimuth,
            altitude,
            velocity / length + on_box * self._doppler_error[for_doppler],
            valid,
            np.ones(len(valid), dtype=bool),
        )

    def _hit_scenery(self, rays: Rays, road: RoadView, mount_x: Array, mount_z: Array) -> Array:
        ahead = slice(2, self._points)  # the first two points lie behind the sensor
        z = road.z[:, ahead] - mount_z
        t = hit_ground(rays, road.x[:, ahead] - mount_x, road.y[:, ahead], z)
        if self._has_rails.any():
            rows = _rows(self._has_rails)
            sides = np.array([road.parallel(RAIL_OFFSET), road.parallel(-RAIL_OFFSET)])
            x, y = np.ascontiguousarray(sides.transpose(1, 2, 0, 3)[:, rows, :, ahead])
            s = (road.s[rows, :1] % POLE_SPACING + LANE_STATIONS[ahead]).astype(np.float32)
            t[rows] = np.minimum(t[rows], hit_rails(rays.rows(rows), x - mount_x[rows, None], y, z[rows], s))
        return t

    def _hit_boxes(self, rays: Rays, t: Array, car: Carrier, boxes: Boxes) -> tuple[Array, Array, Array]:
        """Shorten `t` in place. For each ray: the recess and radial velocity of the box that it hit."""
        cos, sin = np.cos(car.pose.yaw)[:, None], np.sin(car.pose.yaw)[:, None]
        mount_x, mount_z = mount_position(car.pitch[:, None])
        east, north = boxes.poses.x - car.pose.x[:, None], boxes.poses.y - car.pose.y[:, None]
        x, y = east * cos + north * sin - mount_x, north * cos - east * sin
        v_east, v_north, v_up = boxes.velocity.transpose(2, 0, 1)
        placed = np.array(
            [
                *(x, y, boxes.poses.z - car.pose.z[:, None] - mount_z),
                *(boxes.poses.yaw - car.pose.yaw[:, None], boxes.grade),
                *(v_east * cos + v_north * sin, v_north * cos - v_east * sin, v_up, boxes.recess),
            ],
            dtype=np.float32,
        )
        in_view = self._in_view(x, y, boxes.size)
        recess, velocity, on_box = np.zeros_like(t), np.zeros_like(t), np.zeros(t.shape, dtype=bool)
        for column in np.flatnonzero(in_view.any(axis=0)):
            rows = _rows(in_view[:, column])
            *place, vx, vy, vz, depth = placed[:, rows, column, None]
            mine, size = rays.rows(rows), boxes.size[rows, column].astype(np.float32)
            hit = hit_box(mine, *place, size=size)  # type: ignore[misc]
            nearer = hit < t[rows]
            t[rows] = np.minimum(hit, t[rows])
            on_box[rows] |= nearer
            recess[rows] += nearer * (depth - recess[rows])
            velocity[rows] += nearer * (vx * mine.dx + vy * mine.dy + vz * mine.dz - velocity[rows])
        return recess, velocity, on_box

    def _in_view(self, x: Array, y: Array, size: Array) -> Array:
        """Whether the circle round each box reaches into a beam."""
        radius = np.hypot(size[..., 0], size[..., 1]) / 2 + 0.5
        seen = np.zeros(x.shape, dtype=bool)
        for beam in self._radar.beams:
            half = np.radians(beam.fov / 2 + 1)
            seen |= (x - radius < beam.range + 2) & (np.abs(y) * np.cos(half) - x * np.sin(half) < radius)
        return seen & (size[..., 0] > 0)


def _rows(chosen: Array) -> Array | slice:
    """An index that copies nothing when every row is chosen."""
    return slice(None) if chosen.all() else np.flatnonzero(chosen)


@cache
def _ray_patterns(beam: Beam, rays: int) -> Array:
    """(5, offsets, rays): the ray (1, left, up), its length, azimuth and altitude.

    As in CARLA, radius and angle are uniform, so the cone is elliptical and densest in the middle.
    """
    radius, angle = random_table("uniform", 1, rays), 2 * np.pi * random_table("uniform", 2, rays)
    left = np.tan(np.radians(beam.fov / 2)) * radius * np.cos(angle)
    up = np.tan(np.radians(beam.vertical_fov / 2)) * radius * np.sin(angle)
    level = np.hypot(1, left)
    return runs(
        np.array([left, up, np.hypot(level, up), np.arctan(left), np.arctan2(up, level)], dtype=np.float32)
    )


@cache
def _surface_errors(columns: int) -> tuple[Array, Array]:
    is_wrong = random_table("uniform", 3, columns) < WRONG_DOPPLER_SHARE
    doppler = is_wrong * WRONG_DOPPLER_SPAN * (2 * random_table("uniform", 4, columns) - 1)
    return runs(SURFACE_SCATTER * random_table("normal", 5, columns)), runs(doppler.astype(np.float32))
