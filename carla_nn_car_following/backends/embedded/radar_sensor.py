"""CARLA's radar, rebuilt: rays drawn afresh each tick, each giving its first hit and the Doppler there."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ...car.radar import Beam, Radar
from ...scenario.case import Case
from ...scenario.road import RoadView
from ...signals import LANE_STATIONS, Array, RadarFrame
from ...support.arrays import pick
from ...support.seeding import RandomTables, random_table, table_offsets
from ..radar_faults import mounting_error
from .raycast import MISS, POLE_SPACING, Rays, box_terms, hit_box, hit_ground, hit_rails

SURFACE_SCATTER = 0.04  # m, from ray to ray
WRONG_DOPPLER_SHARE, WRONG_DOPPLER_SPAN = 0.02, 15.0  # of the returns on a vehicle; m/s either way


class RadarSensor:
    def __init__(self, radar: Radar, episodes: int) -> None:
        self._radar = radar
        self._seeds = np.zeros(episodes, dtype=np.int64)
        self._tilt, self._rails = np.zeros((2, episodes), np.float32), np.zeros((episodes, 2), np.float32)
        counts = [beam.rays for beam in radar.beams]
        self._range = np.repeat([beam.range for beam in radar.beams], counts).astype(np.float32)
        self._patterns = [_ray_patterns(beam) for beam in radar.beams]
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

    def measure(
        self, ticks: Array, active: Array, car: Array, road: RoadView, boxes: Array
    ) -> tuple[RadarFrame, Array]:
        """A frame for the `active` episodes only, and a (B, N) mask of the `boxes` that returned a ray.

        `car` has the rows x, y, z, yaw, pitch, speed, grade, yaw rate and `RoadView.s`.
        """
        rows = slice(None) if active.all() else np.flatnonzero(active)
        cast = self._cast(rows, ticks[rows], car[:, rows], road.table[:, self._ahead, rows], boxes[:, rows])
        if not active.all():
            of_active, cast = cast, [np.zeros((len(active), each.shape[1]), each.dtype) for each in cast]
            for whole, part in zip(cast, of_active, strict=True):
                whole[rows] = part
        depth, azimuth, altitude, velocity, valid, met = cast
        return RadarFrame(depth, azimuth, altitude, velocity, valid, active), met

    def _cast(self, rows: Any, ticks: Array, car: Array, road: Array, boxes: Array) -> list[Array]:
        """(B, R) depth, azimuth, altitude, velocity and validity; then which boxes returned a ray."""
        (off_yaw, off_pitch), mount = self._tilt[:, rows], self._radar.mount
        for_surface, *for_beams = table_offsets(self._seeds[rows], ticks)
        drawn = [table.draw(offsets) for table, offsets in zip(self._patterns, for_beams, strict=False)]
        left, up, length, azimuth, altitude = (
            drawn[0] if len(drawn) == 1 else map(np.hstack, zip(*drawn, strict=True))
        )
        left, up = left.T.copy(), up.T.copy()  # the ray caster works on (R, B)
        pitch, speed, grade, yaw_rate = car[4:8].astype(np.float32)
        at_x, at_z = mount.at_pitch(np.cos(pitch), np.sin(pitch))
        cos, sin = np.cos(pitch + off_pitch), np.sin(pitch + off_pitch)
        rays = Rays(cos - up * sin, left, sin + up * cos)
        if self._radar.yaw_error:
            cos, sin = np.cos(off_yaw), np.sin(off_yaw)
            rays = Rays(rays.dx * cos - left * sin, rays.dx * sin + left * cos, rays.dz)
        own_velocity = speed * (rays.dx + grade * rays.dz) + (mount.x * yaw_rate) * rays.dy
        if mount.y:
            own_velocity -= (mount.y * yaw_rate) * rays.dx

        x, y, z, cos, sin = road
        x, y, z, rails = x - at_x, y - mount.y, z - at_z, self._rails[rows].T[:, None]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # rays parallel to a surface
            t, bearing = hit_ground(rays, x, y, z), rays.dy / rays.dx
            if rails.any():
                s = (car[8] % POLE_SPACING + LANE_STATIONS[self._ahead, None]).astype(np.float32)
                on_rails = hit_rails(rays, bearing, x - rails * sin, y + rails * cos, z, s)
                np.minimum(t, on_rails + MISS * (rails[0] == 0), out=t)
            placed = self._place(boxes, car, at_x, at_z)
            radial, box = self._hit_boxes(rays, bearing, t, placed)

        t = t.T.copy()
        depth, velocity = np.minimum(t, self._range) * length, (radial - own_velocity).T.copy() / length
        # For each ray, an index into a (B, 1 + N) table of the boxes. The first column is for "no box".
        box = box.T.copy()
        index = box + np.arange(len(t))[:, None] * (len(placed) + 1)
        recess, scatter, doppler_error, reflects = self._reflect(box > 0, index, placed, for_surface)
        valid, met = (t <= self._range) & reflects, np.zeros((len(t), len(placed) + 1), dtype=bool)
        met.ravel()[index * valid] = True
        return [depth + recess + scatter, azimuth, altitude, velocity + doppler_error, valid, met[:, 1:]]

    def _reflect(self, on_box: Array, index: Array, placed: Array, offsets: Array) -> tuple[Array, ...]:
        """(B, R) for rays on a box: its recess, the errors in range and Doppler, and whether they return."""
        surfaces = np.zeros((2, len(index), len(placed) + 1), np.float32)
        surfaces[..., 1:] = placed[:, -2:].transpose(1, 2, 0)
        scatter, doppler_error, chance = (each * on_box for each in self._surface.draw(offsets))
        return pick(surfaces[0], index), scatter, doppler_error, chance <= pick(surfaces[1], index)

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

    def _hit_boxes(self, rays: Rays, bearing: Array, t: Array, placed: Array) -> tuple[Array, Array]:
        """Shortens t. For each ray that ends on a box: the box's radial velocity, and its number from 1."""
        lowest, highest = self._bearings(placed)
        radial, box = np.zeros(t.size, np.float32), np.zeros(t.size, np.int16)
        for column in np.flatnonzero((lowest < highest).any(axis=1)):
            (aimed,) = ((bearing > lowest[column]) & (bearing < highest[column])).ravel().nonzero()
            episode = aimed - aimed // t.shape[1] * t.shape[1]  # NumPy divides far faster than it takes %
            x, y, z, yaw, grade = placed[column, :5]
            own = Rays(*(pick(each, aimed) for each in rays))
            terms = box_terms(x, y, z, yaw, grade, placed[column, 5:8])
            hit = hit_box(own, [pick(term, episode) for term in terms])
            (nearer,) = (hit < pick(t, aimed)).nonzero()
            ends, (vx, vy, vz) = pick(aimed, nearer), (pick(each, episode) for each in placed[column, 8:11])
            t.ravel()[ends], box[ends] = pick(hit, nearer), column + 1
            radial[ends] = pick(vx * own.dx + vy * own.dy + vz * own.dz, nearer)
        return radial.reshape(t.shape), box.reshape(t.shape)

    def _bearings(self, placed: Array) -> tuple[Array, Array]:
        """Bounds on y / x of each box, so that only rays between them are tested. Out of view, they cross."""
        x, y, _, yaw, _, length, width, *_ = placed.swapaxes(0, 1)
        cos, sin = np.abs(np.cos(yaw)) / 2, np.abs(np.sin(yaw)) / 2
        deep, wide = length * cos + width * sin, length * sin + width * cos
        near, far, right, left = np.maximum(x - deep, 1e-3), x + deep, y - wide, y + wide
        lowest = np.maximum(np.minimum(right / near, right / far), -self._widest)
        highest = np.minimum(np.maximum(left / near, left / far), self._widest)
        return np.where((far > 0) & (near < self._reach) & (length > 0), lowest, MISS), highest


