"""A user's own controller, a class with an `accel` or a `pedal` method, as a following law."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...config import Params
from ...signals import GAP_OFFSET, Array, Situation
from ...support.errors import InputError
from ...support.user_code import UserClass, methods_of

METHODS = ("accel(self, now)", "pedal(self, now)")
NO_LEAD_GAP = 250.0  # m: without a lead, a user's law sees one this far ahead, at our own speed
_LEAST_CLEARANCE = 0.01  # m, so that dividing by it works in the tick of a collision too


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
        lead, speed, goal = situation.lead, situation.speed, situation.goal
        if not self.tick:
            self._first_tick = np.zeros(len(speed))
        # If the set speed is lost, the user's class sees the last one. The arbiter handles the fault.
        last = np.where(np.isnan(self._set_speed), speed, self._set_speed)
        self._set_speed = np.where(np.isfinite(goal.v_set), goal.v_set, last)
        gap, radar = np.where(lead.present, lead.gap, NO_LEAD_GAP), None
        if situation.features:
            features = situation.features
            blank = RadarFeatures(NO_LEAD_GAP, 0.0, 0.0, NO_LEAD_GAP, 0.0)._asdict()
            radar = RadarFeatures(
                *(np.where(features["d_radar"] > 0, features[k], v) for k, v in blank.items())
            )
        return Now(
            t=np.round((self.tick - self._first_tick) * self._dt, 9),
            dt=np.full(len(speed), self._dt),
            speed=speed.copy(),
            accel=situation.accel.copy(),
            set_speed=self._set_speed.copy(),
            desired_gap=goal.desired_gap(speed),
            has_lead=lead.present.copy(),
            gap=gap,
            clearance=np.maximum(gap - GAP_OFFSET, _LEAST_CLEARANCE),
            v_rel=np.where(lead.present, lead.v_rel, 0.0),
            lead_accel=np.where(lead.present, lead.accel, 0.0),
            radar=radar or _NoRadar(),
        )


class UserLaw:
    """Each episode has its own instance, so a class may keep state. A batched class has one for all."""

    def __init__(self, own: UserController, dt: float) -> None:
        self._own, self._build_now = own, NowBuilder(dt)
        (self.output,) = methods_of(own.template, METHODS)
        self._method_name = f"{own.name}.{self.output}"
        self._batched = bool(getattr(own.template, "batched", False))
        self._methods: list[Any] = []
        self._tried_two_cars = False

    def propose(self, situation: Situation) -> Array:
        now = self._build_now(situation)
        when = f"at tick {self._build_now.tick} (t = {now.t[0]:g} s)"
        views = [now] if self._batched else _rows(now)
        with self._own.running(f"{self._own.name} failed {when}"):
            self._methods = self._methods or [getattr(self._own.instance(), self.output) for _ in views]
            answers = [method(view) for method, view in zip(self._methods, views, strict=True)]
        values = self._checked(answers, situation, when)
        if self._batched and not np.ndim(answers[0]) and not self._tried_two_cars:
            self._check_with_two_cars(now, when)
        return values

    def _check_with_two_cars(self, now: Now, when: str) -> None:
        """For one car, a single number may be right, as after `squeeze`. So we also try two cars."""
        radar = (
            RadarFeatures(*np.repeat(now.radar, 2, axis=1))
            if isinstance(now.radar, RadarFeatures)
            else now.radar
        )
        doubled = Now._make([*(np.repeat(column, 2) for column in now[:-1]), radar])
        with self._own.running(
            f"{self._own.name} has batched = True, but failed on a batch of two cars {when}"
        ):
            answer = getattr(self._own.instance(), self.output)(doubled)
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

    def _checked(self, answers: list[Any], situation: Situation, when: str) -> Array:
        who, values = self._method_name, self._numbers(answers, len(situation.speed), when)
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
    if isinstance(now.radar, RadarFeatures):
        radars = map(RadarFeatures, *(column.tolist() for column in now.radar))
    return list(map(Now, *(column.tolist() for column in now[:-1]), radars))


@dataclass(frozen=True)
class UserController(UserClass):
    """A user's controller class. Calling it makes the law for one batch."""

    @property
    def on_radar(self) -> bool:
        perception = getattr(self.template, "perception", "truth")
        if perception not in ("truth", "radar"):
            raise InputError(f"{self.name}.perception must be 'truth' or 'radar', not {perception!r}.")
        return bool(perception == "radar")

    def __call__(self, params: Params) -> UserLaw:
        return UserLaw(self, params.dt)
