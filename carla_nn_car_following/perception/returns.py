"""Places each radar return on the road ahead, and says how sure that place is."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..car.radar import Radar
from ..signals import Array, RadarFrame
from .path import Path

LOWEST, LOWEST_GROWTH = 0.2, 0.001  # m above the road, and more for each m of range, to be an object
OBJECT_HEIGHT = 0.7  # m at which a vehicle's returns lie, on average
HIGHEST = 3.2  # m: we pass under anything higher
SURFACE_SIGMA, DOPPLER_FLOOR = 0.05, 0.04  # m and m/s that even a perfect radar scatters by
USUAL_DIVE = 0.125  # degrees for each m/s², for a data sheet that gives none
PITCH_SIGMA, GRADE_CHANGE = np.radians(0.15), 3e-4  # without a map: rad; and change of grade for each m
# A return stands still if its speed over the ground is within its noise and these allowances.
STILL_SIGMAS, STILL_MARGIN, STILL_SCALE, STILL_YAW = 3.5, 0.1, 0.012, 0.04  # m/s; share of our speed; rad


class Motion(NamedTuple):
    """(B,) the car at the moment of a frame, with its speed corrected."""

    speed: Array
    yaw_rate: Array
    tilt: Array  # of the radar: from the horizontal with a map, else from the road under the car
    radar_yaw: Array


class Returns(NamedTuple):
    """(B, R) float32 and masks."""

    valid: Array
    distance: Array  # along the path from the radar
    lateral: Array  # left of the path
    lateral_variance: Array
    path_error: Array
    ground_speed: Array  # away from the radar, over the ground
    speed: Array  # along the path, if its object does not move sideways
    speed_variance: Array
    sideways: Array  # how much of its object's sideways speed is in `speed`
    still: Array
    height: Array  # above the road, as far as that is known
    solid: Array  # 1, or less if its height says that it is road or overhead
    depth: Array
    azimuth: Array
    rise: Array  # of its ray


class Noise(NamedTuple):
    """The data sheet's errors as variances; angles in rad."""

    azimuth: Array  # for each column
    range: float
    doppler: float
    elevation: float  # of a return
    tilt: float  # of the whole radar

    @classmethod
    def of(cls, radar: Radar) -> Noise:
        cone = max(beam.vertical_fov for beam in radar.beams) / 4
        return cls(
            radar.column_azimuth_noise() ** 2,
            radar.range_noise**2 + SURFACE_SIGMA**2,
            radar.doppler_noise**2 + DOPPLER_FLOOR**2,
            float(np.radians(radar.elevation_noise if radar.has_elevation else cone) ** 2),
            float(np.radians(radar.pitch_error) ** 2 / 3),
        )

    def of_road_height(self, distance: Array, has_map: bool) -> Array:
        """The variance of where the radar takes the road to be, up or down."""
        square = distance * distance
        if has_map:
            return square * self.tilt
        return square * (self.tilt + float(PITCH_SIGMA) ** 2 + square * (GRADE_CHANGE / 2) ** 2)


def place_returns(
    frame: RadarFrame, usable: Array, car: Motion, path: Path, radar: Radar, noise: Noise
) -> Returns:
    """`usable` says whose frames count."""
    speed, yaw_rate, tilt, radar_yaw = np.array(car, dtype=np.float32)[..., None]
    mount, depth, azimuth = radar.mount, frame.depth, frame.azimuth + radar_yaw
    level, rise = np.cos(frame.altitude), np.sin(frame.altitude)
    ahead, left = level * np.cos(azimuth), level * np.sin(azimuth)
    cos_tilt, sin_tilt = np.cos(tilt), np.sin(tilt)
    mount_x, mount_z = mount.at_pitch(cos_tilt, sin_tilt)
    forward, rise = ahead * cos_tilt - rise * sin_tilt, ahead * sin_tilt + rise * cos_tilt
    place = path.locate(depth * forward + mount_x, depth * left + mount.y)

    along, across = ahead * place.cos + left * place.sin, left * place.cos - ahead * place.sin
    along = np.maximum(along, 0.3)
    ground_speed = frame.velocity + speed * ahead + yaw_rate * (mount.x * left - mount.y * ahead)
    doppler_variance = noise.doppler + noise.azimuth * (frame.velocity * left / ahead) ** 2
    allowance = STILL_MARGIN + speed * (STILL_SCALE + STILL_YAW * np.abs(left))
    still = np.abs(ground_speed) < STILL_SIGMAS * np.sqrt(doppler_variance) + allowance

    height = depth * rise + mount_z - place.height
    variance = depth * depth * noise.elevation + noise.of_road_height(depth, path.has_height) + 1e-4
    inside = np.minimum(height - LOWEST - LOWEST_GROWTH * depth, HIGHEST - height)
    solid = (
        2 / (1 + np.exp(np.clip(-OBJECT_HEIGHT * inside / variance, 0.0, 20.0)))
        if radar.has_elevation
        else 1.0
    )
    return Returns(
        frame.valid & usable[:, None],
        place.station - mount_x,
        place.lateral,
        noise.azimuth * (depth * along) ** 2 + noise.range * across * across + SURFACE_SIGMA**2,
        place.error,
        ground_speed,
        ground_speed / along,
        doppler_variance / (along * along),
        across / along,
        still,
        height * radar.has_elevation,
        np.where(still, solid, np.float32(1)),  # neither the road nor a bridge moves
        depth,
        azimuth,
        rise,
    )
