"""A scenario as OpenSCENARIO XML 1.1, with its road as OpenDRIVE.

Standard elements hold all that they can. Properties named `acc.*` hold the rest, which only we read back.
"""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

from ..car.vehicle import EGO_HEIGHT, EGO_LENGTH, EGO_WIDTH
from ..scenario.format import document_of
from ..scenario.model import BODY_SIZES, EGO, MAX_RATE, Actor, Event, Scenario, listed
from ..scenario.moves import move_time
from ..support.errors import InputError
from .actions import ACROSS, SHAPES
from .entities import OURS
from .write_road import AUTHOR, ROAD_ID, add, lane_id, opendrive, xml_text

__all__ = ["Exported", "export"]

Keys = dict[str, Any]

_SHAPE_NAMES = {ours: theirs for theirs, ours in SHAPES.items()} | {"eased": "sinusoidal"}
_CONDITIONS = {
    "when_clearance_below": ("RelativeDistanceCondition", "lessThan"),
    "when_distance_below": ("RelativeDistanceCondition", "lessThan"),
    "when_distance_above": ("RelativeDistanceCondition", "greaterThan"),
    "when_time_gap_below": ("TimeHeadwayCondition", "lessThan"),
    "when_time_gap_above": ("TimeHeadwayCondition", "greaterThan"),
    "when_ttc_below": ("TimeToCollisionCondition", "lessThan"),
}
_SPARE_ROAD = 300.0  # m at each end


@dataclass(frozen=True)
class Exported:
    scenario: str  # the text of the .xosc file
    road: str
    notes: tuple[str, ...]  # what other players will do differently


def export(scenario: Scenario, road_file: str) -> Exported:
    """`road_file` is the name under which the road will be saved beside the scenario."""
    if any(actor.profile for actor in scenario.vehicles):
        raise InputError(f"'{scenario.name}' replays a recording, which we cannot write as OpenSCENARIO.")
    writer = _Writer(scenario)
    text = xml_text(writer.document(road_file))
    return Exported(text, opendrive(scenario.road, writer.ahead, writer.behind), tuple(writer.notes))


def _identifiers(wanted: list[str], taken: set[str]) -> list[str]:
    """Distinct, and without the signs that mean something in OpenSCENARIO."""
    found = []
    for name in wanted:
        name = re.sub(r"[^\w.-]", "_", name)[:50]
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        found.append(name)
    return found


def _facing(actor: Actor) -> tuple[float, int]:
    """Its heading in rad, and 1 if that is the ego's way or across it."""
    heading = math.radians(actor.heading) if actor.heading or actor.speed >= 0 else math.pi
    return heading, 1 if math.cos(heading) > -1e-6 else -1


