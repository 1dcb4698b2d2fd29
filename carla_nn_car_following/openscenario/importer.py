"""An OpenSCENARIO file as a scenario of ours."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..car.vehicle import EGO_LENGTH, EGO_WIDTH
from ..scenario.format import LIMITS, check_scenario, parse_scenario
from ..scenario.model import OVERHEAD_SIZES, Actor, Scenario
from ..support.declared import build
from .actions import TRAJECTORY
from .course import our_road
from .document import Element, read_xml
from .entities import Entity
from .expressions import Value
from .parameters import Shelf, declared
from .script import Script
from .stage import Stage
from .timing import AT_ONCE
from .write_road import RAIL

__all__ = ["MAX_RUN", "Imported", "import_scenario", "play", "read_file"]

MAX_RUN = 600.0  # s
_OVERTIME = 120.0  # s after the last thing that a file gives a time for
_TOP = (
    *("FileHeader", "ParameterDeclarations", "VariableDeclarations", "MonitorDeclarations"),
    *("CatalogLocations", "RoadNetwork", "Entities", "Storyboard"),
)


@dataclass(frozen=True)
class Imported:
    scenario: Scenario
    notes: tuple[str, ...]


def read_file(path: Path) -> Element:
    root = read_xml(path, "OpenSCENARIO")
    for header in root.all("FileHeader"):
        if header.number("revMajor", 1) != 1:
            raise header.refusal(f"says version {header.raw('revMajor')[:9]}; we read OpenSCENARIO XML 1.")
    return root


def import_scenario(path: Path, values: Mapping[str, Value] | None = None) -> Imported:
    """`values` are for its declared parameters."""
    root = read_file(path)
    for catalog in root.all("Catalog"):
        raise catalog.refusal("is a catalog. Give the scenario file that uses it.")
    return play(declared(root, values), path.stem, {})


def play(root: Element, name: str, shelf: Shelf) -> Imported:
    """From a file's root, with its parameters declared."""
    root.children(*_TOP)
    stage = Stage(root, shelf)
    script, ego, header = Script(stage), stage.ego, root.find("FileHeader")
    vehicles = tuple(_vehicle(stage, script, each) for each in stage.others)
    document: dict[str, Any] = {
        "name": name,
        "description": header.raw("description", "")[:1000] if header else "",
        "params": script.params,
        **_end(stage, vehicles),
    }
    ours, driver = ego.ours.get("scenario", {}), ego.ours.get("ego", {})
    pivot = round(ego.middle.real + (ego.keys["length"] - EGO_LENGTH) / 2, 9)
    document = {key: value for key, value in (document | ours).items() if value is not None}
    document["ego"] = {"speed": ego.speed, "set_speed": ego.speed, "pivot": pivot, **driver}
    road = our_road(stage.course)
    if len(road.segments) > LIMITS["segments"]:
        raise stage.road.element.refusal(f"is over the limit of {LIMITS['segments']} bends and grades.")
    with ego.element.blamed():
        scenario = parse_scenario(document)
    own = replace(scenario.ego, events=(*scenario.ego.events, *script.ego_events))
    scenario = replace(scenario, road=road, ego=own, vehicles=vehicles)
    with root.one("Storyboard/Init").blamed():
        check_scenario(scenario)
    return Imported(scenario, tuple(dict.fromkeys([*stage.notes, *_notes(stage)])))


def _vehicle(stage: Stage, script: Script, entity: Entity) -> Actor:
    mover, events = script.movers[entity], tuple(script.events[entity])
    pivot = 0.0 if entity.turn else mover.sign * entity.middle.real
    keys = entity.keys | {
        "name": entity.name,
        "clearance": 0.0,
        "speed": mover.sign * entity.speed,
        "lane": mover.lane,
        "offset": mover.offset,
        "heading": round(math.degrees(entity.turn), 9),
        "pivot": pivot,
        "path_speed": TRAJECTORY not in mover.tags,
    }
    if TRAJECTORY in mover.tags and events[0].at is not None and events[0].at < AT_ONCE:
        keys["speed"] = events[0].speed or 0.0
    ours = entity.ours.get("vehicle", {})
    with entity.element.blamed():
        actor = build(Actor, keys | ours)
        length, width, _ = actor.size
        middle = stage.course.along(entity.spot.s) + stage.course.direction * entity.shift.real + pivot
        in_line = abs(stage.course.across(entity.spot.t + entity.shift.imag)) < (width + EGO_WIDTH) / 2
        if in_line and middle < 0:  # it keeps its distance from the ego's rear
            middle += stage.ego.keys["length"] - EGO_LENGTH
        clearance = round(middle - (length + EGO_LENGTH) / 2, 10)
        return replace(build(Actor, keys | ours | {"clearance": clearance}), events=events)


def _end(stage: Stage, vehicles: tuple[Actor, ...]) -> dict[str, Any]:
    """A StopTrigger only says how long a run lasts at least: by the clock, or after the last event."""
    times, delays = [], []
    for group in stage.scenario.all("Storyboard/StopTrigger/ConditionGroup"):
        own = []
        for condition in group.all("Condition"):
            for test in condition.all("ByValueCondition/SimulationTimeCondition"):
                own.append(test.number("value") + condition.number("delay", 0))
            if condition.all("ByValueCondition/StoryboardElementStateCondition"):
                delays.append(condition.number("delay", 0))
        times += [max(own)] if own and len(own) == len(group.children()) else []
    stop = max(min(times, default=0.0), 0.0)
    if "until" in stage.ego.ours.get("scenario", {}):
        return {"duration": stop}
    if stop > MAX_RUN:
        stage.notes.append(f"a run ends after {MAX_RUN:g} s, although the file's StopTrigger waits longer.")
    events = [event.at or 0.0 for actor in vehicles for event in actor.events]
    reached = [actor.clearance / max(stage.ego.speed, 0.1) for actor in vehicles]
    limit = MAX_RUN if delays else min(max([stop, *events, *reached]) + _OVERTIME, MAX_RUN)
    until = {"not_before": min(stop, limit), "after_events": min(max([0.0, *delays]), limit)}
    return {"duration": math.ceil(limit), "until": until}


def _notes(stage: Stage) -> list[str]:
    road, course, notes = stage.road, stage.course, []
    scenery = [
        each
        for each in road.element.all("objects/object")
        if each.raw("name", "") not in (RAIL, *OVERHEAD_SIZES)
    ]
    banked = [
        each for each in road.element.all("lateralProfile/*") if any(each.number(key, 0) for key in "abcd")
    ]
    if stage.left_out:
        listed = ", ".join(
            f"{tag} ({each.node.file.name}, line {each.node.line})" for tag, each in stage.left_out.items()
        )
        notes.append(f"left out, since our controller drives the ego and these move nobody else: {listed}.")
    for each in (*scenery[:1], *banked[:1], *road.element.all("signals/signal")[:1]):
        notes.append(str(each.refusal("and the others of its kind are left out.")))
    for link in road.element.all("link/successor" if course.direction > 0 else "link/predecessor"):
        notes.append(str(link.refusal("is not followed: past its end, the road runs on straight.")))
    if abs(stage.ego.spot.offset) > 0.05:
        notes.append("the ego starts off the middle of its lane; the lanes are moved to put it there.")
    return notes
