"""Random numbers that depend on an episode's own seed alone, never on its place in a batch."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

TABLE_LENGTH = 1 << 16


class Stream:
    """Counters that keep the kinds of randomness apart. Those that change with time add the tick."""

    RADAR_NOISE, OWN_SENSORS, MOUNTING = 1 << 40, 2 << 40, 3 << 40  # the rays count from 0


def mix(seeds: NDArray[np.integer], counter: NDArray[np.int64] | int) -> NDArray[np.uint64]:
    """64 well-mixed bits for each seed (the SplitMix64 finaliser)."""
    counted = np.array(counter + 1, dtype=np.int64, ndmin=1).view(np.uint64)
    bits = seeds.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + counted * np.uint64(0xD1B54A32D192ED03)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def table_offsets(seeds: NDArray[np.integer], counter: NDArray[np.int64] | int) -> NDArray[np.uint16]:
    """(4, B) independent places in a table of random numbers."""
    return mix(seeds, counter).view(np.uint16).reshape(-1, 4).T


def within_one(seeds: NDArray[np.integer], counter: NDArray[np.int64] | int) -> NDArray[np.float64]:
    """(4, B) independent numbers, uniform from -1 to 1."""
    return (table_offsets(seeds, counter) + 0.5) / (TABLE_LENGTH / 2) - 1


@cache
def random_table(distribution: str, stream: int, width: int) -> NDArray[np.float32]:
    """Fixed "uniform" or "normal" numbers, enough for a run of `width` from any offset.

    Copying a run from a hashed offset is far cheaper than a generator for each episode.
    """
    generator = np.random.default_rng(stream)
    draw = generator.random if distribution == "uniform" else generator.standard_normal
    return draw(TABLE_LENGTH + width, dtype=np.float32)


class RandomTables:
    """Tables of random numbers, from which each episode copies a run that begins at its own offset."""

    def __init__(self, *tables: NDArray[np.floating]) -> None:
        width = len(tables[0]) - TABLE_LENGTH
        self._runs = [sliding_window_view(table.astype(np.float32), width) for table in tables]

    def draw(self, offsets: NDArray[np.uint16]) -> Iterator[NDArray[np.float32]]:
        """A new (episode, place in the run) array from each table."""
        return (runs[offsets] for runs in self._runs)
