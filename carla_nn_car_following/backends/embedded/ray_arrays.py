"""Helpers for ray casting in NumPy, which lays its arrays out as (rays, episodes).

With episodes as the inner axis, NumPy's inner loops are long, a value for each episode broadcasts
as it is, and sums over rays are plain vector additions. That about halves the time.
"""

from __future__ import annotations

import numpy as np

from ...signals import Array

FAR = np.float32(1e9)  # stands for "nothing there"


def or_far(values: Array, chosen: Array) -> Array:
    """`np.where(chosen, values, FAR)`, without its branch, which scattered masks make slow."""
    return np.fmax(values, (~chosen).astype(np.float32) * (2 * FAR) - FAR)


def pick(array: Array, index: Array, axis: int | None = None) -> Array:
    """`array.take` for indices known to be in range; "wrap" skips the slower bounds check."""
    return array.take(index, axis, mode="wrap")


def look_up(tables: tuple[Array, ...], row: Array) -> list[Array]:
    """From each (K, B) table, the entries that (R, B) `row` names in the episode's own column."""
    episodes = row.shape[1]
    flat = (row.astype(np.int32) * episodes + np.arange(episodes, dtype=np.int32)).astype(np.intp)
    return [pick(table, flat) for table in tables]


def episode_of(flat_index: Array, array: Array) -> Array:
    """The episode of each index into a flattened (R, B) array. NumPy divides far faster than it takes `%`."""
    return flat_index - flat_index // array.shape[1] * array.shape[1]
