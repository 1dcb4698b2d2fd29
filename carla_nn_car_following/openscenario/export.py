"""A scenario as OpenSCENARIO XML 1.1, with its road as OpenDRIVE.

What standard elements cannot express goes into properties named `acc.*`, which only our importer reads.
"""

import json
import math
import re
from dataclasses import dataclass, replace

from lxml import etree

from ..car.vehicle import EGO_HEIGHT, EGO_LENGTH, EGO_WIDTH
from ..scenario.format import Keys, document_of
from ..scenario.model import BODY_SIZES, EGO, MAX_RATE, Actor, Event, Scenario, split_names
from ..support.errors import InputError
from ..support.xml_io import Node, add, xml_text
from .actions import LATERAL_TRAJECTORY, SHAPES
from .entities import PROPERTY_PREFIX
from .write_road import AUTHOR, ROAD_ID, lane_id, opendrive

_SHAPE_NAMES = {ours: theirs for theirs, ours in SHAPES.items()} | {"eased": "sinusoidal"}
_CONDITIONS = {
    "when_clearance_below": ("RelativeDistanceCondition", "lessThan"),
    "when_distance_below": ("RelativeDistanceCondition", "lessThan"),
    "when_distance_above": ("RelativeDistanceCondition", "greaterThan"),
    "when_time_gap_below": ("TimeHeadwayCondition", "lessThan"),
    "when_time_gap_above": ("TimeHeadwayCondition", "greaterThan"),
    "when_ttc_below": ("TimeToCollisionCondition", "lessThan"),
}
_KEPT_AS_PROPERTIES = ("name", "faults", "params", "expect", "tags")
_EGO_BODY = Actor(-EGO_LENGTH, 0.0, length=EGO_LENGTH, width=EGO_WIDTH, height=EGO_HEIGHT)
_SPARE_ROAD = 300.0  # m at each end


@dataclass(frozen=True)
class ExportedFiles:
    scenario: str  # the text of the .xosc file
    road: str
    notes: tuple[str, ...]  # what other players will do differently


def to_openscenario(scenario: Scenario, road_file: str) -> ExportedFiles:
    """`road_file` is the name under which the road will be saved beside the scenario."""
    if any(actor.profile for actor in scenario.vehicles):
        raise InputError(f"'{scenario.name}' replays a recording, which we cannot write as OpenSCENARIO.")
    writer = _Writer(scenario)
    text = xml_text(writer.document(road_file))
    return ExportedFiles(text, opendrive(scenario.road, writer.ahead, writer.behind), tuple(writer.notes))


def _identifiers(wanted: list[str], taken: set[str]) -> list[str]:
    """Unique names, without the characters that have a meaning in OpenSCENARIO."""
    found = []
    for name in wanted:
        name = re.sub(r"[^\w.-]", "_", name)[:50]
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        found.append(name)
    return found


def _facing(actor: Actor) -> tuple[float, int]:
    """Its heading in rad, and -1 if it faces against the ego's direction, else 1."""
    heading = math.radians(actor.heading) if actor.heading or actor.speed >= 0 else math.pi
    return heading, 1 if math.cos(heading) > -1e-6 else -1


def _road_extent(scenario: Scenario) -> tuple[float, float]:
    """How far the road must reach behind and ahead of the ego's start, in m."""
    ego = scenario.ego
    fastest = max(ego.speed + 2, ego.set_speed or 0.0, *(event.set_speed or 0.0 for event in ego.events))
    reached = [0.0, fastest * scenario.duration]
    for actor in scenario.vehicles:
        speeds = [0.0, actor.speed, *(event.speed or 0.0 for event in actor.events)]
        speeds += [fastest + each.relative_speed for each in actor.events if each.relative_speed is not None]
        reached += [actor.clearance + speed * scenario.duration for speed in speeds]
    return math.ceil(-min(reached)) + _SPARE_ROAD, math.ceil(max(reached)) + _SPARE_ROAD


