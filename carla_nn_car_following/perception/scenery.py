"""Stationary returns, gathered over time in road coordinates.

One frame cannot tell a stopped car from the road. Over half a second it shows: a car's returns pile up
at one station, the road's spread out, and those of a rail or a bridge form a line.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..signals import Array
from .returns import Returns
from .track_table import MOVING

MEMORY = 0.5  # s: time constant with which counts fade
STATIONS = 256  # cells of 1 m, in a ring that the car drives through
REACH, BEHIND = 232, 16  # m ahead that are kept, and behind that are cleared
CELL_WIDTH, COLUMNS = 0.8, 27  # m; the path runs through the middle column
PATCH_ALONG, PATCH_ACROSS = 6, 5  # cells to each side of a track that are read


class Around(NamedTuple):
    """Faded counts of returns in windows of the peak's size around a track."""

    peak: Array
    before: Array
    behind: Array
    left: Array
    right: Array
    far_left: Array
    far_right: Array
    corners: Array
    height: Array  # m of the peak above all the rest


def _windows() -> Array:
    """(cells, windows) weights, in the order of `Around`."""
    along, across = np.mgrid[-PATCH_ALONG : PATCH_ALONG + 1, -PATCH_ACROSS : PATCH_ACROSS + 1]
    level, in_line = np.abs(along) <= 1, np.abs(across) <= 1
    masks = [level & in_line, (along < -2) & in_line, (along > 2) & in_line]
    masks += [level & (side * across > 1) & (side * across < 4) for side in (1, -1)]
    masks += [level & (side * across >= 4) for side in (1, -1)]
    masks.append((np.abs(along) > 2) & ~in_line)
    return np.array([mask.ravel() * 9 / mask.sum() for mask in masks], dtype=np.float32).T


WINDOWS = _windows()
GROUND = (WINDOWS[:, [1, 2, 7]] > 0).any(axis=1).astype(np.float32)


class Scenery:
    """Old counts are not faded one by one: new ones get an ever larger weight instead."""

    def __init__(self, episodes: int, dt: float) -> None:
        self.dt = dt
        self.cells = np.zeros((episodes, STATIONS, COLUMNS, 2), dtype=np.float32)  # count; sum of heights
        self.odometer, self.weight = np.zeros(episodes), np.ones(episodes)

    def restart(self, rows: Array) -> None:
        self.cells[rows], self.odometer[rows], self.weight[rows] = 0.0, 0.0, 1.0

    def advance(self, travelled: Array) -> None:
        before = self.odometer.astype(np.intp)
        self.odometer += travelled
        self.weight *= np.exp(self.dt / MEMORY)
        station = self.odometer.astype(np.intp)
        behind = np.arange(BEHIND // 2, BEHIND)[: max((station - before).max(), 0)]  # the others are clear
        passed = (station[:, None] - behind) % STATIONS
        self.cells[np.arange(len(passed))[:, None], passed] = 0.0
        for row in np.flatnonzero(self.weight > 1e12):
            self.cells[row] *= np.where(self.cells[row, ..., :1] > 1e6, np.float32(1 / self.weight[row]), 0)
            self.weight[row] = 1.0

    def add(self, returns: Returns) -> None:
        inside = (np.abs(returns.lateral) < COLUMNS * CELL_WIDTH / 2) & (returns.distance < REACH)
        slow = returns.still | (np.abs(returns.speed) < MOVING)  # the end of a jam may creep
        at = np.nonzero(returns.valid & slow & inside & (returns.solid > 0.01))
        station, column = self._cell(at[0], returns.distance[at], returns.lateral[at], 0)
        flat = 2 * ((at[0] * STATIONS + station % STATIONS) * COLUMNS + column)
        weight = returns.solid[at] * self.weight[at[0]].astype(np.float32)
        np.add.at(self.cells.reshape(-1), flat, weight)
        np.add.at(self.cells.reshape(-1), flat + 1, weight * returns.height[at])

    def contrast(self, episode: Array, distance: Array, lateral: Array) -> Array:
        """How far each of these places stands out from the road before and behind it, in standard errors."""
        station, column = self._cell(episode, distance, lateral, 1)
        rows = (
            episode[:, None] * STATIONS + (station[:, None] + np.array([-1, 0, 1, -4, -3, 3, 4])) % STATIONS
        )
        flat, cells = 2 * (rows * COLUMNS + column[:, None]), self.cells.reshape(-1)
        counts = (cells.take(flat - 2) + cells.take(flat) + cells.take(flat + 2)) / self.weight[episode, None]
        return standing_out(counts[:, :3].sum(axis=1), 0.75 * counts[:, 3:].sum(axis=1))

    def around(self, episode: Array, distance: Array, lateral: Array) -> Around:
        station, column = self._cell(episode, distance, lateral, PATCH_ACROSS)
        rows = (station[:, None] + np.arange(-PATCH_ALONG, PATCH_ALONG + 1)) % STATIONS
        first = (episode[:, None] * STATIONS + rows) * COLUMNS + column[:, None]
        flat = (first[..., None] + np.arange(-PATCH_ACROSS, PATCH_ACROSS + 1)).reshape(-1, len(WINDOWS))
        counts, heights = self.cells.reshape(-1, 2).take(flat, axis=0).transpose(2, 0, 1)
        counts, heights = counts / self.weight[episode, None], heights / self.weight[episode, None]
        sums = counts @ WINDOWS
        height = heights @ WINDOWS[:, 0] / (sums[:, 0] + 0.1) - heights @ GROUND / (counts @ GROUND + 0.3)
        return Around._make([*sums.T, height])

    def _cell(self, episode: Array, distance: Array, lateral: Array, margin: int) -> tuple[Array, Array]:
        column = np.clip(lateral / CELL_WIDTH + COLUMNS / 2, margin, COLUMNS - 1 - margin)
        return (self.odometer[episode] + np.clip(distance, 0, REACH)).astype(np.intp), column.astype(np.intp)


def standing_out(peak: Array, ground: Array) -> Array:
    """Counts scatter by their root."""
    return (peak - ground) / np.sqrt(ground + 1.0)
