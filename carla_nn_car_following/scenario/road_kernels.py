"""`Roads.locate` and `Roads.view`, compiled. `places` has the rows low, high and row of s = 0."""

from __future__ import annotations

import numpy as np

from ..signals import Array
from ..support.fast import kernel


@kernel
def locate(table: Array, places: Array, s: Array, d: Array) -> Array:
    """(6, B, N): x, y, z, heading, curvature and grade."""
    found = np.empty((6, *s.shape))
    for b in range(s.shape[0]):
        low, high, zero = places[0, b], places[1, b], places[2, b]
        for n in range(s.shape[1]):
            on_table = min(s[b, n], high) if s[b, n] > low else low  # a NaN, too, stays on the table
            metre = min(int(np.floor(on_table)), high - 1)
            before, after, beyond = table[zero + metre], table[zero + metre + 1], s[b, n] - on_table
            for axis in range(4):
                found[axis, b, n] = before[axis] + (after[axis] - before[axis]) * (on_table - metre)
            cos, sin = np.cos(found[3, b, n]), np.sin(found[3, b, n])
            found[0, b, n] = found[0, b, n] + beyond * cos - d[b, n] * sin
            found[1, b, n] = found[1, b, n] + beyond * sin + d[b, n] * cos
            found[4, b, n] = (after[3] - before[3]) * (beyond == 0)
            found[5, b, n] = (after[2] - before[2]) * (beyond == 0)
    return found


@kernel
def view(table: Array, places: Array, stations: Array, first: Array, ego: Array) -> Array:
    """`ego` has the rows x, y, z and yaw."""
    seen = np.empty((5, len(stations), len(first)), np.float32)
    ego_cos, ego_sin = np.cos(ego[3]).astype(np.float32), np.sin(ego[3]).astype(np.float32)
    for k in range(len(stations)):
        for b in range(len(first)):
            station = first[b] + stations[k]
            on_table = min(max(station, places[0, b]), places[1, b])
            row, beyond = np.uint64(places[2, b] + on_table), station - on_table
            east = np.float32(table[row, 0] + beyond * table[row, 4] - ego[0, b])
            north = np.float32(table[row, 1] + beyond * table[row, 5] - ego[1, b])
            cos, sin = np.float32(table[row, 4]), np.float32(table[row, 5])
            seen[0, k, b] = east * ego_cos[b] + north * ego_sin[b]
            seen[1, k, b] = north * ego_cos[b] - east * ego_sin[b]
            seen[2, k, b] = table[row, 2] - ego[2, b]
            seen[3, k, b] = cos * ego_cos[b] + sin * ego_sin[b]
            seen[4, k, b] = sin * ego_cos[b] - cos * ego_sin[b]
    return seen
