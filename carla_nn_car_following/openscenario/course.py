"""A file's road as the ego drives it: from the file's coordinates to ours."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, pairwise

import numpy as np

from ..scenario.model import MAX_LANES, MAX_RADIUS, OVERHEAD_SIZES, Overhead, Road, Segment
from ..signals import LANE_WIDTH
from ..support.declared import build, specs
from .document import as_number
from .read_road import FileRoad, Piece
from .write_road import GRADES, RAIL

__all__ = ["Course", "our_road"]

_GRADE_STEP = 30.0  # m


@dataclass(frozen=True)
class Course:
    """Our origin is at (s, t), in `lane`. `direction` is 1 if the ego drives with s, else -1."""

    road: FileRoad
    s: float
    t: float
    lane: int
    direction: int

    def along(self, s: float) -> float:
        return self.direction * (self.road.way(s, self.t) - self.road.way(self.s, self.t))

    def across(self, t: float) -> float:
        return self.direction * (t - self.t)

    def lane_and_offset(self, centre: float, offset: float) -> tuple[int, float]:
        """For a place that is `offset` from a lane's centre, both in the file's t."""
        road, d = our_road(self), self.across(centre)
        lane = min(max(round(d / road.lane_width), -road.lanes_right), road.lanes_left)
        return lane, round(d - lane * road.lane_width, 9) + self.direction * offset

    def offset_in(self, lane: int, t: float) -> float:
        return round(self.across(t) - lane * our_road(self).lane_width, 12)


@lru_cache(maxsize=256)
def our_road(course: Course) -> Road:
    road, segments = course.road, list(_segments(course))
    while segments and segments[-1].straight and not segments[-1].grade:
        segments.pop()
    width = road.lane(course.lane, road.element).width
    narrowest, widest = specs(Road)["lane_width"].within
    left, right = (_lanes_beside(course, side * course.direction) for side in (1, -1))
    if width > widest:  # a test track: only the offsets mean anything
        width, left, right = LANE_WIDTH, 1, 1
    things = road.element.all("objects/object")
    overhead = []
    for each in things:
        if each.raw("name", "") in OVERHEAD_SIZES and (at := round(course.along(each.number("s")), 9)) >= 0:
            with each.blamed():
                overhead.append(
                    build(Overhead, {"at": at, "type": each.raw("name"), "height": each.number("zOffset")})
                )
    rails = any(each.raw("name", "") == RAIL for each in things)
    return Road(rails, tuple(segments), tuple(overhead), max(width, narrowest), left, right)


def _lanes_beside(course: Course, step: int) -> int:
    numbers = (number for number in count(course.lane + step, step) if number)
    lanes = course.road.lanes
    return next(
        n for n, each in enumerate(numbers) if n == MAX_LANES or not (each in lanes and lanes[each].driving)
    )


def _noted_grades(road: FileRoad) -> dict[Piece, float]:
    """Those that our own export noted, if they still fit its road."""
    for each in road.element.all("userData"):
        if each.raw("code", "") == GRADES and len(texts := each.raw("value").split()) == len(road.pieces):
            with each.blamed():
                return dict(zip(road.pieces, map(as_number, texts), strict=True))
    return {}


def _segments(course: Course) -> Iterator[Segment]:
    road, forward, noted = course.road, course.direction > 0, _noted_grades(course.road)
    if (before := course.along(0.0 if forward else road.length)) > 0.1:
        yield Segment(straight=before)
    for piece in road.pieces[:: course.direction]:
        start, end = piece.s, piece.s + piece.length
        start, end = (max(start, course.s), end) if forward else (min(end, course.s), start)
        if (end - start) * course.direction < 0.099:
            continue
        if noted or road.level:
            yield _segment(course, piece, start, end, course.direction * noted.get(piece, 0.0))
            continue
        parts = math.ceil(abs(end - start) / max(_GRADE_STEP, road.length / 500))
        for first, last in pairwise(np.linspace(start, end, parts + 1).tolist()):
            yield _segment(
                course, piece, first, last, (road.height(last) - road.height(first)) / abs(last - first)
            )


def _segment(course: Course, piece: Piece, start: float, end: float, grade: float) -> Segment:
    """Beside the reference line, a bend has another radius and another length."""

    def radius(s: float) -> float | None:
        curvature = piece.curvature + piece.sharpness * (s - piece.s)
        if curvature * course.t >= 1:
            raise piece.element.unplayable("the ego's lane lies beyond the centre of this bend")
        exact = course.direction * (1 / curvature - course.t) if curvature else math.inf
        return round(exact, 10) if abs(exact) <= MAX_RADIUS else None

    first, last = radius(start), radius(end)
    length = max(round(course.along(end) - course.along(start), 10), 0.1)
    keys = (
        {"spiral": length, "from_radius": first} if first != last else {"arc" if last else "straight": length}
    )
    with piece.element.blamed():
        return build(Segment, {**keys, "radius": last, "grade": grade})
