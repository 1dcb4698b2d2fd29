"""One road of an OpenDRIVE file, in its own coordinates: s along the reference line, t to the left of it."""

from __future__ import annotations

import cmath
import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.polynomial import Polynomial

from ..scenario.model import MAX_DISTANCE
from .document import Element, Node

__all__ = ["FileRoad", "Lane", "Piece", "read_road"]

MAX_PIECES = 1000
MAX_LANE_SECTIONS = 100
_ARC_LENGTH = 20.0  # m
_GAUSS = [
    ((x + 1) / 2, weight / 2) for x, weight in np.transpose(np.polynomial.legendre.leggauss(16)).tolist()
]


@dataclass(frozen=True)
class Piece:
    """A line, an arc or a spiral."""

    s: float
    length: float
    place: complex
    heading: float  # rad, unwrapped
    curvature: float  # at its start
    sharpness: float  # 1/m²: how the curvature changes
    element: Element

    def heading_at(self, into: float) -> float:
        return self.heading + into * (self.curvature + self.sharpness * into / 2)

    def place_at(self, into: float) -> complex:
        if self.sharpness:
            return self.place + into * sum(w * cmath.exp(1j * self.heading_at(x * into)) for x, w in _GAUSS)
        chord = 2 * math.sin(self.curvature * into / 2) / self.curvature if self.curvature else into
        return self.place + cmath.rect(chord, self.heading_at(into / 2))


@dataclass(frozen=True)
class Lane:
    centre: float
    width: float
    driving: bool


@lru_cache(maxsize=32)
def read_road(node: Node) -> FileRoad:
    return FileRoad(Element(node))


class FileRoad:
    """Beyond its ends it runs on straight."""

    def __init__(self, element: Element) -> None:
        self.element, self.id = element, element.raw("id")
        self.pieces = _pieces(element)
        self.length = self.pieces[-1].s + self.pieces[-1].length
        self._starts = [piece.s for piece in self.pieces]
        self._heights = sorted(
            [each.number(key, 0) for key in "sabcd"] for each in element.all("elevationProfile/elevation")
        )
        self.level = len({a for _, a, *_ in self._heights}) < 2 and not any(any(h[2:]) for h in self._heights)
        self.lanes, self._uneven = _lanes(element)

    def lane(self, number: int, asker: Element) -> Lane:
        if number in self.lanes:
            return self.lanes[number]
        if number in self._uneven:
            raise self._uneven[number].unplayable(f"lane {number} must keep its width and place all along")
        raise asker.refusal(f"needs lane {number}, which road {self.id[:40]} does not have.")

    def nearest_lane(self, t: float) -> int:
        """0 if no lane is even."""
        return min(
            self.lanes, key=lambda n: abs(t - self.lanes[n].centre) - self.lanes[n].width / 2, default=0
        )

    def direction(self, lane: int) -> int:
        """1 if the traffic of a lane runs with s, else -1."""
        return 1 if (lane < 0) == (self.element.raw("rule", "RHT") == "RHT") else -1

    def _at(self, s: float) -> tuple[Piece, float]:
        piece = self.pieces[max(bisect_right(self._starts, s) - 1, 0)]
        return piece, min(max(s - piece.s, 0.0), piece.length)

    def heading(self, s: float) -> float:
        piece, into = self._at(s)
        return piece.heading_at(into)

    def curvature(self, s: float) -> float:
        piece, into = self._at(s)
        return piece.curvature + piece.sharpness * into if 0 <= s <= self.length else 0.0

    def height(self, s: float) -> float:
        start, *terms = self._heights[max(bisect_right(self._heights, [s, math.inf]) - 1, 0)]
        return sum(term * (s - start) ** power for power, term in enumerate(terms))

    def place(self, s: float, t: float) -> complex:
        piece, into = self._at(s)
        return piece.place_at(into) + complex(s - piece.s - into, t) * cmath.exp(1j * piece.heading_at(into))

    def coordinates(self, place: complex, near: float | None = None) -> tuple[float, float]:
        """The s and t of a place, found from `near` or from the nearest of many points."""
        if near is None:
            tried = np.linspace(0, self.length, 500).tolist()
            near = min(tried, key=lambda s: abs(self.place(s, 0.0) - place))
        for _ in range(12):
            seen = (place - self.place(near, 0.0)) * cmath.exp(-1j * self.heading(near))
            near += seen.real / max(1 - self.curvature(near) * seen.imag, 0.5)
        return near, seen.imag

    def way(self, s: float, t: float) -> float:
        """The length up to s of the line that runs at t."""
        return s - t * (self.heading(s) - self.pieces[0].heading)

    def after(self, s: float, t: float, way: float) -> float:
        """The s that lies `way` further on the line that runs at t."""
        goal = self.way(s, t) + way
        for _ in range(8):
            s += (goal - self.way(s, t)) / max(1 - self.curvature(s) * t, 0.5)
        return s


