"""The one loop: tick, sense, decide, apply. Every mode, suite and node drives this object."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..backends.embedded.world import EmbeddedBackend
from ..backends.opening import open_backend
from ..backends.own_sensors import OwnSensors
from ..scenario.case import ROW_PARAMS, Case, batch_params
from ..signals import Array, Goal, Observation, Truth
from .controllers import Controller
from .driver import Decision, DecisionInput, Driver
from .person import Person

log = logging.getLogger(__name__)

# Freeing one large block makes glibc keep freed memory for reuse. Otherwise it hands a tick's
# temporaries back to the kernel and faults them in again, which costs a third of the time.
np.empty(30 << 20, dtype=np.uint8)


@dataclass(frozen=True)
class Tick:
    t: float
    observation: Observation  # with the exact lane and motion
    truth: Truth
    decision: Decision
    goal: Goal
    active: Array  # (B,) False once an episode has ended; its last tick, a collision too, is active
    seen: Observation  # as the car measured it


class Episode:
    """A batch of cases that share one `Case.setup`. Use it as a context manager, so that it is closed."""

    def __init__(self, cases: Sequence[Case], controller: Controller, with_radar: bool = False) -> None:
        """`with_radar` runs the radar and tracker even if the controller has no use for them."""
        self.cases, self.controller = list(cases), controller
        self.params = batch_params(cases, controller.min_d0)
        self.goal = Goal(np.zeros(len(cases)), np.zeros(len(cases)), self.params.d0)  # the person sets it
        self.ticks = 0
        self._ages = np.zeros(len(cases), dtype=np.int64)  # each episode's own ticks
        self._lengths = np.array([case.ticks for case in cases])
        self._active = np.ones(len(cases), dtype=bool)
        self.driver = Driver(controller, self.params, self.goal, with_radar)
        self._person = Person(cases, self.driver)
        self._own_sensors = OwnSensors(cases)
        self.backend = open_backend(cases, with_radar or controller.uses_radar)

    @property
    def done(self) -> bool:
        return not np.count_nonzero(self._active)

    @property
    def t(self) -> float:
        return round(self.ticks * self.params.dt, 9)

    @property
    def can_restart(self) -> bool:
        return isinstance(self.backend, EmbeddedBackend) and self.backend.can_restart

    def is_last(self, truth: Truth) -> Array:
        """(B,) whether the tick that was just sensed ends each episode. Collisions are not counted."""
        return (self._ages + 1 >= self._lengths) | truth.settled

    def step(self) -> Tick:
        return self.act(self.sense())

    def sense(self, restarts: Mapping[int, Case] | None = None) -> DecisionInput:
        """The first half of `step`. If `can_restart`, `restarts` gives rows new cases of the same setup."""
        if self.ticks:
            self.backend.tick()
        if restarts:
            self._restart(np.array(list(restarts)), list(restarts.values()))
        exact, truth = self.backend.sense()
        exact = replace(exact, t=(self._ages * self.params.dt).round(9))
        seen = self._own_sensors.measure(exact, self._ages)
        self._person.act(exact.t, truth.lead, exact.speed)
        return self.driver.perceive(seen, replace(self._person.review(truth), exact=exact))

    def act(self, perceived: DecisionInput) -> Tick:
        """The second half of `step`."""
        truth, decision = perceived.truth, self.driver.act(perceived)
        assert truth is not None and truth.exact is not None
        self.backend.apply(decision.command)
        tick = Tick(self.t, truth.exact, truth, decision, self.goal, self._active, perceived.observation)
        self._active = self._active & ~(truth.collision | self.is_last(truth))
        self.ticks += 1
        self._ages += 1
        if isinstance(self.backend, EmbeddedBackend) and not self.done:
            self.backend.active = self._active
        return tick

    def __iter__(self) -> Iterator[Tick]:
        """Every tick to the end, in real time where the parameters ask for that."""
        params, overruns, due = self.params, 0, time.monotonic()
        real_time = not params.fast and (params.realtime or params.uses_carla)
        while not self.done:
            yield self.step()
            if real_time:
                spare = due + params.dt - time.monotonic()
                overruns += spare < 0
                time.sleep(max(spare, 0.0))
                due += params.dt - min(spare, 0.0)  # lost time is not made up
        if overruns:
            log.warning("%d of %d ticks took longer than their %g s.", overruns, self.ticks, params.dt)

    def close(self) -> None:
        self.backend.close()

    def __enter__(self) -> Episode:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _restart(self, rows: Array, cases: Sequence[Case]) -> None:
        assert isinstance(self.backend, EmbeddedBackend) and self.can_restart
        self.backend.active = self._active = self._active.copy()
        self._lengths[rows], self._ages[rows], self._active[rows] = [case.ticks for case in cases], 0, True
        for row, case in zip(rows, cases, strict=True):
            self.cases[row] = case
        fresh = batch_params(cases, self.controller.min_d0)
        for name in ROW_PARAMS:  # in place, since the goal and the laws hold these arrays
            getattr(self.params, name)[rows] = getattr(fresh, name)
        self.driver.restart(rows)
        for part in (self.backend, self._own_sensors, self._person):
            part.restart(rows, cases)
