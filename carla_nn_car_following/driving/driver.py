"""From an observation to a command: perception, the ACC's pedal, and the person who may overrule it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..car.vehicle import load_vehicle
from ..config import Params
from ..control import states
from ..control.arbiter import DRIVER, SUPERVISOR, Arbiter
from ..control.laws.classic import follow_state
from ..control.obstacles import InPathFilter, further_leads, nearest_and_others
from ..control.pedals import PedalLoop
from ..control.states import RADAR_TIMEOUT, TakeOver
from ..control.steering import Breadcrumbs, steer_along_lane
from ..perception.pipeline import Perception
from ..perception.tracks import Tracks
from ..signals import Array, Command, Goal, Lead, Observation, Situation, Truth
from .controllers import Controller
from .labeller import TrackLabeller


@dataclass(frozen=True)
class DecisionInput:
    """What perception has found in a tick, before the law is asked. The Gymnasium agent reads it."""

    observation: Observation
    truth: Truth | None
    situation: Situation
    tracks: Tracks | None
    estimate: Lead | None
    excess: Array
    further: list[Lead]  # vehicles beyond the lead that the law is also asked about
    built_in_tracks: Tracks | None


@dataclass(frozen=True)
class Decision:
    command: Command
    estimate: Lead | None  # perception's; None for a controller on truth
    tracks: Tracks | None
    follow_state: Array
    source: Array  # index into SOURCES of the proposal that won
    reason: Array  # index into supervisor.REASONS; 0 unless the supervisor won
    clipped: Array  # a net's input lay outside its trained range
    state: Array  # index into states.STATES
    takeover: Array  # index into takeover.REQUESTS; 0 without a request
    built_in_tracks: Tracks | None  # for datasets: `tracks`, unless a user's perception made those


class Driver:
    """One controller that drives a batch of cars. It starts engaged."""

    def __init__(
        self,
        controller: Controller,
        params: Params,
        goal: Goal,
        with_tracker: bool = False,
        open_loop: bool = False,
    ) -> None:
        """`open_loop` is for a recorded car, which does not obey our pedal."""
        self._open_loop = open_loop
        episodes = len(goal.v_set)
        self.goal = goal
        self.state = np.full(episodes, states.State.SPEED_CONTROL)
        self.foot = np.zeros(episodes)  # the person's own pedal, throttle positive; change it in place
        self._button = np.zeros(episodes, dtype=int)
        self._law, self._uses_radar = controller.make_law(params), controller.uses_radar
        self._pedals = PedalLoop(load_vehicle(params.vehicle), params.dt, episodes, params.decel_limit)
        on_radar = controller.perception_setup.on_radar
        self._arbiter = Arbiter(self._law, controller.supervised, on_radar, self._pedals, params, episodes)
        self._takeover = TakeOver(params, episodes)
        self._in_path = InPathFilter(params.dt, episodes) if controller.supervised else None
        with_tracker |= self._uses_radar
        self.perception = Perception(controller.perception_setup, params, episodes) if with_tracker else None
        # It judges the tracks from the truth, in place of the selector's net or rule.
        self._judge: TrackLabeller | None = None
        if self.perception and controller.perception_setup.true_selector:
            self._judge = TrackLabeller(self.perception.tracker, episodes)
        self._breadcrumbs = Breadcrumbs(params.dt) if params.steering == "breadcrumb" else None

    def press(self, button: states.Button, episode: int | slice = slice(None)) -> None:
        """The button takes effect at the next decision."""
        self._button[episode] = button

    def restart(self, rows: Array) -> None:
        """These episodes begin anew. The caller sets their goal."""
        self.state = self.state.copy()  # the last Decision holds the old one
        self.state[rows], self.foot[rows], self._button[rows] = states.State.SPEED_CONTROL, 0.0, 0
        parts = self._pedals, self._arbiter, self._takeover, self._in_path, self.perception, self._breadcrumbs
        for part in (*parts, self._law):
            if restart := getattr(part, "restart", None):
                restart(rows)

    def decide(self, now: Observation, truth: Truth | None = None) -> Decision:
        return self.act(self.perceive(now, truth))

    def perceive(self, now: Observation, truth: Truth | None = None) -> DecisionInput:
        """`truth` is read only by a controller or a selector on truth, and by steering."""
        judge = partial(self._judge, truth) if self._judge and truth else None
        found = self.perception(now, judge) if self.perception else None
        tracks, excess = (found.tracks, found.excess) if found else (None, np.zeros(len(now.speed)))
        estimate, further_leads_on = found.lead if found else None, getattr(self._law, "further_leads_on", ())
        if found and estimate:
            lead, others = estimate, found.others if "radar" in further_leads_on else None
        else:
            assert truth is not None, "a controller on truth needs the truth"
            lead, others = self._true_leads(truth, "truth" in further_leads_on)
        situation = Situation(lead, now.speed, now.accel, self.goal, tracks.features if tracks else {})
        further = further_leads(others, now.speed) if others else []
        built_in = found.built_in_tracks if found else None
        return DecisionInput(now, truth, situation, tracks, estimate, excess, further, built_in)

    def act(self, perceived: DecisionInput) -> Decision:
        now, truth = perceived.observation, perceived.truth
        tracks, situation = perceived.tracks, perceived.situation
        never = np.zeros(len(now.speed), dtype=bool)
        ready = tracks.ready if tracks and perceived.estimate else ~never
        dead_radar = tracks.stale_for > RADAR_TIMEOUT if tracks and self._uses_radar else never
        self._pedals.observe(now, learns=not self._open_loop)
        if self._open_loop:  # or the jerk limit would hold every request near the recorded acceleration
            situation = replace(situation, accel=np.nan_to_num(self._pedals.accel(self._pedals.last)))
        choice = self._arbiter(situation, perceived.further, tracks, perceived.excess, ready)

        held_back = states.held_back(situation, self.state)
        standing = (now.speed < states.STANDSTILL_SPEED) & (self.foot <= 0)
        self.state = states.transition(
            self.state, self._button, self.foot < 0, dead_radar, held_back, standing
        )
        self._button = np.zeros(len(never), dtype=int)
        active, pedal, source = states.is_active(self.state), choice.pedal, choice.source
        if np.count_nonzero(overruled := ~active | ((self.foot > 0) & (self.foot > pedal))):
            pedal, source = np.where(overruled, self.foot, pedal), np.where(overruled, DRIVER, source)
        self._pedals.applied(pedal)

        exact = truth.exact if truth and truth.exact else now  # the person steers, and sees the real lane
        steer = (
            self._breadcrumbs.steer(exact, truth) if self._breadcrumbs and truth else steer_along_lane(exact)
        )
        return Decision(
            Command(pedal, steer),
            perceived.estimate,
            tracks,
            follow_state(situation.lead, self.goal, now.speed),
            source,
            np.where(source == SUPERVISOR, choice.reason, 0),
            choice.excess > 0,
            self.state,
            self._takeover(active, dead_radar, choice.needed, now.speed, choice.fault),
            perceived.built_in_tracks,
        )

    def _true_leads(self, truth: Truth, with_others: bool) -> tuple[Lead, Lead | None]:
        if not (self._in_path or with_others):
            return truth.lead, None
        counts = self._in_path(truth.ahead) if self._in_path else truth.ahead.in_lane
        lead, others = nearest_and_others(truth.ahead, counts)
        return lead, others if with_others else None