def _pieces(road: Element) -> list[Piece]:
    pieces: list[Piece] = []
    for element in road.all("planView/geometry"):
        if not 0 <= element.number("length") <= MAX_DISTANCE:
            raise element.refusal(f"must have a length from 0 to {MAX_DISTANCE:.0f} m.")
        for piece in _parts(element) if element.number("length") > 1e-9 else ():
            if len(pieces) >= MAX_PIECES:
                raise element.refusal(f"is over the limit of {MAX_PIECES} pieces in a road.")
            pieces.append(_joined(pieces[-1], piece) if pieces else piece)
    if not pieces:
        raise road.refusal("has no geometry.")
    return pieces


def _joined(before: Piece, piece: Piece) -> Piece:
    heading = before.heading_at(before.length)
    kink = math.remainder(piece.heading - heading, math.tau)
    if abs(kink) > 0.02 or abs(piece.place - before.place_at(before.length)) > 0.5:
        raise piece.element.unplayable("it does not join the piece before it smoothly")
    return replace(piece, s=before.s + before.length, heading=heading)


def _parts(element: Element) -> Iterator[Piece]:
    """Of one geometry. A cubic curve becomes a chain of short arcs."""
    shapes = element.children("line", "arc", "spiral", "paramPoly3", "userData")
    shape = next((each for each in shapes if each.tag != "userData"), None) or element.one("line")
    length, heading = element.number("length"), element.number("hdg")
    place = complex(element.number("x"), element.number("y"))
    if shape.tag != "paramPoly3":
        first = last = shape.number("curvature") if shape.tag == "arc" else 0.0
        if shape.tag == "spiral":
            first, last = shape.number("curvStart"), shape.number("curvEnd")
        yield Piece(0.0, length, place, heading, first, (last - first) / length, element)
        return
    curve = Polynomial([complex(shape.number(f"{key}U"), shape.number(f"{key}V")) for key in "abcd"])
    curve, count = place + curve * cmath.exp(1j * heading), math.ceil(length / _ARC_LENGTH)
    along = np.linspace(0, length if shape.raw("pRange", "") == "arcLength" else 1, count + 1)
    headings = np.unwrap(np.angle(curve.deriv()(along))).tolist()
    for start, (first, last) in zip(curve(along).tolist(), pairwise(headings), strict=False):
        yield Piece(0.0, length / count, start, first, (last - first) * count / length, 0.0, element)


def _constant(records: list[Element]) -> float | Element:
    """The one value of a list of polynomials, or the first record that differs."""
    for record in records:
        if any(abs(record.number(key, 0)) > 1e-9 for key in "bcd"):
            return record
        if abs(record.number("a") - records[0].number("a")) > 0.01:
            return record
    return records[0].number("a") if records else 0.0


def _lanes(road: Element) -> tuple[dict[int, Lane], dict[int, Element]]:
    """The lanes that keep their width and place and, for the others, the element that changes them."""
    sections = road.all("lanes/laneSection")
    if not 0 < len(sections) <= MAX_LANE_SECTIONS:
        raise road.refusal(f"must have from 1 to {MAX_LANE_SECTIONS} lane sections.")
    lanes: dict[int, Lane] = {}
    uneven: dict[int, Element] = {}
    offset = _constant(road.all("lanes/laneOffset"))
    for section in sections:
        here = {}
        for side, sign in (("left", 1), ("right", -1)):
            border = offset
            for each in sorted(section.all(f"{side}/lane"), key=lambda each: abs(each.whole("id"))):
                number, width = each.whole("id"), _constant(each.all("width")) if each.all("width") else each
                if isinstance(border, Element) or isinstance(width, Element):
                    border = uneven[number] = border if isinstance(border, Element) else width  # type: ignore[assignment]
                    continue
                here[number] = Lane(
                    round(border + sign * width / 2, 9), width, each.raw("type", "") == "driving"
                )
                border += sign * width
        if section is sections[0]:
            lanes = here
        for number in lanes.keys() | here.keys():
            if (
                number not in lanes
                or number not in here
                or abs(lanes[number].centre - here[number].centre) > 0.01
            ):
                uneven.setdefault(number, section)
    return {number: lane for number, lane in lanes.items() if number not in uneven}, uneven
