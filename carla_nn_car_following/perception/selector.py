"""Which tracks are obstacles in our path, now or by the time we get there."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..car.vehicle import EGO_WIDTH
from ..config import Params
from ..nets.model import Model
from ..signals import Array
from ..support.errors import InputError
from ..support.files import shipped
from .course import from_our_course
from .cues import CORRIDOR, CUES
from .rule import Rule
from .track_table import CLOSE_BY, LOST, MOVING, SLOTS
from .tracker import Tracker

SELECTOR_FILE, SELECTOR_OUTPUTS = "selector.npz", ("log_odds",)

# Log-odds. What has never moved needs more, since most of it is scenery and we would brake hard for it.
TAKE_MOVING, TAKE_STANDING, SUSPECT, RELEASE = 0.1, 1.9, 0.0, -1.5
PATIENCE = 1.8  # more, for as long as waiting is free
URGENT, SOON = (
    4.0,
    2.5,
)  # m/s² that it takes to stay behind, and s until we are there, at which it no longer is
UNSURE = 0.2  # m of error in the path at which all of that is asked
HARMLESS_SPEED = 10.0  # m/s under which braking for nothing costs ever less
PROVEN = 1.0  # log-odds of existence. Two ghosts that happen to match stay under it.
FAR_ASIDE, FOR_A_METRE_AWAY = 2.3, 2.0  # m from our path, and log-odds for each metre beyond
FOR_A_FLANK = 2.5  # log-odds, for a new track. The beam shows a strip of it, which seems to move sideways.
JUDGED_FOR = 1.0  # s after its last return
UNLIKELY, PLAIN = -12.0, 3.0


def load_selector(params: Params) -> Model | None:
    """The models folder's net, or the shipped one if the folder has none. None stands for the rule."""
    if params.selector == "rule":
        return None
    path = Path(params.models_dir) / SELECTOR_FILE
    if not path.exists():
        path = shipped("models") / SELECTOR_FILE
    net = Model.load(path)
    if net.outputs != SELECTOR_OUTPUTS or not set(net.inputs) <= set(CUES):
        raise InputError(
            f"{path} is not a selector net. Make one with --mode train, or give --selector rule."
        )
    return net


def judged(tracker: Tracker) -> Array:
    """A (B, N) mask of the tracks that a selector is asked about."""
    own = tracker.table.columns
    return (own.live > 0) & (own.existence > -1.0) & (own.unseen_for < JUDGED_FOR)


def to_take(standing: Array, own_speed: Array, closing: Array, distance: Array, path_error: Array) -> Array:
    """The log-odds from which a track is an obstacle."""
    closing = np.maximum(closing, 1e-3)
    reached_in = np.maximum(distance, 1.0) / closing
    calm = np.clip(np.minimum(2 - closing / reached_in / URGENT, reached_in - SOON), 0.0, 1.0)
    unsure = np.minimum(path_error / UNSURE, 1.0)
    least = np.where(standing, TAKE_STANDING, TAKE_MOVING + 0.8 * unsure)
    return (least + PATIENCE * calm * (0.3 + 0.7 * unsure)) * np.minimum(own_speed / HARMLESS_SPEED, 1.0)


def _too_late(cue: dict[str, Array]) -> Array:
    """What we are just passing. So far off the axis its Doppler says little, and braking would not help."""
    return (cue["reached_in"] < 0.3) & (cue["near_edge"] > EGO_WIDTH / 2)


def _doubt(cue: dict[str, Array]) -> Array:
    """Log-odds taken off what will still be far aside in a second, and off a flank that we are passing."""
    alongside = (cue["distance"] < 5**0.5) & (cue["off_axis"] > 1.5) & (cue["near_edge"] > 0.5)
    soon = cue["near_edge"] + np.clip(np.sinh(cue["near_edge_speed"]), -3.0, 0.0)
    for_flank = FOR_A_FLANK * alongside * np.where(cue["age"] < 1.0, 1.0, 0.3)
    return FOR_A_METRE_AWAY * np.clip(soon - FAR_ASIDE, 0.0, 2.0) + for_flank


def _plainly_ahead(cue: dict[str, Array]) -> Array:
    """What drives close before us in our lane. A net may err in a rare pose, and here it must not."""
    in_line = (cue["near_edge"] < 0.3) & (np.abs(cue["near_edge_speed"]) < 0.5)
    return in_line & (cue["speed"] > MOVING) & (cue["distance"] < 25**0.5) & (cue["existence"] > 6)


class Selector:
    """Without a net it uses the rule."""

    def __init__(self, net: Model | None, episodes: int) -> None:
        self._net = net
        self._confirmed: Array = np.zeros((episodes, SLOTS), dtype=bool)
        self._log_odds: Array = np.zeros((episodes, SLOTS))

    def restart(self, rows: Array) -> None:
        self._confirmed[rows], self._log_odds[rows] = False, 0.0

    def judge(self, tracker: Tracker) -> Array:
        """(B, N) log-odds, from the tracks as they are now."""
        at = np.nonzero(judged(tracker))
        cues = from_our_course(tracker, at, tracker.cues(at))
        log_odds = np.full(self._log_odds.shape, UNLIKELY)
        odds = self._net(self._net.columns(cues))[:, 0] if self._net else Rule()(cues)
        odds = np.where(_plainly_ahead(cues), np.maximum(odds, PLAIN), odds - _doubt(cues))
        log_odds[at] = np.where(_too_late(cues), UNLIKELY, odds)
        return log_odds

    def __call__(self, tracker: Tracker) -> tuple[Array, Array, Array]:
        """(B, N): the probability of being an obstacle, and which tracks are confirmed and suspected."""
        table, own, log_odds = tracker.table, tracker.table.columns, self.judge(tracker)
        live = np.nonzero(own.live > 0)  # most slots are free
        before = self._confirmed[live] & (own.age[live] > 0) & (own.existence[live] > 0)
        # A lead that has left the beam has not left the lane. It stays until it is expected to have done so.
        left, right = (edge[live] for edge in table.edges.mean[0])
        aside = np.maximum(right, -left)
        out_of_sight = (own.unobserved_for[live] > LOST / 2) & (
            aside < CORRIDOR + 2 * own.path_error[live] + 0.3
        )
        close_by = table.slow[live] & (table.distance[live] < CLOSE_BY) & (aside < EGO_WIDTH / 2)
        remembered = before & (out_of_sight | close_by)
        log_odds[live] = odds = np.maximum(
            log_odds[live], np.where(remembered, self._log_odds[live], -np.inf)
        )
        own_speed, closing = tracker.car.speed[live[0]], tracker.car.speed[live[0]] - table.speed[live]
        needed = to_take(table.standing[live], own_speed, closing, table.distance[live], own.path_error[live])
        # What is slow may be scenery, for which one good frame is not enough.
        lasting = np.where(np.abs(table.speed[live]) < MOVING, np.minimum(odds, self._log_odds[live]), odds)

        probability, confirmed = np.zeros(log_odds.shape), np.zeros(log_odds.shape, dtype=bool)
        probability[live] = 1 / (1 + np.exp(np.minimum(np.maximum(-odds, UNLIKELY), -UNLIKELY)))
        confirmed[live] = np.where(
            before, odds > RELEASE, (lasting > needed) & (own.existence[live] > PROVEN)
        )
        self._log_odds, self._confirmed = log_odds, confirmed
        return probability, confirmed, confirmed | (log_odds > SUSPECT)
