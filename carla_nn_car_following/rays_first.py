"""Helpers for the two hot spots, ray casting and tracking, which lay their arrays out as (rays, episodes).

With episodes as the inner axis, NumPy's inner loops are long, a value for each episode broadcasts
as it is, and sums over rays are plain vector additions. That about halves the time.
"""

from __future__ import annotations

import numpy as np

from .signals import Array

FAR = np.float32(1e9)  # stands for "nothing there"


def or_far(values: Array, chosen: Array) -> Array:
    """`np.where(chosen, values, FAR)`, without its branch, which scattered masks make slow."""
    return np.fmax(values, (~chosen).astype(np.float32) * (2 * FAR) - FAR)


def look_up(tables: tuple[Array, ...], row: Array) -> list[Array]:
    """From each (K, B) table, the entries that (R, B) `row` names in the episode's own column."""
    episodes = row.shape[1]
    flat = row.astype(np.intp) * episodes + np.arange(episodes)
    return [table.take(flat, mode="wrap") for table in tables]  # "wrap" skips the slower bounds check


def some(chosen: Array) -> Array | slice:
    """An index of the chosen episodes that copies nothing when all are chosen."""
    (index,) = chosen.nonzero()
    return slice(None) if len(index) == len(chosen) else index


def columns(array: Array, index: Array | slice) -> Array:
    """`array[..., index]` for an index from `some`, still with episodes as the inner axis."""
    return array if isinstance(index, slice) else array.take(index, axis=-1, mode="wrap")