@lru_cache(maxsize=12)
def _ray_patterns(beam: Beam) -> RandomTables:
    """Tables of the ray (1, left, up), its length, its azimuth and its altitude.

    As in CARLA, radius and angle are uniform, so the cone is elliptical and densest in the middle.
    """
    radius, angle = random_table("uniform", 1, beam.rays), 2 * np.pi * random_table("uniform", 2, beam.rays)
    left = np.tan(np.radians(beam.fov / 2)) * radius * np.cos(angle)
    up = np.tan(np.radians(beam.vertical_fov / 2)) * radius * np.sin(angle)
    left32, up32 = left.astype(np.float32), up.astype(np.float32)
    length = np.sqrt(1 + left32 * left32 + up32 * up32)
    return RandomTables(left, up, length, np.arctan(left), np.arctan2(up, np.hypot(1, left)))


@lru_cache(maxsize=4)
def _surface_errors(rays: int) -> RandomTables:
    """For a ray on a vehicle: the errors in range and in Doppler, and the chance that decides its return."""
    is_wrong = random_table("uniform", 3, rays) < WRONG_DOPPLER_SHARE
    doppler = is_wrong * WRONG_DOPPLER_SPAN * (2 * random_table("uniform", 4, rays) - 1)
    return RandomTables(
        SURFACE_SCATTER * random_table("normal", 5, rays), doppler, random_table("uniform", 6, rays)
    )
