"""A grid of the stationary returns, gathered over time in road coordinates.

One frame cannot tell a stopped car from the road. Half a second of frames can: a car's returns pile up
at one station, the road's spread out, and those of a rail or a bridge form a line.
"""

from typing import NamedTuple

import numpy as np

from ..signals import Array
from .returns import MIN_MOVING_SPEED, Returns

FADE_TIME = 0.5  # s: time constant with which counts fade
STATIONS = 256  # cells of 1 m, in a ring buffer that the car drives through
KEPT_AHEAD, CLEARED_BEHIND = 232, 16  # m
CELL_WIDTH, CELLS_ACROSS = 0.8, 27  # m; the path runs through the middle cell


class Clutter(NamedTuple):
    """Faded counts of returns in windows around a track. All are scaled to the size of the peak's window."""

    peak: Array  # at the track itself
    before: Array
    behind: Array
    left: Array
    right: Array
    far_left: Array
    far_right: Array
    corners: Array
    height: Array  # m by which the peak's returns lie above those of the ground around it

    @property
    def contrast(self) -> Array:
        return _contrast(self.peak, (self.before + self.behind) / 2)


# The rows of cells that are read, in m from a place: before it, level with it, and behind it.
_PATCH_ROWS = np.array([-6, -5, -4, -3, -1, 0, 1, 3, 4, 5, 6])[:, None]
_CONTRAST_ROWS = np.array([-4, -3, -1, 0, 1, 3, 4])[:, None]
_WINDOW_CELLS = np.array([9, 12, 12, 6, 6, 6, 6, 64])[:, None]  # in the order of `Clutter`


class ClutterMap:
    """Old counts are not faded one by one: new ones get an ever larger weight instead."""

    def __init__(self, episodes: int, dt: float) -> None:
        self._growth = np.exp(dt / FADE_TIME)
        self._odometer, self._weight = np.zeros(episodes), np.ones(episodes)
        # A cell's real part is its count, and its imaginary part the sum of heights. One add updates both.
        self._cells = np.zeros((episodes, STATIONS, CELLS_ACROSS), dtype=np.complex64)
        self._flat = self._cells.reshape(-1)

    def restart(self, rows: Array) -> None:
        self._cells[rows], self._odometer[rows], self._weight[rows] = 0.0, 0.0, 1.0

    def advance(self, travelled: Array) -> None:
        before = self._odometer.astype(np.intp)
        self._odometer += travelled
        self._weight *= self._growth
        station = self._odometer.astype(np.intp)
        for step in range(min((station - before).max(), CLEARED_BEHIND // 2)):
            (rows,) = (station - before > step).nonzero()
            self._cells[rows, (station[rows] - CLEARED_BEHIND // 2 - step) % STATIONS] = 0.0
        for row in (self._weight > 1e12).nonzero()[0]:  # scale back before float32 overflows
            self._cells[row] *= (self._cells[row].real > 1e6) * np.float32(1 / self._weight[row])
            self._weight[row] = 1.0

    def add(self, returns: Returns) -> None:
        slow = returns.still | (np.abs(returns.speed) < MIN_MOVING_SPEED)  # the end of a jam may creep
        inside = (np.abs(returns.lateral) < CELLS_ACROSS * CELL_WIDTH / 2) & (returns.distance < KEPT_AHEAD)
        episodes, at = returns.episodes.select(slow & inside & (returns.solid > 0.01))
        values = np.empty(len(at), np.complex64)
        values.real = returns.solid[at] * episodes.repeat(self._weight.astype(np.float32))
        values.imag = values.real * returns.height[at]
        cells = self._cell_index(episodes.numbers, returns.distance[at], returns.lateral[at], 0, 0)
        np.add.at(self._flat, cells, values)

    def contrast(self, episode: Array, distance: Array, lateral: Array) -> Array:
        """How far each of these places stands out from the road before and behind it, in standard errors."""
        cells = self._strips(self._cell_index(episode, distance, lateral, _CONTRAST_ROWS, 1), 3).real
        counts = (cells[..., 0] + cells[..., 1] + cells[..., 2]) / self._weight[episode]
        return _contrast(counts[2:5].sum(axis=0), 0.75 * (counts[:2] + counts[5:]).sum(axis=0))

    def around(self, episode: Array, distance: Array, lateral: Array) -> Clutter:
        cells = self._strips(self._cell_index(episode, distance, lateral, _PATCH_ROWS, 5), 11)
        # Three bands of 4, 3 and 4 rows, each as (cell across, track). The track is on cell 5.
        before, level, behind = (
            cells[rows].sum(axis=0).T.astype(complex, order="C")
            for rows in (slice(4), slice(4, 7), slice(7, 11))
        )
        peak, in_front, in_back = (band[4:7].sum(axis=0) for band in (level, before, behind))
        ground = (before + behind).sum(axis=0)
        left, right, far_left, far_right = (level[first : first + 2].sum(axis=0) for first in (7, 2, 9, 0))
        windows = [peak, in_front, in_back, left, right, far_left, far_right, ground - in_front - in_back]
        weight = self._weight[episode]
        counts = np.array(windows).real * (9 / _WINDOW_CELLS) / weight
        height = peak.imag / (peak.real + 0.1 * weight) - ground.imag / (ground.real + 0.3 * weight)
        return Clutter._make([*counts, height])

    def _strips(self, first: Array, count: int) -> Array:
        """The `count` cells that begin at each `first`. NumPy copies them faster as one block of bytes."""
        size, starts = self._flat.itemsize, len(self._flat) - count + 1
        strips: Array = np.ndarray(starts, f"V{count * size}", self._flat.data, strides=(size,))
        return strips[first].view(np.complex64).reshape(*first.shape, count)

    def _cell_index(
        self, episode: Array, distance: Array, lateral: Array, rows: Array | int, margin: int
    ) -> Array:
        """The flat index of the cell that lies `rows` ahead of each place, and `margin` to its right."""
        column = (lateral / CELL_WIDTH + CELLS_ACROSS / 2).clip(margin, CELLS_ACROSS - 1 - margin)
        station = (self._odometer[episode] + distance.clip(0, KEPT_AHEAD)).astype(np.intp)
        in_ring = (station + rows) & (STATIONS - 1)  # the same as %, but ten times as fast
        return in_ring * CELLS_ACROSS + (
            episode * (STATIONS * CELLS_ACROSS) + column.astype(np.intp) - margin
        )


def _contrast(peak: Array, ground: Array) -> Array:
    """The standard error of a count is its square root."""
    return (peak - ground) / np.sqrt(ground + 1.0)
