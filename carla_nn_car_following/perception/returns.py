"""Places each radar return on the road ahead, and says how uncertain that place is."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..car.radar import Radar
from ..signals import Array, RadarFrame
from ..support.arrays import Groups, pick
from .path import Path

MIN_HEIGHT, MIN_HEIGHT_GROWTH = 0.2, 0.001  # m above the road to be an object; more for each m of range
OBJECT_HEIGHT = 0.7  # m: the mean height of a vehicle's returns
MAX_HEIGHT = 3.2  # m: we pass under anything higher
SURFACE_SIGMA, DOPPLER_FLOOR = 0.05, 0.04  # m and m/s of scatter, even with a perfect radar
USUAL_DIVE = 0.125  # degrees for each m/s², for a data sheet that gives none
PITCH_SIGMA, GRADE_CHANGE = np.radians(0.15), 3e-4  # without a map: rad; and change of grade for each m
# A return is stationary ("still") if its speed over the ground is within its noise and these allowances.
STILL_SIGMAS, STILL_MARGIN, STILL_SCALE, STILL_YAW = 3.5, 0.1, 0.012, 0.04  # m/s; share of our speed; rad
MIN_MOVING_SPEED = 1.5  # m/s: a slower return or track is "slow", and may be part of the roadside


class EgoMotion(NamedTuple):
    """(B,) our car at the moment of a frame, with its speed corrected."""

    speed: Array
    yaw_rate: Array
    tilt: Array  # of the radar: from the horizontal with a map, else from the road under the car
    radar_yaw: Array


class Returns(NamedTuple):
    """The valid returns of all episodes as one flat list, in float32."""

    episodes: Groups
    distance: Array  # along the path from the radar
    lateral: Array  # left of the path
    lateral_variance: Array
    path_error: Array
    ground_speed: Array  # away from the radar, over the ground
    speed: Array  # along the path, if its object does not move sideways
    speed_variance: Array
    sideways: Array  # the share of its object's lateral speed that shows in `speed`
    still: Array  # a mask of the stationary returns
    height: Array  # above the road, as far as that is known
    solid: Array  # 1 for an object; less if its height suggests the road or something overhead
    depth: Array
    azimuth: Array
    rise: Array  # the sine of its ray's elevation

    def where(self, mask: Array) -> Returns:
        episodes, kept = self.episodes.select(mask)
        return Returns(episodes, *(pick(values, kept) for values in self[1:]))


class RadarNoise(NamedTuple):
    """The data sheet's errors as variances; angles in rad."""

    azimuth: Array  # for each column
    range: float
    doppler: float
    elevation: float  # of a return
    tilt: float  # of the whole radar

    @classmethod
    def of(cls, radar: Radar) -> RadarNoise:
        cone = max(beam.vertical_fov for beam in radar.beams) / 4
        return cls(
            radar.column_azimuth_noise() ** 2,
            radar.range_noise**2 + SURFACE_SIGMA**2,
            radar.doppler_noise**2 + DOPPLER_FLOOR**2,
            float(np.radians(radar.elevation_noise if radar.has_elevation else cone) ** 2),
            float(np.radians(radar.pitch_error) ** 2 / 3),
        )

    def of_road_height(self, distance: Array, has_map: bool) -> Array:
        """The variance of the road's height at this distance, as the radar sees it."""
        square = distance * distance
        if has_map:
            return square * self.tilt
        return square * (self.tilt + float(PITCH_SIGMA) ** 2 + square * (GRADE_CHANGE / 2) ** 2)


def place_returns(
    frame: RadarFrame, usable: Array, car: EgoMotion, path: Path, radar: Radar, noise: RadarNoise
) -> Returns:
    """`usable` is a mask of the episodes whose frames count."""
    mount, row_starts = radar.mount, np.arange(len(usable) + 1) * frame.valid.shape[1]
    episodes, index = Groups(row_starts).select((frame.valid & usable[:, None]).ravel())
    depth, azimuth, altitude, velocity = (
        pick(values, index) for values in (frame.depth, frame.azimuth, frame.altitude, frame.velocity)
    )
    azimuth_variance = pick(noise.azimuth, index - episodes.repeat(row_starts[:-1]))
    speed, yaw_rate, tilt, radar_yaw = np.array(car, dtype=np.float32)
    cos_tilt, sin_tilt = np.cos(tilt), np.sin(tilt)
    speed, yaw_rate, radar_yaw, cos_tilt, sin_tilt, mount_x, mount_z = map(
        episodes.repeat, (speed, yaw_rate, radar_yaw, cos_tilt, sin_tilt, *mount.at_pitch(cos_tilt, sin_tilt))
    )

    azimuth += radar_yaw
    level, rise = np.cos(altitude), np.sin(altitude)
    ahead, left = level * np.cos(azimuth), level * np.sin(azimuth)
    forward, rise = ahead * cos_tilt - rise * sin_tilt, ahead * sin_tilt + rise * cos_tilt
    place = path.locate(depth * forward + mount_x, depth * left + mount.y, episodes.numbers)

    along, across = ahead * place.cos + left * place.sin, left * place.cos - ahead * place.sin
    along = np.maximum(along, 0.3)
    ground_speed = velocity + speed * ahead + yaw_rate * (mount.x * left - mount.y * ahead)
    doppler_variance = noise.doppler + azimuth_variance * (velocity * left / ahead) ** 2
    allowance = STILL_MARGIN + speed * (STILL_SCALE + STILL_YAW * np.abs(left))
    still = np.abs(ground_speed) < STILL_SIGMAS * np.sqrt(doppler_variance) + allowance

    height, solid = np.zeros_like(depth), np.ones_like(depth)
    if radar.has_elevation:
        height = depth * rise + mount_z - place.height
        (at,) = still.nonzero()  # neither the road nor a bridge moves
        solid[at] = _solid(pick(height, at), pick(depth, at), noise, path.has_height)
    return Returns(
        episodes=episodes,
        distance=place.station - mount_x,
        lateral=place.lateral,
        lateral_variance=azimuth_variance * (depth * along) ** 2
        + noise.range * across * across
        + SURFACE_SIGMA**2,
        path_error=place.error,
        ground_speed=ground_speed,
        speed=ground_speed / along,
        speed_variance=doppler_variance / (along * along),
        sideways=across / along,
        still=still,
        height=height,
        solid=solid,
        depth=depth,
        azimuth=azimuth,
        rise=rise,
    )


def _solid(height: Array, depth: Array, noise: RadarNoise, has_map: bool) -> Array:
    """1 at the heights of an obstacle. Above and below, it falls to 0 as fast as the noise allows."""
    variance = depth * depth * noise.elevation + noise.of_road_height(depth, has_map) + 1e-4
    inside = np.minimum(height - MIN_HEIGHT - MIN_HEIGHT_GROWTH * depth, MAX_HEIGHT - height)
    return 2 / (1 + np.exp((-OBJECT_HEIGHT * inside / variance).clip(0.0, 20.0)))