class _Writer:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario, actors, ego = scenario, scenario.vehicles, scenario.ego
        self.notes: dict[str, None] = {}
        self._names = _identifiers(
            [each.name or f"{each.type}{n}" for n, each in enumerate(actors, 1)], {EGO}
        )
        self._entities = {EGO: "Ego"} | {
            each.name: name for each, name in zip(actors, self._names, strict=True)
        }
        self._events = [event for actor in actors for event in actor.events]
        self._event_names = _identifiers(
            [e.name or f"event{n}" for n, e in enumerate(self._events, 1)], set()
        )
        self._named = {event.name: index for index, event in enumerate(self._events)}
        fastest = max(ego.speed + 2, ego.set_speed or 0.0, *(event.set_speed or 0.0 for event in ego.events))
        reached = [0.0, fastest * scenario.duration]
        for actor in actors:
            speeds = [
                0.0,
                actor.speed,
                *(
                    fastest + e.relative_speed if e.relative_speed is not None else e.speed or 0.0
                    for e in actor.events
                ),
            ]
            reached += [actor.clearance + speed * scenario.duration for speed in speeds]
        self.behind, self.ahead = (
            math.ceil(-min(reached)) + _SPARE_ROAD,
            math.ceil(max(reached)) + _SPARE_ROAD,
        )

    def document(self, road_file: str) -> Element:
        scenario, root = self._scenario, Element("OpenSCENARIO")
        description = "".join(sign if sign.isprintable() else " " for sign in scenario.description)
        header = {
            "date": "2000-01-01T00:00:00",
            "description": description,
            "author": AUTHOR,
        }
        add(root, "FileHeader", revMajor=1, revMinor=1, **header)
        add(root, "CatalogLocations")
        add(root, "RoadNetwork/LogicFile", filepath=f"./{road_file}")
        entities, board = add(root, "Entities"), add(root, "Storyboard")
        init, act = add(board, "Init/Actions"), add(add(board, "Story", name="story"), "Act", name="act")

        ego = Actor(
            -EGO_LENGTH,
            scenario.ego.speed,
            length=EGO_LENGTH,
            width=EGO_WIDTH,
            height=EGO_HEIGHT,
            pivot=scenario.ego.pivot,
        )
        self._entity(entities, init, "Ego", ego, self._ours_of_ego())
        self._group(act, "Ego")
        first = 0
        for actor, name in zip(scenario.vehicles, self._names, strict=True):
            ours = {"vehicle": self._ours_of(actor, name)}
            if actor.events:
                self._maneuver(
                    add(self._group(act, name), "Maneuver", name=f"{name}.script"), actor, name, first, ours
                )
            self._entity(entities, init, name, actor, ours)
            first += len(actor.events)
        _at_time(add(act, "StartTrigger/ConditionGroup"), 0.0)
        _at_time(add(board, "StopTrigger/ConditionGroup"), scenario.duration)
        return root

    def _note(self, text: str) -> None:
        self.notes[f"in other players, {text}."] = None

    def _ours_of_ego(self) -> dict[str, Keys]:
        scenario, document = self._scenario, document_of(self._scenario)
        kept = {
            key: document[key] for key in ("name", "faults", "params", "expect", "tags") if key in document
        }
        driver = {"set_speed": scenario.ego.set_speed, "events": document.get("ego", {}).get("events")}
        if scenario.faults or scenario.ego.events:
            self._note("there are no faults of the radar, and no actions of the driver")
        return {"scenario": kept | {"until": document.get("until")}, "ego": driver}

    def _ours_of(self, actor: Actor, name: str) -> Keys:
        ours: Keys = {
            "type": actor.type,
            "path_speed": actor.path_speed,
            "yaws": actor.yaws and not actor.heading,
        }
        if actor.keeps_distance:
            ours |= {"keeps_distance": True, "time_gap": actor.time_gap}
            self._note("no vehicle slows for the one ahead by itself (keeps_distance)")
        if (
            not actor.path_speed
            and actor.lane
            and any(each.straight is None for each in self._scenario.road.segments)
        ):
            self._note(
                "a vehicle in another lane keeps its speed along that lane, so it gains or loses in bends"
            )
        return ours

    def _entity(
        self, entities: Element, init: Element, name: str, actor: Actor, ours: dict[str, Keys]
    ) -> None:
        heading, sign = _facing(actor)
        pivot = 0.0 if actor.heading else actor.pivot
        _body(add(entities, "ScenarioObject", name=name), actor, sign * pivot, ours)
        private = add(init, "Private", entityRef=name)
        position = add(private, "PrivateAction/TeleportAction/Position")
        place = {"laneId": lane_id(self._scenario.road, actor.lane), "offset": float(actor.offset)}
        lane = add(position, "LanePosition", roadId=ROAD_ID, s=self._s(actor), **place)
        add(lane, "Orientation", type="relative", h=heading)
        speed = add(private, "PrivateAction/LongitudinalAction/SpeedAction")
        add(speed, "SpeedActionDynamics", dynamicsShape="step", value=0, dynamicsDimension="time")
        add(speed, "SpeedActionTarget/AbsoluteTargetSpeed", value=sign * actor.speed)

    def _s(self, actor: Actor) -> float:
        middle = actor.clearance + (actor.size[0] + EGO_LENGTH) / 2
        return self.behind + middle - (0.0 if actor.heading else actor.pivot)

    @staticmethod
    def _group(act: Element, name: str) -> Element:
        group = add(act, "ManeuverGroup", maximumExecutionCount=1, name=f"{name}.group")
        add(add(group, "Actors", selectTriggeringEntities=False), "EntityRef", entityRef=name)
        return group

    def _maneuver(
        self, maneuver: Element, actor: Actor, name: str, first: int, ours: dict[str, Keys]
    ) -> None:
        road, lane, offset = self._scenario.road, actor.lane, actor.offset
        # A player's lane change needs speed, so whoever never drives is moved by a trajectory.
        stands = not actor.speed and not any(
            event.speed or event.relative_speed is not None for event in actor.events
        )
        for index, event in enumerate(actor.events, first):
            element = add(maneuver, "Event", name=self._event_names[index], priority="parallel")
            amends = self._trigger_amends(event, actor)
            actions: dict[str, Keys] = {}
            if event.changes_speed and not stands:
                _speed_action(self._action(element, index, "speed"), event, _facing(actor)[1])
                actions["speed"] = {}
            if event.moves:
                start = road.lateral_position(lane, offset)
                lane = lane if event.lane is None else event.lane
                offset = offset if event.offset is None else event.offset
                end = road.lateral_position(lane, offset)
                action = self._action(element, index, "move")
                if stands:
                    self._trajectory(action, actor, start, end, move_time(event, end - start))
                else:
                    _lateral_action(action, event, lane_id(road, lane), offset, move_time(event, end - start))
                actions["move"] = self._move_amends(event, stands)
            if not actions:
                shown = add(self._action(element, index, "mark"), "VisibilityAction")
                shown.attrib = dict.fromkeys(("graphics", "traffic", "sensors"), "true")
                actions["mark"] = {}
            self._trigger(add(element, "StartTrigger/ConditionGroup"), index, name)
            for kind, keys in actions.items():
                if keys | amends:
                    ours[f"action.{self._event_names[index]}.{kind}"] = keys | amends

    def _action(self, event: Element, index: int, kind: str) -> Element:
        return add(add(event, "Action", name=f"{self._event_names[index]}.{kind}"), "PrivateAction")

    def _trajectory(self, action: Element, actor: Actor, start: float, end: float, over: float) -> None:
        follow = add(action, "RoutingAction/FollowTrajectoryAction")
        line = add(add(follow, "TrajectoryRef/Trajectory", name=ACROSS, closed=False), "Shape/Polyline")
        for time, t in ((0.0, start), (float(over), end), (over + 0.1, end)):
            place = add(
                add(line, "Vertex", time=time), "Position/RoadPosition", roadId=ROAD_ID, s=self._s(actor), t=t
            )
            add(place, "Orientation", type="relative", h=_facing(actor)[0])
        add(follow, "TimeReference/Timing", domainAbsoluteRelative="relative", scale=1, offset=0)
        add(follow, "TrajectoryFollowingMode", followingMode="position")

    def _move_amends(self, event: Event, stands: bool) -> Keys:
        """A move that names only its lane or its offset keeps the other, whatever that is by then."""
        amends: Keys = {key: None for key in ("lane", "offset") if getattr(event, key) is None}
        if stands:
            amends |= {"lane": event.lane, "offset": event.offset}
        if event.shape == "eased" or (stands and event.shape != "linear"):
            amends |= {"shape": event.shape, "ease_in": event.ease_in, "ease_out": event.ease_out}
            self._note("a move across the road takes the same time, on a sine curve or, from rest, on a line")
        return amends

    def _trigger_amends(self, event: Event, actor: Actor) -> Keys:
        amends: Keys = {}
        if (limit := event.when_clearance_below) is not None:
            amends = {"when_distance_below": None, "when_clearance_below": limit}
            if limit <= 0 or actor.clearance < 0:
                self._note("when_clearance_below measures a distance that is never negative")
        if event.stops:
            stopped = [self._named[name] for name in listed(event.stops)]
            kinds = [(n, kind) for n in stopped for kind in ("speed", "move") if _has(self._events[n], kind)]
            amends["stops"] = ", ".join(f"{self._event_names[n]}.{kind}" for n, kind in kinds)
            self._note("no event stops another")
        return amends

    def _trigger(self, group: Element, index: int, owner: str) -> None:
        event = self._events[index]
        awaited = [self._named[name] for name in listed(event.since)] or [index - 1] * event.follows
        alone = len(awaited) == 1 and not (event.not_before or event.condition)
        if event.at is not None or event.not_before:
            _at_time(group, event.not_before if event.at is None else event.at)
        for other in awaited:
            starts = event.after_end is None and (
                self._events[other].moves or self._events[other].changes_speed
            )
            if starts and not alone:
                raise InputError(
                    f"OpenSCENARIO cannot say the trigger of '{self._event_names[index]}': "
                    "the start of another event, together with a second condition."
                )
            condition = _condition(group, event.after or event.after_end or 0.0)
            state = {
                "state": "startTransition" if starts else "completeState",
                "storyboardElementType": "event",
            }
            add(
                condition,
                "ByValueCondition/StoryboardElementStateCondition",
                storyboardElementRef=self._event_names[other],
                **state,
            )
        if event.condition:
            self._measure(group, event, self._entities[event.leader] if event.leader else owner)

    def _measure(self, group: Element, event: Event, leader: str) -> None:
        assert event.condition
        tag, rule = _CONDITIONS[event.condition]
        by_entity = add(
            _condition(group, event.delay, "rising" if event.on_change else "none"), "ByEntityCondition"
        )
        triggering = add(by_entity, "TriggeringEntities", triggeringEntitiesRule="any")
        add(triggering, "EntityRef", entityRef=self._entities[event.follower])
        how = {
            "value": max(getattr(event, event.condition), 0.0),
            "rule": rule,
            "freespace": event.between == "bodies",
            "relativeDistanceType": "euclidianDistance" if event.direct else "longitudinal",
            "coordinateSystem": "road",
        }
        if tag == "TimeToCollisionCondition":
            test = add(by_entity, f"EntityCondition/{tag}", **how)
            add(test, "TimeToCollisionConditionTarget/EntityRef", entityRef=leader)
        else:
            add(by_entity, f"EntityCondition/{tag}", entityRef=leader, **how)


