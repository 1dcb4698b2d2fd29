"""A user's own controller, a class with an `accel` or a `pedal` method, as a following law."""

from __future__ import annotations

import copy
import re
import sys
import traceback
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..config import Params
from ..errors import InputError, unknown
from ..signals import GAP_OFFSET, Array, Situation

METHODS = ("accel", "pedal")
FAR = 250.0  # m: without a lead, a formula sees one this far off at our own speed, and so drives on
MIN_CLEARANCE = 0.01  # m, so that dividing by it works in the tick of a collision too
_FAILURES = (Exception, SystemExit)


class Radar(NamedTuple):
    """The tracked lead's returns: the perception net's inputs."""

    d_radar: Any
    azimuth: Any
    closing_rate: Any
    mean_depth: Any
    n_points: Any


class _NoRadar:
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"now.radar.{name} needs the class attribute perception = 'radar'")


class Now(NamedTuple):
    """What a user's controller is told in a tick: floats, or arrays if its class says `batched = True`."""

    t: Any
    dt: Any
    speed: Any
    accel: Any
    set_speed: Any
    desired_gap: Any
    has_lead: Any
    gap: Any
    clearance: Any
    v_rel: Any
    lead_accel: Any
    radar: Any


class Briefing:
    """Turns each tick's situation into a `Now` of arrays that are finite, and are the user's to change."""

    def __init__(self, dt: float) -> None:
        self.tick, self._dt = -1, dt
        self._set_speed: Array | None = None

    def __call__(self, situation: Situation) -> Now:
        self.tick += 1
        lead, speed, goal = situation.lead, situation.speed, situation.goal
        # A lost set speed is the driver's to deal with; the user's class goes on seeing the last one.
        last = speed if self._set_speed is None else self._set_speed
        self._set_speed = np.where(np.isfinite(goal.v_set), goal.v_set, last)
        gap, radar = np.where(lead.present, lead.gap, FAR), None
        if situation.features:
            features = situation.features
            blank = Radar(FAR, 0.0, 0.0, FAR, 0.0)._asdict()
            radar = Radar(*(np.where(features["d_radar"] > 0, features[k], v) for k, v in blank.items()))
        return Now(
            t=np.full(len(speed), round(self.tick * self._dt, 9)),
            dt=np.full(len(speed), self._dt),
            speed=speed.copy(),
            accel=situation.accel.copy(),
            set_speed=self._set_speed.copy(),
            desired_gap=goal.desired_gap(speed),
            has_lead=lead.present.copy(),
            gap=gap,
            clearance=np.maximum(gap - GAP_OFFSET, MIN_CLEARANCE),
            v_rel=np.where(lead.present, lead.v_rel, 0.0),
            lead_accel=np.where(lead.present, lead.accel, 0.0),
            radar=radar or _NoRadar(),
        )


class OwnLaw:
    """Each episode has an instance of its own, so that a class may remember; a batched class has one."""

    def __init__(self, template: Any, name: str, dt: float) -> None:
        self._template, self._name, self._briefing = template, name, Briefing(dt)
        (self.output,) = _methods_of(template)
        self._batched = bool(getattr(template, "batched", False))
        self._methods: list[Any] = []

    def propose(self, situation: Situation) -> Array:
        now = self._briefing(situation)
        when = f"at tick {self._briefing.tick} (t = {now.t[0]:g} s)"
        views = [now] if self._batched else _rows(now)
        try:
            self._methods = self._methods or [getattr(self._instance(), self.output) for _ in views]
            answers = [method(view) for method, view in zip(self._methods, views, strict=True)]
        except _FAILURES as error:
            raise InputError(f"{self._name} failed {when}: {_described(error)}") from error
        return self._checked(answers, situation, f"{self._name}.{self.output}", when)

    def _instance(self) -> Any:
        return self._template() if isinstance(self._template, type) else copy.deepcopy(self._template)

    def _checked(self, answers: list[Any], situation: Situation, who: str, when: str) -> Array:
        shape = situation.speed.shape
        try:
            values = np.broadcast_to(np.array(answers, dtype=float).ravel(), shape)
        except (TypeError, ValueError):
            wrong = next((each for each in answers if not isinstance(each, (int, float))), answers[0])
            shown = " ".join(repr(wrong).split())[:60]
            raise InputError(f"{who} returned {shown} {when}. It must return one number a car.") from None
        for row in np.flatnonzero(~np.isfinite(values)):
            nothing = answers[0 if self._batched else row] is None
            shown = "None" if nothing else "NaN" if np.isnan(values[row]) else "infinity"
            lead = f"a gap of {situation.lead.gap[row]:.2f} m" if situation.lead.present[row] else "no lead"
            raise InputError(
                f"{who} returned {shown} {when}, at {situation.speed[row]:.2f} m/s with {lead}. "
                "It must return a finite number."
            )
        return values


