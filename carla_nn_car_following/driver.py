"""From an observation to a command: tracker, nets, law, set speed and supervisor. The lowest pedal wins."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .config import Params
from .control.easing import Easing
from .control.pedals import PedalLoop
from .control.reference_acc import follow_state, set_speed_cap
from .control.steering import Breadcrumbs, steer_along_lane
from .control.supervisor import Supervisor
from .controllers import Controller
from .nn_controller import estimate_lead
from .perception.tracker import Tracker
from .perception.tracks import Tracks
from .radar import radar_of
from .signals import Array, Command, Goal, Lead, Observation, Situation, Truth
from .vehicle import load_vehicle

SOURCES = ("law", "set-speed", "supervisor")


@dataclass(frozen=True)
class Percept:
    """A tick as far as the law's question. A learning agent looks at it before it answers."""

    observation: Observation
    truth: Truth | None
    situation: Situation
    tracks: Tracks | None
    estimate: Lead | None
    excess: Array


@dataclass(frozen=True)
class Decision:
    command: Command
    estimate: Lead | None  # the perception net's; None for a controller on truth
    tracks: Tracks | None
    follow_state: Array
    source: Array  # index into SOURCES of the proposal that won
    reason: Array  # index into supervisor.REASONS; 0 unless the supervisor won
    clipped: Array  # a net's input lay outside its trained range


class Driver:
    """One controller at the wheel of a batch of cars."""

    def __init__(
        self, controller: Controller, params: Params, goal: Goal, with_tracker: bool = False
    ) -> None:
        episodes = len(goal.v_set)
        self.goal = goal
        self._params, self._vehicle = params, load_vehicle(params.vehicle)
        self._perception, self._law = controller.perception, controller.make_law(params)
        self._easing = Easing(params.dt) if getattr(self._law, "eased", False) else None
        self._pedals = PedalLoop(self._vehicle, params.dt, episodes, params.decel_limit)
        with_tracker |= controller.uses_radar
        self._tracker = Tracker(radar_of(params), params.dt, episodes) if with_tracker else None
        self._supervisor = Supervisor(params, self._vehicle, episodes) if controller.supervised else None
        self._breadcrumbs = Breadcrumbs(params.dt) if params.steering == "breadcrumb" else None

    def decide(self, now: Observation, truth: Truth | None = None) -> Decision:
        return self.act(self.perceive(now, truth))

    def perceive(self, now: Observation, truth: Truth | None = None) -> Percept:
        """`truth` is read only by a controller on truth and by breadcrumb steering."""
        tracks = self._tracker.update(now) if self._tracker else None
        estimate, excess = None, np.zeros_like(now.speed)
        if self._perception and tracks:
            estimate, excess = estimate_lead(self._perception, tracks)
        lead = estimate or (truth.lead if truth else None)
        assert lead is not None, "a controller on truth needs the truth"
        situation = Situation(lead, now.speed, now.accel, self.goal, tracks.features if tracks else {})
        return Percept(now, truth, situation, tracks, estimate, excess)

    def act(self, percept: Percept) -> Decision:
        now, truth, tracks, estimate = percept.observation, percept.truth, percept.tracks, percept.estimate
        self._pedals.observe(now)
        following = self._follow(percept.situation)
        excess = np.maximum(percept.excess, getattr(self._law, "excess", 0.0))
        if estimate and tracks and not tracks.ready.all():  # an empty first frame does not mean an empty road
            following = np.where(tracks.ready, following, self._pedals.pedal(0.0))
        cap = set_speed_cap(self._params, self._vehicle, self.goal.v_set, now.speed)
        proposals = np.array([following, cap, np.full_like(cap, np.inf)])
        not_finite = ~np.isfinite(proposals[:2])
        proposals[:2][not_finite] = 1.0 if self._supervisor else 0.0  # left to the supervisor, else coast
        reason = np.zeros(len(cap), dtype=int)
        if self._supervisor and tracks:
            limit, reason = self._supervisor.limit(
                tracks, now.speed, self.goal, not_finite.any(axis=0), excess
            )
            proposals[2] = np.where(np.isfinite(limit), self._pedals.pedal(np.minimum(limit, 0.0)), np.inf)

        proposals = np.maximum(proposals, -1.0)
        source, pedal = proposals.argmin(axis=0), np.minimum(proposals.min(axis=0), 1.0)
        self._pedals.applied(pedal)
        steer = self._breadcrumbs.steer(now, truth) if self._breadcrumbs and truth else steer_along_lane(now)
        state = follow_state(percept.situation.lead, self.goal, now.speed)
        return Decision(
            Command(pedal, steer), estimate, tracks, state, source, reason * (source == 2), excess > 0
        )

    def _follow(self, situation: Situation) -> Array:
        proposal = self._law.propose(situation)
        if self._easing:
            proposal = self._easing(proposal, situation)
        return self._pedals.pedal(proposal) if self._law.output == "accel" else proposal
