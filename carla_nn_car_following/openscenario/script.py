"""A storyboard as the start and the events of our vehicles."""

from __future__ import annotations

from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import count, pairwise
from typing import Any

from ..scenario.format import LIMITS
from ..scenario.model import EgoEvent, Event, listed
from ..support.declared import build
from .actions import LANE_CHANGE, LANE_OFFSET, SPEED, TRAJECTORY, Mover, is_step, vertices
from .document import Element
from .entities import Entity
from .stage import Stage
from .storyboard import Part, moves_somebody, read_storyboard
from .timing import Moment, Timing

__all__ = ["Script"]

Keys = dict[str, Any]

_PLACINGS = ("TeleportAction", "LongitudinalDistanceAction")
_KINDS = {SPEED: {"speed"}, LANE_CHANGE: {"move"}, LANE_OFFSET: {"move"}, TRAJECTORY: {"speed", "move"}}


class Script:
    """Making it places everybody on the stage. `events` has each vehicle's, and `ego_events` the driver's."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.events: dict[Entity, list[Event]] = {each: [] for each in stage.others}
        self.ego_events: list[EgoEvent] = []
        self.params: Keys = {}
        self._taken: set[str] = set()
        self._marks: list[tuple[str, Moment, Keys]] = []
        self._done_at_start: set[Part] = set()
        self._names = cache(self._name_deed)
        init, root = read_storyboard(stage)
        self._timing = Timing(stage, init, root, self._names, self._mark)

        self._set_up(self._that_move(init))
        deeds = [deed for deed in self._that_move(root) if self._timing.start(deed)]
        for deed in deeds:
            self._check_runs_once(deed)
        deeds = [*(deed for deed in self._that_move(init) if deed not in self._done_at_start), *deeds]
        self._deeds = [deed for deed in deeds if not self._settle(deed)]
        self._tags = {
            each: [d.element.tag for d in self._deeds if d.actor is each] for each in stage.entities.values()
        }
        self.movers = {each: self._script(each) for each in stage.others}
        self._mark_idle_overrides(root)
        for name, moment, keys in self._marks:
            self._add(stage.others[0], moment.source, {"name": name, **moment.keys, **keys})

    def _that_move(self, top: Part) -> list[Part]:
        found = []
        for deed in top.deeds():
            if moves_somebody(deed, self._stage):
                found.append(deed)
            else:
                self._stage.left_out.setdefault(deed.element.tag, deed.element)
        return found

    def _set_up(self, deeds: list[Part]) -> None:
        """The Init's places and speeds. Whoever is referred to comes first."""
        stage = self._stage
        own = {each: [deed for deed in deeds if deed.actor is each] for each in stage.entities.values()}
        needs = {
            entity: {
                *stage.referred_to(
                    d.element for d in each if d.element.tag in (*_PLACINGS, SPEED, TRAJECTORY)
                )
            }
            - {entity}
            for entity, each in own.items()
        }
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            raise own[error.args[1][0]][0].element.unplayable(
                "these entities start from each other"
            ) from error
        for entity in order:
            for deed in sorted(own[entity], key=lambda deed: deed.element.tag != _PLACINGS[0]):
                if deed.element.tag == SPEED and is_step(deed.element.one("SpeedActionDynamics")):
                    entity.speed = min(stage.target_speed(deed.element), entity.top_speed)
                    self._done_at_start.add(deed)
                elif self._place(deed, entity) and deed.element.tag != TRAJECTORY:
                    self._done_at_start.add(deed)

    def _place(self, deed: Part, entity: Entity) -> bool:
        stage, action = self._stage, deed.element
        if action.tag == "TeleportAction":
            entity.placed = stage.spot(action.one("Position"))
        elif action.tag == "LongitudinalDistanceAction":
            stage.keep_distance(entity, action)
        elif action.tag == TRAJECTORY:
            entity.placed, entity.speed = stage.spot(vertices(action, stage)[0][1].one("Position")), 0.0
        return action.tag in (*_PLACINGS, TRAJECTORY)

    def _start(self, deed: Part) -> Moment:
        start = self._timing.start(deed)
        assert start is not None
        return start

    def _settle(self, deed: Part) -> bool:
        """Deals with all that is no event of a vehicle, and says whether it was."""
        stage, action, start = self._stage, deed.element, self._start(deed)
        if action.tag == "EnvironmentAction" and start.at_once:
            self.params["friction"] = (
                stage.catalogs.entry(action.one()).one("RoadCondition").number("frictionScaleFactor")
            )
        elif deed.actor is stage.ego:
            if (
                action.tag != SPEED
                or start.time is None
                or not action.find("SpeedActionTarget/AbsoluteTargetSpeed")
            ):
                raise action.unplayable(
                    "our controller drives the ego, and takes only a new set speed at a time"
                )
            with action.blamed():
                self.ego_events.append(
                    build(EgoEvent, {"at": start.time, "set_speed": stage.target_speed(action)})
                )
            stage.notes.append(
                str(action.refusal("changes the ego's set speed; our controller chooses the pace."))
            )
        elif deed.actor is None or action.tag not in (*_PLACINGS, *_KINDS):
            raise action.unplayable()
        elif action.tag in _PLACINGS and not start.at_once:
            raise action.unplayable("a vehicle can jump only at time 0")
        else:
            if start.at_once and deed.above("story"):
                self._place(deed, deed.actor)
            return action.tag in _PLACINGS
        return True

    def _check_runs_once(self, deed: Part) -> None:
        event, group, act = (deed.above(kind) for kind in ("event", "maneuverGroup", "act"))
        assert event and group and act
        edges = {each.text("conditionEdge", "none") for each in event.element.all("StartTrigger/*/Condition")}
        once = self._start(deed).time is not None and edges and "none" not in edges
        for part in (event, group):
            if part.element.number("maximumExecutionCount", 1) != 1 and not once:
                raise part.element.unplayable("its maximumExecutionCount must be 1")
        for stop in act.element.all("StopTrigger/*"):
            raise stop.unplayable("an act that moves a vehicle cannot have a StopTrigger")
        for actors in group.element.all("Actors"):
            if actors.flag("selectTriggeringEntities", False) and self._start(act).time is None:
                raise actors.unplayable("name the actors, in place of selectTriggeringEntities")
        if event.element.text("priority", "parallel") == "skip" and self._siblings(event):
            raise event.element.unplayable("its priority is 'skip'")

    def _name_deed(self, deed: Part) -> list[str]:
        if deed.element.tag not in _KINDS or deed.actor in (None, self._stage.ego):
            return []
        steps = 1
        if deed.element.tag == TRAJECTORY:
            points = vertices(deed.element, self._stage)
            steps = len(points) - (points[0][0] == 0)
            if steps > LIMITS["events"]:
                raise deed.element.refusal(f"is over the limit of {LIMITS['events']} vertices.")
        return [self._fresh(deed.name) for _ in range(steps)]

    def _fresh(self, wanted: str) -> str:
        stem = wanted.replace(",", " ").strip()[:60].strip() or "event"
        name = next(
            name for n in count(len(self._taken)) for name in (stem, f"{stem} {n}") if name not in self._taken
        )
        self._taken.add(name)
        return name

    def _mark(self, moment: Moment, **keys: Any) -> str:
        self._marks.append((self._fresh(moment.source.raw("name", "moment")), moment, keys))
        return self._marks[-1][0]

    def _siblings(self, event: Part) -> list[Part]:
        """The deeds of the other events in its maneuver that become events of ours."""
        others = [each for each in event.parent.children if each is not event] if event.parent else []
        deeds = [deed for each in others for deed in each.deeds() if deed.element.tag in _KINDS]
        return [deed for deed in deeds if self._timing.start(deed) and self._names(deed)]

    def _stopped_by(self, event: Part | None) -> str:
        """What its priority ends, apart from what its own actions replace in any case."""
        if event is None or event.element.text("priority", "parallel") not in ("overwrite", "override"):
            return ""
        own = {(deed.actor, kind) for deed in event.deeds() for kind in _KINDS.get(deed.element.tag, ())}
        ended = [
            d for d in self._siblings(event) if not {(d.actor, kind) for kind in _KINDS[d.element.tag]} <= own
        ]
        for deed in ended:
            if len(self._names(deed)) > 1:
                raise event.element.unplayable("its priority would break off a Polyline")
        return ", ".join(self._names(deed)[0] for deed in ended)

    def _mark_idle_overrides(self, root: Part) -> None:
        """An event that moves nobody still ends the others of its maneuver."""
        busy = {deed.above("event") for deed in self._deeds}
        for event in root.walk():
            stops = self._stopped_by(event) if event.kind == "event" and event not in busy else ""
            if stops and (start := self._timing.start(event)) and not start.at_once:
                self._mark(start, stops=stops)

    def _script(self, entity: Entity) -> Mover:
        deeds = [deed for deed in self._deeds if deed.actor is entity]
        if len(deeds) > LIMITS["events"]:
            raise entity.element.refusal(f"is over the limit of {LIMITS['events']} actions.")
        times = {deed: self._start(deed).time for deed in deeds if deed.element.tag != SPEED}
        ordered = None not in times.values()
        if ordered:  # the changes of speed keep their places in the list
            moves = iter(sorted(times, key=lambda deed: times[deed] or 0.0))
            deeds = [next(moves) if deed in times else deed for deed in deeds]
        else:
            ordered = all(
                self._names(one)[-1] in listed(self._start(then).keys.get("since", ""))
                for one, then in pairwise(times)
            )
        mover = Mover(self._stage, entity, self._tags, ordered)
        read = {SPEED: mover.speed, LANE_CHANGE: mover.lane_change, LANE_OFFSET: mover.lane_offset}
        for deed in deeds:
            action, start, names = deed.element, self._start(deed), self._names(deed)
            steps = [read[action.tag](action)] if action.tag in read else self._legs(mover, deed)
            steps[0] |= start.keys | {"stops": self._stopped_by(deed.above("event"))}
            for name, keys in zip(names, steps, strict=True):
                amended = {"name": name, **keys} | entity.ours.get(f"action.{deed.name}", {})
                self._add(entity, action, {key: value for key, value in amended.items() if value is not None})
        return mover

    def _legs(self, mover: Mover, deed: Part) -> list[Keys]:
        action, start = deed.element, self._start(deed)
        if (
            action.one("TimeReference/*").text("domainAbsoluteRelative", "relative") != "relative"
            and not start.at_once
        ):
            raise action.one("TimeReference/*").unplayable("absolute times need a start at time 0")
        legs, first = mover.legs(action, start.at_once), self._names(deed)[0]
        steps = [keys | ({"after": time, "since": first} if time else {}) for time, keys in legs]
        return [{}, *steps] if legs[0][0] else steps

    def _add(self, entity: Entity, source: Element, keys: Keys) -> None:
        if keys.get("leader") == entity.name:
            keys["leader"] = ""
        with source.blamed():
            self.events[entity].append(build(Event, keys))
        if len(self.events[entity]) > LIMITS["events"]:
            raise source.refusal(f"is over the limit of {LIMITS['events']} events for a vehicle.")
