"""A user's own controller as a following law: a class with an `accel` or a `pedal` method, or a function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...config import Params
from ...signals import NO_LEAD_GAP, STATE_FIELDS, Array, Situation
from ...support.declared import Spec, typed
from ...support.errors import InputError
from ...support.user_code import UserClass, load_class, methods_of
from .law import LawMaker

METHODS = ("accel(self, now)", "pedal(self, now)")


class RadarFeatures(NamedTuple):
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
    headway: Any
    radar: Any


class NowBuilder:
    """Turns each tick's situation into a `Now`. Its arrays are finite copies, which the user may change."""

    def __init__(self, dt: float) -> None:
        self.tick, self._dt = -1, dt
        self._set_speed: Array = np.full(1, np.nan)
        self._first_tick: Array = np.zeros(1)

    def restart(self, rows: Array) -> None:
        """The next tick is the first of these episodes."""
        self._first_tick[rows], self._set_speed[rows] = self.tick + 1, np.nan

    def __call__(self, situation: Situation) -> Now:
        self.tick += 1
        speed, goal = situation.speed, situation.goal
        if not self.tick:
            self._first_tick = np.zeros(len(speed))
        # If the set speed is lost, the user's class sees the last one. The arbiter handles the fault.
        last = np.where(np.isnan(self._set_speed), speed, self._set_speed)
        self._set_speed = np.where(np.isfinite(goal.v_set), goal.v_set, last)
        radar = None
        if situation.features:
            features = situation.features
            blank = RadarFeatures(NO_LEAD_GAP, 0.0, 0.0, NO_LEAD_GAP, 0.0)._asdict()
            radar = RadarFeatures(
                *(np.where(features["d_radar"] > 0, features[k], v) for k, v in blank.items())
            )
        return Now(
            t=np.round((self.tick - self._first_tick) * self._dt, 9),
            dt=np.full(len(speed), self._dt),
            set_speed=self._set_speed.copy(),
            radar=radar or _NoRadar(),
            **{name: field(situation) for name, field in STATE_FIELDS.items() if name != "set_speed"},
        )


class UserLaw:
    """Each episode has its own instance, so a class may keep state. A batched class has one for all."""

    def __init__(self, makers: Sequence[UserController], owners: Array, dt: float) -> None:
        self._own, self._makers, self._owners, self._build_now = makers[0], makers, owners, NowBuilder(dt)
        (self.output,) = methods_of(self._own.template, METHODS)
        self._name = " or ".join(dict.fromkeys(maker.name for maker in makers))[:200]
        self._method_name = f"{self._name}.{self.output}"
        self._batched = bool(getattr(self._own.template, "batched", False))
        self._rows = [np.flatnonzero(owners == index) for index in range(len(makers))]
        self._methods: list[Any] = []
        self._tried_two_cars = False

    def propose(self, situation: Situation) -> Array:
        now = self._build_now(situation)
        when = f"at tick {self._build_now.tick} (t = {now.t[0]:g} s)"
        views = self._parts(now) if self._batched else _rows(now)
        with self._own.running(f"{self._name} failed {when}"):
            if not self._methods:
                owners = range(len(views)) if self._batched else np.resize(self._owners, len(views))
                self._methods = [getattr(self._makers[index].instance(), self.output) for index in owners]
            answers = [method(view) for method, view in zip(self._methods, views, strict=True)]
        values = self._checked(answers, views, situation, when)
        if self._batched and not np.ndim(answers[0]) and not self._tried_two_cars:
            self._check_with_two_cars(views[0], when)
        return values

    def _parts(self, now: Now) -> list[Now]:
        return [now] if len(self._makers) == 1 else [_taken(now, rows) for rows in self._rows]

    def _check_with_two_cars(self, now: Now, when: str) -> None:
        """For one car, a single number may be right, as after `squeeze`. So we also try two cars."""
        with self._own.running(f"{self._name} has batched = True, but failed on a batch of two cars {when}"):
            answer = getattr(self._own.instance(), self.output)(_taken(now, np.zeros(2, dtype=int)))
        self._numbers([answer], 2, when)
        self._tried_two_cars = True

    def _numbers(self, answers: list[Any], cars: int, when: str) -> Array:
        try:
            return np.array(answers, dtype=float).reshape(cars)
        except (TypeError, ValueError, OverflowError):
            wrong = next((each for each in answers if not isinstance(each, (int, float))), answers[0])
            shown, remedy = " ".join(repr(wrong).split())[:60], "It must return one number a car."
            if self._batched:
                remedy = "With batched = True it must return an array like now.speed: one number a car."
            raise InputError(f"{self._method_name} returned {shown} {when}. {remedy}") from None

    def _checked(self, answers: list[Any], views: list[Now], situation: Situation, when: str) -> Array:
        who, values = self._method_name, np.zeros(len(situation.speed))
        if self._batched and len(views) > 1:
            for rows, answer in zip(self._rows, answers, strict=True):
                values[rows] = self._numbers([answer], len(rows), when)
        else:
            values = self._numbers(answers, len(values), when)
        for row in np.flatnonzero(~np.isfinite(values)):
            nothing = answers[0 if self._batched else row] is None
            shown = "None" if nothing else "NaN" if np.isnan(values[row]) else "infinity"
            lead = f"a gap of {situation.lead.gap[row]:.2f} m" if situation.lead.present[row] else "no lead"
            raise InputError(
                f"{who} returned {shown} {when}, at {situation.speed[row]:.2f} m/s with {lead}. "
                "It must return a finite number."
            )
        return values


