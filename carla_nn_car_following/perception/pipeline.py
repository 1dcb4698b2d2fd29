"""From an observation to the lead: tracker, selector and perception net, or the user's own class."""

from dataclasses import dataclass, replace

import numpy as np

from ..car.radar import radar_of, without_own_body
from ..config import Params
from ..nets.folder import from_standard_mount
from ..nets.net import Net
from ..signals import GAP_OFFSET, Array, Lead, Observation
from ..support.user_code import UserClass
from .own import OwnPerception, as_tracks
from .selector import Judge, Selector
from .tracker import Tracker
from .tracks import Tracks, report_tracks


@dataclass(frozen=True)
class PerceptionSetup:
    """How a controller finds its lead. It can be pickled, and `Perception` is built from it."""

    on_radar: bool = False  # if not, the law is given the truth, and only a supervisor reads the tracks
    net: Net | None = None  # None: the tracker's own figures go to the law
    selector: Net | UserClass | None = None  # None: the rule picks the obstacles
    own: UserClass | None = None  # the user's class gives the whole car its lead
    true_selector: bool = False  # the truth picks the obstacles, to show the most that a selector could do

    @property
    def name(self) -> str:
        """As `--perception` takes it."""
        if self.own:
            return self.own.name
        return "radar" if self.net else "tracker" if self.on_radar else "truth"

    @property
    def selector_name(self) -> str:
        if isinstance(self.selector, UserClass) and not self.own:
            return self.selector.name
        return "none" if self.own else "truth" if self.true_selector else "net" if self.selector else "rule"


@dataclass(frozen=True)
class PerceptionOutput:
    tracks: Tracks  # what the car drives on
    lead: Lead | None  # None for a law on truth
    others: Lead | None  # (B, N) the further obstacles that the law must keep its distance from too
    excess: Array  # how far the perception net's inputs lie outside its trained range
    built_in_tracks: Tracks  # our tracker's, also where a user's class takes its place. For datasets only.


class Perception:
    def __init__(self, setup: PerceptionSetup, params: Params, episodes: int) -> None:
        self._setup, self._net = setup, setup.net
        self.tracker = Tracker(radar_of(params), params.dt, episodes)
        self._mount = self.tracker.radar.mount
        self._selector = Selector(setup.selector, episodes)
        self._own = setup.own and OwnPerception(setup.own, params.dt, episodes)

    def restart(self, rows: Array) -> None:
        self.tracker.restart(rows)
        if self._own:
            self._own.restart(rows)

    def __call__(self, now: Observation, judge: Judge | None = None) -> PerceptionOutput:
        assert now.radar is not None
        if (frame := without_own_body(now.radar, self._mount)) is not now.radar:
            now = replace(now, radar=frame)
        self.tracker.update(now)
        self.selection = self._selector(self.tracker, judge)  # kept for those who record the tracks
        tracks, lead_slot = report_tracks(self.tracker, self.selection, now.speed)
        no_excess = np.zeros_like(now.speed)
        if self._own:
            lead = self._own(now)
            return PerceptionOutput(
                as_tracks(lead, now.speed, tracks, self._mount), lead, None, no_excess, tracks
            )
        if not self._setup.on_radar:
            return PerceptionOutput(tracks, None, None, no_excess, tracks)
        gap, v_rel = tracks.clearance + GAP_OFFSET, tracks.speed - now.speed[:, None]
        nearest, further = (np.arange(len(lead_slot)), lead_slot), tracks.confirmed.copy()
        further[nearest] = False
        others = Lead(further, gap, v_rel, tracks.accel)
        if self._net is None:
            lead = Lead(tracks.has_lead, gap[nearest], v_rel[nearest], tracks.lead_accel)
            return PerceptionOutput(tracks, lead, others, no_excess, tracks)
        inputs = self._net.columns(from_standard_mount(tracks.features, self._mount, tracks.has_lead))
        (gap, v_rel), excess = self._net(inputs).T, self._net.excess(inputs)
        lead = Lead(tracks.has_lead, gap, v_rel, tracks.lead_accel)
        return PerceptionOutput(tracks, lead, others, excess * tracks.has_lead, tracks)
