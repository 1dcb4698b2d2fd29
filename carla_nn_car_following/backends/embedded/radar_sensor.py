"""CARLA's radar, rebuilt: rays drawn afresh each tick, each giving its first hit and the Doppler there."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ...car.radar import Beam, Radar
from ...scenario.case import Case
from ...scenario.road_tables import RoadView
from ...signals import LANE_STATIONS, Array, RadarFrame
from ...support.seeding import Runs, random_table, table_offsets
from ..radar_faults import mounting_error
from .ray_arrays import FAR, episode_of, pick
from .raycast import POLE_SPACING, Rays, hit_box, hit_ground, hit_rails

SURFACE_SCATTER = 0.04  # m, from ray to ray
WRONG_DOPPLER_SHARE, WRONG_DOPPLER_SPAN = 0.02, 15.0  # of the returns on a vehicle; m/s either way


class RadarSensor:
    def __init__(self, radar: Radar, episodes: int) -> None:
        self._radar = radar
        self._seeds = np.zeros(episodes, dtype=np.int64)
        self._tilt, self._rails = np.zeros((2, episodes), np.float32), np.zeros((episodes, 2), np.float32)
        counts = [beam.rays for beam in radar.beams]
        self._range = np.repeat([beam.range for beam in radar.beams], counts).astype(np.float32)[:, None]
        self._patterns = [_ray_patterns(beam, beam.rays) for beam in radar.beams]
        self._surface = _surface_errors(radar.ray_columns)
        # The first two points of the road lie behind the sensor.
        self._ahead = slice(2, int(np.searchsorted(LANE_STATIONS, 1.02 * radar.reach + 4)) + 1)
        half_view = max(beam.fov for beam in radar.beams) / 2 + radar.yaw_error
        self._widest, self._reach = float(np.tan(np.radians(half_view + 1))), radar.reach + 2

    def restart(self, rows: Array, cases: Sequence[Case]) -> None:
        self._seeds[rows] = [case.params.seed for case in cases]
        self._tilt[:, rows] = mounting_error(self._radar, self._seeds[rows])
        roads = (case.scenario.road for case in cases)
        self._rails[rows] = [road.rails if road.guard_rails else (0, 0) for road in roads]

    def measure(self, ticks: Array, active: Array, car: Array, road: RoadView, boxes: Array) -> RadarFrame:
        """A frame for the `active` episodes only, of the `boxes` that `Reflectors` gives.

        `car` has the rows x, y, z, yaw, pitch, speed, grade, yaw rate and `RoadView.s`.
        """
        shape = len(active), len(self._range)
        frame, valid = np.zeros((4, *shape), np.float32), np.zeros(shape, bool)
        rows = slice(None) if active.all() else np.flatnonzero(active)
        frame[:, rows], valid[rows] = self._cast(rows, ticks, car, road.table, boxes)
        depth, azimuth, altitude, velocity = frame
        return RadarFrame(depth, azimuth, altitude, velocity, valid, active)

    def _cast(self, rows: Any, ticks: Array, car: Array, view: Array, boxes: Array) -> tuple[Any, Array]:
        car, (off_yaw, off_pitch), mount = car[:, rows], self._tilt[:, rows], self._radar.mount
        for_surface, *for_beams = table_offsets(self._seeds[rows], ticks[rows])
        drawn = [table.draw(offsets) for table, offsets in zip(self._patterns, for_beams, strict=False)]
        left, up, azimuth, altitude = drawn[0] if len(drawn) == 1 else np.concatenate(drawn, axis=1)
        pitch, speed, grade, yaw_rate = car[4:8].astype(np.float32)
        at_x, at_z = mount.at_pitch(np.cos(pitch), np.sin(pitch))
        cos, sin = np.cos(pitch + off_pitch), np.sin(pitch + off_pitch)
        rays = Rays(cos - up * sin, left, sin + up * cos)
        if self._radar.yaw_error:
            cos, sin = np.cos(off_yaw), np.sin(off_yaw)
            rays = Rays(rays.dx * cos - left * sin, rays.dx * sin + left * cos, rays.dz)

        x, y, z, cos, sin = view[:, self._ahead, rows]
        x, y, z, rails = x - at_x, y - mount.y, z - at_z, self._rails[rows].T[:, None]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # rays parallel to a surface
            t = hit_ground(rays, x, y, z)
            if rails.any():
                s = (car[8] % POLE_SPACING + LANE_STATIONS[self._ahead, None]).astype(np.float32)
                t = np.minimum(
                    t, hit_rails(rays, x - rails * sin, y + rails * cos, z, s) + FAR * (rails[0] == 0)
                )
            recess, velocity, share = self._hit_boxes(rays, t, self._place(boxes[:, rows], car, at_x, at_z))
        velocity -= speed * (rays.dx + grade * rays.dz) + (mount.x * yaw_rate) * rays.dy
        if mount.y:
            velocity += (mount.y * yaw_rate) * rays.dx
        scatter, doppler_error, chance = self._surface.draw(for_surface) * (share > 0)
        length = np.sqrt(1 + left * left + up * up)
        depth = np.minimum(t, self._range) * length + recess + scatter
        velocity = velocity / length + doppler_error
        return (depth.T, azimuth.T, altitude.T, velocity.T), ((t <= self._range) & (chance <= share)).T

    def _place(self, boxes: Array, car: Array, at_x: Array, at_z: Array) -> Array:
        """The boxes as (N, 13, B), in the level frame at the sensor."""
        cos, sin = np.cos(car[3]), np.sin(car[3])
        x, y, z, yaw, *shape, v_east, v_north, v_up, recess, share = boxes.swapaxes(1, 2)
        east, north = x - car[0], y - car[1]
        place = (
            east * cos + north * sin - at_x,
            north * cos - east * sin - self._radar.mount.y,
            z - car[2] - at_z,
        )
        velocity = v_east * cos + v_north * sin, v_north * cos - v_east * sin, v_up
        return np.array([*place, yaw - car[3], *shape, *velocity, recess, share], np.float32).swapaxes(0, 1)

    def _hit_boxes(self, rays: Rays, t: Array, placed: Array) -> Array:
        """Shortens t. For each ray that ends on a box: its recess, its radial velocity and its share."""
        bearing, (lowest, highest) = rays.dy / rays.dx, self._bearings(placed)
        found = np.zeros((3, t.size), dtype=np.float32)
        for column in np.flatnonzero((lowest < highest).any(axis=1)):
            (aimed,) = ((bearing > lowest[column]) & (bearing < highest[column])).ravel().nonzero()
            own, box = (
                Rays(*(pick(d, aimed) for d in rays)),
                pick(placed[column], episode_of(aimed, t), axis=1),
            )
            x, y, z, yaw, grade, *_, vx, vy, vz, recess, share = box
            hit = hit_box(own, x, y, z, yaw, grade, box[5:8])
            (nearer,) = (hit < pick(t, aimed)).nonzero()
            ends, radial = aimed[nearer], vx * own.dx + vy * own.dy + vz * own.dz
            t.ravel()[ends] = hit[nearer]
            found[0][ends], found[1][ends], found[2][ends] = recess[nearer], radial[nearer], share[nearer]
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


@lru_cache(maxsize=12)
def _ray_patterns(beam: Beam, rays: int) -> Runs:
    """Runs of the ray (1, left, up), its azimuth and its altitude.

    As in CARLA, radius and angle are uniform, so the cone is elliptical and densest in the middle.
    """
    radius, angle = random_table("uniform", 1, rays), 2 * np.pi * random_table("uniform", 2, rays)
    left = np.tan(np.radians(beam.fov / 2)) * radius * np.cos(angle)
    up = np.tan(np.radians(beam.vertical_fov / 2)) * radius * np.sin(angle)
    return Runs(left, up, np.arctan(left), np.arctan2(up, np.hypot(1, left)))


@lru_cache(maxsize=4)
def _surface_errors(rays: int) -> Runs:
    """For a ray on a vehicle: the errors in range and in Doppler, and the chance that decides its return."""
    is_wrong = random_table("uniform", 3, rays) < WRONG_DOPPLER_SHARE
    doppler = is_wrong * WRONG_DOPPLER_SPAN * (2 * random_table("uniform", 4, rays) - 1)
    return Runs(SURFACE_SCATTER * random_table("normal", 5, rays), doppler, random_table("uniform", 6, rays))