class _Writer:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario, actors = scenario, scenario.vehicles
        self.notes: dict[str, None] = {}
        names = [each.name or f"{each.type}{n}" for n, each in enumerate(actors, 1)]
        self._names = _identifiers(names, {EGO})
        self._entities = {EGO: "Ego"} | dict(zip((each.name for each in actors), self._names, strict=True))
        self._events = [event for actor in actors for event in actor.events]
        names = [event.name or f"event{n}" for n, event in enumerate(self._events, 1)]
        self._event_names = _identifiers(names, set())
        self._named = {event.name: index for index, event in enumerate(self._events)}
        self.behind, self.ahead = _road_extent(scenario)

    def document(self, road_file: str) -> Node:
        scenario, root = self._scenario, etree.Element("OpenSCENARIO")
        description = "".join(sign if sign.isprintable() else " " for sign in scenario.description)
        header = {"date": "2000-01-01T00:00:00", "description": description, "author": AUTHOR}
        add(root, "FileHeader", revMajor=1, revMinor=1, **header)
        add(root, "CatalogLocations")
        add(root, "RoadNetwork/LogicFile", filepath=f"./{road_file}")
        entities, board = add(root, "Entities"), add(root, "Storyboard")
        init, act = add(board, "Init/Actions"), add(add(board, "Story", name="story"), "Act", name="act")

        ego = replace(_EGO_BODY, speed=scenario.ego.speed, pivot=scenario.ego.pivot)
        self._entity(entities, init, "Ego", ego, self._ego_properties())
        _maneuver_group(act, "Ego")
        first = 0  # the index of the vehicle's first event among all events
        for actor, name in zip(scenario.vehicles, self._names, strict=True):
            properties = {"vehicle": self._vehicle_properties(actor)}
            if actor.events:
                properties |= self._maneuver(_maneuver_group(act, name), actor, name, first)
            self._entity(entities, init, name, actor, properties)
            first += len(actor.events)
        _at_time(add(act, "StartTrigger/ConditionGroup"), 0.0)
        _at_time(add(board, "StopTrigger/ConditionGroup"), scenario.duration)
        return root

    def _note(self, text: str) -> None:
        self.notes[f"in other players, {text}."] = None

    def _ego_properties(self) -> dict[str, Keys]:
        scenario, document = self._scenario, document_of(self._scenario)
        kept = {key: document[key] for key in _KEPT_AS_PROPERTIES if key in document}
        driver = {"set_speed": scenario.ego.set_speed, "events": document.get("ego", {}).get("events")}
        if scenario.faults or scenario.ego.events:
            self._note("there are no faults of the radar, and no actions of the driver")
        return {"scenario": kept | {"until": document.get("until")}, "ego": driver}

    def _vehicle_properties(self, actor: Actor) -> Keys:
        yaws = actor.yaws and not actor.heading
        properties: Keys = {"type": actor.type, "path_speed": actor.path_speed, "yaws": yaws}
        if actor.keeps_distance:
            properties |= {"keeps_distance": True, "time_gap": actor.time_gap}
            self._note("no vehicle slows for the one ahead by itself (keeps_distance)")
        has_bends = any(each.straight is None for each in self._scenario.road.segments)
        if has_bends and actor.lane and not actor.path_speed:
            self._note(
                "a vehicle in another lane keeps its speed along that lane, so it gains or loses in bends"
            )
        return properties

    def _entity(
        self, entities: Node, init: Node, name: str, actor: Actor, properties: dict[str, Keys]
    ) -> None:
        heading, sign = _facing(actor)
        pivot = 0.0 if actor.heading else actor.pivot
        _body(add(entities, "ScenarioObject", name=name), actor, sign * pivot, properties)
        private = add(init, "Private", entityRef=name)
        position = add(private, "PrivateAction/TeleportAction/Position")
        place = {"laneId": lane_id(self._scenario.road, actor.lane), "offset": float(actor.offset)}
        lane = add(position, "LanePosition", roadId=ROAD_ID, s=self._start_s(actor), **place)
        add(lane, "Orientation", type="relative", h=heading)
        speed = add(private, "PrivateAction/LongitudinalAction/SpeedAction")
        add(speed, "SpeedActionDynamics", dynamicsShape="step", value=0, dynamicsDimension="time")
        add(speed, "SpeedActionTarget/AbsoluteTargetSpeed", value=sign * actor.speed)

    def _start_s(self, actor: Actor) -> float:
        middle = actor.clearance + (actor.size[0] + EGO_LENGTH) / 2
        return self.behind + middle - (0.0 if actor.heading else actor.pivot)

    def _maneuver(self, group: Node, actor: Actor, name: str, first: int) -> dict[str, Keys]:
        """Writes a vehicle's events. Returns the properties for what their elements cannot express."""
        maneuver, properties = add(group, "Maneuver", name=f"{name}.script"), {}
        road, lane, offset = self._scenario.road, actor.lane, actor.offset
        # In other players a lane change needs speed, so a stationary vehicle gets a trajectory.
        drives_off = any(event.speed or event.relative_speed is not None for event in actor.events)
        stationary = not (actor.speed or drives_off)
        for index, event in enumerate(actor.events, first):
            element = add(maneuver, "Event", name=self._event_names[index], priority="parallel")
            overrides = self._trigger_overrides(event, actor)
            actions: dict[str, Keys] = {}
            if event.changes_speed and not stationary:
                _speed_action(self._action(element, index, "speed"), event, _facing(actor)[1])
                actions["speed"] = {}
            if event.moves:
                start = road.lateral_position(lane, offset)
                lane = lane if event.lane is None else event.lane
                offset = offset if event.offset is None else event.offset
                end = road.lateral_position(lane, offset)
                action, over = self._action(element, index, "move"), event.move_time(end - start)
                if stationary:
                    self._trajectory(action, actor, start, end, over)
                else:
                    _lateral_action(action, event, lane_id(road, lane), offset, over)
                actions["move"] = self._move_overrides(event, stationary)
            if not actions:  # an event needs an action, and this one changes nothing
                action = self._action(element, index, "mark")
                add(action, "VisibilityAction", graphics=True, traffic=True, sensors=True)
                actions["mark"] = {}
            self._trigger(add(element, "StartTrigger/ConditionGroup"), index, name)
            for kind, keys in actions.items():
                if keys | overrides:
                    properties[f"action.{self._event_names[index]}.{kind}"] = keys | overrides
        return properties

    def _action(self, event: Node, index: int, kind: str) -> Node:
        return add(add(event, "Action", name=f"{self._event_names[index]}.{kind}"), "PrivateAction")

    def _trajectory(self, action: Node, actor: Actor, start: float, end: float, over: float) -> None:
        follow = add(action, "RoutingAction/FollowTrajectoryAction")
        line = add(
            add(follow, "TrajectoryRef/Trajectory", name=LATERAL_TRAJECTORY, closed=False), "Shape/Polyline"
        )
        for time, t in ((0.0, start), (float(over), end), (over + 0.1, end)):
            vertex = add(line, "Vertex", time=time)
            place = add(vertex, "Position/RoadPosition", roadId=ROAD_ID, s=self._start_s(actor), t=t)
            add(place, "Orientation", type="relative", h=_facing(actor)[0])
        add(follow, "TimeReference/Timing", domainAbsoluteRelative="relative", scale=1, offset=0)
        add(follow, "TrajectoryFollowingMode", followingMode="position")

    def _move_overrides(self, event: Event, stationary: bool) -> Keys:
        """The keys that restore a move on import. A move may give only its lane, or only its offset."""
        overrides: Keys = {key: None for key in ("lane", "offset") if getattr(event, key) is None}
        if stationary:
            overrides |= {"lane": event.lane, "offset": event.offset}
        if event.shape == "eased" or (stationary and event.shape != "linear"):
            overrides |= {"shape": event.shape, "ease_in": event.ease_in, "ease_out": event.ease_out}
            self._note("a move across the road takes the same time, on a sine curve or, from rest, on a line")
        return overrides

    def _trigger_overrides(self, event: Event, actor: Actor) -> Keys:
        overrides: Keys = {}
        if (limit := event.when_clearance_below) is not None:
            overrides = {"when_distance_below": None, "when_clearance_below": limit}
            if limit <= 0 or actor.clearance < 0:
                self._note("when_clearance_below measures a distance that is never negative")
        if event.stops:
            stopped = [self._named[name] for name in split_names(event.stops)]
            kinds = [(n, kind) for n in stopped for kind in _action_kinds(self._events[n])]
            overrides["stops"] = ", ".join(f"{self._event_names[n]}.{kind}" for n, kind in kinds)
            self._note("no event stops another")
        return overrides

    def _trigger(self, group: Node, index: int, owner: str) -> None:
        event = self._events[index]
        awaited = [self._named[name] for name in split_names(event.since)]
        if event.follows and not awaited:
            awaited = [index - 1]
        alone = len(awaited) == 1 and not (event.not_before or event.condition)
        if event.at is not None or event.not_before:
            _at_time(group, event.not_before if event.at is None else event.at)
        for other in awaited:
            starts = event.after_end is None and _action_kinds(self._events[other])
            if starts and not alone:
                raise InputError(
                    f"OpenSCENARIO cannot say the trigger of '{self._event_names[index]}': "
                    "the start of another event, together with a second condition."
                )
            condition = _condition(group, event.after or event.after_end or 0.0)
            add(
                condition,
                "ByValueCondition/StoryboardElementStateCondition",
                storyboardElementRef=self._event_names[other],
                state="startTransition" if starts else "completeState",
                storyboardElementType="event",
            )
        if event.condition:
            self._entity_condition(group, event, self._entities[event.leader] if event.leader else owner)

    def _entity_condition(self, group: Node, event: Event, leader: str) -> None:
        assert event.condition
        tag, rule = _CONDITIONS[event.condition]
        condition = _condition(group, event.delay, "rising" if event.on_change else "none")
        by_entity = add(condition, "ByEntityCondition")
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


