"""A storyboard as a tree, and what each of its actions is to us."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from .document import MAX_ELEMENTS, Element
from .entities import Entity
from .parameters import declared
from .stage import Stage

__all__ = ["Part", "moves_somebody", "read_storyboard"]


# Elements that only say which kind of action follows.
_WRAPPERS = (
    *("PrivateAction", "GlobalAction", "LongitudinalAction", "LateralAction"),
    *("RoutingAction", "ControllerAction", "AppearanceAction"),
)
_HARMLESS = (
    *("EnvironmentAction", "InfrastructureAction", "LightStateAction", "AnimationAction"),
    *("VariableAction", "ParameterAction", "SetMonitorAction"),
    "ActivateControllerAction",  # only the ego can have a controller
)
_CONTROLLERS = ("AssignControllerAction", "OverrideControllerValueAction")


@dataclass(eq=False)
class Part:
    """A story, act, maneuverGroup, maneuver, event or action. An action has a `deed` for each actor."""

    kind: str
    element: Element
    parent: Part | None = None
    name: str = ""
    actor: Entity | None = None
    children: list[Part] = field(default_factory=list)

    def add(self, kind: str, element: Element, actor: Entity | None = None) -> Part:
        name = self.name if kind == "deed" else element.text("name", "")
        self.children.append(Part(kind, element, self, name, actor))
        return self.children[-1]

    def walk(self) -> Iterator[Part]:
        yield self
        for child in self.children:
            yield from child.walk()

    def deeds(self) -> list[Part]:
        return [part for part in self.walk() if part.kind == "deed"]

    def above(self, kind: str) -> Part | None:
        return self if self.kind == kind else self.parent.above(kind) if self.parent else None


def moves_somebody(deed: Part, stage: Stage) -> bool:
    element = deed.element
    if element.tag in _CONTROLLERS:
        return deed.actor is not stage.ego or any(each.flag("active", False) for each in element.walk())
    if element.tag == "VisibilityAction":
        return not element.flag("sensors", True)
    if element.tag == "EnvironmentAction":
        ground = stage.catalogs.entry(element.one()).find("RoadCondition")
        return ground is not None and ground.number("frictionScaleFactor", 1) < 1
    return element.tag not in _HARMLESS


def read_storyboard(stage: Stage) -> tuple[Part, Part]:
    """The Init, and the root of the stories."""
    board = stage.scenario.one("Storyboard")
    board.children("Init", "Story", "StopTrigger")
    init, root, count = Part("init", board.one("Init")), Part("storyboard", board), 0
    for element in init.element.one("Actions").children():
        private = element.tag == "Private"
        for action in element.children("PrivateAction") if private else [element]:
            _add_deeds(init, action, stage.entity(element) if private else None)
    for element in board.all("Story"):
        story = root.add("story", declared(element))
        for each in _members(story.element, "Act"):
            act = story.add("act", each)
            for group in _members(each, "ManeuverGroup", "StartTrigger", "StopTrigger"):
                count = _add_maneuvers(act.add("maneuverGroup", group), stage, count)
    return init, root


def _members(element: Element, tag: str, *others: str) -> list[Element]:
    return [each for each in element.children(tag, "ParameterDeclarations", *others) if each.tag == tag]


def _add_maneuvers(group: Part, stage: Stage, count: int) -> int:
    """`count` is that of the elements so far: catalogs and actors multiply them."""
    actors = [stage.entity(each) for each in group.element.all("Actors/EntityRef")]
    for element in group.element.children("Actors", "Maneuver", "CatalogReference"):
        if element.tag == "Actors":
            continue
        maneuver = group.add("maneuver", stage.catalogs.entry(element))
        count += sum(1 for _ in maneuver.element.walk()) * max(len(actors), 1)
        if count > MAX_ELEMENTS:
            raise element.refusal(f"brings the storyboard over the limit of {MAX_ELEMENTS:,} elements.")
        for each in _members(maneuver.element, "Event"):
            event = maneuver.add("event", each)
            for action in _members(each, "Action", "StartTrigger"):
                part, private = event.add("action", action), action.one().tag == "PrivateAction"
                for actor in actors if private and actors else [None]:
                    _add_deeds(part, action.one(), actor)
    return count


def _add_deeds(parent: Part, element: Element, actor: Entity | None) -> None:
    if element.tag not in _WRAPPERS:
        parent.add("deed", element, actor)
    for child in element.children() or [element.one()] if element.tag in _WRAPPERS else ():
        _add_deeds(parent, child, actor)
