"""`cells` are one episode's here, and flat."""

from __future__ import annotations

from math import exp, sqrt

import numpy as np

from ...signals import Array
from ...support.fast import helper
from ..scenery import (
    BEHIND,
    CELL_WIDTH,
    COLUMNS,
    GROUND,
    MEMORY,
    PATCH_ACROSS,
    PATCH_ALONG,
    REACH,
    STATIONS,
    WINDOWS,
)
from ..track_table import MOVING
from .records import Record, clip

WINDOW_COUNT, PATCH_WIDTH = WINDOWS.shape[1], 2 * PATCH_ACROSS + 1
# The rows of a patch that have the same weights form a band, and are added up first.
_BY_ROW = np.column_stack([WINDOWS, GROUND]).reshape(-1, PATCH_WIDTH, WINDOW_COUNT + 1)
WEIGHTS, BAND_OF_ROW = np.unique(_BY_ROW, axis=0, return_inverse=True)
WEIGHTS, BAND_OF_ROW = np.ascontiguousarray(WEIGHTS), BAND_OF_ROW.ravel()
IN_USE = WEIGHTS.any(axis=(1, 2))
BANDS = len(WEIGHTS)


@helper
def standing_out(peak: float, ground: float) -> float:
    return (peak - ground) / sqrt(ground + 1.0)


@helper
def _cell(car: Record, distance: float, lateral: float, margin: float) -> tuple[int, int]:
    column = clip(lateral / CELL_WIDTH + COLUMNS / 2, margin, COLUMNS - 1 - margin)
    return int(car.odometer + clip(distance, 0.0, float(REACH))), int(column)


@helper
def _index(station: int, column: int) -> int:
    """Of that cell's count. Its sum of heights comes next, then the cell to its left."""
    return 2 * (station % STATIONS * COLUMNS + column)


@helper
def advance(cells: Array, car: Record, travelled: float, dt: float) -> None:
    before = int(car.odometer)
    car.odometer += travelled
    car.weight *= exp(dt / MEMORY)
    for passed in range(min(int(car.odometer) - before, BEHIND // 2)):  # the others are clear already
        row = cells[_index(int(car.odometer) - BEHIND // 2 - passed, 0) :]
        for k in range(2 * COLUMNS):
            row[k] = 0.0
    if car.weight > 1e12:
        for k in range(0, len(cells), 2):
            kept = 1 / car.weight if cells[k] > 1e6 else 0.0
            cells[k], cells[k + 1] = cells[k] * kept, cells[k + 1] * kept
        car.weight = 1.0


@helper
def add(cells: Array, car: Record, returns: Array) -> None:
    for each in returns:
        inside = abs(each.lateral) < COLUMNS * CELL_WIDTH / 2 and each.distance < REACH
        if (each.still or abs(each.speed) < MOVING) and each.solid > 0.01 and inside:
            station, column = _cell(car, each.distance, each.lateral, 0.0)
            cell = _index(station, column)
            cells[cell] += each.solid * car.weight
            cells[cell + 1] += each.solid * car.weight * each.height


@helper
def contrast(cells: Array, car: Record, distance: float, lateral: float) -> float:
    station, column = _cell(car, distance, lateral, 1.0)
    peak = ground = 0.0
    for along in range(-4, 5):
        cell = _index(station + along, column)
        count = cells[cell - 2] + cells[cell] + cells[cell + 2]
        peak += count if abs(along) <= 1 else 0.0
        ground += count if abs(along) >= 3 else 0.0
    return standing_out(peak / car.weight, 0.75 * ground / car.weight)


@helper
def around(cells: Array, car: Record, distance: float, lateral: float, bands: Array, found: Array) -> None:
    """Adds to `found`, which is zero and in the order of `Around`. `bands` is room, and is left zero."""
    station, column = _cell(car, distance, lateral, float(PATCH_ACROSS))
    for along in range(2 * PATCH_ALONG + 1):
        if IN_USE[BAND_OF_ROW[along]]:
            row = cells[_index(station + along - PATCH_ALONG, column - PATCH_ACROSS) :]
            sums = bands[BAND_OF_ROW[along]]
            for k in range(2 * PATCH_WIDTH):
                sums[k] += row[k]
    fade = 1 / car.weight
    peak_heights = ground_heights = ground = 0.0
    for band in range(BANDS):
        for k in range(PATCH_WIDTH * IN_USE[band]):
            count, heights = bands[band, 2 * k] * fade, bands[band, 2 * k + 1] * fade
            bands[band, 2 * k] = bands[band, 2 * k + 1] = 0.0
            for window in range(WINDOW_COUNT):
                found[window] += count * WEIGHTS[band, k, window]
            peak_heights += heights * WEIGHTS[band, k, 0]
            ground_heights += heights * WEIGHTS[band, k, WINDOW_COUNT]
            ground += count * WEIGHTS[band, k, WINDOW_COUNT]
    found[WINDOW_COUNT] = peak_heights / (found[0] + 0.1) - ground_heights / (ground + 0.3)