def _has(event: Event, kind: str) -> bool:
    return event.moves if kind == "move" else event.changes_speed


def _condition(group: Element, delay: float = 0.0, edge: str = "none") -> Element:
    return add(group, "Condition", name=f"condition{len(group) + 1}", delay=delay, conditionEdge=edge)


def _at_time(group: Element, time: float) -> None:
    add(_condition(group), "ByValueCondition/SimulationTimeCondition", value=time, rule="greaterOrEqual")


def _speed_action(action: Element, event: Event, sign: int) -> None:
    speed = add(action, "LongitudinalAction/SpeedAction")
    dimension, value = ("rate", event.rate) if event.speed_over is None else ("time", event.speed_over)
    shape = "step" if event.rate >= MAX_RATE else "linear"
    add(speed, "SpeedActionDynamics", dynamicsShape=shape, value=value, dynamicsDimension=dimension)
    if event.speed is not None:
        add(speed, "SpeedActionTarget/AbsoluteTargetSpeed", value=sign * event.speed)
    else:
        relative = {"entityRef": "Ego", "speedTargetValueType": "delta", "continuous": False}
        add(speed, "SpeedActionTarget/RelativeTargetSpeed", value=event.relative_speed, **relative)


def _lateral_action(action: Element, event: Event, lane: int, offset: float, over: float) -> None:
    shape = _SHAPE_NAMES[event.shape]
    if event.lane is None and event.lateral_accel is not None:
        swerve = add(action, "LateralAction/LaneOffsetAction", continuous=False)
        add(swerve, "LaneOffsetActionDynamics", maxLateralAcc=event.lateral_accel, dynamicsShape=shape)
        add(swerve, "LaneOffsetTarget/AbsoluteTargetLaneOffset", value=offset)
        return
    by_rate = event.lateral_speed is not None and event.shape != "eased"
    dimension, value = ("rate", event.lateral_speed) if by_rate else ("time", over)
    change = add(action, "LateralAction/LaneChangeAction", targetLaneOffset=offset)
    add(change, "LaneChangeActionDynamics", dynamicsShape=shape, value=value, dynamicsDimension=dimension)
    add(change, "LaneChangeTarget/AbsoluteTargetLane", value=lane)


