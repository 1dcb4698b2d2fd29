"""Random numbers that depend on an episode's own seed alone, never on its place in a batch."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import NDArray

TABLE_LENGTH = 1 << 16
_GOLDEN, _LAST_SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(31)
_ROUNDS = (np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)), (np.uint64(27), np.uint64(0x94D049BB133111EB))


def mix(seeds: NDArray[np.integer], counter: int) -> NDArray[np.uint64]:
    """64 well-mixed bits for each seed (the SplitMix64 finaliser)."""
    bits = seeds.astype(np.uint64) * _GOLDEN + np.uint64((counter + 1) * 0xD1B54A32D192ED03 % 2**64)
    for shift, factor in _ROUNDS:
        bits = (bits ^ (bits >> shift)) * factor
    return bits ^ (bits >> _LAST_SHIFT)


def table_offsets(seeds: NDArray[np.integer], counter: int) -> NDArray[np.uint16]:
    """(4, B) independent places in a table of random numbers."""
    return mix(seeds, counter).view(np.uint16).reshape(-1, 4).T


@cache
def random_table(distribution: str, stream: int, width: int) -> NDArray[np.float32]:
    """Fixed "uniform" or "normal" numbers, enough for a run of `width` from any offset.

    Copying a run from a hashed offset is far cheaper than a generator for each episode.
    """
    generator = np.random.default_rng(stream)
    draw = generator.random if distribution == "uniform" else generator.standard_normal
    return draw(TABLE_LENGTH + width, dtype=np.float32)


def runs(*tables: NDArray[np.floating]) -> NDArray[np.float32]:
    """A view of tables of one length, as (table, offset, place in the run that starts there)."""
    stacked = np.array(tables, dtype=np.float32)
    return np.lib.stride_tricks.sliding_window_view(stacked, stacked.shape[1] - TABLE_LENGTH, axis=1)


def draw_runs(table_runs: NDArray[np.float32], offsets: NDArray[np.uint16]) -> NDArray[np.float32]:
    """(table, place in the run, episode): each episode's own run from each table."""
    return np.ascontiguousarray(table_runs[:, offsets].swapaxes(1, 2))
