"""One vehicle's actions, as the keys of our events."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from ..scenario.model import MAX_RATE
from .document import Element
from .entities import Entity, Spot
from .stage import Stage, shifted_lane

__all__ = [
    "ACROSS",
    "LANE_CHANGE",
    "LANE_OFFSET",
    "SHAPES",
    "SPEED",
    "TRAJECTORY",
    "Mover",
    "is_step",
    "vertices",
]

Keys = dict[str, Any]

SPEED, TRAJECTORY = "SpeedAction", "FollowTrajectoryAction"
LANE_CHANGE, LANE_OFFSET = "LaneChangeAction", "LaneOffsetAction"
SHAPES = {"linear": "linear", "sinusoidal": "sine", "cubic": "cubic"}
ACROSS = "acc.across"  # a trajectory of our export; its third vertex only brings other players to rest
_JUMP = {"shape": "linear", "over": 0.001}
_SAME_PLACE = 0.5  # m


def is_step(dynamics: Element) -> bool:
    if dynamics.text("dynamicsShape") == "step":
        return True
    return dynamics.text("dynamicsDimension") != "rate" and dynamics.number("value") == 0


def vertices(action: Element, stage: Stage) -> list[tuple[float, Element]]:
    """Those of a timed polyline, each with its time."""
    action.children(
        "TrajectoryRef", "Trajectory", "CatalogReference", "TimeReference", "TrajectoryFollowingMode"
    )
    given = action.find("TrajectoryRef/*") or action.find("CatalogReference") or action.one("Trajectory")
    trajectory = stage.catalogs.entry(given)
    shape, timing = trajectory.one("Shape/*"), action.one("TimeReference/*")
    if shape.tag != "Polyline":
        raise shape.unplayable("we follow only a Polyline")
    if timing.tag != "Timing":
        raise timing.unplayable("we follow a Polyline only by its times")
    if trajectory.flag("closed", False) or action.number("initialDistanceOffset", 0):
        raise action.unplayable("we follow a Polyline once, from its first vertex")
    scale, offset = timing.number("scale", 1), timing.number("offset", 0)
    found = [(each.number("time") * scale + offset, each) for each in shape.children("Vertex")]
    if len(found) < 2 or found[0][0] < 0 or any(last[0] <= first[0] for first, last in pairwise(found)):
        raise shape.refusal("needs two vertices or more, whose times rise from 0 or later.")
    return found[:2] if trajectory.raw("name", "") == ACROSS else found


class Mover:
    """Takes the actions of one vehicle in their order, and keeps track of the lane that it is in."""

    def __init__(self, stage: Stage, entity: Entity, tags: dict[Entity, list[str]], ordered: bool) -> None:
        """`tags` has the actions of every entity; `ordered` says whether these are sure to run in order."""
        self._stage, self._entity, self._tags, self._ordered = stage, entity, tags, ordered
        self._course, self._spot = stage.course, entity.spot
        self.tags = tags[entity]
        self.sign = entity.spot.facing * stage.course.direction
        self.lane, self.offset = self._ours(entity.spot.centre, entity.spot.offset)
        self._lane_id, self._our_lane = entity.spot.lane, self.lane

    def speed(self, action: Element) -> Keys:
        dynamics, target = action.one("SpeedActionDynamics"), action.one("SpeedActionTarget/*")
        other = self._stage.entity(target) if "entityRef" in target else None
        speed = self._stage.target_speed(action)
        keys: Keys = {"speed": self.sign * speed}
        if other is self._stage.ego:
            target.word("speedTargetValueType", "delta")
            if self.sign < 0:
                raise target.unplayable("oncoming traffic cannot take its speed from the ego")
            keys = {"relative_speed": target.number("value")}
        elif other:
            self._check_steady(other, target)
        if is_step(dynamics):
            return keys | {"rate": MAX_RATE}
        dynamics.word("dynamicsShape", "step", "linear")
        dimension, value = (
            dynamics.word("dynamicsDimension", "rate", "time", "distance"),
            dynamics.number("value"),
        )
        if dimension == "rate":
            return keys | {"rate": min(abs(value), MAX_RATE)}
        if dimension == "distance":
            self._check_steady(self._entity, dynamics)
            if "speed" not in keys or speed * self._entity.speed < 0:
                raise dynamics.unplayable("over a distance, the speed to reach must be fixed and forwards")
            value *= 2 / max(abs(speed + self._entity.speed), 1.0e-2)
        return keys | {"speed_over": value}

    def lane_change(self, action: Element) -> Keys:
        dynamics, target = action.one("LaneChangeActionDynamics"), action.one("LaneChangeTarget/*")
        lane = target.whole("value")
        if target.tag != "AbsoluteTargetLane":
            other = self._stage.entity(target)
            if other is not self._entity:
                self._check_unmoved(other, target, LANE_CHANGE, TRAJECTORY)
            elif not self._ordered:
                raise target.unplayable(
                    "the order of this vehicle's moves is not fixed; name an absolute lane"
                )
            start = self._lane_id if other is self._entity else other.spot.lane
            lane = shifted_lane(start, lane * other.spot.facing)
        centre = self._stage.road.lane(lane, target).centre
        self._our_lane, offset = self._ours(centre, action.number("targetLaneOffset", 0))
        self._lane_id = lane
        keys: Keys = {"lane": self._our_lane, "offset": offset}
        if is_step(dynamics):
            return keys | _JUMP
        keys["shape"] = SHAPES[dynamics.word("dynamicsShape", *SHAPES)]
        dimension, value = (
            dynamics.word("dynamicsDimension", "rate", "time", "distance"),
            dynamics.number("value"),
        )
        if dimension == "distance":
            if not self._entity.speed or SPEED in self._tags[self._entity]:
                raise dynamics.unplayable("over a distance, the vehicle must keep a speed above 0")
            value /= abs(self._entity.speed)
        return keys | ({"lateral_speed": abs(value)} if dimension == "rate" else {"over": value})

    def lane_offset(self, action: Element) -> Keys:
        dynamics, target = action.one("LaneOffsetActionDynamics"), action.one("LaneOffsetTarget/*")
        t = self._stage.road.lane(self._lane_id, target).centre + target.number("value")
        if target.tag != "AbsoluteTargetLaneOffset":
            other = self._stage.entity(target)
            self._check_unmoved(other, target, LANE_CHANGE, LANE_OFFSET, TRAJECTORY)
            t = other.spot.t + other.spot.facing * target.number("value")
            if not self._ordered and LANE_CHANGE in self._tags[self._entity]:
                raise target.unplayable("the order of this vehicle's moves is not fixed")
        keys = {"offset": self._offset_of(t)}
        shape = dynamics.word("dynamicsShape", "step", "sinusoidal", "cubic")
        if shape == "step" or "maxLateralAcc" not in dynamics:
            return keys | _JUMP
        return keys | {"shape": SHAPES[shape], "lateral_accel": abs(dynamics.number("maxLateralAcc"))}

    def legs(self, action: Element, at_once: bool) -> list[tuple[float, Keys]]:
        """Of a trajectory, each with its time."""
        stage, points, tags = self._stage, vertices(action, self._stage), self._tags[self._entity]
        if set(tags) != {TRAJECTORY} or (len(tags) > 1 and len(points) > 2):
            raise action.unplayable("a vehicle that follows a Polyline cannot have other actions")
        for each in (
            each for _, vertex in points for each in vertex.walk() if "entityRef" in each and not at_once
        ):
            raise each.unplayable("a vertex can be relative to an entity only at time 0")
        spots = [stage.spot(vertex.one("Position")) for _, vertex in points]
        if not at_once and (self._entity.speed or self._apart(spots[0], self._spot) > _SAME_PLACE):
            raise points[0][1].unplayable("the vehicle must stand at the first vertex when it starts")
        legs, self._spot = [], spots[-1]
        for ((start, _), first), ((end, _), last) in pairwise(zip(points, spots, strict=True)):
            speed = round((self._course.along(last.s) - self._course.along(first.s)) / (end - start), 9)
            move = {"offset": self._offset_of(last.t), "shape": "linear", "over": end - start}
            legs.append((start, {"speed": speed, "rate": MAX_RATE, **move}))
        return legs

    @staticmethod
    def _apart(one: Spot, other: Spot) -> float:
        return abs(complex(one.s - other.s, one.t - other.t))

    def _ours(self, centre: float, offset: float) -> tuple[int, float]:
        return self._course.lane_and_offset(centre, offset + self._entity.shift.imag)

    def _offset_of(self, t: float) -> float:
        return self._course.offset_in(self._our_lane, t + self._entity.shift.imag)

    def _check_steady(self, entity: Entity, asker: Element) -> None:
        tags = self._tags[entity]
        if tags.count(SPEED) + tags.count(TRAJECTORY) > (entity is self._entity):
            raise asker.unplayable(
                f"it depends on the speed of {entity.name[:60]!r}, which other actions change"
            )

    def _check_unmoved(self, entity: Entity, asker: Element, *moves: str) -> None:
        if set(self._tags[entity]) & set(moves):
            raise asker.unplayable(
                f"it depends on the place of {entity.name[:60]!r}, which moves across the road"
            )