def _body(parent: Element, actor: Actor, ahead: float, ours: dict[str, Keys]) -> None:
    """`ahead` is how far the middle of its box lies ahead of its reference point."""
    given = (actor.length, actor.width, actor.height)
    length, width, height = (own or usual for own, usual in zip(given, BODY_SIZES[actor.type], strict=True))
    if actor.type == "pedestrian":
        body = add(parent, "Pedestrian", name="pedestrian", mass=70, pedestrianCategory="pedestrian")
    elif actor.type == "obstacle":
        body = add(parent, "MiscObject", name="obstacle", mass=70, miscObjectCategory="obstacle")
    else:
        category = "motorbike" if actor.type == "motorcycle" else actor.type
        body = add(parent, "Vehicle", name=actor.type, vehicleCategory=category)
    box = add(body, "BoundingBox")
    add(box, "Center", x=ahead, y=0, z=height / 2)
    add(box, "Dimensions", width=width, length=length, height=height)
    if body.tag == "Vehicle":
        limits = {"maxAcceleration": actor.max_accel, "maxDeceleration": actor.max_decel}
        add(body, "Performance", maxSpeed=actor.max_speed, **limits)
        axles, wheels = (
            add(body, "Axles"),
            {"wheelDiameter": 0.7, "trackWidth": 0.85 * width, "positionZ": 0.35},
        )
        add(axles, "FrontAxle", maxSteering=0.5, positionX=abs(ahead) + 0.3 * length, **wheels)
        add(axles, "RearAxle", maxSteering=0, positionX=0, **wheels)
    properties = add(body, "Properties")
    for name, keys in ours.items():
        add(
            properties,
            "Property",
            name=OURS + name,
            value=json.dumps(keys, default=lambda number: number.item()),
        )
