"""CARLA's radar, rebuilt: rays drawn afresh each tick, each giving its first hit and the Doppler there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...radar import MOUNT_X, Beam, Radar, mount_position
from ...rays_first import FAR, episode_of, pick
from ...scenario.case import Case
from ...scenario.road import LANE_STATIONS, RAIL_OFFSET, RoadView
from ...seeding import draw_runs, random_table, runs, table_offsets
from ...signals import Array, Poses, RadarFrame
from .raycast import POLE_SPACING, Rays, hit_box, hit_ground, hit_rails

SURFACE_SCATTER = 0.04  # m, from ray to ray
WRONG_DOPPLER_SHARE, WRONG_DOPPLER_SPAN = 0.02, 15.0  # of the returns on a vehicle; m/s either way
_RAIL_SIDES = np.array([RAIL_OFFSET, -RAIL_OFFSET], dtype=np.float32)[:, None, None]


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
        self._seeds = np.array([case.params.seed for case in cases])
        self._has_rails = np.array([case.scenario.road.guard_rails for case in cases])
        reaches = [beam.range for beam in radar.beams]
        self._range = np.repeat(reaches, radar.rays).astype(np.float32)[:, None]
        self._patterns = [_ray_patterns(beam, radar.rays) for beam in radar.beams]
        self._surface_errors = _surface_errors(len(self._range))
        # The first two points of the road lie behind the sensor.
        self._ahead = slice(2, int(np.searchsorted(LANE_STATIONS, 1.02 * radar.reach + 4)) + 1)
        self._widest = float(np.tan(np.radians(max(beam.fov for beam in radar.beams) / 2 + 1)))
        self._reach = radar.reach + 2
        self._received = np.ones(len(cases), dtype=bool)

    def measure(self, tick: int, car: Carrier, road: RoadView, boxes: Boxes) -> RadarFrame:
        for_surface, *for_beams = table_offsets(self._seeds, tick)
        drawn = [draw_runs(table, offsets) for table, offsets in zip(self._patterns, for_beams, strict=False)]
        left, up, azimuth, altitude = drawn[0] if len(drawn) == 1 else np.concatenate(drawn, axis=1)
        state = np.array([car.pitch, car.speed, car.grade, car.yaw_rate], dtype=np.float32)
        pitch, speed, grade, yaw_rate = state
        cos, sin = np.cos(pitch), np.sin(pitch)
        rays, mount = Rays(cos - up * sin, left, sin + up * cos), mount_position(cos, sin)

        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # rays parallel to a surface
            t = self._hit_scenery(rays, road, *mount)
            recess, velocity, on_box = self._hit_boxes(rays, t, self._place(boxes, car.pose, *mount))
        velocity -= speed * (rays.dx + grade * rays.dz) + (MOUNT_X * yaw_rate) * left
        scatter, doppler_error = draw_runs(self._surface_errors, for_surface) * on_box
        length = np.sqrt(1 + left * left + up * up)
        depth = np.minimum(t, self._range) * length + recess + scatter
        velocity = velocity / length + doppler_error
        return RadarFrame(depth.T, azimuth.T, altitude.T, velocity.T, (t <= self._range).T, self._received)

    def _hit_scenery(self, rays: Rays, road: RoadView, mount_x: Array, mount_z: Array) -> Array:
        ahead = self._ahead
        x, y, z = road.x[ahead] - mount_x, road.y[ahead], road.z[ahead] - mount_z
        t = hit_ground(rays, x, y, z)
        if not self._has_rails.any():
            return t
        s = (road.s % POLE_SPACING + LANE_STATIONS[ahead, None]).astype(np.float32)
        hit = hit_rails(rays, x - _RAIL_SIDES * road.sin[ahead], y + _RAIL_SIDES * road.cos[ahead], z, s)
        return np.minimum(t, hit + FAR * ~self._has_rails)

    @staticmethod
    def _place(boxes: Boxes, car: Poses, mount_x: Array, mount_z: Array) -> Array:
        """(N, 12, B): x, y, z, yaw and grade at the sensor, then size, velocity and recess."""
        cos, sin = np.cos(car.yaw), np.sin(car.yaw)
        east, north = boxes.poses.x.T - car.x, boxes.poses.y.T - car.y
        v_east, v_north, v_up = boxes.velocity.T
        place = (
            east * cos + north * sin - mount_x,
            north * cos - east * sin,
            boxes.poses.z.T - car.z - mount_z,
        )
        velocity = v_east * cos + v_north * sin, v_north * cos - v_east * sin, v_up
        table = *place, boxes.poses.yaw.T - car.yaw, boxes.grade.T, *boxes.size.T, *velocity, boxes.recess.T
        return np.array(table, dtype=np.float32).swapaxes(0, 1)

    def _hit_boxes(self, rays: Rays, t: Array, placed: Array) -> Array:
        """Shortens t. For each ray that ends on a box: its recess, its radial velocity and a 1."""
        bearing, (lowest, highest) = rays.dy / rays.dx, self._bearings(placed)
        found = np.zeros((3, t.size), dtype=np.float32)
        for column in np.flatnonzero((lowest < highest).any(axis=1)):
            (aimed,) = ((bearing > lowest[column]) & (bearing < highest[column])).ravel().nonzero()
            own, box = (
                Rays(*(pick(d, aimed) for d in rays)),
                pick(placed[column], episode_of(aimed, t), axis=1),
            )
            x, y, z, yaw, grade, *_, vx, vy, vz, recess = box
            hit = hit_box(own, x, y, z, yaw, grade, box[5:8])
            (nearer,) = (hit < pick(t, aimed)).nonzero()
            ends, radial = aimed[nearer], vx * own.dx + vy * own.dy + vz * own.dz
            t.ravel()[ends] = hit[nearer]
            found[0][ends], found[1][ends], found[2][ends] = recess[nearer], radial[nearer], 1.0
        return found.reshape(3, *t.shape)

    def _bearings(self, placed: Array) -> tuple[Array, Array]:
        """Bounds on y / x of each box, so that only rays between them are tested. Out of view, they cross."""
        x, y, _, yaw, _, length, width, *_ = placed.swapaxes(0, 1)
        cos, sin = np.abs(np.cos(yaw)) / 2, np.abs(np.sin(yaw)) / 2
        deep, wide = length * cos + width * sin, length * sin + width * cos
        near, far, right, left = np.maximum(x - deep, 1e-3), x + deep, y - wide, y + wide
        lowest = np.maximum(np.minimum(right / near, right / far), -self._widest)
        highest = np.minimum(np.maximum(left / near, left / far), self._widest)
        return np.where((far > 0) & (near < self._reach) & (length > 0), lowest, FAR), highest


@cache
def _ray_patterns(beam: Beam, rays: int) -> Array:
    """Runs of the ray (1, left, up), its azimuth and its altitude.

    As in CARLA, radius and angle are uniform, so the cone is elliptical and densest in the middle.
    """
    radius, angle = random_table("uniform", 1, rays), 2 * np.pi * random_table("uniform", 2, rays)
    left = np.tan(np.radians(beam.fov / 2)) * radius * np.cos(angle)
    up = np.tan(np.radians(beam.vertical_fov / 2)) * radius * np.sin(angle)
    return runs(left, up, np.arctan(left), np.arctan2(up, np.hypot(1, left)))


@cache
def _surface_errors(rays: int) -> Array:
    """Runs of the errors in range and in Doppler of a return on a vehicle."""
    is_wrong = random_table("uniform", 3, rays) < WRONG_DOPPLER_SHARE
    doppler = is_wrong * WRONG_DOPPLER_SPAN * (2 * random_table("uniform", 4, rays) - 1)
    return runs(SURFACE_SCATTER * random_table("normal", 5, rays), doppler)
