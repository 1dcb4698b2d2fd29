"""When the parts of a storyboard start and end, as the triggers of our events."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from ..scenario.model import EGO
from .document import Element
from .entities import Entity
from .parameters import compare, typed
from .stage import Stage
from .storyboard import Part

__all__ = ["AT_ONCE", "Moment", "Timing"]

Keys = dict[str, Any]

AT_ONCE = 0.01  # s: an action this early counts as part of the start
MAX_CHAIN = 60  # parts that each wait for one further down the file
_JUMP_TIME = 0.05  # s: a player finds only in its next step that the distance is reached
_JUST = 1e-6  # tells "greater" from "greater or equal"
_MEASURES = {
    "RelativeDistanceCondition": "distance",
    "TimeHeadwayCondition": "time_gap",
    "TimeToCollisionCondition": "ttc",
}
_STARTED, _ENDED = ("startTransition", "runningState"), ("endTransition", "completeState")


@dataclass(frozen=True)
class Moment:
    """The trigger keys of an event, and the element that they stand for. `None` is never."""

    keys: Keys
    source: Element = field(compare=False)

    @property
    def time(self) -> float | None:
        return self.keys.get("at")

    @property
    def at_once(self) -> bool:
        return self.keys.get("at", 1.0) < AT_ONCE


class Timing:
    """`names` gives the events that a deed becomes, and `mark` makes an event that only marks a moment."""

    def __init__(
        self,
        stage: Stage,
        init: Part,
        root: Part,
        names: Callable[[Part], list[str]],
        mark: Callable[[Moment], str],
    ) -> None:
        self._stage, self._names, self._mark = stage, names, mark
        self._starts: dict[Part, Moment | None] = {}
        self._asking: list[Part] = []
        self._named: dict[tuple[str, str], list[Part]] = {}
        for part in root.walk():
            self._named.setdefault((part.kind, part.name), []).append(part)
        self._changed = {
            (deed.element.tag, deed.element.raw(attribute).removeprefix("$"))
            for deed in [*init.deeds(), *root.deeds()]
            for attribute in ("parameterRef", "variableRef")
            if attribute in deed.element
        }

    def start(self, part: Part) -> Moment | None:
        if part.parent is None:
            return Moment({"at": 0.0}, part.element)
        if part.kind not in ("act", "event"):
            return self.start(part.parent)
        if part not in self._starts:
            if part in self._asking or len(self._asking) > MAX_CHAIN:
                raise part.element.unplayable(
                    f"it waits for itself, or for a chain of over {MAX_CHAIN} others"
                )
            self._asking.append(part)
            outer, groups = self.start(part.parent), part.element.all("StartTrigger/*")
            self._starts[part] = self._first_of(groups, outer) if outer and groups else outer
            self._asking.pop()
        return self._starts[part]

    def _started(self, part: Part) -> Moment | None:
        """As others see it: by one of its own events if there is one, so that no tick is lost."""
        start = self.start(part)
        deeds = part.deeds() if start and part.kind in ("event", "action") else []
        names = [name for deed in deeds for name in self._names(deed)]
        return Moment({"after": 0.0, "since": names[0]}, part.element) if names else start

    def _ended(self, part: Part) -> Moment | None:
        deeds = part.deeds() or [part]
        if any(self.start(deed) is None for deed in deeds):
            return None
        return self._last_of(map(self._done, deeds))

    def _done(self, deed: Part) -> Moment | None:
        if names := self._names(deed):
            return Moment({"after_end": 0.0, "since": names[-1]}, deed.element)
        jumps = deed.element.tag == "LongitudinalDistanceAction"
        return self._later(self.start(deed), _JUMP_TIME * jumps, deed.element)

    def _first_of(self, groups: list[Element], outer: Moment) -> Moment | None:
        moments = [moment for group in groups if (moment := self._group(group, outer))]
        if len(moments) > 1 and any(moment.time is None for moment in moments):
            raise groups[1].unplayable("only times can be alternatives to each other")
        return min(moments, key=lambda moment: moment.time or 0.0, default=None)

    def _group(self, group: Element, outer: Moment) -> Moment | None:
        conditions = group.children("Condition") or [group.one("Condition")]
        measured = [each for each in conditions if each.one().tag == "ByEntityCondition"]
        settled = [(each, self._by_value(each, outer)) for each in conditions if each not in measured]
        if any(moment is None for _, moment in settled):
            return None
        if len(measured) > 1:
            raise measured[1].unplayable("a group can measure only one thing between entities")
        lasting = [each for each, moment in settled if moment and not moment.at_once]
        for each in lasting if len(lasting) + len(measured) > 1 else ():
            if (
                each.text("conditionEdge", "none") != "none"
                or each.one().one().text("state", _ENDED[1]) != _ENDED[1]
            ):
                raise each.unplayable("it holds only for a moment, so it must stand alone in its group")
        gate = self._last_of([outer, *(moment for _, moment in settled)])
        if not (gate and measured):
            return gate
        wait = (
            {"since": self._mark(gate)}
            if gate.time is None
            else {}
            if gate.at_once
            else {"not_before": gate.time}
        )
        return Moment(self._by_entity(measured[0]) | wait, measured[0])

    def _last_of(self, moments: Iterable[Moment | None]) -> Moment | None:
        known = [moment for moment in moments if moment]
        timed = max(
            (each for each in known if each.time is not None), key=lambda each: each.time or 0.0, default=None
        )
        others = [each for n, each in enumerate(known) if each.time is None and each not in known[:n]]
        if not others:
            return timed
        if len(others) == 1 and (timed is None or timed.at_once):
            return others[0]
        waits = {each.keys.get("after_end") for each in others}
        if len(waits) > 1 or None in waits or any("not_before" in each.keys for each in others):
            others = [Moment({"after_end": 0.0, "since": self._mark(each)}, each.source) for each in others]
        keys = others[0].keys | {"since": ", ".join(each.keys["since"] for each in others)}
        return Moment(
            keys | ({"not_before": timed.time} if timed and not timed.at_once else {}), others[0].source
        )

    def _later(self, moment: Moment | None, delay: float, source: Element) -> Moment | None:
        if moment is None or not delay:
            return moment
        key = next((key for key in ("at", "after", "after_end") if key in moment.keys), "delay")
        if "not_before" in moment.keys and key != "delay":
            return Moment({"after": delay, "since": self._mark(moment)}, source)
        return Moment(moment.keys | {key: moment.keys.get(key, 0.0) + delay}, source)

    def _by_value(self, condition: Element, outer: Moment) -> Moment | None:
        """From when it holds, if it is first tested at `outer`."""
        test, delay = condition.one("ByValueCondition").one(), condition.number("delay", 0)
        if test.tag == "StoryboardElementStateCondition":
            condition.word("conditionEdge", "none", "rising", "risingOrFalling", default="none")
            state, part = test.word("state", *_STARTED, *_ENDED), self._part(test)
            return self._later(
                self._started(part) if state in _STARTED else self._ended(part), delay, condition
            )
        edge = condition.word("conditionEdge", "none", "rising", "falling", "risingOrFalling", default="none")
        if test.tag in ("ParameterCondition", "VariableCondition"):
            return self._later(outer, delay, condition) if edge == "none" and self._holds(test) else None
        if test.tag != "SimulationTimeCondition":
            raise test.unplayable()
        rules = (
            ("lessOrEqual", "lessThan") if edge == "falling" else ("greaterThan", "greaterOrEqual", "equalTo")
        )
        time = max(test.number("value") + _JUST * (test.word("rule", *rules) == rules[0]), 0.0)
        if edge != "none" and outer.time is None:
            raise condition.unplayable("its edge may have passed when its act starts; use the edge 'none'")
        if edge != "none" and time <= (outer.time or 0.0):
            self._stage.notes.append(
                str(condition.refusal("never fires: its time has passed at its first test."))
            )
            return None
        return self._later(self._last_of([outer, Moment({"at": time}, condition)]), delay, condition)

    def _holds(self, test: Element) -> bool:
        """A parameter or variable that no action changes."""
        kind = test.tag.removesuffix("Condition")
        name = test.raw(f"{kind.lower()}Ref").removeprefix("$")
        if (f"{kind}Action", name) in self._changed:
            raise test.unplayable(f"an action changes {name[:60]!r}")
        if kind == "Parameter" and name in test.scope:
            return compare(test.scope[name], test)
        for each in self._stage.scenario.all(f"{kind}Declarations/VariableDeclaration"):
            if each.raw("name") == name:
                with each.blamed():
                    return compare(typed(each.value("value"), each.raw("variableType")), test)
        raise test.refusal(f"names {name[:60]!r}, which is not declared.")

    def _part(self, test: Element) -> Part:
        *outer, name = test.text("storyboardElementRef").split("::")
        found = self._named.get((test.text("storyboardElementType"), name), [])
        found = [part for part in found if not outer or (part.parent and part.parent.name == outer[-1])]
        if len(found) != 1:
            raise test.refusal(f"names {name[:60]!r}, and {len(found)} elements of that type have this name.")
        return found[0]

    def _by_entity(self, condition: Element) -> Keys:
        stage, test = self._stage, condition.one().one("EntityCondition/*")
        if test.tag not in _MEASURES:
            raise test.unplayable()
        measure = _MEASURES[test.tag]
        target = test.one("TimeToCollisionConditionTarget/*") if measure == "ttc" else test
        if target.tag == "Position":
            raise target.unplayable("a time to collision must be measured to an entity")
        follower, leader = (
            stage.entity(condition.one().one("TriggeringEntities/EntityRef")),
            stage.entity(target),
        )
        rule = test.word("rule", "lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual")
        edge = condition.word("conditionEdge", "none", "rising", "falling", default="none")
        below = rule.startswith("less") != (edge == "falling")
        if measure != "distance" and follower.spot.facing != stage.course.direction:
            raise test.unplayable("it must be measured from a vehicle that drives the ego's way")
        if measure == "ttc" and not below:
            raise test.unplayable("it must wait for the time to fall")
        straight = ("cartesianDistance", "euclidianDistance", "euclideanDistance")
        along_route = test.flag("alongRoute", False)
        kind = test.word(
            "relativeDistanceType",
            "longitudinal",
            *straight,
            default="longitudinal" if along_route else straight[1],
        )
        limit = test.number("value")
        if test.text("coordinateSystem", "road" if along_route else "entity") == "road" and not leader.speed:
            limit *= (
                1 - stage.road.curvature(leader.spot.s) * stage.course.t
            )  # s is shorter than an outer lane
        return {
            f"when_{measure}_{'below' if below else 'above'}": limit
            + _JUST * (rule in ("lessOrEqual", "greaterThan") and below),
            "follower": self.name_of(follower),
            "leader": self.name_of(leader),
            "between": "bodies" if test.flag("freespace") else "pivots",
            "direct": kind in straight,
            "on_change": edge != "none",
            "delay": condition.number("delay", 0),
        }

    def name_of(self, entity: Entity) -> str:
        return EGO if entity is self._stage.ego else entity.name