def _action_kinds(event: Event) -> list[str]:
    return [kind for kind, used in (("speed", event.changes_speed), ("move", event.moves)) if used]


def _maneuver_group(act: Node, name: str) -> Node:
    group = add(act, "ManeuverGroup", maximumExecutionCount=1, name=f"{name}.group")
    add(add(group, "Actors", selectTriggeringEntities=False), "EntityRef", entityRef=name)
    return group


def _condition(group: Node, delay: float = 0.0, edge: str = "none") -> Node:
    return add(group, "Condition", name=f"condition{len(group) + 1}", delay=delay, conditionEdge=edge)


def _at_time(group: Node, time: float) -> None:
    add(_condition(group), "ByValueCondition/SimulationTimeCondition", value=time, rule="greaterOrEqual")


def _speed_action(action: Node, event: Event, sign: int) -> None:
    speed = add(action, "LongitudinalAction/SpeedAction")
    dimension, value = ("rate", event.rate) if event.speed_over is None else ("time", event.speed_over)
    shape = "step" if event.rate >= MAX_RATE else "linear"
    add(speed, "SpeedActionDynamics", dynamicsShape=shape, value=value, dynamicsDimension=dimension)
    if event.speed is not None:
        add(speed, "SpeedActionTarget/AbsoluteTargetSpeed", value=sign * event.speed)
    else:
        relative = {"entityRef": "Ego", "speedTargetValueType": "delta", "continuous": False}
        add(speed, "SpeedActionTarget/RelativeTargetSpeed", value=event.relative_speed, **relative)


def _lateral_action(action: Node, event: Event, lane: int, offset: float, over: float) -> None:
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


def _body(parent: Node, actor: Actor, ahead: float, properties: dict[str, Keys]) -> None:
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
        axles = add(body, "Axles")
        wheels = {"wheelDiameter": 0.7, "trackWidth": 0.85 * width, "positionZ": 0.35}
        add(axles, "FrontAxle", maxSteering=0.5, positionX=abs(ahead) + 0.3 * length, **wheels)
        add(axles, "RearAxle", maxSteering=0, positionX=0, **wheels)
    element = add(body, "Properties")
    for name, keys in properties.items():
        value = json.dumps(keys, default=lambda number: number.item())  # for NumPy's numbers
        add(element, "Property", name=PROPERTY_PREFIX + name, value=value)
