"""Who takes part: bodies, limits, and which of them is the ego."""

from __future__ import annotations

import cmath
import json
import math
from dataclasses import dataclass
from typing import Any

from ..config import MAX_SPEED
from ..scenario.format import LIMITS
from ..scenario.model import EGO, MAX_RATE
from .document import Element
from .parameters import Catalogs

__all__ = ["CATEGORIES", "OURS", "Entity", "Spot", "find_ego", "read_entities"]

OURS = "acc."  # starts the names of the properties that hold what OpenSCENARIO cannot say
CATEGORIES = {
    **{name: name for name in ("car", "van", "truck", "bus", "bicycle")},
    **{"motorbike": "motorcycle", "trailer": "truck", "semitrailer": "truck", "train": "bus", "tram": "bus"},
}
_LONGEST_VAN = 7.0  # m
_ALIGNED = 0.005  # rad
_EGO_NAMES = (EGO, "hero", "ego_vehicle", "egovehicle", "vut")


@dataclass(frozen=True)
class Spot:
    """Of a reference point, in the file's road coordinates."""

    s: float
    lane: int
    centre: float  # the t of that lane's middle
    offset: float
    heading: float  # rad from the direction of s

    @property
    def t(self) -> float:
        return self.centre + self.offset

    @property
    def facing(self) -> int:
        """1 with s, or across it; else -1."""
        return 1 if math.cos(self.heading) > -1e-6 else -1


@dataclass(eq=False)
class Entity:
    name: str
    element: Element
    keys: dict[str, Any]  # of our vehicle
    middle: complex  # of its box: ahead of its reference point, and to the left
    ours: dict[str, dict[str, Any]]  # keys of our format; a null takes one away
    marked_as_ego: bool
    controller: Element | None
    placed: Spot | None = None
    speed: float = 0.0  # the way it faces

    @property
    def spot(self) -> Spot:
        if self.placed is None:
            raise self.element.refusal(f"{self.name[:60]!r} is given no position in <Init>.")
        return self.placed

    @property
    def top_speed(self) -> float:
        """The file's limit, if it is under ours. A speed over ours is refused, not cut."""
        return top if (top := self.keys.get("max_speed", MAX_SPEED)) < MAX_SPEED else math.inf

    @property
    def turn(self) -> float:
        """A fixed turn of its body, in rad from the way that it faces along the road."""
        turn = math.remainder(self.spot.heading - math.pi * (self.spot.facing < 0), math.tau)
        return turn if abs(turn) > _ALIGNED else 0.0

    @property
    def shift(self) -> complex:
        """In s and t, from its reference point to the point that our vehicle turns about."""
        return (
            self.middle * cmath.exp(1j * self.spot.heading)
            if self.turn
            else 1j * self.middle.imag * self.spot.facing
        )

    @property
    def corners(self) -> list[complex]:
        half = complex(self.keys["length"], self.keys["width"]) / 2
        return [self.middle + corner for corner in (half, -half, half.conjugate(), -half.conjugate())]


def read_entities(scenario: Element, catalogs: Catalogs) -> dict[str, Entity]:
    entities: dict[str, Entity] = {}
    for element in scenario.one("Entities").children("ScenarioObject"):
        if len(entities) > LIMITS["vehicles"]:
            raise element.refusal(f"is over the limit of {LIMITS['vehicles']} entities beside the ego.")
        if (name := element.text("name")) in entities:
            raise element.refusal(f"repeats the name {name[:60]!r}.")
        parts = element.children(
            "CatalogReference", "Vehicle", "Pedestrian", "MiscObject", "ObjectController"
        )
        bodies = [part for part in parts if part.tag != "ObjectController"]
        body = catalogs.entry(bodies[0] if len(bodies) == 1 else element.one("Vehicle"))
        for trailer in body.all("Trailer"):
            if trailer.all("Trailer") or any(
                each.text(key, "") for each in trailer.walk() for key in ("entryName", "entityRef")
            ):
                raise trailer.unplayable()
        properties = {each.raw("name", ""): each for each in body.all("Properties/Property")}
        centre = body.one("BoundingBox/Center")
        entities[name] = Entity(
            name,
            element,
            _keys(body),
            complex(centre.number("x"), centre.number("y", 0)),
            {key.removeprefix(OURS): _json(each) for key, each in properties.items() if key.startswith(OURS)},
            "type" in properties and properties["type"].raw("value", "") == "ego_vehicle",
            next((each for each in element.all("ObjectController") if each.children()), None),
        )
    if not entities:
        raise scenario.one("Entities").refusal("is empty.")
    return entities


def find_ego(entities: list[Entity]) -> Entity | None:
    named = [each for name in _EGO_NAMES for each in entities if each.name.lower() == name]
    marked = [each for each in entities if each.marked_as_ego]
    return next(iter(named or marked or [each for each in entities if each.controller]), None)


def _keys(body: Element) -> dict[str, Any]:
    size = body.one("BoundingBox/Dimensions")
    keys: dict[str, Any] = {key: max(size.number(key), 0.1) for key in ("length", "width", "height")}
    if body.tag != "Vehicle":
        return keys | {"type": "pedestrian" if body.tag == "Pedestrian" else "obstacle"}
    kind = CATEGORIES[body.word("vehicleCategory", *CATEGORIES)]
    keys["type"] = "van" if kind == "truck" and keys["length"] < _LONGEST_VAN else kind
    if limits := body.find("Performance"):
        keys["max_speed"] = min(limits.number("maxSpeed", MAX_SPEED), MAX_SPEED)
        keys["max_accel"] = min(abs(limits.number("maxAcceleration", MAX_RATE)), MAX_RATE)
        keys["max_decel"] = min(abs(limits.number("maxDeceleration", MAX_RATE)), MAX_RATE)
    return keys


def _json(element: Element) -> dict[str, Any]:
    text = element.raw("value")
    try:
        if text.count("[") + text.count("{") > 500:
            raise ValueError("it is over the limit of 500 brackets")
        return dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise element.refusal(f"does not hold a JSON mapping that we can read: {error}.") from error
