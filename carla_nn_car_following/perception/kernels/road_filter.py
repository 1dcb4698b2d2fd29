"""`road` is one episode's filter here."""

from __future__ import annotations

from math import cos, exp, floor, sin, sqrt

import numpy as np

from ...scenario.road_tables import LANE_STATIONS
from ...signals import Array
from ...support.fast import helper, kernel
from ..path import PIECES
from ..road_filter import (
    _ALIKE,
    _LENGTHS,
    _MEASURED,
    _SHIFT,
    _TURN,
    MAX_CURVATURE_SIGMA,
    MAX_TURN,
    MEMORY,
    RAIL_BIN,
    RAIL_BINS,
    RAIL_CONTRAST,
    RAIL_MEMORY,
    RAIL_NEAREST,
    RAIL_RANGE,
    RAIL_SIGMA,
    SIDEWAYS_SIGMA,
    TRAIL_SIGMA,
    YAW_RATE_SIGMA,
)
from .alignment import SCALE
from .path import piece_at
from .records import Record, clip

COUNT = len(_LENGTHS)
ROAD = np.dtype(
    [
        ("curvature", float, (COUNT,)),
        ("covariance", float, (COUNT, COUNT)),
        ("beside", float, (2, RAIL_BINS)),
        ("weights", float, (PIECES + 1,)),
        ("sums", float, (PIECES + 1,)),
        ("product", float, (COUNT,)),  # room for `_times`
    ]
)


@helper
def _times(road: Record, row: Array) -> float:
    """Puts covariance @ row into `product`, and gives row @ product."""
    total = 0.0
    for i in range(COUNT):
        product = 0.0
        for j in range(COUNT):
            product += road.covariance[i, j] * row[j]
        road.product[i] = product
        total += product * row[i]
    return total


@kernel
def road_paths(roads: Array, cars: Array, dt: float, points: Array, errors: Array) -> None:
    """`RoadFilter.path`. It takes the measurements one by one, which needs no inverse."""
    for episode in range(len(roads)):
        road, car = roads[episode], cars[episode]
        curvature, covariance, speed = road.curvature, road.covariance, car.told_speed * car.alignment[SCALE]
        travelled = min(speed * dt, _LENGTHS[0])
        sigma = min(SIDEWAYS_SIGMA / (speed**2 + 1), MAX_CURVATURE_SIGMA)
        kept = exp(-(travelled + dt) / MEMORY) * (covariance[0, 0] > 0)
        for i in range(COUNT - 1):
            slid = travelled / _LENGTHS[i]
            curvature[i] += slid * (curvature[i + 1] - curvature[i])
            for j in range(COUNT):
                covariance[i, j] += slid * (covariance[i + 1, j] - covariance[i, j])
            for j in range(COUNT):
                covariance[j, i] += slid * (covariance[j, i + 1] - covariance[j, i])
        for i in range(COUNT):
            curvature[i] *= exp(-travelled / (2 * MEMORY))
            for j in range(COUNT):
                covariance[i, j] = kept * covariance[i, j] + (1 - kept) * sigma**2 * _ALIKE[i, j]

        road.weights[PIECES] = (speed / YAW_RATE_SIGMA) ** 2
        road.sums[PIECES] = speed * (car.yaw_rate - speed * curvature[0]) / YAW_RATE_SIGMA**2
        for k in range(PIECES + 1):
            if road.weights[k] > 0:
                gain = road.weights[k] / (1 + road.weights[k] * _times(road, _MEASURED[k]))
                for i in range(COUNT):
                    for j in range(COUNT):
                        covariance[i, j] -= gain * (road.product[i] * road.product[j])
        for j in range(COUNT):
            pull = 0.0
            for k in range(PIECES + 1):
                pull += road.sums[k] * _MEASURED[k, j]
            for i in range(COUNT):
                curvature[i] += covariance[i, j] * pull

        x = y = 0.0
        for k in range(PIECES + 1):
            road.weights[k] = road.sums[k] = 0.0
            points[episode, k, 0], points[episode, k, 1] = x, y
            errors[episode, k] = sqrt(_times(road, _SHIFT[k]) + 0.1**2)
            if k < PIECES:
                heading, step = 0.0, LANE_STATIONS[k + 1] - LANE_STATIONS[k]
                for i in range(COUNT):
                    heading += curvature[i] * _TURN[k, i]
                heading = clip(heading, -MAX_TURN, MAX_TURN)
                x, y = x + step * cos(heading), y + step * sin(heading)


@helper
def _add(road: Record, distance: float, weight: float, weighted: float) -> None:
    piece = min(piece_at(int(distance) + 2.0), PIECES - 1)
    road.weights[piece] += weight
    road.sums[piece] += weighted


@helper
def _rail(beside: Array) -> float:
    """How far from the path it lies; 0 if there is none."""
    best, most, total = 0, -1.0, 0.0
    for k in range(RAIL_BINS - 1):
        pair = beside[k + 1] + beside[k]
        total += pair
        if pair > most:
            best, most = k, pair
    if most < RAIL_CONTRAST * total / (RAIL_BINS - 1) + 5:
        return 0.0
    return RAIL_NEAREST + RAIL_BIN * (best + 0.5 + beside[best + 1] / (most + 1e-9))


@helper
def see_rails(road: Record, returns: Array, dt: float) -> None:
    kept = exp(-dt / RAIL_MEMORY)
    for k in range(RAIL_BINS):
        road.beside[0, k] *= kept
        road.beside[1, k] *= kept
    for each in returns:
        place = (abs(each.lateral) - RAIL_NEAREST) / RAIL_BIN
        near = each.distance < RAIL_RANGE and 0 <= place < RAIL_BINS and each.path_error < 1.0
        if each.still and not each.claimed and near:
            road.beside[int(each.lateral < 0), floor(place)] += 1.0
    rails = _rail(road.beside[0]), -_rail(road.beside[1])

    for each in returns:
        if each.still and not each.claimed:
            variance = each.path_error**2 + each.lateral_variance + RAIL_SIGMA**2
            total = weighted = 0.0
            for rail in rails:
                if rail:
                    off = each.lateral - rail
                    likely = exp(np.float32(-0.5 * min(off**2 / variance, 100.0))) / sqrt(variance)
                    total, weighted = total + likely, weighted + likely * off
            share = 1 / ((total + 0.15) * 4 * variance)
            _add(road, each.distance, total * share, weighted * share)


@helper
def see_trail(road: Record, distance: float, strayed: float, dt: float) -> None:
    weight = dt / (TRAIL_SIGMA**2 * (1 + (distance / 60) ** 2))
    _add(road, distance, weight, weight * strayed)
