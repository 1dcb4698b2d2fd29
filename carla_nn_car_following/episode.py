"""The one loop: tick, sense, decide, apply. Every mode, suite and node drives this object."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .backends.opening import open_backend
from .controllers import Controller
from .driver import Decision, Driver, Percept
from .scenario.case import Case
from .signals import Array, Goal, Observation, Truth

log = logging.getLogger(__name__)

# Freeing one large block makes glibc keep freed memory for reuse. Otherwise it hands a tick's
# temporaries back to the kernel and faults them in again, which costs a third of the time.
np.empty(30 << 20, dtype=np.uint8)


@dataclass(frozen=True)
class Tick:
    t: float
    observation: Observation
    truth: Truth
    decision: Decision
    goal: Goal
    active: Array  # (B,) False once an episode has ended; its last tick, a collision too, is active


class Episode:
    """A batch of cases that share one `Case.setup`. Use it as a context manager, so that it is closed."""

    def __init__(self, cases: Sequence[Case], controller: Controller, with_radar: bool = False) -> None:
        """`with_radar` runs the radar and tracker even if the controller has no use for them."""
        self.cases, self.controller = cases, controller
        self.params = controller.adjusted(cases[0].params)
        v_set, headway = np.array([(case.v_set, case.params.headway) for case in cases], dtype=float).T
        self.goal = Goal(v_set, headway, self.params.d0)
        self.ticks = 0
        self._lengths = np.array([case.ticks for case in cases])
        self._active = np.ones(len(cases), dtype=bool)
        self._set_speed_faults = [
            (row, fault)
            for row, case in enumerate(cases)
            for fault in case.scenario.faults
            if fault.type == "lost_set_speed"
        ]
        self._driver = Driver(controller, self.params, self.goal, with_radar)
        self.backend = open_backend(cases, with_radar or controller.uses_radar)

    @property
    def done(self) -> bool:
        return not self._active.any()

    @property
    def t(self) -> float:
        return round(self.ticks * self.params.dt, 9)

    def step(self) -> Tick:
        return self.act(self.sense())

    def sense(self) -> Percept:
        """The first half of `step`."""
        if self.ticks:
            self.backend.tick()
        observation, truth = self.backend.sense()
        self._lose_set_speed(self.t)
        return self._driver.perceive(observation, truth)

    def act(self, percept: Percept) -> Tick:
        """The second half."""
        observation, truth, decision = percept.observation, percept.truth, self._driver.act(percept)
        assert truth is not None
        self.backend.apply(decision.command)
        tick = Tick(self.t, observation, truth, decision, self.goal, self._active)
        self.ticks += 1
        self._active = self._active & ~truth.collision & (self.ticks < self._lengths)
        return tick

    def __iter__(self) -> Iterator[Tick]:
        """Every tick to the end, in real time where the parameters ask for that."""
        params = self.params
        pacer = Pacer(params.dt) if not params.fast and (params.realtime or params.uses_carla) else None
        while not self.done:
            yield self.step()
            if pacer:
                pacer.wait()
        if pacer and pacer.overruns:
            log.warning("%d of %d ticks overran their %g s.", pacer.overruns, self.ticks, params.dt)

    def close(self) -> None:
        self.backend.close()

    def __enter__(self) -> Episode:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _lose_set_speed(self, t: float) -> None:
        for row, _ in self._set_speed_faults:
            self.goal.v_set[row] = self.cases[row].v_set
        for row, fault in self._set_speed_faults:
            if fault.at <= t < fault.at + fault.over:
                self.goal.v_set[row] = np.nan


class Pacer:
    """Keeps a loop to the wall clock, and counts the ticks that came too late."""

    def __init__(self, dt: float) -> None:
        self.overruns = 0
        self._dt, self._due = dt, time.monotonic() + dt

    def wait(self) -> None:
        spare = self._due - time.monotonic()
        self.overruns += spare < 0
        time.sleep(max(spare, 0.0))
        self._due += self._dt - min(spare, 0.0)  # lost time is not made up