def _rows(now: Now) -> list[Now]:
    radars: Any = [now.radar] * len(now.speed)
    if isinstance(now.radar, Radar):
        radars = map(Radar, *(column.tolist() for column in now.radar))
    return list(map(Now, *(column.tolist() for column in now[:-1]), radars))


@dataclass(frozen=True)
class OwnLawMaker:
    """A class from a file travels to worker processes as its source; any other, as pickle takes it."""

    name: str
    path: str = ""  # as the user wrote it
    source: bytes = b""
    given: Any = None  # a class or an instance, in place of a file

    @property
    def template(self) -> Any:
        return getattr(_imported(self.path, self.source), self.name) if self.path else self.given

    @property
    def on_radar(self) -> bool:
        perception = getattr(self.template, "perception", "truth")
        if perception not in ("truth", "radar"):
            raise InputError(f"{self.name}.perception must be 'truth' or 'radar', not {perception!r}.")
        return bool(perception == "radar")

    def __call__(self, params: Params) -> OwnLaw:
        return OwnLaw(self.template, self.name, params.dt)


def load_law(what: object) -> OwnLawMaker:
    """From "file.py:Class", from "file.py" if it holds one controller, or from a class or an instance."""
    if isinstance(what, str):
        maker = _from_file(what.strip())
    else:
        class_name = (what if isinstance(what, type) else type(what)).__name__
        maker = OwnLawMaker(str(getattr(what, "name", class_name)), given=what)
    if len(_methods_of(maker.template)) != 1:
        raise InputError(
            f"{maker.name} needs exactly one of the methods accel(self, now) and pedal(self, now)."
        )
    return maker


def _from_file(argument: str) -> OwnLawMaker:
    named = re.fullmatch(r"(.*\.py):(.*)", argument, re.IGNORECASE)
    path, name = (named[1], named[2].strip()) if named else (argument, "")
    try:
        source = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the controller {path}: {error.strerror}.") from error
    module = _imported(path, source)
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    own = [key for key, cls in classes.items() if cls.__module__ == module.__name__ and _methods_of(cls)]
    if name in classes or (not name and len(own) == 1):
        return OwnLawMaker(name or own[0], path, source)
    if not own:
        raise InputError(f"{path} has no class with a method accel(self, now) or pedal(self, now).")
    if name:
        raise InputError(f"{path}: {unknown('class', name, own)}")
    raise InputError(f"{path} holds {', '.join(own)}. Name one, as in {path}:{own[0]}.")


@cache
def _imported(path: str, source: bytes) -> ModuleType:
    file = Path(path).resolve()
    module = ModuleType(f"own_controller_{_imported.cache_info().misses}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # it may import its neighbours, as a script can
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except _FAILURES as error:
        raise InputError(f"cannot load the controller {path}: {_described(error)}") from error
    return module


def _methods_of(template: Any) -> list[str]:
    return [name for name in METHODS if callable(getattr(template, name, None))]


def _described(error: BaseException) -> str:
    """One line, with the last place in the user's own file."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}{place}"
