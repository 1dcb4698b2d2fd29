"""The road and everybody's place and speed on it, as the actions at time 0 leave them."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from ..car.vehicle import EGO_LENGTH
from ..support.errors import unknown
from .course import Course
from .document import Element, read_xml
from .entities import Entity, Spot, find_ego, read_entities
from .parameters import Catalogs, Shelf
from .read_road import FileRoad, read_road

__all__ = ["Stage", "shifted_lane"]


def shifted_lane(lane: int, steps: int) -> int:
    """Lane 0 has no width, and does not count."""
    shifted = lane + steps
    return shifted if shifted * lane > 0 or not steps else shifted + (1 if steps > 0 else -1)


class Stage:
    def __init__(self, scenario: Element, shelf: Shelf) -> None:
        self.scenario, self.catalogs = scenario, Catalogs(scenario, shelf)
        self.notes: list[str] = []
        self.left_out: dict[str, Element] = {}  # what cannot matter, by its tag
        self.entities = read_entities(scenario, self.catalogs)
        everybody = list(self.entities.values())
        self.ego = find_ego(everybody) or everybody[0]
        if not find_ego(everybody):
            self.notes.append(f"no entity is named Ego, so we drive the first, {self.ego.name[:60]!r}.")
        self.others = [each for each in everybody if each is not self.ego]
        for other in self.others:
            if other.controller:
                raise other.controller.unplayable("only the ego can have a controller")
        header = scenario.find("FileHeader")
        self._default_turn = "relative" if header and header.number("revMinor", 0) >= 3 else "absolute"

    def entity(self, element: Element, attribute: str = "entityRef") -> Entity:
        if (name := element.text(attribute)) not in self.entities:
            raise element.refusal(f"names an {unknown('entity', name, self.entities)}")
        return self.entities[name]

    def referred_to(self, actions: Iterable[Element]) -> list[Entity]:
        return [self.entity(each) for action in actions for each in action.walk() if "entityRef" in each]

    @cached_property
    def road(self) -> FileRoad:
        logic = self.scenario.one("RoadNetwork/LogicFile")
        if not logic.path("filepath").suffix:
            raise logic.unplayable(
                f"{logic.text('filepath')[:60]!r} is a map's name, and we need a .xodr file"
            )
        with logic.blamed("filepath"):
            network = read_xml(logic.path("filepath"), "OpenDRIVE")
        roads = {road.raw("id"): road for road in network.all("road")}
        init = self.scenario.all("Storyboard/Init/Actions/Private")
        init.sort(key=lambda private: self.entity(private) is not self.ego)
        for element in (each for private in init for each in private.walk() if "roadId" in each):
            if element.text("roadId") not in roads:
                raise element.refusal(f"names the road {element.text('roadId')[:40]!r}, which the map lacks.")
            return read_road(roads[element.text("roadId")].node)
        if len(roads) != 1:
            raise logic.unplayable(f"of its {len(roads)} roads, no LanePosition or RoadPosition names one")
        return read_road(network.one("road").node)

    @cached_property
    def course(self) -> Course:
        """Our ego's front bumper stands where that of the file's ego does. Ask once all are placed."""
        ego, spot = self.ego, self.ego.spot
        if abs(math.sin(spot.heading)) > 0.1:
            raise ego.element.unplayable("the ego must start along its lane")
        ahead = ego.middle.real + (ego.keys["length"] - EGO_LENGTH) / 2
        return Course(
            self.road, self.road.after(spot.s, spot.t, spot.facing * ahead), spot.t, spot.lane, spot.facing
        )

    def spot(self, position: Element) -> Spot:
        element, road = position.one(), self.road
        if "roadId" in element and element.text("roadId") != road.id:
            raise element.unplayable("everybody must be on the ego's road")
        other = self.entity(element).spot if "entityRef" in element else None
        match element.tag, other:
            case "LanePosition", _:
                lane = element.whole("laneId")
                spot = self._in_lane(element, element.number("s"), lane, element.number("offset", 0))
                turned = road.direction(lane) < 0
            case "RoadPosition", _:
                spot, turned = self._at(element.number("s"), element.number("t")), False
            case "RelativeLanePosition", Spot() as other:
                sign, turned = other.facing if "dsLane" in element else 1, other.facing < 0
                s = other.s + element.number("ds", 0)
                if "dsLane" in element:
                    s = road.after(other.s, other.centre, sign * element.number("dsLane"))
                lane = shifted_lane(other.lane, sign * element.whole("dLane"))
                spot = self._in_lane(element, s, lane, sign * element.number("offset", 0))
            case "RelativeRoadPosition", Spot() as other:
                spot = self._at(other.s + element.number("ds"), other.t + element.number("dt"))
                turned = other.facing < 0
            case "WorldPosition", _:
                spot = self._at(*road.coordinates(complex(element.number("x"), element.number("y"))))
                return replace(spot, heading=element.number("h", 0) - road.heading(spot.s))
            case "RelativeObjectPosition" | "RelativeWorldPosition", Spot() as other:
                place, facing = self._pose(other)
                step = complex(element.number("dx"), element.number("dy"))
                step *= facing if element.tag == "RelativeObjectPosition" else 1
                spot, turned = self._at(*road.coordinates(place + step, other.s)), other.facing < 0
            case _:
                raise element.unplayable()
        turn = element.find("Orientation")
        if (
            turn
            and "h" in turn
            and turn.word("type", "relative", "absolute", default=self._default_turn) == "absolute"
        ):
            return replace(spot, heading=turn.number("h") - road.heading(spot.s))
        return replace(spot, heading=math.pi * turned + (turn.number("h", 0) if turn else 0.0))

    def target_speed(self, action: Element) -> float:
        """Of a SpeedAction, given the speeds as they are now."""
        target = action.one("SpeedActionTarget/*")
        if target.tag == "AbsoluteTargetSpeed":
            return target.number("value")
        if target.tag != "RelativeTargetSpeed" or target.flag("continuous", False):
            raise target.unplayable("a vehicle cannot go on copying another's speed")
        speed, value = self.entity(target).speed, target.number("value")
        return (
            speed + value
            if target.word("speedTargetValueType", "delta", "factor") == "delta"
            else speed * value
        )

    def keep_distance(self, entity: Entity, action: Element) -> None:
        """A LongitudinalDistanceAction jumps to its gap, and copies the other's speed."""
        other, road = self.entity(action), self.road
        for limits in action.all("DynamicConstraints"):
            raise limits.unplayable("a vehicle can only jump to its distance")
        if action.flag("continuous", False) or other is entity:
            raise action.unplayable("a vehicle can only jump to its distance from another, once")
        gap = (
            action.number("distance") if "distance" in action else action.number("timeGap") * abs(other.speed)
        )
        sides = {"leadingReferencedEntity": 1, "trailingReferencedEntity": -1, "any": 0}
        side = (
            sides[action.word("displacement", *sides, default="trailingReferencedEntity")] * other.spot.facing
        )
        side = side or (1 if entity.spot.s >= other.spot.s else -1)
        system = action.word("coordinateSystem", "entity", "road", "lane", default="entity")
        own, others = (each.corners if action.flag("freespace") else [0j] for each in (entity, other))

        def distance(spot: Spot) -> float:
            if system == "entity":  # along its own heading
                (place, facing), (there, turned) = self._pose(spot), self._pose(other.spot)
                theirs = [
                    ((there + corner * turned - place) / facing).real * spot.facing for corner in others
                ]
            else:
                t = spot.centre if system == "lane" else 0.0
                apart = road.way(other.spot.s, t) - road.way(spot.s, t)
                theirs = [apart + corner.real * other.spot.facing for corner in others]
            return min(side * (corner.real * spot.facing - x) for corner in own for x in theirs)

        spot = replace(entity.spot, s=other.spot.s + side * abs(gap))
        for _ in range(50):
            if abs(short := abs(gap) - distance(spot)) < 1e-9:
                entity.placed, entity.speed = spot, other.speed
                return
            spot = replace(spot, s=spot.s + side * short)
        raise action.unplayable(f"no place on this bend is {gap:g} m away")

    def _in_lane(self, element: Element, s: float, lane: int, offset: float) -> Spot:
        return Spot(s, lane, self.road.lane(lane, element).centre, offset, 0.0)

    def _at(self, s: float, t: float) -> Spot:
        lane = self.road.nearest_lane(t)
        centre = self.road.lane(lane or -1, self.road.element).centre
        return Spot(s, lane, centre, t - centre, 0.0)

    def _pose(self, spot: Spot) -> tuple[complex, complex]:
        """Its place, and the way it faces."""
        return self.road.place(spot.s, spot.t), cmath.exp(1j * (self.road.heading(spot.s) + spot.heading))