def _taken(now: Now, rows: Array) -> Now:
    radar = now.radar
    if isinstance(radar, RadarFeatures):
        radar = RadarFeatures._make([column[rows] for column in radar])
    return Now._make([*[column[rows] for column in now[:-1]], radar])


def _rows(now: Now) -> list[Now]:
    radars: Any = [now.radar] * len(now.speed)
    if isinstance(now.radar, RadarFeatures):
        radars = map(RadarFeatures, *(column.tolist() for column in now.radar))
    return list(map(Now, *(column.tolist() for column in now[:-1]), radars))


class _Function:
    """A plain function of `now` that gives m/s². It may have the attributes that a class may have."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.accel, self.name = function, getattr(function, "__name__", type(function).__name__).strip("<>")
        vars(self).update(
            {
                key: getattr(function, key)
                for key in ("name", "perception", "batched")
                if hasattr(function, key)
            }
        )


@dataclass(frozen=True)
class UserController(UserClass, LawMaker):
    """A user's controller. Its parameters are the keyword arguments of its class."""

    @classmethod
    def load(cls, what: Any) -> UserController:
        is_function = callable(what) and not isinstance(what, type) and not methods_of(what, METHODS)
        return cls(**vars(load_class(_Function(what) if is_function else what, "controller", METHODS)))

    @property
    def on_radar(self) -> bool:
        perception = getattr(self.template, "perception", "truth")
        if perception not in ("truth", "radar"):
            raise InputError(f"{self.name}.perception must be 'truth' or 'radar', not {perception!r}.")
        return bool(perception == "radar")

    def shared(self, makers: Sequence[UserController], owners: Array, params: Params) -> UserLaw:
        return UserLaw(makers, owners, params.dt)

    @property
    def batch_key(self) -> Hashable:
        template = self.template
        kind = template if isinstance(template, type) else type(template)
        return kind, bool(getattr(template, "batched", False)), *methods_of(template, METHODS)

    @property
    def parameters(self) -> Mapping[str, Spec]:
        """An instance has none, since it has been given its arguments."""
        if not isinstance(self.template, type):
            return {}
        arguments = inspect.signature(self.template).parameters.values()
        return {
            each.name: Spec(each.name, type(each.default).__name__, False, each.default, "")
            for each in arguments
            if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        }

    def tuned(self, texts: Mapping[str, str]) -> UserController:
        values = {name: _argument(self.parameters[name], text) for name, text in texts.items()}
        return replace(self, arguments=tuple((dict(self.arguments) | values).items()))

    def numbers(self, params: Params) -> dict[str, float]:
        """Only floats: a whole number may be a count, such as the length of a list."""
        values = {name: spec.default for name, spec in self.parameters.items()} | dict(self.arguments)
        return {name: value for name, value in values.items() if isinstance(value, float)}


def _argument(spec: Spec, text: str) -> object:
    """A value of the same type as the default. But `gain=1` takes 1.5 too."""
    if spec.kind in ("bool", "float", "str"):
        return spec.parse(text)
    value = typed(text)
    return spec.parse(text) if spec.kind == "int" and isinstance(value, str) else value
