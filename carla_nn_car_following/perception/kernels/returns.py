from __future__ import annotations

from math import cos, exp, sin, sqrt

import numpy as np

from ...signals import Array
from ...support.fast import helper
from ..returns import (
    GRADE_CHANGE,
    HIGHEST,
    LOWEST,
    LOWEST_GROWTH,
    OBJECT_HEIGHT,
    PITCH_SIGMA,
    STILL_MARGIN,
    STILL_SCALE,
    STILL_SIGMAS,
    STILL_YAW,
    SURFACE_SIGMA,
)
from .path import locate
from .records import Record, clip


@helper
def of_road_height(setup: Record, distance: float) -> float:
    square = distance * distance
    if setup.has_map:
        return square * setup.tilt_noise
    return square * (setup.tilt_noise + PITCH_SIGMA**2 + square * (GRADE_CHANGE / 2) ** 2)


@helper
def place_returns(
    frame: tuple[Array, ...], azimuth_noise: Array, car: Record, path: Array, setup: Record, returns: Array
) -> int:
    """Writes the valid ones to the start of `returns`, and gives their number."""
    depths, azimuths, altitudes, velocities, valid = frame
    cos_tilt, sin_tilt, count = cos(car.tilt), sin(car.tilt), 0
    mount_x = setup.mount_x * cos_tilt - setup.mount_z * sin_tilt
    mount_z = setup.mount_x * sin_tilt + setup.mount_z * cos_tilt
    # Short loops let the processor work on several returns at once.
    for column in range(len(valid)):
        returns[count].column = column
        count += valid[column]
    returns = returns[:count]
    for each in returns:
        column = int(each.column)
        each.azimuth = azimuth = azimuths[column] + np.float32(car.radar_yaw)
        each.cos, each.sin = cos(azimuth), sin(azimuth)
        each.level, each.rise = cos(altitudes[column]), sin(altitudes[column])
    for each in returns:
        column, level, rise = int(each.column), each.level, each.rise
        depth, velocity = depths[column], velocities[column]
        ahead, left = level * each.cos, level * each.sin
        forward, each.rise = ahead * cos_tilt - rise * sin_tilt, ahead * sin_tilt + rise * cos_tilt
        x, y = depth * forward + mount_x, depth * left + setup.mount_y
        place = locate(path, x, y, sqrt(x * x + y * y))

        along, across = max(ahead * place.cos + left * place.sin, 0.3), left * place.cos - ahead * place.sin
        turning = car.yaw_rate * (setup.mount_x * left - setup.mount_y * ahead)
        ground_speed = velocity + car.speed * ahead + turning
        doppler_variance = setup.doppler_noise + azimuth_noise[column] * (velocity * left / ahead) ** 2
        allowance = STILL_MARGIN + car.speed * (STILL_SCALE + STILL_YAW * abs(left))
        each.still = abs(ground_speed) < STILL_SIGMAS * sqrt(doppler_variance) + allowance

        each.height, each.solid = 0.0, 1.0
        if setup.has_elevation:
            each.height = depth * each.rise + mount_z - place.height
            inside = min(each.height - LOWEST - LOWEST_GROWTH * depth, HIGHEST - each.height)
            if each.still and inside < 0:
                variance = depth * depth * setup.elevation_noise + of_road_height(setup, depth) + 1e-4
                each.solid = 2 / (1 + exp(np.float32(clip(-OBJECT_HEIGHT * inside / variance, 0.0, 20.0))))

        each.distance, each.lateral, each.path_error = place.station - mount_x, place.lateral, place.error
        each.lateral_variance = (
            azimuth_noise[column] * (depth * along) ** 2 + setup.range_noise * across**2 + SURFACE_SIGMA**2
        )
        stretch = 1 / along
        each.ground_speed, each.speed, each.sideways = ground_speed, ground_speed * stretch, across * stretch
        each.speed_variance = doppler_variance * stretch * stretch
        each.depth, each.claimed = depth, False
    return count
