"""What the kernels work on. Each name of the reference's arrays is a field of a record here."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np

from ...support.fast import helper
from ..returns import Motion, Returns
from ..scenery import Around
from ..track_table import Columns

Record = Any  # one element of a structured array; a kernel gets it by reference


def _record(numbers: Iterable[str], flags: Iterable[str] = (), **arrays: tuple[int, ...]) -> np.dtype[Any]:
    parts: list[Any] = [(name, float) for name in numbers]
    parts += [(name, float, shape) for name, shape in arrays.items()]
    return np.dtype(parts + [(name, bool) for name in flags], align=True)


COLUMNS = tuple(field.name for field in fields(Columns))
DISTANCE, SPEED, ACCEL = range(3)  # in `along`. An edge has its offset, then its SPEED.
LEFT, RIGHT, OFFSET = 0, 1, 0

TRACK = _record(
    COLUMNS,
    ("superseded", "heir"),
    along=(3,),
    along_covariance=(3, 3),
    edges=(2, 2),  # side first
    edges_covariance=(2, 2, 2),
    around=(len(Around._fields),),
)
# From `offset` and from `matching` on, the fields hold for the track that is being associated.
RETURN = _record(
    [*(name for name in Returns._fields if name not in ("valid", "still")), "column", "level", "cos", "sin"]
    + ["offset", "faster", "unknown"],
    ("still", "claimed", "matching", "face", "clean", "telling"),
)
PIECE = np.dtype(
    [(name, np.float32) for name in ("cos", "sin", "start", "offset", "length", "station", "curvature")]
    + [(name, np.float32) for name in ("error", "growth", "base", "grade")]
)
CAR = _record(
    [*Motion._fields, "told_speed", "accel", "pitch", "told_stamp", "frames", "stale_for", "ticks", "stamp"]
    + ["odometer", "weight"],
    ("received",),
    alignment=(5,),
)
SETUP = _record(
    ["dt", "mount_x", "mount_y", "mount_z", "dive", "edge_of_view", "beam_floor", "recent"]
    + ["range_noise", "doppler_noise", "elevation_noise", "tilt_noise"],
    ("has_elevation", "aligns_itself", "has_lane", "has_map"),
    along_step=(3, 3),
    along_noise=(3, 3),
    edge_step=(2, 2),
    edge_noise=(2, 2),
)


@helper
def clip(value: float, low: float, high: float) -> float:
    value = value if value > low else low  # also for NaN, so that an index made from it is safe
    return value if value < high else high
