"""Roads as tables of their centre line, and the road coordinates (s along, d to the left) built on them."""

from __future__ import annotations

import numpy as np

from ..signals import Array
from .model import Road
from .road_tables import CentreLine

GRADE_SMOOTHING = 60  # m


def heading_at(road: Road, s: Array) -> Array:
    """How far a scenario's road has turned to the left at each s."""
    ends = np.cumsum([0.0, *(segment.length for segment in road.segments)])
    turns = [
        each.length / each.radius if each.arc and each.radius else each.length * sum(each.curvatures) / 2
        for each in road.segments
    ]
    heading = np.interp(s, ends, np.cumsum([0.0, *turns]))
    for start, segment in zip(ends, road.segments, strict=False):
        if segment.spiral:
            (first, last), into = segment.curvatures, np.clip(s - start, 0, segment.spiral)
            heading += (last - first) / 2 * into * (into / segment.spiral - 1)
    return heading


def centre_line(road: Road, needed: float) -> CentreLine:
    """The table of a scenario's road, as far as its segments go or as is `needed`."""
    ends = np.cumsum([0.0, *(segment.length for segment in road.segments)])
    risen = np.cumsum([0.0, *(segment.length * segment.grade for segment in road.segments)])
    s = np.arange(int(min(ends[-1], needed)) + GRADE_SMOOTHING + 1, dtype=float)

    heading_between = heading_at(road, s[:-1] + 0.5)
    x = np.append(0.0, np.cumsum(np.cos(heading_between)))
    y = np.append(0.0, np.cumsum(np.sin(heading_between)))
    # A moving average of the height. The first grade runs on behind the start, so that it holds from s = 0.
    padded = np.arange(-GRADE_SMOOTHING // 2, len(s) + GRADE_SMOOTHING // 2)
    height = np.interp(padded, ends, risen) + np.minimum(padded, 0) * (
        road.segments[0].grade if road.segments else 0
    )
    z = np.convolve(height, np.full(GRADE_SMOOTHING + 1, 1 / (GRADE_SMOOTHING + 1)), mode="valid")
    return CentreLine(np.column_stack([x, y, z, heading_at(road, s)]))
